//! Finds the table in a CSV or xlsx file, whatever its encoding and separator, and whatever stands above it.

use std::io::{Cursor, Read};

use calamine::{DataRef, Dimensions, Reader, SheetVisible, Xlsx};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use unicode_normalization::UnicodeNormalization;

use super::{
    cells::unguarded,
    row::{MemoryBudget, Row, RowCells},
    workbook_size::{MAX_UNPACKED_BYTES, measure_workbook},
};
use crate::model::{Error, Result};

const MAX_ROWS: usize = 50_000;
const MAX_COLUMNS: usize = 256;
/// The CSV parser takes up to 32 bytes for each separator in a row.
const MAX_CSV_ROW_BYTES: u64 = 1024 * 1024;
/// The header is among this many first rows that are not empty.
const HEAD_ROWS: usize = 50;
/// Follows the file's last row. If it is not read as a row, an open quote has swallowed it.
const END: &str = "\u{3}end";

fn refuse(fault: impl std::fmt::Display) -> Error {
    Error::invalid("file", fault)
}

/// The rows that are not empty, beginning with the header: the row in which `is_heading` knows the most cells.
/// `country` is a top-level domain, which settles an encoding that the text leaves open.
pub fn read(file: &[u8], country: &str, is_heading: impl Fn(&str) -> bool) -> Result<Vec<Row>> {
    let header_of = |rows: &[Row]| {
        let known = |(place, row): (usize, &Row)| {
            (row.cells.iter().filter(|cell| !cell.is_empty() && is_heading(cell)).count(), place)
        };
        rows.iter()
            .take(HEAD_ROWS)
            .enumerate()
            .map(known)
            .filter(|&(known, _)| known > 1)
            .rev()
            .max_by_key(|&(known, _)| known)
    };
    let mut tables = match file {
        [b'P', b'K', 3, 4, ..] => sheets(file)?,
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            return Err(refuse("is an old .xls file or has a password; save it as .xlsx or CSV"));
        }
        _ => {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(file, true);
            let (text, ..) = detector.guess(Some(country.as_bytes()), Utf8Detection::Allow).decode(file);
            let text = format!("{}\n{END}", text.replace("\r\n", "\n").replace('\r', "\n"));
            let count_headings = |&separator: &u8| {
                header_of(&records(&text, separator, HEAD_ROWS).ok()?).map(|(heading_count, _)| heading_count)
            };
            let separator = b"|\t;,".iter().copied().max_by_key(count_headings).unwrap_or(b',');
            let mut rows = records(&text, separator, MAX_ROWS + HEAD_ROWS + 2)?;
            match rows.pop() {
                Some(last)
                    if last.cells.iter().ne([END])
                        && rows.len() <= MAX_ROWS + HEAD_ROWS
                        && header_of(&rows).is_some() =>
                {
                    let problem = "a quotation mark is never closed, or the row is longer than 1 MiB";
                    return Err(refuse(format!("row {}: {problem}", last.number)));
                }
                _ => vec![rows],
            }
        }
    };
    tables.retain(|rows| header_of(rows).is_some());
    if tables.len() > 1 {
        return Err(refuse("has several sheets with such a table; keep one, or import them one by one"));
    }
    let mut rows =
        tables.pop().ok_or_else(|| refuse("has no header row that names its columns; start from the template"))?;
    rows.drain(..header_of(&rows).map_or(0, |(_, place)| place));
    if rows.len() > MAX_ROWS + 1 || rows.iter().any(|row| row.cells.column_count() > MAX_COLUMNS) {
        return Err(too_large());
    }
    Ok(rows)
}

/// An `é` can be one character or two, and titles that look the same must be one product.
fn as_typed(cell: &str) -> String {
    unguarded(cell).nfc().collect()
}

fn too_large() -> Error {
    refuse(format!("must have at most {MAX_ROWS} rows and {MAX_COLUMNS} columns"))
}

/// Returns up to `max_rows` rows. One that exceeds [`MAX_CSV_ROW_BYTES`] is truncated, and is the last.
fn records(text: &str, separator: u8, max_rows: usize) -> Result<Vec<Row>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator);
    let mut reader = builder.from_reader(text.as_bytes().take(MAX_CSV_ROW_BYTES));
    let mut record = csv::ByteRecord::new();
    let mut budget = MemoryBudget::default();
    let mut rows = Vec::new();
    let mut number = 0;
    while rows.len() < max_rows && reader.read_byte_record(&mut record).unwrap_or(false) {
        // The reader passes over empty lines, which a spreadsheet counts.
        let start = record.position().map_or(0, |position| position.byte() as usize);
        number += 1 + text.as_bytes()[start..].iter().take_while(|&&byte| byte == b'\n').count() as u32;
        // Excel can end a line with thousands of separators.
        let is_too_wide = record.iter().skip(MAX_COLUMNS).any(|cell| !String::from_utf8_lossy(cell).trim().is_empty());
        let mut cells = RowCells::default();
        for (column, cell) in record.iter().take(MAX_COLUMNS + usize::from(is_too_wide)).enumerate() {
            cells.set(column, &as_typed(&String::from_utf8_lossy(cell)), &mut budget)?;
        }
        if !cells.is_blank() {
            rows.push(Row::new(number, cells, &mut budget)?);
        }
        if reader.get_ref().limit() == 0 {
            break;
        }
        reader.get_mut().set_limit(MAX_CSV_ROW_BYTES);
    }
    Ok(rows)
}

fn sheets(file: &[u8]) -> Result<Vec<Vec<Row>>> {
    let unreadable = |error: &dyn std::error::Error| refuse(format!("cannot be read as .xlsx: {error}"));
    let size = measure_workbook(file).map_err(|error| unreadable(&error))?;
    if size.unpacked_bytes > MAX_UNPACKED_BYTES {
        return Err(refuse(format!("must be at most {} MiB when unpacked", MAX_UNPACKED_BYTES >> 20)));
    }
    let mut budget = MemoryBudget::default();
    budget.charge(size.memory_bytes)?;
    let mut book = Xlsx::new(Cursor::new(file)).map_err(|error| unreadable(&error))?;
    let shown = book.sheets_metadata().iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
    let mut tables = Vec::new();
    for name in Vec::from_iter(shown.map(|sheet| sheet.name.clone())) {
        // A chart has no cells.
        let Ok(merged) = book.merge_cells_by_sheet_name(&name) else { continue };
        let Ok(mut cells) = book.worksheet_cells_reader(&name) else { continue };
        let mut rows = Vec::<Row>::new();
        // Cell by cell, since one stray cell far away would make the sheet's whole range enormous.
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(|error| unreadable(&error))? {
            let (number, column) = (cell.get_position().0 + 1, cell.get_position().1 as usize);
            let format = cells.styles().get(style).and_then(|style| style.number_format.as_ref());
            let text = cell_text(cell.get_value(), format.map_or("", |format| &format.format_code));
            if text.is_empty() {
                continue;
            }
            if rows.last().is_none_or(|row| row.number != number) {
                rows.push(Row::new(number, RowCells::default(), &mut budget)?);
            }
            let is_within = rows.len() <= MAX_ROWS + HEAD_ROWS && column < MAX_COLUMNS;
            rows.last_mut().filter(|_| is_within).ok_or_else(too_large)?.cells.set(column, &text, &mut budget)?;
        }
        // A cell that is merged down over several rows holds for each of them.
        for Dimensions { start: (top, column), end: (bottom, _) } in merged {
            let covered =
                rows.partition_point(|row| row.number <= top)..rows.partition_point(|row| row.number - 1 <= bottom);
            let Some([first, below @ ..]) = rows.get_mut(covered) else { continue };
            let Some(text) = first.cells.get(column as usize).filter(|_| first.number - 1 == top) else { continue };
            // An empty cell counts too, which limits the time that overlapping ranges take.
            budget.charge(below.len())?;
            below.iter_mut().try_for_each(|row| row.cells.set(column as usize, text, &mut budget))?;
        }
        tables.push(rows);
    }
    Ok(tables)
}

/// A date or an error gets a control character, which no value may have. What was typed there is lost.
fn cell_text(value: &DataRef, format: &str) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::String(text) => as_typed(text),
        DataRef::SharedString(text) => as_typed(text),
        DataRef::Int(number) => number.to_string(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::Float(number) if number.abs() >= 1e15 => format!("{number:E}").replace('E', "E+"),
        // The format `0000` shows 17 as 0017, which is what its author sees and means.
        DataRef::Float(number)
            if number.fract() == 0.0 && format.len() > 1 && format.bytes().all(|byte| byte == b'0') =>
        {
            format!("{number:0width$}", width = format.len().min(64))
        }
        // Excel keeps 15 digits. A formula leaves noise behind them.
        DataRef::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
        _ => Row::NOT_A_VALUE.into(),
    }
}
