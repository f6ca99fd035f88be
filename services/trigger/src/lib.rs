//! Drives the refresh machine, and delivers what it decides.

mod config;
pub mod targets;

pub use config::{Config, RefreshConfig, rules};
