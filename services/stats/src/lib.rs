//! Drives the stats machine and exports its state as metrics.
