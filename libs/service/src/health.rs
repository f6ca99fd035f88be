//! What `/healthz` and `/readyz` report.
//!
//! A service whose broker is down is healthy but not ready: a restart would not help it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bus::Liveness;

/// Longer than all the timeouts that one turn of a loop can meet.
const STALLED_AFTER: Duration = Duration::from_secs(180);

type Probe = Box<dyn Fn() -> Liveness + Send>;

#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<Vec<(&'static str, Probe)>>>);

/// A loop's way to say that it is still turning.
#[derive(Clone)]
pub struct Pulse(Arc<Mutex<Liveness>>);

impl Pulse {
    pub fn beat(&self, ready: bool) {
        *self.0.lock().unwrap() = Liveness { ready, turned_at: Instant::now() };
    }
}

impl Health {
    pub(crate) fn watch(&self, name: &'static str, probe: impl Fn() -> Liveness + Send + 'static) {
        self.0.lock().unwrap().push((name, Box::new(probe)));
    }

    /// Not ready until its first beat says so.
    pub fn pulse(&self, name: &'static str) -> Pulse {
        let pulse = Pulse(Arc::new(Mutex::new(Liveness { ready: false, turned_at: Instant::now() })));
        let watched = pulse.clone();
        self.watch(name, move || *watched.0.lock().unwrap());
        pulse
    }

    fn first(&self, wrong: impl Fn(Liveness) -> bool) -> Option<&'static str> {
        self.0.lock().unwrap().iter().find(|(_, probe)| wrong(probe())).map(|(name, _)| *name)
    }

    /// The name of a loop that has stopped turning.
    pub fn stalled(&self) -> Option<&'static str> {
        self.first(|liveness| liveness.turned_at.elapsed() > STALLED_AFTER)
    }

    /// The name of a loop that is not ready.
    pub fn unready(&self) -> Option<&'static str> {
        self.first(|liveness| !liveness.ready)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_is_ready_when_it_says_so_and_stalled_when_it_falls_silent() {
        let health = Health::default();
        let pulse = health.pulse("projection");
        assert_eq!((health.unready(), health.stalled()), (Some("projection"), None));
        pulse.beat(true);
        assert_eq!((health.unready(), health.stalled()), (None, None));
        pulse.0.lock().unwrap().turned_at -= 2 * STALLED_AFTER;
        assert_eq!(health.stalled(), Some("projection"));
    }
}
