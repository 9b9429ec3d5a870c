//! The columns of a file of SKUs, under the names that people give them.

use doorbuster_api::money::Currency;

use crate::{
    infra::sheets::Row,
    model::{Error, Result, text},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    Product,
    Code,
    Price,
    Stock,
    ListPrice,
    Barcode,
    ListingLimit,
    SkuLimit,
    Merchant,
    Description,
    Images,
    Attribute(String),
}

const REQUIRED: usize = 4;
/// With the API's field, and then its names. The first name is the one that Doorbuster writes.
pub const COLUMNS: [(Column, &str, &[&str]); 11] = [
    (
        Column::Product,
        "title",
        &["Product", "title", "product title", "product name", "name", "item", "商品", "商品名称", "商品标题", "名称"],
    ),
    (Column::Code, "code", &["SKU", "code", "sku code", "编码", "sku编码", "商品编码", "货号"]),
    (Column::Price, "sale_price", &["Price", "sale price", "价格", "秒杀价", "售价", "活动价"]),
    (Column::Stock, "stock", &["Stock", "quantity", "qty", "units", "inventory", "库存", "数量", "库存数量"]),
    (Column::ListPrice, "list_price", &["List price", "original price", "regular price", "原价", "划线价"]),
    (Column::Barcode, "barcode", &["Barcode", "ean", "upc", "gtin", "条码", "条形码"]),
    (Column::ListingLimit, "limit", &["Limit", "per buyer limit", "limit per buyer", "限购", "每人限购"]),
    (Column::SkuLimit, "per_buyer_limit", &["SKU limit", "sku限购"]),
    (Column::Merchant, "merchant", &["Merchant", "seller", "商家"]),
    (Column::Description, "description", &["Description", "描述", "商品描述"]),
    (Column::Images, "images", &["Images", "image", "image url", "picture", "pictures", "图片"]),
];
/// These need no `Attribute:` before them.
const USUAL_ATTRIBUTES: [&str; 7] = ["size", "colour", "color", "尺码", "尺寸", "颜色", "规格"];

pub fn attribute_heading(name: &str) -> String {
    format!("Attribute: {name}")
}

fn letters(heading: &str) -> String {
    text::fold(heading).chars().filter(|c| c.is_alphanumeric()).collect()
}

/// A header in capitals is the sheet's style, and buyers should read `Size`.
fn calmed(heading: &str) -> String {
    match heading.split_at_checked(1).filter(|_| !heading.contains(char::is_lowercase)) {
        Some((initial, rest)) if rest.bytes().all(|byte| byte.is_ascii_alphabetic()) => {
            format!("{initial}{}", rest.to_lowercase())
        }
        _ => heading.to_owned(),
    }
}

/// `Price (USD)` has the note `USD`.
fn split_note(heading: &str) -> (&str, &str) {
    let (name, note) = heading.split_once(['(', '（', '[']).unwrap_or((heading, ""));
    (name, note.trim_end_matches([')', '）', ']', '*', ' ']).trim())
}

/// `EUR` or `cents`, but not `incl. VAT`.
fn names_another_unit(note: &str, currency: Currency) -> bool {
    let is_unit = |word: &str| {
        let is_scale = ["CENT", "CENTS", "PENCE", "MINOR", "K", "RMB"].contains(&word)
            && (word, currency.code()) != ("RMB", "CNY");
        is_scale
            || word.contains(['分', '角', '千', '万', '元', '$', '€', '£', '¥'])
            || word.parse::<Currency>().is_ok()
    };
    let note = text::fold(note).to_uppercase();
    note.split([' ', ',', '/']).any(|word| is_unit(word) && currency.parse_amount(&format!("1 {word}")).is_err())
}

impl Column {
    pub fn named(heading: &str) -> Option<Self> {
        if let Some((kind, name)) = heading.split_once([':', '：'])
            && matches!(&*letters(kind), "attribute" | "属性")
        {
            return Some(Self::Attribute(name.trim().to_owned()));
        }
        let name = letters(split_note(heading).0);
        let known = COLUMNS.iter().find(|(.., names)| names.iter().any(|known| letters(known) == name));
        let usual = || USUAL_ATTRIBUTES.contains(&&*name).then(|| Self::Attribute(calmed(heading)));
        known.map(|(column, ..)| column.clone()).or_else(usual)
    }
}

pub struct Header {
    pub headings: Vec<String>,
    columns: Vec<Option<Column>>,
}

impl Header {
    pub fn read(&Row { number, ref cells }: &Row, currency: Currency) -> Result<Self> {
        let headings = Vec::from_iter(cells.iter().map(str::to_owned));
        let refuse = |fault: String| Err(Error::invalid("file", format!("row {number}: {fault}")));
        let header = Self { columns: headings.iter().map(|heading| Column::named(heading)).collect(), headings };
        for (place, (column, heading)) in header.known().enumerate() {
            if let Some((_, earlier)) = header.known().take(place).find(|(earlier, _)| *earlier == column) {
                return refuse(format!("the columns \"{earlier}\" and \"{heading}\" mean the same; remove one"));
            }
            let unit = split_note(heading).1;
            let is_price = matches!(column, Column::Price | Column::ListPrice);
            if is_price && names_another_unit(unit, currency) {
                return refuse(format!(
                    "the column \"{heading}\" must be in {currency}, which is the theme's currency"
                ));
            }
        }
        match COLUMNS[..REQUIRED].iter().find(|(column, ..)| !header.has(column)) {
            Some((.., names)) => refuse(format!("the column \"{}\" is missing", names[0])),
            None => Ok(header),
        }
    }

    pub fn known(&self) -> impl Iterator<Item = (&Column, &String)> {
        self.columns.iter().zip(&self.headings).filter_map(|(column, heading)| Some((column.as_ref()?, heading)))
    }

    pub fn ignored(&self) -> Vec<String> {
        let unknown =
            self.columns.iter().zip(&self.headings).filter(|(column, heading)| column.is_none() && !heading.is_empty());
        unknown.map(|(_, heading)| heading.clone()).collect()
    }

    pub fn place(&self, column: &Column) -> Option<usize> {
        self.columns.iter().position(|other| other.as_ref() == Some(column))
    }

    pub fn has(&self, column: &Column) -> bool {
        self.place(column).is_some()
    }

    pub fn fault(&self, row: u32, column: &Column, fault: impl std::fmt::Display) -> Error {
        let heading = self.place(column).map_or("", |place| &self.headings[place]);
        Error::invalid("file", format!("row {row}, column \"{heading}\": {fault}"))
    }

    /// Says where in the file the field is that the catalogue has refused.
    pub fn locate(&self, row: u32, error: Error) -> Error {
        let Some((field, fault)) =
            error.problem().and_then(|problem| problem.field.as_ref().zip(problem.detail.as_ref()))
        else {
            return error;
        };
        match COLUMNS.iter().find(|(_, name, _)| field.starts_with(name)) {
            Some((column, ..)) => self.fault(row, column, fault),
            None => Error::invalid("file", format!("row {row}: {error}")),
        }
    }
}
