//! Copies the still images of an AVIF file, which are items of its `meta` box, without thumbnails, Exif and XMP.

use std::collections::HashSet;

use super::{
    boxes::{MAX_ENTRIES, MediaBox},
    sparse_copy::SparseCopy,
};

/// Coded images, and images that are derived from others.
const IMAGE_ITEMS: [&[u8; 4]; 6] = [b"av01", b"grid", b"iden", b"iovl", b"tmap", b"sato"];
const ALLOWED_PROPERTIES: [&[u8; 4]; 19] = [
    b"av1C", b"a1op", b"a1lx", b"lsel", b"auxC", // coding
    b"ispe", b"pasp", b"clap", b"irot", b"imir", b"rloc", // geometry
    b"pixi", b"colr", b"clli", b"mdcv", b"cclv", b"amve", b"reve", b"ndwt", // colour
];

pub fn copy_image_items(copy: &mut SparseCopy, meta: &MediaBox) -> Option<()> {
    copy.copy_header(meta, 4)?;
    let children = meta.parse_children(4)?;
    for child in &children {
        match &child.kind {
            b"pitm" | b"iloc" | b"iref" | b"grpl" => copy.copy_box(child)?,
            // The rest is the name of the encoder.
            b"hdlr" => copy.copy_header(child, 12)?,
            b"iprp" => copy_properties(copy, child)?,
            b"idat" | b"iinf" => copy.copy_header(child, 0)?,
            _ => copy.replace_with_padding(child)?,
        }
    }
    let find_child = |kind| children.iter().find(|child| &child.kind == kind);
    let thumbnail_ids = find_child(b"iref").map_or(Some(HashSet::new()), find_thumbnail_ids)?;
    let image_ids = copy_item_entries(copy, find_child(b"iinf")?, &thumbnail_ids)?;
    copy_item_data(copy, find_child(b"iloc")?, find_child(b"idat"), &image_ids)
}

fn copy_properties(copy: &mut SparseCopy, iprp: &MediaBox) -> Option<()> {
    copy.copy_header(iprp, 0)?;
    iprp.parse_children(0)?.iter().try_for_each(|child| match &child.kind {
        b"ipma" => copy.copy_box(child),
        b"ipco" => {
            copy.copy_header(child, 0)?;
            child.parse_children(0)?.iter().try_for_each(|property| {
                match ALLOWED_PROPERTIES.contains(&&property.kind) {
                    true => copy.copy_box(property),
                    false => copy.replace_with_padding(property),
                }
            })
        }
        _ => copy.replace_with_padding(child),
    })
}

fn find_thumbnail_ids(iref: &MediaBox) -> Option<HashSet<usize>> {
    let id_width = if iref.read_version()?.0 == 0 { 2 } else { 4 };
    let references = iref.parse_children(4)?.into_iter().filter(|reference| &reference.kind == b"thmb");
    references.map(|reference| reference.read_payload().read_integer(id_width)).collect()
}

/// Returns the ids of the image items. Every other item gets a type that decoders skip, and none keeps its name.
fn copy_item_entries(copy: &mut SparseCopy, iinf: &MediaBox, thumbnail_ids: &HashSet<usize>) -> Option<HashSet<usize>> {
    let header_bytes = if iinf.read_version()?.0 == 0 { 6 } else { 8 };
    copy.copy_header(iinf, header_bytes)?;
    let mut image_ids = HashSet::new();
    for entry in iinf.parse_children(header_bytes)? {
        let (version, mut reader) = entry.read_version()?;
        let id = reader.read_integer(if version == 2 { 2 } else { 4 })?;
        let _protection_index = reader.read_bytes(2)?;
        let kind_offset = entry.range.end - reader.remaining.len();
        let kind = reader.read_array()?;
        copy.copy_range(entry.range.start..kind_offset + kind.len())?;
        if IMAGE_ITEMS.contains(&&kind) && !thumbnail_ids.contains(&id) {
            image_ids.insert(id);
        } else {
            copy.overwrite_bytes(kind_offset, b"skip")?;
        }
    }
    Some(image_ids)
}

fn copy_item_data(
    copy: &mut SparseCopy,
    iloc: &MediaBox,
    idat: Option<&MediaBox>,
    image_ids: &HashSet<usize>,
) -> Option<()> {
    let (version, mut reader) = iloc.read_version()?;
    let widths = reader.read_integer(2)?;
    let [offset_width, length_width, base_width, index_width] = [12, 8, 4, 0].map(|shift| (widths >> shift) & 15);
    let id_width = if version < 2 { 2 } else { 4 };
    let mut total_extent_count = 0;
    for _ in 0..reader.read_integer(id_width)? {
        let id = reader.read_integer(id_width)?;
        let origin = match if version == 0 { 0 } else { reader.read_integer(2)? & 15 } {
            0 => 0,
            1 => idat?.payload_offset(),
            _ => return None,
        };
        let _data_reference = reader.read_bytes(2)?;
        let base = reader.read_integer(base_width)?.checked_add(origin)?;
        let extent_count = reader.read_integer(2)?;
        total_extent_count = Some(total_extent_count + extent_count).filter(|&count| count <= MAX_ENTRIES)?;
        for _ in 0..extent_count {
            let _index = reader.read_bytes(if version == 0 { 0 } else { index_width })?;
            let start = reader.read_integer(offset_width)?.checked_add(base)?;
            let length = reader.read_integer(length_width)?;
            if image_ids.contains(&id) {
                copy.copy_range(start..start.checked_add(length)?)?;
            }
        }
    }
    Some(())
}
