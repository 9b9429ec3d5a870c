//! A table's rows in memory, and the budget that limits them.

use crate::model::{Error, Result};

/// For a workbook's shared strings and styles, and all rows of a file.
const MAX_MEMORY_BYTES: usize = 160 * 1024 * 1024;
/// What the allocator adds to a short string, at most.
const ALLOCATION_OVERHEAD_BYTES: usize = 8;

/// Counts the memory that parsing one file takes.
#[derive(Default)]
pub(super) struct MemoryBudget {
    used_bytes: usize,
}

impl MemoryBudget {
    pub fn charge(&mut self, bytes: usize) -> Result<()> {
        self.used_bytes = self.used_bytes.saturating_add(bytes);
        (self.used_bytes <= MAX_MEMORY_BYTES).ok_or_else(|| {
            let detail = format!("takes more than {} MiB of memory to read; split it", MAX_MEMORY_BYTES >> 20);
            Error::invalid("file", detail)
        })
    }
}

pub struct Row {
    /// As a spreadsheet shows it.
    pub number: u32,
    pub cells: RowCells,
}

impl Row {
    pub const NOT_A_VALUE: &str = "\u{1a}";

    pub(super) fn new(number: u32, cells: RowCells, budget: &mut MemoryBudget) -> Result<Self> {
        // A vector of rows has up to twice the capacity that it needs.
        budget.charge(2 * size_of::<Self>())?;
        Ok(Self { number, cells })
    }
}

/// A row's cells, of which the empty ones take no memory.
#[derive(Default, PartialEq)]
pub struct RowCells {
    column_count: usize,
    /// Column indexes and texts, sorted by index.
    filled: Vec<(usize, Box<str>)>,
}

impl RowCells {
    /// Includes empty cells.
    pub fn column_count(&self) -> usize {
        self.column_count
    }

    pub(super) fn is_blank(&self) -> bool {
        self.filled.is_empty()
    }

    pub fn get(&self, column: usize) -> Option<&str> {
        (column < self.column_count).then(|| self.find_column(column).map_or("", |index| &*self.filled[index].1))
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.column_count).filter_map(|column| self.get(column))
    }

    pub(super) fn set(&mut self, column: usize, text: &str, budget: &mut MemoryBudget) -> Result<()> {
        self.column_count = self.column_count.max(column + 1);
        if text.is_empty() {
            return Ok(());
        }
        let old_capacity = self.filled.capacity();
        match self.find_column(column) {
            Ok(index) => self.filled[index].1 = text.into(),
            Err(index) => self.filled.insert(index, (column, text.into())),
        }
        let added_bytes = (self.filled.capacity() - old_capacity) * size_of::<(usize, Box<str>)>();
        budget.charge(added_bytes + text.len() + ALLOCATION_OVERHEAD_BYTES)
    }

    fn find_column(&self, column: usize) -> Result<usize, usize> {
        self.filled.binary_search_by_key(&column, |&(column, _)| column)
    }
}
