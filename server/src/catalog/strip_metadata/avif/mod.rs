//! Copies the parts of an AVIF file that a decoder needs.
//!
//! The file refers to its parts by absolute offsets, so what is removed becomes zeros, and only the tail is cut off.

mod boxes;
mod items;
mod sparse_copy;
mod tracks;

use self::{boxes::parse_boxes, sparse_copy::SparseCopy};

pub fn copy_image(input: &[u8], output: &mut Vec<u8>) -> Option<()> {
    let mut top_level_boxes = parse_boxes(input, 0);
    // A second `ftyp` starts an appended file.
    if let Some(index) = top_level_boxes.iter().skip(1).position(|source| &source.kind == b"ftyp") {
        top_level_boxes.truncate(index + 1);
    }
    let mut copy = SparseCopy::new(input);
    let mut has_items = false;
    let mut has_tracks = false;
    for source in &top_level_boxes {
        match &source.kind {
            b"ftyp" => copy.copy_box(source)?,
            b"meta" if !has_items => {
                has_items = true;
                items::copy_image_items(&mut copy, source)?;
            }
            b"moov" if !has_tracks => {
                has_tracks = true;
                tracks::copy_image_tracks(&mut copy, source)?;
            }
            b"mdat" => copy.copy_header(source, 0)?,
            _ => copy.replace_with_padding(source)?,
        }
    }
    *output = copy.into_bytes(&top_level_boxes)?;
    (has_items || has_tracks).then_some(())
}
