//! The memory that large request bodies and their parsing take.

use std::io::Write;

use bytes::Bytes;
use doorbuster_api::{calls, catalog::MAX_IMAGE_BYTES, problem::Code};
use futures::future::join_all;
use rust_xlsxwriter::Workbook;
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{
    harness::{Api, Plan, Shop, eventually},
    node_process::NodeProcess,
    raw_http::RawConnection,
};

const MIB: i64 = 1024 * 1024;

/// A well-formed GIF of just under [`MAX_IMAGE_BYTES`].
fn build_largest_gif() -> Bytes {
    let head = b"GIF89a\x01\0\x01\0\0\0\0\x2c\0\0\0\0\x01\0\x01\0\0\x02";
    [head.as_slice(), &vec![0xff; MAX_IMAGE_BYTES - 256], b"\0\x3b"].concat().into()
}

/// Writes the archive as a stream, so that its entries have data descriptors.
fn build_archive(entry_name: &str, content: &[u8]) -> Vec<u8> {
    let mut writer = ZipWriter::new_stream(Vec::new());
    writer.start_file(entry_name, SimpleFileOptions::default()).unwrap();
    writer.write_all(content).unwrap();
    writer.finish().unwrap().into_inner()
}

#[tokio::test(flavor = "multi_thread")]
async fn eight_largest_uploads_at_once_stay_within_the_budget() {
    let shop = Shop::open(1).await;
    let node = NodeProcess::start(&shop, &[]).await;
    let initial_peak_bytes = node.measure_peak_bytes();
    let initial_heap_bytes = node.measure_heap_bytes();
    let image = build_largest_gif();
    let upload = async || {
        let request = reqwest::Client::new().post(format!("{}/v1/admin/images", node.url));
        request.bearer_auth(&shop.admin_token).body(image.clone()).send().await.unwrap().status().as_u16()
    };
    let statuses = join_all((0..8).map(|_| upload())).await;
    assert!(statuses.contains(&503) && statuses.iter().all(|status| [201, 503].contains(status)), "{statuses:?}");
    if !statuses.contains(&201) {
        eventually("an upload is stored", async || (upload().await == 201).then_some(())).await;
    }
    let added_bytes = node.measure_peak_bytes() - initial_peak_bytes;
    assert!(added_bytes < 384 * MIB, "the uploads added {added_bytes} bytes");
    eventually("the database connections free their buffers", async || {
        (node.measure_heap_bytes() - initial_heap_bytes < 32 * MIB).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_upload_past_the_budget_is_rejected_unread_until_a_stalled_one_is_evicted() {
    let shop = Shop::open(1).await;
    let start_upload = || {
        RawConnection::start_upload(shop.nodes[0].address, "POST /v1/admin/images", &shop.admin_token, MAX_IMAGE_BYTES)
    };
    let (mut admitted, rejected): (Vec<_>, Vec<_>) =
        join_all((0..8).map(|_| start_upload())).await.into_iter().partition(|(_, response)| response.status == 100);
    assert_eq!(admitted.len(), 1);
    assert!(rejected.iter().all(|(_, response)| response.status == 503 && response.head.contains("retry-after")));
    shop.sale(Plan::of(&[1])).await;

    eventually("another upload is admitted", async || (start_upload().await.1.status == 100).then_some(())).await;
    assert_eq!(admitted[0].0.read_response().await.status, 503);
}

#[tokio::test(flavor = "multi_thread")]
async fn anonymous_bodies_have_a_budget_that_purchases_and_staff_do_not_need() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[1])).await;
    let start_upload = || RawConnection::start_upload(shop.nodes[0].address, "POST /v1/auth/login", "", 64 * 1024);
    let uploads = join_all((0..300).map(|_| start_upload())).await;
    assert_eq!(uploads.iter().filter(|(_, response)| response.status == 100).count(), 256);

    let (_, response) =
        RawConnection::start_upload(shop.nodes[0].address, "POST /v1/admin/bans", &shop.admin_token, 64 * 1024).await;
    assert_eq!(response.status, 100);
    shop.order(sale.sku).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn small_files_that_expand_take_little_memory() {
    let shop = Shop::open(1).await;
    let session = shop.draft(&Plan::of(&[1])).await.session;
    let node = NodeProcess::start(&shop, &[]).await;
    let mut sparse = Workbook::new();
    for _ in 0..6 {
        let sheet = sparse.add_worksheet();
        for row in 0..5_000 {
            sheet.write_number(row, 255, 1).unwrap();
        }
    }
    let long_format = format!(r#"<numFmts><numFmt numFmtId="164" formatCode="{}"/></numFmts>"#, "0".repeat(100_000));
    let cell_formats = r#"<xf numFmtId="164"/>"#.repeat(2_000);
    let styles = format!("<styleSheet>{long_format}<cellXfs>{cell_formats}</cellXfs></styleSheet>");
    // The unpacked size is at offset 24 of an entry in the central directory.
    let mut oversized = build_archive("xl/worksheets/sheet1.xml", b"<worksheet/>");
    let directory_offset = oversized.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    oversized[directory_offset + 24..][..4].copy_from_slice(&200_000_000_u32.to_le_bytes());

    let initial_peak_bytes = node.measure_peak_bytes();
    for (file, expected_detail) in [
        (sparse.save_to_buffer().unwrap(), "has no header row"),
        (format!("x{}\n", ",".repeat(255)).repeat(5_000).into(), "has no header row"),
        (format!("Product,SKU,Price,Stock\nCup{}", ",".repeat(1_100_000)).into(), "row is longer than 1 MiB"),
        (build_archive("xl/styles.xml", styles.as_bytes()), "more than 160 MiB of memory"),
        (oversized, "at most 128 MiB when unpacked"),
    ] {
        let preview = calls::preview_import(session).file(file).bearer(&shop.admin_token);
        let problem = Api::at(&node.url).send(preview).await.unwrap_err();
        let added_bytes = node.measure_peak_bytes() - initial_peak_bytes;
        assert!(added_bytes < 100 * MIB, "the file that {expected_detail} added {added_bytes} bytes");
        assert!(problem.code == Code::Invalid && problem.to_string().contains(expected_detail), "{problem}");
    }
}
