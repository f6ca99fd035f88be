//! Whether the store, and stats before it, are up to date with the bus.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use events::{Time, words};

/// How long the projection may trail the bus before pages say so.
const GRACE_S: f64 = 10.0;
/// The same for stats, which can take several seconds to commit an event that changes nothing.
pub(crate) const STATS_GRACE_S: f64 = 15.0;

#[derive(Default)]
pub struct Freshness {
    caught_up_at: Mutex<Option<Time>>,
    stats_is_behind: AtomicBool,
}

impl Freshness {
    /// Says that the store holds all that was on the bus at a time.
    pub fn caught_up(&self, at: Time) {
        *self.caught_up_at.lock().expect("no panic holds the lock") = Some(at);
    }

    pub(crate) fn set_stats_is_behind(&self, is_behind: bool) {
        self.stats_is_behind.store(is_behind, Ordering::Relaxed);
    }

    pub(crate) fn warning(&self, now: Time) -> Option<String> {
        let of_stats = "Stats is stopped or behind, and has events still to judge, so this may be out of date.";
        self.own_warning(now).or_else(|| self.stats_is_behind.load(Ordering::Relaxed).then(|| of_stats.into()))
    }

    pub(crate) fn own_warning(&self, now: Time) -> Option<String> {
        let caught_up_at = *self.caught_up_at.lock().expect("no panic holds the lock");
        match caught_up_at.map(|at| now.seconds_since(at).round()) {
            None => Some("The dashboard has not yet caught up with the bus, so this may be incomplete.".into()),
            Some(behind) if behind > GRACE_S => Some(format!(
                "The dashboard was last up to date with the bus {} ago, so this may be out of date.",
                words::duration(behind)
            )),
            Some(_) => None,
        }
    }
}
