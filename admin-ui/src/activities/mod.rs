//! Planning a sale: themes, their sale sessions, listings with their SKUs, and products.

mod desk;
mod editor;
mod entry;
mod listings;
mod parts;
mod products;
mod readiness;
mod sessions;
mod themes;
mod zones;

pub use self::{
    desk::Desk,
    editor::{Editor, Revision},
    listings::ListingPage,
    parts::search_in_url,
    products::{ProductPage, ProductsPage, UploadedImagesPage},
    sessions::SaleSessionPage,
    themes::{ThemePage, ThemesPage},
    zones::render_with_zone_rules,
};
