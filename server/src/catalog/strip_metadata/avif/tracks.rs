//! Copies the image sequences of an animated AVIF file, without sound, metadata tracks, user data and dates.

use super::{boxes::MediaBox, sparse_copy::SparseCopy};

/// `moov`, `trak`, `mdia`, `minf` and `stbl`.
const MAX_DEPTH: usize = 5;
const ALLOWED_BOXES: [&[u8; 4]; 13] = [
    b"tref", b"edts", b"vmhd", b"dinf", b"stsd", b"stts", b"ctts", b"stss", b"stsc", b"stsz", b"stco", b"co64", b"sdtp",
];

pub fn copy_image_tracks(copy: &mut SparseCopy, moov: &MediaBox) -> Option<()> {
    copy_container(copy, moov, 1)
}

fn copy_container(copy: &mut SparseCopy, container: &MediaBox, depth: usize) -> Option<()> {
    copy.copy_header(container, 0)?;
    for child in &container.parse_children(0).filter(|_| depth <= MAX_DEPTH)? {
        match &child.kind {
            b"trak" if !is_image_track(child) => copy.replace_with_padding(child)?,
            b"trak" | b"mdia" | b"minf" => copy_container(copy, child, depth + 1)?,
            b"stbl" => {
                copy_container(copy, child, depth + 1)?;
                copy_samples(copy, child)?;
            }
            b"mvhd" | b"tkhd" | b"mdhd" => {
                // The creation and modification times follow the version and flags.
                let dates_length = if child.read_version()?.0 == 0 { 8 } else { 16 };
                copy.copy_header(child, 4)?;
                copy.copy_range(child.payload_offset() + 4 + dates_length..child.range.end)?;
            }
            b"hdlr" => copy.copy_header(child, 12)?,
            kind if ALLOWED_BOXES.contains(&kind) => copy.copy_box(child)?,
            _ => copy.replace_with_padding(child)?,
        }
    }
    Some(())
}

/// Whether the first sample description of `trak` is AV1.
fn is_image_track(trak: &MediaBox) -> bool {
    let stsd =
        [b"minf", b"stbl", b"stsd"].iter().fold(trak.find_child(b"mdia"), |parent, kind| parent?.find_child(kind));
    stsd.is_some_and(|stsd| stsd.payload.get(12..16) == Some(b"av01"))
}

/// Copies the samples that the tables of `stbl` locate: `stco` has the chunks' offsets, `stsc` the number of samples in
/// each chunk, and `stsz` their sizes.
fn copy_samples(copy: &mut SparseCopy, stbl: &MediaBox) -> Option<()> {
    let read_table = |kind| Some(stbl.find_child(kind)?.read_version()?.1);
    let (mut offsets, offset_width) = read_table(b"stco").zip(Some(4)).or_else(|| read_table(b"co64").zip(Some(8)))?;
    let mut sizes = read_table(b"stsz")?;
    let common_size = sizes.read_integer(4)?;
    let _sample_count = sizes.read_bytes(4)?;
    let mut runs = read_table(b"stsc")?;
    let _run_count = runs.read_bytes(4)?;
    let mut next_run_start = runs.read_integer(4);
    let mut samples_per_chunk = 0;
    for chunk_number in 1..=offsets.read_integer(4)? {
        if next_run_start == Some(chunk_number) {
            samples_per_chunk = runs.read_integer(4)?;
            let _description_index = runs.read_bytes(4)?;
            next_run_start = runs.read_integer(4);
        }
        let length = match common_size {
            0 => (0..samples_per_chunk).map(|_| sizes.read_integer(4)).sum::<Option<usize>>()?,
            size => size.checked_mul(samples_per_chunk)?,
        };
        let start = offsets.read_integer(offset_width)?;
        copy.copy_range(start..start.checked_add(length)?)?;
    }
    Some(())
}
