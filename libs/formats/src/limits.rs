//! What is refused for its size. `docs/events.md` states these.

/// All the text of one event. Half of Kafka's default limit, which leaves room for what is derived from the event.
pub const EVENT_BYTES: usize = 512 * 1024;
/// A job, owner, stage, task, metric or label name, or an id.
pub const NAME_BYTES: usize = 512;
pub const EDGES: usize = 1000;
/// Metrics, labels or next events.
pub const ENTRIES: usize = 100;
/// One JSON object before it is read, such as a whole `run_results.json`.
pub const JSON_BYTES: usize = 128 * 1024 * 1024;
/// The values of one JSON object, or the cells of CSV rows that wait for a date to settle the order of day and month.
/// Both take many times the memory of their text, and a sidecar has less to spare than a command.
pub const LIVE_VALUES: usize = 500_000;
pub const FILE_VALUES: usize = 20_000_000;
/// Further problems are only counted.
pub const LISTED_PROBLEMS: usize = 100;
