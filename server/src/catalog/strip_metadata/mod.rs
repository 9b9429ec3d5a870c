//! Removes metadata and appended data from images, which are public.
//!
//! Each format has an allowlist of the parts that a decoder needs: pixels, animation, colour profile and orientation.
//! Pixels are never decoded or compressed again. Stripping a stripped image changes nothing.

mod avif;
mod gif;
mod jpeg;
mod orientation;
mod png;
mod reader;
mod webp;

use super::image_format::Format;

pub struct StrippedImage {
    pub content: Vec<u8>,
    /// The input is truncated or malformed, and `content` has only the parts that precede the damage.
    pub is_damaged: bool,
}

pub fn strip_metadata(format: Format, input: &[u8]) -> StrippedImage {
    // Each returns `None` at the first part that it cannot parse.
    let copy_image = match format {
        Format::Png => png::copy_image,
        Format::Jpeg => jpeg::copy_image,
        Format::Webp => webp::copy_image,
        Format::Gif => gif::copy_image,
        Format::Avif => avif::copy_image,
        Format::Svg => return StrippedImage { content: input.to_vec(), is_damaged: false },
    };
    let mut content = Vec::with_capacity(input.len());
    let is_damaged = copy_image(input, &mut content).is_none();
    content.shrink_to_fit();
    StrippedImage { content, is_damaged }
}
