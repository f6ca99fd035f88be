//! The state machine trait, with keyed state and timers.
