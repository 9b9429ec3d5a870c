//! Reads a file's rows as products with their SKUs. It needs no ledger.

use std::collections::{BTreeMap, HashMap};

use doorbuster_api::{
    catalog::{MAX_IMAGES, MAX_SKUS_PER_LISTING, NewSku, ProductInput},
    money::{self, Currency},
};
use unicode_normalization::UnicodeNormalization;

use super::columns::{Column, Header};
use crate::{
    catalog::{listings, skus::Checked},
    infra::sheets::{self, Row},
    model::{Error, Result, text},
};

const MAX_PRODUCTS: usize = 5_000;
/// Each SKU has its own copy of its attributes' names, which the file states only once.
const MAX_ATTRIBUTE_NAME_BYTES: usize = 32 * 1024 * 1024;
const MAX_SHOWN_CHARS: usize = 40;
pub const UNLIMITED: [&str; 5] = ["unlimited", "∞", "不限", "无限", "不限库存"];

pub struct Offers {
    pub currency: Currency,
    pub(super) header: Header,
    pub(super) offers: Vec<Offer>,
}

pub(super) struct Offer {
    /// Its first.
    pub row: u32,
    pub product: ProductInput,
    pub limit: Option<i32>,
    pub skus: Vec<(u32, NewSku)>,
}

impl Offers {
    pub fn read(file: &[u8], currency: Currency) -> Result<Self> {
        // A currency's code begins with its country's.
        let mut rows = sheets::read(file, &currency.code()[..2].to_lowercase(), |cell| Column::named(cell).is_some())?;
        let header_row = rows.remove(0);
        let header = Header::read(&header_row, currency)?;
        // Files that were joined have their header more than once.
        rows.retain(|row| row.cells != header_row.cells);
        let width = rows
            .iter()
            .map(|row| row.cells.column_count())
            .min()
            .ok_or_else(|| Error::invalid("file", "has no rows below its header"))?;
        let price_at = header.place(&Column::Price).unwrap_or_default();
        let has_decimal_comma =
            |row: &Row| row.cells.get(price_at).is_some_and(|price| price.rfind(',') > price.rfind('.'));
        let thousands_mark = if rows.iter().any(has_decimal_comma) { '.' } else { ',' };

        let (mut offers, mut places, mut codes) = (Vec::<Offer>::new(), HashMap::new(), HashMap::new());
        let mut place = None;
        let mut attribute_name_bytes = 0;
        for row in &rows {
            let mut beyond = row.cells.iter().skip(header.headings.len());
            // `19,90` or `1,099.00` without quotation marks moves the cells after it, perhaps into ones that were empty.
            let is_whole = row.cells.get(price_at).is_some_and(|price| price.bytes().all(|byte| byte.is_ascii_digit()));
            let is_followed_by_cents = header.place(&Column::Stock) == Some(price_at + 1)
                && row
                    .cells
                    .get(price_at + 1)
                    .is_some_and(|stock| stock.ends_with(".00") || (stock.starts_with('0') && stock.len() > 1));
            let is_shifted = is_whole && (row.cells.column_count() > header.headings.len() || is_followed_by_cents);
            if is_shifted
                || row.cells.column_count() > width.max(header.headings.len())
                || beyond.any(|cell| !cell.is_empty())
            {
                let fault = "has more cells than the header; a value with the separator in it needs quotation marks";
                return Err(Error::invalid("file", format!("row {} {fault}", row.number)));
            }
            let cells = Cells { header: &header, row, currency, thousands_mark };
            // An empty title, as under a merged cell, is the one above.
            if let Some(title) = cells.text(&Column::Product)? {
                place = Some(*places.entry(title).or_insert_with(|| {
                    let product = ProductInput { title: title.to_owned(), ..ProductInput::default() };
                    offers.push(Offer { row: row.number, product, limit: None, skus: Vec::new() });
                    offers.len() - 1
                }));
            }
            let place = place.ok_or_else(|| cells.fault(&Column::Product, "must not be empty"))?;
            let sku = cells.sku()?;
            attribute_name_bytes += sku.attributes.iter().flatten().map(|(name, _)| name.len()).sum::<usize>();
            if attribute_name_bytes > MAX_ATTRIBUTE_NAME_BYTES {
                return Err(Error::invalid("file", "has too many attributes with long names; split it"));
            }
            if let Some(earlier) = codes.insert((place, sku.code.clone()), row.number) {
                return Err(
                    cells.fault(&Column::Code, format!("this product has \"{}\" in row {earlier} too", sku.code))
                );
            }
            cells.describe(&mut offers[place])?;
            offers[place].skus.push((row.number, sku));
            if offers.len() > MAX_PRODUCTS || offers[place].skus.len() > MAX_SKUS_PER_LISTING {
                let fault = format!(
                    "a file has at most {MAX_PRODUCTS} products, each with at most {MAX_SKUS_PER_LISTING} SKUs"
                );
                return Err(cells.fault(&Column::Product, fault));
            }
        }
        Ok(Self { currency, header, offers })
    }
}

/// A URL can have a comma in it, so only one before the next URL separates.
fn split_urls(cell: &str) -> Vec<String> {
    let separators = [",", ", ", ";", "; ", " ", "|"];
    let cell = separators.iter().fold(cell.to_owned(), |cell, mark| cell.replace(&format!("{mark}http"), "\nhttp"));
    let urls = cell.lines().flat_map(|line| line.split(" | ")).map(|url| url.trim_matches([' ', '|', ',', ';']));
    // One URL past the limit is enough for the product to be rejected.
    urls.filter(|url| !url.is_empty()).take(MAX_IMAGES + 1).map(str::to_owned).collect()
}

struct Cells<'a> {
    header: &'a Header,
    row: &'a Row,
    currency: Currency,
    thousands_mark: char,
}

impl<'a> Cells<'a> {
    fn fault(&self, column: &Column, fault: impl std::fmt::Display) -> Error {
        self.header.fault(self.row.number, column, fault)
    }

    fn text(&self, column: &Column) -> Result<Option<&'a str>> {
        match self.header.place(column).and_then(|place| self.row.cells.get(place)) {
            Some(Row::NOT_A_VALUE) => {
                Err(self.fault(column, "is a date or an error; format the cell as text and type it again"))
            }
            Some(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
                Err(self.fault(column, "has a broken character; save the file as CSV UTF-8 or .xlsx"))
            }
            text => Ok(text.filter(|text| !text.is_empty())),
        }
    }

    fn parsed<T>(&self, column: &Column, what: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
        let Some(text) = self.text(column)? else { return Ok(None) };
        let shown = String::from_iter(text.chars().take(MAX_SHOWN_CHARS));
        parse(&String::from_iter(text.nfkc()))
            .map(Some)
            .ok_or_else(|| self.fault(column, format!("\"{shown}\" is not {what}")))
    }

    fn price(&self, column: &Column) -> Result<Option<i64>> {
        let (currency, decimals) = (self.currency, self.currency.decimals());
        let what = format!(
            "an amount of {currency} with at most {decimals} decimals, such as {}",
            currency.amount_text(129_900)
        );
        self.parsed(column, &what, |text| self.currency.parse_amount(text).ok())
    }

    fn count<T: std::str::FromStr>(&self, column: &Column) -> Result<Option<T>> {
        self.parsed(column, "a whole number", |text| self.bare_number(text)?.parse().ok())
    }

    /// `1,200.0` is `1200`.
    fn bare_number(&self, text: &str) -> Option<String> {
        let whole = [".0", ".00", ",0", ",00"].iter().find_map(|zeros| text.strip_suffix(zeros)).unwrap_or(text);
        money::ungrouped(whole, self.thousands_mark)
    }

    /// Spreadsheets take a code for a number, and format it as one.
    fn code(&self, column: &Column) -> Result<Option<&'a str>> {
        let is_rounded =
            |typed: &str| typed.to_uppercase().contains("E+") && typed.replace(',', ".").parse::<f64>().is_ok();
        match self.text(column)? {
            Some(typed) if is_rounded(typed) => {
                Err(self.fault(column, "a spreadsheet has rounded it; format the cell as text and type it again"))
            }
            typed => Ok(typed),
        }
    }

    fn barcode(&self) -> Result<Option<String>> {
        let Some(typed) = self.code(&Column::Barcode)? else { return Ok(None) };
        let digits = self.bare_number(typed).filter(|number| number.bytes().all(|byte| byte.is_ascii_digit()));
        Ok(Some(digits.unwrap_or_else(|| typed.to_owned())))
    }

    fn sku(&self) -> Result<NewSku> {
        let empty = |column| self.fault(column, "must not be empty");
        let unlimited = self.text(&Column::Stock)?.is_some_and(|stock| UNLIMITED.contains(&&*text::fold(stock)));
        let mut attributes = BTreeMap::new();
        for (column, _) in self.header.known() {
            if let Column::Attribute(name) = column
                && let Some(value) = self.text(column)?
            {
                let cause =
                    |error: Error| error.problem().and_then(|problem| problem.detail.clone()).unwrap_or_default();
                text::line("", value, text::MAX_TITLE_CHARS).map_err(|error| self.fault(column, cause(error)))?;
                attributes.insert(name.clone(), value.to_owned());
            }
        }
        let sku = NewSku {
            code: self.code(&Column::Code)?.ok_or_else(|| empty(&Column::Code))?.to_owned(),
            barcode: self.barcode()?,
            attributes: Some(attributes),
            sale_price: self.price(&Column::Price)?.ok_or_else(|| empty(&Column::Price))?,
            list_price: self.price(&Column::ListPrice)?,
            per_buyer_limit: self.count(&Column::SkuLimit)?,
            unlimited: Some(unlimited),
            stock: if unlimited {
                None
            } else {
                Some(self.count(&Column::Stock)?.ok_or_else(|| empty(&Column::Stock))?)
            },
        };
        Checked::new(&sku).map_err(|error| self.header.locate(self.row.number, error))?;
        Ok(sku)
    }

    /// What is the same for all SKUs of a product may stand in any of its rows.
    fn describe(&self, Offer { product, limit, .. }: &mut Offer) -> Result<()> {
        let owned = |column| self.text(column).map(|text| text.map(str::to_owned));
        let images = self.text(&Column::Images)?.map(split_urls);
        let given_limit = self.count(&Column::ListingLimit)?.map(listings::limit).transpose();
        let given_limit = given_limit.map_err(|error| self.header.locate(self.row.number, error.at("limit")))?;
        self.agree(&Column::Merchant, &mut product.merchant, owned(&Column::Merchant)?)?;
        self.agree(&Column::Description, &mut product.description, owned(&Column::Description)?)?;
        self.agree(&Column::Images, &mut product.images, images)?;
        self.agree(&Column::ListingLimit, limit, given_limit)
    }

    fn agree<T: PartialEq>(&self, column: &Column, known: &mut Option<T>, given: Option<T>) -> Result<()> {
        match (&*known, given) {
            (Some(known), Some(given)) if *known != given => {
                return Err(self.fault(column, "differs from an earlier row of this product"));
            }
            (None, given) => *known = given,
            _ => {}
        }
        Ok(())
    }
}
