//! Deterministic identifiers.

use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::Text;

/// A hash of a sequence of parts. Ids are stored and published, so the function must never change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Id(u128);

impl Id {
    pub fn of(part: impl AsRef<[u8]>) -> Self {
        Id::default().and(part)
    }

    pub fn and(self, part: impl AsRef<[u8]>) -> Self {
        Id(xxh3_128_with_seed(part.as_ref(), self.0 as u64) ^ self.0.rotate_left(61))
    }

    /// Tells an absent part from an empty one.
    pub fn and_maybe(self, part: Option<impl AsRef<[u8]>>) -> Self {
        part.map_or_else(|| self.and([0xff]), |part| self.and(part))
    }

    pub fn and_number(self, number: impl Into<i64>) -> Self {
        self.and(number.into().to_le_bytes())
    }

    pub fn short(self) -> u64 {
        self.0 as u64
    }

    /// 22 hex digits: the most that a [`Text`] holds without allocating.
    pub fn text(self) -> Text {
        let mut digits = [0; 22];
        hex::encode_to_slice(&self.0.to_le_bytes()[..11], &mut digits).expect("two digits a byte");
        Text::new_inline(str::from_utf8(&digits).expect("hex digits"))
    }
}
