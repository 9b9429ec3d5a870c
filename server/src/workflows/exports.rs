//! CSV files, made a page at a time as the client takes them. No transaction stays open, so a slow download holds nothing up.

use std::{collections::BTreeSet, sync::Arc};

use bytes::Bytes;
use doorbuster_api::{
    Time,
    catalog::Sku,
    ids::SaleSessionId,
    money::Currency,
    orders::{OrderFilter, OrderMatch},
    report::SkuReport,
};
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};

use super::{Services, report};
use crate::{
    catalog::import::{
        self, Listed, UNLIMITED,
        columns::{self, COLUMNS, Column},
    },
    infra::sheets::{self, BYTE_ORDER_MARK, text_cell},
    model::{Result, paging::Paging, personal::Personal},
    orders::search,
};

/// Each page of orders first looks at every SKU, however few rows it has.
const ROWS_AT_ONCE: u32 = 5_000;

pub type Csv = BoxStream<'static, Result<Bytes>>;

fn head(headings: impl IntoIterator<Item: AsRef<[u8]>>) -> Csv {
    stream::iter([Ok(BYTE_ORDER_MARK), Ok(sheets::lines([headings]))]).boxed()
}

/// The first page is read at once, so that a refusal is still an answer of its own.
async fn paged<Reading>(headings: &[&str], read: impl Fn(Option<String>) -> Reading + Send + 'static) -> Result<Csv>
where
    Reading: Future<Output = Result<(Bytes, Option<String>)>> + Send + 'static,
{
    let (first, cursor) = read(None).await?;
    let rest = stream::try_unfold(cursor, move |cursor| {
        let reading = cursor.map(|cursor| read(Some(cursor)));
        async { futures::future::OptionFuture::from(reading).await.transpose() }
    });
    Ok(head(headings).chain(stream::iter([Ok(first)])).chain(rest).boxed())
}

fn text(text: Option<impl AsRef<str>>) -> String {
    text.map(|text| text_cell(text.as_ref())).unwrap_or_default()
}

fn plain(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// In the one form that every spreadsheet takes for a time.
fn time(time: Option<Time>) -> String {
    plain(time.map(|time| time.format("%Y-%m-%d %H:%M:%S")))
}

fn sku_headings(attributes: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    let attributes = attributes.into_iter().map(|name| columns::attribute_heading(name.as_ref()));
    COLUMNS.iter().map(|(.., names)| names[0].to_owned()).chain(attributes).collect()
}

/// Only a header: a row of examples would be imported by whoever forgets to delete it.
pub fn template() -> Csv {
    head(sku_headings(["Size", "Colour"]))
}

/// In the form that an import reads.
pub async fn skus(services: &Arc<Services>, session: SaleSessionId) -> Result<Csv> {
    let (ledger, mut connection) = (services.ledger.clone(), services.ledger.acquire().await?);
    let currency = import::currency_of(&mut connection, session).await?;
    let query = "select distinct jsonb_object_keys(attributes) from skus k join listings l on l.id = k.listing_id
                 where l.sale_session_id = $1";
    let attributes: Vec<String> = sqlx::query_scalar(query).bind(session).fetch_all(&mut *connection).await?;
    let attributes = Arc::new(BTreeSet::from_iter(attributes));
    let head = head(sku_headings(attributes.iter()));
    let rows = stream::iter(import::listed(&mut connection, session).await?).then(move |listed| {
        let (ledger, attributes) = (ledger.clone(), attributes.clone());
        async move {
            let query = sqlx::query_as("select * from skus where listing_id = $1 order by id").bind(listed.listing_id);
            let skus: Vec<Sku> = query.fetch_all(&ledger).await?;
            let row = |(place, sku): (usize, &Sku)| {
                let known = COLUMNS.iter().map(|(column, ..)| sku_cell(column, &listed, sku, place == 0, currency));
                Vec::from_iter(known.chain(attributes.iter().map(|name| text(sku.attributes.get(name)))))
            };
            Ok(sheets::lines(skus.iter().enumerate().map(row)))
        }
    });
    Ok(head.chain(rows).boxed())
}

fn sku_cell(column: &Column, listed: &Listed, sku: &Sku, is_first: bool, currency: Currency) -> String {
    let product = &listed.product;
    match column {
        Column::Product => text_cell(&product.title),
        Column::Code => text_cell(&sku.code),
        Column::Price => currency.amount_text(sku.sale_price),
        Column::Stock if sku.unlimited => UNLIMITED[0].into(),
        Column::Stock => sku.stock.to_string(),
        Column::ListPrice => currency.amount_text(sku.list_price),
        Column::Barcode => text(sku.barcode.as_ref()),
        Column::ListingLimit => listed.per_buyer_limit.to_string(),
        Column::SkuLimit => plain(sku.per_buyer_limit),
        Column::Merchant => text_cell(&product.merchant),
        // These are long, so they stand once.
        Column::Description => text(is_first.then_some(&product.description)),
        Column::Images => text(is_first.then(|| product.images.join(" | "))),
        Column::Attribute(name) => text(sku.attributes.get(name)),
    }
}

pub async fn stock(services: &Arc<Services>, session: SaleSessionId) -> Result<Csv> {
    let headings = [
        "Product",
        "SKU",
        "Stock",
        "Sold",
        "Unpaid",
        "Available",
        "Returned",
        "Balanced",
        "Revenue",
        "Currency",
        "Sold out (UTC)",
    ];
    let (services, currency) =
        (services.clone(), import::currency_of(&mut *services.ledger.acquire().await?, session).await?);
    let row = move |SkuReport { title, code, units, balanced, revenue, sold_out_at, .. }| {
        let counted = |units: Option<i64>| units.map_or(UNLIMITED[0].into(), |units| units.to_string());
        [
            text_cell(&title),
            text_cell(&code),
            counted(units.stock),
            units.sold.to_string(),
            units.unpaid.to_string(),
            counted(units.available),
            units.returned.to_string(),
            if balanced { "yes" } else { "no" }.into(),
            currency.amount_text(revenue),
            currency.to_string(),
            time(sold_out_at),
        ]
    };
    let read = move |cursor| {
        let services = services.clone();
        async move {
            let page = report::skus(&services, session, Paging::in_steps_of(ROWS_AT_ONCE, cursor)?).await?;
            Ok((sheets::lines(page.items.into_iter().map(row)), page.next_cursor))
        }
    };
    paged(&headings, read).await
}

/// Newest first. Each order is there once, as it was when its page was read.
pub async fn orders(services: &Arc<Services>, filter: OrderFilter, is_masked: bool) -> Result<Csv> {
    let headings = [
        "Order",
        "Status",
        "Created (UTC)",
        "Product",
        "SKU",
        "Quantity",
        "Unit price",
        "Total",
        "Currency",
        "Refund due",
        "Buyer id",
        "Buyer",
        "Customer id",
        "Recipient",
        "Phone",
        "Address",
        "Carrier",
        "Tracking number",
    ];
    let (ledger, buyers) = (services.ledger.clone(), services.accounts.ids_named(filter.buyer.as_deref()).await?);
    let read = move |cursor| {
        let (ledger, filter, buyers) = (ledger.clone(), filter.clone(), buyers.clone());
        async move {
            let mut page = search::page(&ledger, &filter, buyers, Paging::in_steps_of(ROWS_AT_ONCE, cursor)?).await?;
            if is_masked {
                page.mask();
            }
            Ok((sheets::lines(page.items.into_iter().map(order_row)), page.next_cursor))
        }
    };
    paged(&headings, read).await
}

fn order_row(OrderMatch { order, buyer_name, customer_id, refund_due }: OrderMatch) -> [String; 18] {
    let money =
        |amount: Option<i64>| plain(order.currency.zip(amount).map(|(currency, amount)| currency.amount_text(amount)));
    let (address, shipment) = (order.address.as_ref(), order.shipment.unwrap_or_default());
    [
        order.id.to_string(),
        order.status.to_string(),
        time(order.created_at),
        text(order.title),
        text(order.sku_code),
        plain(order.quantity),
        money(order.unit_price),
        money(order.total),
        plain(order.currency),
        plain(refund_due.then_some("yes")),
        plain(order.buyer_id),
        text(buyer_name),
        text(customer_id),
        text(address.map(|address| &address.recipient)),
        text(address.map(|address| &address.phone)),
        text(address.map(|address| &address.address)),
        text(shipment.carrier),
        text(shipment.tracking_number),
    ]
}
