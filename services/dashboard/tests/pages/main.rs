//! Records go through the real projection, and are read back through the real routes.

mod catalogue;
mod fixture;
mod history;
mod lineage;
mod now;
mod storage;
