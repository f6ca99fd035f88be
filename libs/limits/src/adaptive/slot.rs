//! What a season knows of one slot, such as Mondays. It takes four bytes, as the hours of a week need 168.

use serde::{Deserialize, Serialize};

const OFFSET_STEP: f32 = 1.0 / 2048.0;
const OTHER_STEP: f32 = 1.0 / 32.0;
const EMPTY: i16 = i16::MIN;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Slot {
    offset: i16,
    pub visits: u8,
    other: i8,
}

impl Slot {
    /// A slot that has had one visit.
    pub fn new(offset: Option<f32>, other: f32) -> Self {
        let mut slot = Slot { offset: EMPTY, visits: 1, other: 0 };
        offset.inspect(|&offset| slot.set_offset(offset));
        slot.set_other(other);
        slot
    }

    /// From the season's level. `None` for a slot in which nothing is loaded, whatever the level.
    pub fn offset(self) -> Option<f32> {
        (self.offset != EMPTY).then(|| f32::from(self.offset) * OFFSET_STEP)
    }

    pub fn set_offset(&mut self, offset: f32) {
        self.offset = ((offset / OFFSET_STEP + 0.5f32.copysign(offset)) as i16).max(EMPTY + 1);
    }

    /// What else the slot might be, from its offset. After one visit that is what was believed before. After more, it
    /// is the last visit's miss, if that was wide.
    pub fn other(self) -> f32 {
        f32::from(self.other) * OTHER_STEP
    }

    pub fn set_other(&mut self, other: f32) {
        self.other = (other / OTHER_STEP) as i8;
    }
}
