//! No metadata and no appended data of an image is served. `fixtures/make_images.py` wrote the samples.

use std::io::Cursor;

use base64::prelude::*;
use doorbuster::catalog::{image_format::Format, images};
use doorbuster_api::{calls, problem::Code};
use exif::Tag;
use strum::VariantArray;

use crate::{
    harness::{
        Shop,
        browser::{Screen, Tab},
        code,
    },
    images::{fetch, read_sample, upload},
};

const SAMPLES: [&str; 11] = [
    "baseline.jpeg",
    "progressive.jpeg",
    "cmyk.jpeg",
    "two_images.jpeg",
    "still.png",
    "animated.png",
    "still.webp",
    "animated.webp",
    "animated.gif",
    "still.avif",
    "animated.avif",
];
/// The boxes of an MP4 file with a location, as phones append one to a motion photo.
const VIDEO: &[u8] = b"\0\0\0\x10ftypmp42\0\0\0\0\0\0\0\x1cmoov\0\0\0\x14udtaPRIVATE +31N\0\0\0\x15mdatPRIVATE video";

pub fn contains_private_data(content: &[u8]) -> bool {
    content.windows(7).any(|window| window == b"PRIVATE")
}

async fn fetch_content(shop: &Shop, path: &str) -> Vec<u8> {
    fetch(shop, 0, path).await.error_for_status().unwrap().bytes().await.unwrap().into()
}

/// Stores `content` unchanged, as the released version could, and returns its path.
async fn store_unstripped(shop: &Shop, sample_name: &str, content: &[u8]) -> String {
    let format = *Format::VARIANTS.iter().find(|format| sample_name.ends_with(&format.to_string())).unwrap();
    let name = shop.services().images.name(format, content);
    images::insert(&mut shop.ledger.acquire().await.unwrap(), &name, content, "boss").await.unwrap();
    images::url(&name)
}

#[tokio::test(flavor = "multi_thread")]
async fn no_format_serves_metadata_or_appended_data_of_new_or_stored_images() {
    let shop = Shop::open(1).await;
    for name in SAMPLES {
        let sample = read_sample(name);
        let expected = fetch_content(&shop, &upload(&shop, &sample).await).await;
        assert!(contains_private_data(&sample) && !contains_private_data(&expected), "{name}");
        if let Ok(exif) = exif::Reader::new().read_from_container(&mut Cursor::new(&expected)) {
            assert_eq!(Vec::from_iter(exif.fields().map(|field| field.tag)), [Tag::Orientation], "{name}");
        }
        for appended in [VIDEO, &read_sample("baseline.jpeg"), &sample, b"\0\0\0\x0fmpvdPRIVATE", b"PRIVATE"] {
            let content = [sample.as_slice(), appended].concat();
            assert!(fetch_content(&shop, &upload(&shop, &content).await).await == expected, "uploaded {name}");
            let stored_path = store_unstripped(&shop, name, &content).await;
            assert!(fetch_content(&shop, &stored_path).await == expected, "stored {name}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn metadata_between_the_scans_of_a_jpeg_and_after_a_missing_end_marker_is_removed() {
    let shop = Shop::open(1).await;
    let sample = read_sample("progressive.jpeg");
    let expected_path = upload(&shop, &sample).await;
    let last_scan = sample.windows(2).rposition(|marker| marker == b"\xff\xda").unwrap();
    let segments = b"\xff\xed\0\x09PRIVATE\xff\xe2\0\x09PRIVATE\xff\xfe\0\x09PRIVATE";
    assert_eq!(upload(&shop, &[&sample[..last_scan], segments, &sample[last_scan..]].concat()).await, expected_path);
    assert_eq!(upload(&shop, &[&sample[..sample.len() - 2], &sample].concat()).await, expected_path);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_image_is_rejected_and_a_stored_one_leaks_nothing() {
    let shop = Shop::open(1).await;
    for name in SAMPLES {
        let sample = read_sample(name);
        assert_eq!(code(shop.admin(calls::upload_image().file(sample[..40].to_vec())).await), Code::Invalid, "{name}");
        for length in (40..sample.len()).step_by(sample.len() / 12) {
            let path = store_unstripped(&shop, name, &sample[..length]).await;
            assert!(!contains_private_data(&fetch_content(&shop, &path).await), "{length} bytes of {name}");
        }
    }
}

/// Returns the size and the pixels of each frame as Chromium decodes them, with orientation and colour profile.
async fn decode_frames(tab: &Tab, sample_name: &str, content: &[u8]) -> Vec<String> {
    let script = format!(
        "(async () => {{
            const data = Uint8Array.from(atob('{}'), character => character.charCodeAt(0));
            const images = [await createImageBitmap(new Blob([data]))];
            if ({}) {{
                const decoder = new ImageDecoder({{ data, type: 'image/{}', preferAnimation: true }});
                await Promise.all([decoder.completed, decoder.tracks.ready]);
                for (let frameIndex = 1; frameIndex < decoder.tracks.selectedTrack.frameCount; frameIndex++) {{
                    images.push(await createImageBitmap((await decoder.decode({{ frameIndex }})).image));
                }}
            }}
            return images.map(image => {{
                const context = new OffscreenCanvas(image.width, image.height).getContext('2d');
                context.drawImage(image, 0, 0);
                return `${{image.width}}x${{image.height}} ${{context.getImageData(0, 0, image.width, image.height).data}}`;
            }});
        }})()",
        BASE64_STANDARD.encode(content),
        sample_name.starts_with("animated"),
        sample_name.rsplit('.').next().unwrap()
    );
    tab.run(&script).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_browser_decodes_the_same_frames_after_stripping() {
    let shop = Shop::open(1).await;
    let tab = Tab::open(&shop, Screen::DESKTOP, "/v1/time").await;
    for name in SAMPLES {
        let sample = read_sample(name);
        let expected = decode_frames(&tab, name, &sample).await;
        assert_eq!(expected.len(), if name.starts_with("animated") { 2 } else { 1 }, "{name}");
        let served = fetch_content(&shop, &upload(&shop, &sample).await).await;
        assert!(decode_frames(&tab, name, &served).await == expected, "{name}");
    }
}
