//! How far the input has been read, and whether timers may follow.
//!
//! The clock moves on evidence only: a record's append time, or the time at which the log proved to hold nothing more.
//! A gap in that evidence may have been an outage, during which jobs ended but their sidecars could not say so. Timers
//! are then held until the sidecars have had time to drain.

use events::Time;
use jiff::SignedDuration;

const GAP: SignedDuration = SignedDuration::from_secs(5);
const DRAIN: SignedDuration = SignedDuration::from_secs(10);
/// A sidecar whose clock is slow looks as if it were draining for ever.
const LONGEST_HOLD: SignedDuration = SignedDuration::from_mins(5);

#[derive(Debug, Default)]
pub struct Clock {
    now: Option<Time>,
    hold: Option<Hold>,
}

#[derive(Debug)]
struct Hold {
    since: Time,
    until: Time,
}

impl Clock {
    /// A hold is not stored, and the restart may have been caused by an outage: so it always begins with one.
    pub fn resumed(stored: Option<Time>, wall: Time) -> Clock {
        Clock { now: stored, hold: stored.map(|_| Hold { since: wall, until: wall + DRAIN }) }
    }

    pub fn now(&self) -> Option<Time> {
        self.now
    }

    pub fn holds_timers(&self) -> bool {
        self.hold.is_some()
    }

    pub fn advance(&mut self, to: Time) {
        match self.now {
            Some(now) if to <= now => return,
            Some(now) if to > now + GAP => self.hold_from(to),
            _ => drop(self.hold.take_if(|hold| hold.until <= to)),
        }
        self.now = Some(to);
    }

    /// Called when the service itself could not go on, though the records that it then reads may show no gap.
    pub fn stalled(&mut self, since: Time, until: Time) {
        if until > since + GAP {
            self.hold_from(until);
        }
    }

    fn hold_from(&mut self, since: Time) {
        let since = self.hold.as_ref().map_or(since, |earlier| earlier.since.max(since));
        self.hold = Some(Hold { since, until: since + DRAIN });
    }

    /// An event that sat in a spool shows that its sidecar is still draining.
    pub fn saw_event_received_at(&mut self, received_at: Time) {
        if let (Some(hold), Some(now)) = (&mut self.hold, self.now)
            && received_at + GAP < now
        {
            hold.until = hold.until.max(now + GAP).min(hold.since + LONGEST_HOLD);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn second(n: i64) -> Time {
        Time(1_700_000_000_000 + n * 1000)
    }

    /// The first second from `from` at which timers run, with an event a second that was received at `received(now)`.
    fn released(clock: &mut Clock, from: i64, received: impl Fn(i64) -> i64) -> i64 {
        let mut held = |now| {
            clock.advance(second(now));
            clock.saw_event_received_at(second(received(now)));
            clock.holds_timers()
        };
        (from..).find(|&now| !held(now)).unwrap()
    }

    #[test]
    fn timers_run_while_evidence_is_steady_and_wait_after_a_gap() {
        let mut clock = Clock::default();
        assert_eq!(released(&mut clock, 0, |now| now), 0);
        assert_eq!(released(&mut clock, 3, |now| now), 3);
        assert_eq!(released(&mut clock, 7200, |now| now), 7210);
    }

    #[test]
    fn a_stall_holds_timers_through_a_backlog_that_has_no_gap() {
        let mut clock = Clock::default();
        clock.stalled(second(0), second(2));
        assert_eq!(released(&mut clock, 0, |now| now), 0);
        clock.stalled(second(0), second(60));
        assert_eq!(released(&mut clock, 1, |now| now), 70);
    }

    #[test]
    fn a_draining_spool_prolongs_the_hold_but_not_for_ever() {
        let mut clock = Clock::resumed(Some(second(0)), second(7200));
        assert_eq!(released(&mut clock, 7200, |now| if now <= 7260 { 100 } else { now }), 7265);
        assert_eq!(released(&mut clock, 9000, |now| now - 60), 9300);
    }
}
