//! A record as `_bulk` takes it.

use std::io::Write;

use events::{Record, Text, Topic};
use serde::Serialize;
use serde_json::{Value, json};

pub const TOPICS: [Topic; 3] = [Topic::Runs, Topic::Outliers, Topic::Sla];

/// Indices are not dated: a run's time moves with its revisions, and an id is unique only within one index.
pub fn index(prefix: &str, topic: Topic) -> String {
    format!("{prefix}-{topic}")
}

pub struct Document {
    pub record: Record,
    /// Whether its labels and metrics go under `unindexed`. Senders name those, so the mapping may have no room.
    pub reduced: bool,
}

#[derive(Serialize)]
struct Place<'a> {
    _index: String,
    _id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version_type: Option<&'static str>,
}

impl Document {
    /// A run has one document, which each revision replaces.
    pub fn id(&self) -> &Text {
        match &self.record {
            Record::Run(run) => &run.run_key,
            other => other.event_id(),
        }
    }

    /// Appends the action's line and the document's.
    pub fn write(&self, prefix: &str, body: &mut Vec<u8>) -> std::io::Result<()> {
        // The cluster keeps the highest revision, in whatever order retries arrive. Of equal ones it keeps the first: history
        // that is imported again comes without its limits.
        let version = if let Record::Run(run) = &self.record { Some(run.revision.max(0)) } else { None };
        let version_type = version.map(|_| "external");
        let place = Place { _index: index(prefix, self.record.topic()), _id: self.id(), version, version_type };
        body.write_all(br#"{"index":"#)?;
        serde_json::to_writer(&mut *body, &place)?;
        body.write_all(b"}\n")?;
        if self.reduced {
            let mut fields = json!(self.record);
            let mut take = |field| fields.get_mut(field).map(Value::take);
            fields["unindexed"] = json!({ "labels": take("labels"), "metrics": take("metrics") });
            serde_json::to_writer(&mut *body, &fields)?;
        } else {
            serde_json::to_writer(&mut *body, &self.record)?;
        }
        body.write_all(b"\n")
    }
}

#[cfg(test)]
mod tests {
    use events::{Run, Sla};

    use super::*;

    fn lines(record: impl Into<Record>, reduced: bool) -> Vec<Value> {
        let mut body = Vec::new();
        Document { record: record.into(), reduced }.write("p", &mut body).unwrap();
        String::from_utf8(body).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[test]
    fn a_run_is_versioned_by_its_revision_and_its_text_stays_on_one_line() {
        let run = Run { run_key: "k".into(), revision: 3, message: "a\n{\"delete\":{}}".into(), ..Run::default() };
        let [action, document] = &lines(run.clone(), false)[..] else { panic!("not two lines") };
        let place = json!({ "_index": "p-runs", "_id": "k", "version": 3, "version_type": "external" });
        assert_eq!((&action["index"], &document["message"]), (&place, &json!(run.message)));
    }

    #[test]
    fn a_reduced_document_keeps_its_labels_out_of_the_mapping() {
        let sla = Sla { event_id: "e".into(), labels: [("a.b", "c".into())].into_iter().collect(), ..Sla::default() };
        let lines = lines(sla, true);
        assert_eq!(lines[0], json!({ "index": { "_index": "p-sla", "_id": "e" } }));
        assert_eq!((&lines[1]["labels"], &lines[1]["unindexed"]["labels"]), (&Value::Null, &json!({ "a.b": "c" })));
    }
}
