//! A copy of an AVIF file that starts as zeros and receives only the allowed ranges, each at its original offset.

use std::ops::Range;

use super::boxes::MediaBox;

pub struct SparseCopy<'a> {
    input: &'a [u8],
    output: Vec<u8>,
    /// The end of the last range that was copied.
    used_length: usize,
    /// Bounds the work for a file whose ranges overlap.
    remaining_budget: usize,
}

impl<'a> SparseCopy<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        // Identical tiles of a grid can share their data, so a small file can need many times its length.
        let remaining_budget = 2 * input.len() + (64 << 20);
        Self { input, output: vec![0; input.len()], used_length: 0, remaining_budget }
    }

    pub fn copy_range(&mut self, range: Range<usize>) -> Option<()> {
        let bytes = self.input.get(range.clone())?;
        self.remaining_budget = self.remaining_budget.checked_sub(bytes.len())?;
        self.used_length = self.used_length.max(range.end);
        self.output[range].copy_from_slice(bytes);
        Some(())
    }

    pub fn copy_box(&mut self, source: &MediaBox) -> Option<()> {
        self.copy_range(source.range.clone())
    }

    /// Copies the header of `source` and the first `payload_bytes` of its payload.
    pub fn copy_header(&mut self, source: &MediaBox, payload_bytes: usize) -> Option<()> {
        self.copy_range(source.range.start..source.payload_offset() + payload_bytes.min(source.payload.len()))
    }

    /// Writes a `free` box of the size of `source`, which decoders skip.
    pub fn replace_with_padding(&mut self, source: &MediaBox) -> Option<()> {
        let used_length = self.used_length;
        self.copy_header(source, 0)?;
        self.used_length = used_length;
        self.overwrite_bytes(source.range.start + 4, b"free")
    }

    pub fn overwrite_bytes(&mut self, offset: usize, bytes: &[u8]) -> Option<()> {
        self.output.get_mut(offset..offset + bytes.len())?.copy_from_slice(bytes);
        Some(())
    }

    /// Returns the copy without those of `top_level_boxes` that follow the last copied range.
    pub fn into_bytes(mut self, top_level_boxes: &[MediaBox]) -> Option<Vec<u8>> {
        let last_box = top_level_boxes.iter().find(|source| source.range.end >= self.used_length)?;
        self.output.truncate(last_box.range.end);
        Some(self.output)
    }
}
