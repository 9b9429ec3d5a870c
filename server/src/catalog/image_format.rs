//! The image formats that are served, and their detection.

use strum::VariantArray;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Png,
    Jpeg,
    Webp,
    Gif,
    Avif,
    /// Only for pictures that come with Doorbuster: an uploaded one could hold a script.
    Svg,
}

impl Format {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Webp => "image/webp",
            Self::Gif => "image/gif",
            Self::Avif => "image/avif",
            Self::Svg => "image/svg+xml",
        }
    }

    /// By the first bytes, since a file's name and declared type are often wrong.
    pub(super) fn of_upload(content: &[u8]) -> Option<Self> {
        let has = |at: usize, mark: &[u8]| content.get(at..).is_some_and(|rest| rest.starts_with(mark));
        // An AVIF file names its brands in its first box, whose length is its first four bytes.
        let first_box = content.first_chunk().and_then(|length| content.get(8..u32::from_be_bytes(*length) as usize));
        let brands = first_box.filter(|_| has(4, b"ftyp")).unwrap_or_default();
        let formats = [
            (Self::Png, has(0, b"\x89PNG\r\n\x1a\n")),
            (Self::Jpeg, has(0, b"\xff\xd8\xff")),
            (Self::Webp, has(0, b"RIFF") && has(8, b"WEBP")),
            (Self::Gif, has(0, b"GIF87a") || has(0, b"GIF89a")),
            (Self::Avif, brands.chunks(4).any(|brand| brand == b"avif" || brand == b"avis")),
        ];
        formats.into_iter().find_map(|(format, fits)| fits.then_some(format))
    }
}
