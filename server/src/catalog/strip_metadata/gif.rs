//! Copies the blocks of a GIF file that a decoder needs, up to its trailer.

use super::reader::Reader;

const EXTENSION: u8 = 0x21;
const FRAME: u8 = 0x2c;
const TRAILER: u8 = 0x3b;
const GRAPHIC_CONTROL: u8 = 0xf9;
const APPLICATION: u8 = 0xff;
/// The loop count, in two spellings, and the colour profile. Each starts with its length.
const ALLOWED_APPLICATIONS: [&[u8]; 3] = [b"\x0bNETSCAPE2.0", b"\x0bANIMEXTS1.0", b"\x0bICCRGBG1012"];

pub fn copy_image(input: &[u8], output: &mut Vec<u8>) -> Option<()> {
    let mut reader = Reader::new(input);
    let header = reader.read_bytes(13)?;
    output.extend(header);
    output.extend(read_color_table(&mut reader, header[10])?);
    let mut has_frame = false;
    loop {
        let start = reader.remaining;
        let is_allowed = match reader.read_byte() {
            Some(FRAME) => {
                has_frame = true;
                let descriptor = reader.read_bytes(9)?;
                read_color_table(&mut reader, descriptor[8])?;
                let _code_size = reader.read_byte()?;
                true
            }
            Some(EXTENSION) => match reader.read_byte()? {
                APPLICATION => ALLOWED_APPLICATIONS.iter().any(|name| reader.remaining.starts_with(name)),
                label => label == GRAPHIC_CONTROL,
            },
            // Decoders take any other byte, and the end of the file, for the trailer.
            _ => break,
        };
        while let length @ 1.. = reader.read_integer(1)? {
            reader.read_bytes(length)?;
        }
        if is_allowed {
            output.extend(&start[..start.len() - reader.remaining.len()]);
        }
    }
    output.push(TRAILER);
    has_frame.then_some(())
}

fn read_color_table<'a>(reader: &mut Reader<'a>, flags: u8) -> Option<&'a [u8]> {
    reader.read_bytes(if flags & 0x80 == 0 { 0 } else { 6 << (flags & 7) })
}
