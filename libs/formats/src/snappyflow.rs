//! SnappyFlow's job, stage and task log records.

use events::format_text;

use crate::collector::Collector;
use crate::json::{Entry, Json};
use crate::keys::{Key, Slot};
use crate::native::Fields;

pub(crate) fn recognises(key: &str) -> bool {
    Key::of(key).as_bytes() == b"jobname"
}

/// Renames the record's own keys to ours. Any other key is read as it is in our own events.
pub(crate) fn read(entries: &[Entry], collector: &mut Collector) {
    let [mut job, mut job_id, mut stage, mut stage_id, mut task, mut task_id] = [None; 6];
    let (mut others, mut logger_name) = (Vec::new(), None);
    for entry @ (key, value) in entries.iter().filter(|(_, value)| !value.is_blank()) {
        match Key::of(key).as_bytes() {
            b"jobname" => job = Some(value),
            b"jobid" => job_id = Some(value),
            b"stagename" => stage = Some(value),
            b"stageid" => stage_id = Some(value),
            b"taskname" => task = Some(value),
            b"taskid" => task_id = Some(value),
            b"name" => logger_name = Some(entry),
            _ => others.push(entry),
        }
    }
    let mut fields = Fields::of(others);
    fields.others.extend(logger_name);
    let word = |slot| fields.get(slot).map(|value| Key::of(&value.label()));

    let status = match word(Slot::Status).as_ref().map(Key::as_bytes) {
        Some(b"success") => Some(Json::Text("Completed".into())),
        Some(b"terminated") => Some(Json::Text("Aborted".into())),
        _ => None,
    };
    // The documented task record has neither a name nor an id.
    let unnamed = Json::Text("task".into());
    let level = word(Slot::Type);
    match level.as_ref().map(Key::as_bytes) {
        Some(b"job") => [stage, stage_id, task, task_id] = [None; 4],
        Some(b"stage") if stage.or(stage_id).is_none() => collector.fault("stageName", "required for a stage".into()),
        Some(b"stage") => [task, task_id] = [None; 2],
        Some(b"task") => task = task.or(Some(&unnamed)),
        None => task = task.or(task_id.and(Some(&unnamed))),
        Some(_) => collector.fault("type", fields.get(Slot::Type).unwrap_or(&Json::Null).is_not("job, stage or task")),
    }
    let step_id = match (stage_id, task_id) {
        (Some(stage), Some(task)) => {
            Some(Json::Text(format_text!("{}/{}", stage.label(), task.label()).to_string().into()))
        }
        (stage, task) => stage.or(task).cloned(),
    };

    fields.set(Slot::Type, None);
    for (slot, value) in [
        (Slot::Name, job),
        (Slot::RunId, job_id),
        (Slot::Status, status.as_ref()),
        (Slot::Stage, stage.or(stage_id)),
        (Slot::Task, task),
        (Slot::StepId, step_id.as_ref()),
    ] {
        fields.set(slot, value.or(fields.get(slot)));
    }
    fields.read(collector);
}
