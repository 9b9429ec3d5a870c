//! Measures an xlsx file before calamine opens it, which loads all shared strings and styles without a limit.

use std::io::{BufReader, Cursor, Read};

use quick_xml::{Reader, events::Event};
use zip::{ZipArchive, result::ZipResult};

pub const MAX_UNPACKED_BYTES: u64 = 128 * 1024 * 1024;

pub struct WorkbookSize {
    pub unpacked_bytes: u64,
    /// Estimated memory of the shared strings and the styles. It is 0 above [`MAX_UNPACKED_BYTES`].
    pub memory_bytes: usize,
}

pub fn measure_workbook(file: &[u8]) -> ZipResult<WorkbookSize> {
    let mut archive = ZipArchive::new(Cursor::new(file))?;
    let mut size = WorkbookSize { unpacked_bytes: 0, memory_bytes: 0 };
    let mut loaded_indexes = Vec::new();
    // `decompressed_size` returns `None` for an archive that was written as a stream. Reads cannot exceed these sizes.
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index)?;
        size.unpacked_bytes = size.unpacked_bytes.saturating_add(entry.size());
        let name = entry.name()?.to_lowercase();
        if name.ends_with("styles.xml") || name.ends_with("sharedstrings.xml") {
            loaded_indexes.push(index);
        }
    }
    if size.unpacked_bytes <= MAX_UNPACKED_BYTES {
        for index in loaded_indexes {
            size.memory_bytes = size.memory_bytes.saturating_add(estimate_memory(archive.by_index(index)?));
        }
    }
    Ok(size)
}

/// A syntax error ends the estimate, as it ends calamine's reading.
fn estimate_memory(xml: impl Read) -> usize {
    let mut reader = Reader::from_reader(BufReader::new(xml));
    reader.config_mut().check_end_names = false;
    let mut buffer = Vec::new();
    let mut bytes = 0_usize;
    let mut longest_text_tag = 0;
    loop {
        buffer.clear();
        let added_bytes = match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(tag) | Event::Empty(tag)) => match tag.local_name().as_ref() {
                "si" => 2 * size_of::<String>(),
                // Each cell format has its own copy of a font's name and of a number format.
                "xf" => size_of::<calamine::Style>() + 2 * longest_text_tag,
                "font" | "fill" | "border" => size_of::<calamine::Style>(),
                "name" | "rFont" | "numFmt" => {
                    longest_text_tag = longest_text_tag.max(tag.len());
                    size_of::<calamine::Style>() + tag.len()
                }
                _ => 0,
            },
            Ok(Event::Text(text)) => text.len(),
            Ok(Event::CData(text)) => text.len(),
            Ok(Event::Eof) | Err(_) => return bytes,
            Ok(_) => 0,
        };
        bytes = bytes.saturating_add(added_bytes);
    }
}
