//! Keeps text as text on its way through a spreadsheet.

use bytes::Bytes;

/// Without it Excel reads a file in the system's old encoding.
pub const BYTE_ORDER_MARK: Bytes = Bytes::from_static("\u{feff}".as_bytes());

/// What starts a formula, and the apostrophe that guards one.
const GUARDED: [char; 9] = ['=', '+', '-', '@', '＝', '＋', '－', '＠', '\''];
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// Excel shows a longer number in scientific notation, and saves it so.
const MAX_PLAIN_DIGITS: usize = 11;

/// An apostrophe goes before what would be a formula. A tab, which does not show, goes after what would be turned
/// into a number or a date, such as `0017`, `1E5`, `1-2` or a barcode.
pub fn text_cell(text: &str) -> String {
    if text.starts_with(GUARDED) {
        return format!("'{text}");
    }
    let is_plain = text.len() <= MAX_PLAIN_DIGITS && text.parse::<u64>().is_ok_and(|number| number.to_string() == text);
    let letters: String =
        text.chars().filter(|c| c.is_alphabetic() && !"年月日".contains(*c)).flat_map(char::to_lowercase).collect();
    let has_number_words = matches!(&*letters, "" | "e" | "a" | "p" | "am" | "pm")
        || MONTHS.iter().any(|month| letters.starts_with(month));
    let is_converted = !is_plain && has_number_words && text.contains(char::is_numeric);
    format!("{text}{}", if is_converted { "\t" } else { "" })
}

/// Undoes [`text_cell`], and the formula `="0017"` that other programs write for the same purpose.
pub(super) fn unguarded(cell: &str) -> &str {
    let cell = cell.trim();
    let after_apostrophe = cell.strip_prefix('\'').filter(|text| text.starts_with(GUARDED));
    let quoted = || cell.strip_circumfix("=\"", '"').filter(|text| !text.contains('"'));
    after_apostrophe.or_else(quoted).unwrap_or(cell)
}

pub fn lines<Line: IntoIterator<Item: AsRef<[u8]>>>(rows: impl IntoIterator<Item = Line>) -> Bytes {
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).flexible(true).from_writer(Vec::new());
    rows.into_iter().for_each(|row| writer.write_record(row).expect("memory takes any row"));
    writer.into_inner().expect("memory takes any row").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_comes_back_as_it_was() {
        for (text, cell) in [
            ("=1+1", "'=1+1"),
            ("'=1", "''=1"),
            ("=\"a\"", "'=\"a\""),
            ("+8613800138000", "'+8613800138000"),
            ("0017", "0017\t"),
            ("1E5", "1E5\t"),
            ("6901234567892", "6901234567892\t"),
            ("MAR-1", "MAR-1\t"),
            ("17", "17"),
            ("size-42", "size-42"),
            ("运动鞋", "运动鞋"),
        ] {
            assert_eq!((&*text_cell(text), unguarded(cell)), (cell, text));
        }
    }
}
