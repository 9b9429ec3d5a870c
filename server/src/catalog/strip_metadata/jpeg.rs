//! Copies the segments of a JPEG file that a decoder needs, up to the end of its first image.

use super::{
    orientation::{EXIF_PREFIX, extract_orientation},
    reader::Reader,
};

const START_OF_IMAGE: u8 = 0xd8;
const END_OF_IMAGE: u8 = 0xd9;
const START_OF_SCAN: u8 = 0xda;
const APP0: u8 = 0xe0;
const APP1: u8 = 0xe1;
const APP2: u8 = 0xe2;
const APP14: u8 = 0xee;
const COMMENT: u8 = 0xfe;
/// Both the JFIF header without its thumbnail and the Adobe header have this length.
const HEADER_BYTES: usize = 12;

pub fn copy_image(input: &[u8], output: &mut Vec<u8>) -> Option<()> {
    let mut reader = Reader::new(input);
    output.extend(reader.read_bytes(2)?);
    let mut has_scan = false;
    let mut has_exif = false;
    while let Some(marker) = read_marker(&mut reader) {
        // Decoders also display a file that lacks its end marker, so other data can follow a scan directly.
        if matches!(marker, START_OF_IMAGE | END_OF_IMAGE | ..0xc0) {
            break;
        }
        let length = reader.read_integer(2)?.checked_sub(2)?;
        let payload = reader.read_bytes(length)?;
        match marker {
            APP0 if payload.starts_with(b"JFIF\0") && length >= HEADER_BYTES => {
                write_segment(output, marker, &[&payload[..HEADER_BYTES], &[0, 0]].concat());
            }
            APP1 if payload.starts_with(EXIF_PREFIX) && !has_exif => {
                has_exif = true;
                if let Some(tiff) = extract_orientation(payload) {
                    write_segment(output, marker, &[EXIF_PREFIX, &tiff].concat());
                }
            }
            APP2 if payload.starts_with(b"ICC_PROFILE\0") => write_segment(output, marker, payload),
            // It names the colour transform.
            APP14 if payload.starts_with(b"Adobe") => {
                write_segment(output, marker, &payload[..length.min(HEADER_BYTES)]);
            }
            APP0..=COMMENT => {}
            START_OF_SCAN => {
                has_scan = true;
                write_segment(output, marker, payload);
                output.extend(reader.read_bytes(measure_scan(reader.remaining))?);
            }
            // Frame headers and tables.
            _ => write_segment(output, marker, payload),
        }
    }
    output.extend([0xff, END_OF_IMAGE]);
    has_scan.then_some(())
}

/// Skips padding, stray bytes and restart markers before the next marker, as decoders do.
fn read_marker(reader: &mut Reader) -> Option<u8> {
    reader.read_bytes(find_marker(reader.remaining)? + 1)?;
    reader.read_byte()
}

/// Returns the offset of the first marker that is neither a stuffed byte, a restart marker nor padding.
fn find_marker(bytes: &[u8]) -> Option<usize> {
    bytes.windows(2).position(|pair| pair[0] == 0xff && !matches!(pair[1], 0 | 0xd0..=0xd7 | 0xff))
}

/// Returns the length of the entropy-coded data at the start of `bytes`, without the padding after it.
fn measure_scan(bytes: &[u8]) -> usize {
    let scan = &bytes[..find_marker(bytes).unwrap_or(bytes.len())];
    scan.iter().rposition(|&byte| byte != 0xff).map_or(0, |index| index + 1)
}

fn write_segment(output: &mut Vec<u8>, marker: u8, payload: &[u8]) {
    output.extend([0xff, marker]);
    output.extend((payload.len() as u16 + 2).to_be_bytes());
    output.extend(payload);
}
