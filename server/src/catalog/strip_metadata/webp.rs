//! Copies the chunks of a WebP file that a decoder needs, up to the end of its RIFF container.

use super::{orientation::extract_orientation, reader::Reader};

const EXIF_FLAG: u8 = 0x08;
const XMP_FLAG: u8 = 0x04;
const FRAME_HEADER_BYTES: usize = 16;

pub fn copy_image(input: &[u8], output: &mut Vec<u8>) -> Option<()> {
    let (_, container) = read_chunk(&mut Reader::new(input))?;
    let mut reader = Reader::new(container);
    let mut body = reader.read_bytes(4)?.to_vec();
    let mut flags_offset = None;
    let mut exif = None;
    while !reader.remaining.is_empty() {
        let (kind, payload) = read_chunk(&mut reader)?;
        match &kind {
            b"VP8X" => {
                flags_offset = Some(body.len() + 8);
                write_chunk(&mut body, kind, payload.get(..10)?);
            }
            b"ANMF" => write_chunk(&mut body, kind, &strip_frame(payload)?),
            b"EXIF" => exif = exif.or(Some(payload)),
            _ if is_pixel_chunk(kind) || matches!(&kind, b"ICCP" | b"ANIM") => write_chunk(&mut body, kind, payload),
            _ => {}
        }
    }
    if let Some(offset) = flags_offset {
        body[offset] &= !(EXIF_FLAG | XMP_FLAG);
        if let Some(tiff) = exif.and_then(extract_orientation) {
            body[offset] |= EXIF_FLAG;
            write_chunk(&mut body, *b"EXIF", &tiff);
        }
    }
    write_chunk(output, *b"RIFF", &body);
    Some(())
}

fn strip_frame(frame: &[u8]) -> Option<Vec<u8>> {
    let mut reader = Reader::new(frame);
    let mut output = reader.read_bytes(FRAME_HEADER_BYTES)?.to_vec();
    while !reader.remaining.is_empty() {
        let (kind, payload) = read_chunk(&mut reader)?;
        if is_pixel_chunk(kind) {
            write_chunk(&mut output, kind, payload);
        }
    }
    Some(output)
}

fn is_pixel_chunk(kind: [u8; 4]) -> bool {
    matches!(&kind, b"VP8 " | b"VP8L" | b"ALPH")
}

fn read_chunk<'a>(reader: &mut Reader<'a>) -> Option<([u8; 4], &'a [u8])> {
    let kind = reader.read_array()?;
    let length = u32::from_le_bytes(reader.read_array()?) as usize;
    let payload = reader.read_bytes(length)?;
    // Some encoders omit the padding of the last chunk.
    let _padding = reader.read_bytes(length % 2);
    Some((kind, payload))
}

fn write_chunk(output: &mut Vec<u8>, kind: [u8; 4], payload: &[u8]) {
    output.extend(kind);
    output.extend((payload.len() as u32).to_le_bytes());
    output.extend(payload);
    output.resize(output.len() + payload.len() % 2, 0);
}
