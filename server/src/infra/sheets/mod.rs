//! Spreadsheets as people save them, and CSV that their programs open rightly.

mod cells;
mod reading;
mod row;
mod workbook_size;

pub use self::{
    cells::{BYTE_ORDER_MARK, lines, text_cell},
    reading::read,
    row::Row,
};
