//! A projection of the output topics, served as pages and JSON.

mod clock;
mod freshness;
mod graph;
mod links;
mod pages;
mod projection;
mod report;
mod standing;
mod store;
mod ui;
mod web;

pub use freshness::Freshness;
pub use projection::Projection;
pub use report::Report;
pub use web::Site;
