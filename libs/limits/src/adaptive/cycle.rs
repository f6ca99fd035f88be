//! The periods over which a series can repeat itself, each cut into slots.

use serde::{Deserialize, Serialize};

use crate::Occasion;
use crate::calendar::{DAY, HOUR, Moment};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cycle {
    #[default]
    Flat,
    Weekday,
    Hour,
    WeekdayHour,
    Minute,
}

impl Cycle {
    /// The seconds in a slot, and the slots in the cycle.
    pub fn shape(self) -> (i64, usize) {
        match self {
            Cycle::Flat => (1, 0),
            Cycle::Weekday => (DAY, 7),
            Cycle::Hour => (HOUR, 24),
            Cycle::WeekdayHour => (HOUR, 7 * 24),
            Cycle::Minute => (300, 12),
        }
    }

    pub fn seconds(self) -> f32 {
        let (seconds, slots) = self.shape();
        seconds as f32 * slots as f32
    }

    /// Numbers the visits to slots since 1970, and gives the slot of this one.
    pub fn locate(self, moment: Moment) -> (i32, usize) {
        let of = |(seconds, slots): (i64, usize)| {
            let visit = moment.seconds.div_euclid(seconds);
            (visit as i32, visit.rem_euclid(slots as i64) as usize)
        };
        // One arm each, so that the divisions are by constants.
        match self {
            Cycle::Flat => (0, 0),
            Cycle::Weekday => of(Cycle::Weekday.shape()),
            Cycle::Hour => of(Cycle::Hour.shape()),
            Cycle::WeekdayHour => of(Cycle::WeekdayHour.shape()),
            Cycle::Minute => of(Cycle::Minute.shape()),
        }
    }

    pub fn occasion(self, moment: Moment) -> Option<Occasion> {
        match self {
            Cycle::Flat | Cycle::Minute => None,
            Cycle::Weekday => Some(Occasion::Weekday(moment.weekday())),
            Cycle::Hour => Some(Occasion::Hour(moment.hour())),
            Cycle::WeekdayHour => Some(Occasion::WeekdayHour(moment.weekday(), moment.hour())),
        }
    }
}
