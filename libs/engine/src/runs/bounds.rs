//! How much one run can hold. Together these keep every record, stored or published, under 900 KB.
//!
//! Each cut keeps the first entries in sorted order, so the result does not depend on which event came first.

use events::{Edge, Id, Map, Phase, Status, Text, format_text};

const NAME_BYTES: usize = 1024;
const LABEL_BYTES: usize = 8192;
const LABELS_BYTES: usize = 130_000;
const METRICS_BYTES: usize = 8000;
const MESSAGE_BYTES: usize = 8192;
const MAP_ENTRIES: usize = 100;
const EDGES_BYTES: usize = 200_000;
const NEXT_EVENTS_BYTES: usize = 16_000;
/// What an item of a list costs beside its text.
const ITEM_BYTES: usize = 8;

/// Whether an event can belong to a run. The sidecar lets no other through, but a direct producer may.
pub fn is_usable(event: &Status) -> bool {
    event.status != Phase::Unknown && (1..=NAME_BYTES).contains(&event.name.len())
}

/// An empty name is no name. A long one is cut, and ends in a hash so that it stays distinct.
pub(super) fn name(text: Option<Text>) -> Option<Text> {
    text.filter(|text| !text.is_empty()).map(|text| cut(text, NAME_BYTES))
}

pub(super) fn message(text: Option<Text>) -> Option<Text> {
    text.filter(|text| !text.is_empty()).map(|text| cut(text, MESSAGE_BYTES))
}

fn cut(text: Text, most: usize) -> Text {
    if text.len() <= most {
        return text;
    }
    format_text!("{}…{}", &text[..text.floor_char_boundary(most - 25)], Id::of(&*text).text())
}

fn entries<V>(map: &mut Map<V>, most_bytes: usize, bytes_of: impl Fn(&V) -> usize) {
    let (mut count, mut bytes) = (0, 0);
    map.retain(|key, value| {
        (count, bytes) = (count + 1, bytes + key.len() + bytes_of(value));
        count <= MAP_ENTRIES && bytes <= most_bytes
    });
}

pub(super) fn metrics(metrics: &mut Map<f64>) {
    metrics.retain(|_, value| value.is_finite());
    entries(metrics, METRICS_BYTES, size_of_val);
}

pub(super) fn labels(labels: &mut Map<Text>) {
    for (_, value) in labels.iter_mut().filter(|(_, value)| value.len() > LABEL_BYTES) {
        *value = cut(std::mem::take(value), LABEL_BYTES);
    }
    entries(labels, LABELS_BYTES, Text::len);
}

/// An item of a list that grows by union.
pub(super) trait Item: Ord + Clone {
    const LIST_BYTES: usize;
    fn bytes(&self) -> usize;
}

impl Item for Edge {
    const LIST_BYTES: usize = EDGES_BYTES;
    fn bytes(&self) -> usize {
        ITEM_BYTES + self.source.as_ref().map_or(0, Text::len) + self.target.as_ref().map_or(0, Text::len)
    }
}

impl Item for Text {
    const LIST_BYTES: usize = NEXT_EVENTS_BYTES;
    fn bytes(&self) -> usize {
        ITEM_BYTES + self.len()
    }
}

pub(super) fn bytes_of<T: Item>(list: &[T]) -> usize {
    list.iter().map(T::bytes).sum()
}

/// Sorts a list, and drops its repeats and whatever is over its size.
pub(super) fn tidy<T: Item>(list: &mut Vec<T>) {
    list.sort_unstable();
    list.dedup();
    let mut bytes = 0;
    list.retain(|item| {
        bytes += item.bytes();
        bytes <= T::LIST_BYTES
    });
}

pub(super) fn list<T: Item>(list: &mut Vec<T>) {
    if bytes_of(list) > T::LIST_BYTES {
        tidy(list);
    }
}

/// The sender's own order stands for as long as every event gives the same list.
pub(super) fn unite<T: Item>(list: &mut Vec<T>, more: &[T]) {
    if list.is_empty() {
        *list = more.to_vec();
    } else if !more.is_empty() && list != more {
        list.extend_from_slice(more);
        tidy(list);
    }
}
