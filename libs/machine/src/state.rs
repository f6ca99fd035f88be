//! The stored form of state: entries of key and value, each value behind a version byte.

use postcard::ser_flavors::Flavor;
use serde::Serialize;
use serde::de::DeserializeOwned;

const VERSION: u8 = 1;

#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error("stored state has format {0}, and this version knows up to {VERSION}: run a newer aspire")]
    Newer(u8),
    #[error("stored state is damaged: {0}")]
    Damaged(String),
}

impl From<postcard::Error> for StateError {
    fn from(error: postcard::Error) -> Self {
        StateError::Damaged(error.to_string())
    }
}

/// Writes a value as postcard, with no version.
pub fn append<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) {
    postcard::serialize_with_flavor(value, Appender(out)).expect("state is plain data");
}

struct Appender<'a>(&'a mut Vec<u8>);

impl Flavor for Appender<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    /// Most of the state is numbers of a byte or two, for which a call to `memcpy` costs more than the copy.
    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match *bytes {
            [only] => self.0.push(only),
            [low, high] => self.0.extend([low, high]),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// A value's stored form.
pub fn pack<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(1024);
    bytes.push(VERSION);
    append(value, &mut bytes);
    bytes
}

pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, StateError> {
    match bytes {
        [VERSION, value @ ..] => Ok(postcard::from_bytes(value)?),
        [version, ..] if *version > VERSION => Err(StateError::Newer(*version)),
        _ => Err(StateError::Damaged("a value has no version".into())),
    }
}

/// Where a machine writes its changed entries. A value of `None` deletes the key. Keys of one byte are the runtime's own.
pub struct Changes<'a> {
    sink: Sink<'a>,
    key: Vec<u8>,
    value: Vec<u8>,
}

type Sink<'a> = &'a mut dyn FnMut(&[u8], Option<&[u8]>);

impl<'a> Changes<'a> {
    pub fn new(sink: Sink<'a>) -> Self {
        Changes { sink, key: Vec::new(), value: Vec::new() }
    }

    /// Keys are `space`, the entity's name with its length, a part's tag, and that part's own key.
    pub(crate) fn of_entity<'b>(&'b mut self, space: u8, name: &str) -> EntityChanges<'a, 'b> {
        self.key.clear();
        append(&(space, name), &mut self.key);
        EntityChanges { prefix: self.key.len(), changes: self }
    }
}

/// The parts of an entry's key: the entity's name, the part, and the part's own key.
pub fn split_key(key: &[u8]) -> Result<(&str, u8, &[u8]), StateError> {
    let ((_space, name, part), rest) = postcard::take_from_bytes::<(u8, &str, u8)>(key)?;
    Ok((name, part, rest))
}

/// [`Changes`] within one entity. `part` tells its kinds of entry apart; an entry of which there is one has the key `()`.
pub struct EntityChanges<'a, 'b> {
    changes: &'b mut Changes<'a>,
    prefix: usize,
}

impl EntityChanges<'_, '_> {
    pub fn put(&mut self, part: u8, key: &impl Serialize, value: &impl Serialize) {
        self.set_key(part, key);
        let Changes { sink, key, value: bytes } = self.changes;
        bytes.clear();
        bytes.push(VERSION);
        append(value, bytes);
        sink(key, Some(bytes));
    }

    /// For a value that is kept in memory as [`pack`] made it.
    pub fn put_packed(&mut self, part: u8, key: &impl Serialize, packed: &[u8]) {
        self.set_key(part, key);
        (self.changes.sink)(&self.changes.key, Some(packed));
    }

    pub fn delete(&mut self, part: u8, key: &impl Serialize) {
        self.set_key(part, key);
        (self.changes.sink)(&self.changes.key, None);
    }

    fn set_key(&mut self, part: u8, key: &impl Serialize) {
        self.changes.key.truncate(self.prefix);
        append(&(part, key), &mut self.changes.key);
    }
}
