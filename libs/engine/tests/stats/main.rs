//! The stats machine, driven through its records.

mod bench;
mod bounds;
mod commands;
mod config;
mod deadlines;
mod health;
mod history;
mod limits;
mod parts;
mod properties;
mod runs;
mod sla;
