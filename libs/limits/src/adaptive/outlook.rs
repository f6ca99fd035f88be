//! Draws the limits for a moment from what the parts of the model know.

use super::forecast::Forecast;
use super::special_days::Effect;
use super::{Adaptive, spread};
use crate::calendar::Moment;
use crate::{Limits, Occasion};

/// The size of a special day's effect is known only to within this share.
const EFFECT_DOUBT: f32 = 0.15;

/// All that is worked out before a value is seen.
pub struct Outlook {
    pub moment: Moment,
    pub forecast: Forecast,
    pub spread_slot: usize,
    /// The limits of an ordinary day with no bursts, as positions. What lies beyond them is odd, if not an outlier.
    pub ordinary: [f32; 2],
    pub effect: Option<Effect>,
    pub limits: Limits,
}

impl Outlook {
    pub fn is_odd(&self, position: f32) -> bool {
        position < self.ordinary[0] || position > self.ordinary[1]
    }
}

impl Adaptive {
    pub(super) fn outlook(&self, moment: Moment) -> Outlook {
        let forecast = self.forecaster.forecast(moment);
        let spread_slot = spread::slot(moment, self.forecaster.is_daily());
        let [below, above] = self.spread.widths(spread_slot);
        let ordinary = [forecast.span[0] - below, forecast.span[1] + above];
        let effect = self.special_days.effect(moment);

        let (mut centre, [mut low, mut high]) = (forecast.centre, ordinary);
        if let Some(effect) = effect {
            let doubt = EFFECT_DOUBT * effect.size.abs();
            let (least, most) = (effect.size - doubt, effect.size + doubt);
            if effect.is_expected() {
                (centre, low, high) = (centre + effect.size, low + least, high + most);
            } else {
                (low, high) = (low + least.min(0.0), high + most.max(0.0));
            }
        }
        let [dips, bursts] = &self.bursts;
        low = low.min(-dips.limit(-centre)).min(bursts.opposite_limit());
        high = high.max(bursts.limit(centre)).max(-dips.opposite_limit());

        let expected = self.scale.value(centre);
        let lower = self.lower_limit(self.scale.value(low), expected, moment);
        let upper = self.scale.value(high).max(expected + self.scale.least_width());
        let occasion = match effect {
            _ if moment.holiday => Some(Occasion::Holiday),
            Some(effect) => Some(effect.occasion()),
            None => forecast.cycle.occasion(moment),
        };
        let limits = Limits { expected, lower, upper, samples: self.samples, occasion };
        Outlook { moment, forecast, spread_slot, ordinary, effect, limits }
    }

    fn lower_limit(&self, lower: f64, expected: f64, moment: Moment) -> f64 {
        let (least, floor) = (self.scale.least_width(), self.scale.floor());
        let lower = lower.min(expected - least).max(floor);
        if moment.holiday {
            lower.min(0.0)
        } else if self.zero_is_empty && floor == 0.0 && !self.empties.are_usual() && expected > 5.0 * least {
            // However noisy a series is, an empty load stands out if it has never had any.
            lower.max(0.001 * expected).max(0.5 * least)
        } else {
            lower
        }
    }
}
