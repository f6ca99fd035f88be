//! A projection of the output topics, served as pages and JSON.
