//! Decides when a refresh is due.
