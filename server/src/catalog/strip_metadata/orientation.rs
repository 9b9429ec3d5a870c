//! Reduces an Exif block to its orientation, without which a photo would be displayed rotated.

use std::io::Cursor;

use exif::{Field, In, Reader, Tag, Value, experimental::Writer};

pub const EXIF_PREFIX: &[u8] = b"Exif\0\0";
/// The size of a JPEG segment. It bounds the parser's memory for the other formats too.
const MAX_PARSED_BYTES: usize = 65_535;

/// Returns a TIFF structure with only the orientation tag of `exif`, or `None` if `exif` has no such tag.
pub fn extract_orientation(exif: &[u8]) -> Option<Vec<u8>> {
    let tiff = exif.strip_prefix(EXIF_PREFIX).unwrap_or(exif);
    let parsed = Reader::new().continue_on_error(true).read_raw(tiff[..tiff.len().min(MAX_PARSED_BYTES)].to_vec());
    let parsed = parsed.or_else(|error| error.distill_partial_result(drop)).ok()?;
    let orientation = parsed.get_field(Tag::Orientation, In::PRIMARY)?.value.get_uint(0)?;
    let value = Value::Short(vec![orientation.try_into().ok()?]);
    let field = Field { tag: Tag::Orientation, ifd_num: In::PRIMARY, value };
    let mut output = Cursor::new(Vec::new());
    let mut writer = Writer::new();
    writer.push_field(&field);
    writer.write(&mut output, false).ok()?;
    Some(output.into_inner())
}
