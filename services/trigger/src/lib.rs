//! Drives the refresh machines and delivers what they decide.
