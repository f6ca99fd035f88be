//! Operators' commands over HTTP.
