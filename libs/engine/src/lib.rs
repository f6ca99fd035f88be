//! The pure logic of ASPIRE events: state machines that know nothing of a broker or a clock.

pub mod refresh;
pub mod runs;
pub mod schedule;
pub mod stats;
