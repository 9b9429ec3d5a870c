//! Copies the chunks of a PNG file that a decoder needs, up to `IEND`.

use super::{orientation::extract_orientation, reader::Reader};

const ALLOWED_CHUNKS: [&[u8; 4]; 17] = [
    b"IHDR", b"PLTE", b"IDAT", b"tRNS", b"bKGD", b"pHYs", // pixels
    b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"sBIT", b"cICP", b"mDCV", b"cLLI", // colour
    b"acTL", b"fcTL", b"fdAT", // animation
];

pub fn copy_image(input: &[u8], output: &mut Vec<u8>) -> Option<()> {
    let mut reader = Reader::new(input);
    output.extend(reader.read_bytes(8)?);
    let mut has_exif = false;
    loop {
        let start = reader.remaining;
        let length = reader.read_integer(4)?;
        let kind = reader.read_array()?;
        let payload = reader.read_bytes(length)?;
        let _checksum = reader.read_bytes(4)?;
        match &kind {
            b"IEND" => {
                write_chunk(output, kind, &[]);
                return Some(());
            }
            b"eXIf" if !has_exif => {
                has_exif = true;
                if let Some(tiff) = extract_orientation(payload) {
                    write_chunk(output, kind, &tiff);
                }
            }
            kind if ALLOWED_CHUNKS.contains(&kind) => output.extend(&start[..start.len() - reader.remaining.len()]),
            _ => {}
        }
    }
}

fn write_chunk(output: &mut Vec<u8>, kind: [u8; 4], payload: &[u8]) {
    let body = [&kind, payload].concat();
    output.extend((payload.len() as u32).to_be_bytes());
    output.extend(&body);
    output.extend(crc32fast::hash(&body).to_be_bytes());
}
