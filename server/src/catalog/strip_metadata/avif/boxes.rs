//! Parses the boxes of an ISO base media file, the container of AVIF.

use std::ops::Range;

use crate::catalog::strip_metadata::reader::Reader;

/// For the children of one box. An image of 256 × 256 tiles has as many items.
pub const MAX_ENTRIES: usize = 65_536;

pub struct MediaBox<'a> {
    pub kind: [u8; 4],
    /// The file offsets of its header and payload.
    pub range: Range<usize>,
    pub payload: &'a [u8],
}

impl<'a> MediaBox<'a> {
    pub fn payload_offset(&self) -> usize {
        self.range.end - self.payload.len()
    }

    pub fn read_payload(&self) -> Reader<'a> {
        Reader::new(self.payload)
    }

    /// Returns the version and a reader of what follows the flags, for a box that starts with those.
    pub fn read_version(&self) -> Option<(u8, Reader<'a>)> {
        let mut reader = self.read_payload();
        let [version, ..] = reader.read_array::<4>()?;
        Some((version, reader))
    }

    /// Parses the boxes that follow the first `skipped_bytes` of the payload.
    pub fn parse_children(&self, skipped_bytes: usize) -> Option<Vec<Self>> {
        Some(parse_boxes(self.payload.get(skipped_bytes..)?, self.payload_offset() + skipped_bytes))
    }

    pub fn find_child(&self, kind: &[u8; 4]) -> Option<Self> {
        self.parse_children(0)?.into_iter().find(|child| child.kind == *kind)
    }
}

/// Parses `bytes`, which start at the file offset `offset`, up to the first that are not a whole box.
pub fn parse_boxes(bytes: &[u8], offset: usize) -> Vec<MediaBox<'_>> {
    let mut reader = Reader::new(bytes);
    std::iter::from_fn(|| read_box(&mut reader, offset + bytes.len())).take(MAX_ENTRIES).collect()
}

fn read_box<'a>(reader: &mut Reader<'a>, end_offset: usize) -> Option<MediaBox<'a>> {
    let start = end_offset - reader.remaining.len();
    let size = reader.read_integer(4)?;
    let kind = reader.read_array()?;
    let payload_length = match size {
        0 => reader.remaining.len(),
        1 => reader.read_integer(8)?.checked_sub(16)?,
        _ => size.checked_sub(8)?,
    };
    let payload = reader.read_bytes(payload_length)?;
    Some(MediaBox { kind, range: start..end_offset - reader.remaining.len(), payload })
}
