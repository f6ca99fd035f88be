//! The rules that every event keeps, whichever format it came in.

use events::{EventType, Phase, Status, Text};

use crate::limits::{EDGES, ENTRIES, NAME_BYTES};
use crate::options::{Arrival, Options};
use crate::report::quoted;

/// Calls `fault` with the field and the cause of each broken rule. A `time` of zero is one that was not given.
pub(crate) fn validate(event: &Status, options: &Options, mut fault: impl FnMut(&'static str, String)) {
    if event.name.is_empty() {
        fault("name", "required: the job or check (ASPIRE's Event Name)".into());
    }
    if event.status == Phase::Unknown {
        fault("status", "required; use one of Started, Running, Completed, Failed, Aborted".into());
    }
    if event.r#type == EventType::ETL && event.outcome.is_some() {
        fault("outcome", "only for DQ events; set type to DQ, or leave one of them out".into());
    }
    if event.time.0 == 0 && options.arrival == Arrival::Import {
        fault("time", "required in history, or each import would count the event again".into());
    }
    if let Some(start) = event.started_at.filter(|start| event.time.0 != 0 && *start > event.time) {
        fault("started_at", format!("{start} is after the event's time, {}", event.time));
    }
    if let (Some(given), Some(ours)) = (&event.environment, &options.environment)
        && !given.eq_ignore_ascii_case(ours)
    {
        fault("environment", format!("{} is not this environment, which is {}", quoted(given), quoted(ours)));
    }
    if let Some((name, _)) = event.metrics.iter().find(|(_, value)| !value.is_finite()) {
        fault("metrics", format!("{} is not a finite number", quoted(name)));
    }
    for (field, count, most) in [
        ("source_to_target", event.source_to_target.len(), EDGES),
        ("next_events", event.next_events.len(), ENTRIES),
        ("metrics", event.metrics.len(), ENTRIES),
        ("labels", event.labels.len(), ENTRIES),
    ] {
        if count > most {
            fault(field, format!("{count} entries; at most {most} are allowed"));
        }
    }
    for_each_name(event, |field, name| {
        if name.len() > NAME_BYTES {
            fault(field, format!("{} is {} bytes long; at most {NAME_BYTES} are allowed", quoted(name), name.len()));
        } else if name.bytes().fold(false, |found, byte| found | byte.is_ascii_control()) {
            fault(field, format!("{} holds a line break or other control character", quoted(name)));
        } else if name.is_empty() && matches!(field, "metrics" | "labels") {
            fault(field, "an entry has no name".into());
        }
    });
}

/// The bytes of the event's text, which is nearly all of its encoded size.
pub(crate) fn text_bytes(event: &Status) -> usize {
    let length = |text: &Option<Text>| text.as_ref().map_or(0, Text::len);
    let mut total = length(&event.message);
    total += event.labels.iter().map(|(_, value)| value.len()).sum::<usize>();
    total += event.source_to_target.iter().map(|edge| length(&edge.source) + length(&edge.target)).sum::<usize>();
    for_each_name(event, |_, name| total += name.len());
    total
}

#[inline]
fn for_each_name(event: &Status, mut each: impl FnMut(&'static str, &str)) {
    each("name", &event.name);
    each("event_id", &event.event_id);
    for (field, name) in [
        ("owner", &event.owner),
        ("run_id", &event.run_id),
        ("stage", &event.stage),
        ("task", &event.task),
        ("step_id", &event.step_id),
        ("cycle_id", &event.cycle_id),
        ("environment", &event.environment),
    ] {
        if let Some(name) = name {
            each(field, name);
        }
    }
    event.next_events.iter().for_each(|name| each("next_events", name));
    event.metrics.iter().for_each(|(name, _)| each("metrics", name));
    event.labels.iter().for_each(|(name, _)| each("labels", name));
}
