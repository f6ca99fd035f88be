//! What a baseline says of a value.

use events::OutlierKind;

use crate::Occasion;

/// All are finite, and `lower <= expected <= upper`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub expected: f64,
    pub lower: f64,
    pub upper: f64,
    /// How many values they rest on.
    pub samples: u32,
    /// When the limits apply, if that matters: "9,800 to 10,400 expected on a Monday".
    pub occasion: Option<Occasion>,
}

impl Limits {
    /// `High` or `Low`, for a value outside the limits.
    pub fn breach(&self, value: f64) -> Option<OutlierKind> {
        if value > self.upper { Some(OutlierKind::High) } else { (value < self.lower).then_some(OutlierKind::Low) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    /// As they stood before the value was learned.
    pub limits: Limits,
    /// `None` for an ordinary value. A `Shift`, `Drift` or `Stuck` value can lie inside the limits.
    pub kind: Option<OutlierKind>,
}

impl Verdict {
    pub(crate) fn of(value: f64, limits: Limits) -> Self {
        Verdict { limits, kind: limits.breach(value) }
    }
}
