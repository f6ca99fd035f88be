//! The addresses of pages. Names travel in the query, where any character is safe.

use events::{Run, Text};
use serde::{Deserialize, Serialize};

/// `query` is a struct or a list of pairs; absent values are left out.
pub(crate) fn to(path: &str, query: impl Serialize) -> String {
    match serde_urlencoded::to_string(query).expect("a flat query") {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

pub(crate) fn job(name: &str) -> String {
    to("/job", [("name", name)])
}

pub(crate) fn step(job: &str, stage: Option<&str>, task: Option<&str>) -> String {
    to("/job", [("name", Some(job)), ("stage", stage), ("task", task)])
}

pub(crate) fn table(name: &str) -> String {
    to("/table", [("name", name)])
}

pub(crate) fn refresh(name: &str) -> String {
    to("/refresh", [("name", name)])
}

pub(crate) fn impact(job: &str) -> String {
    to("/lineage", [("job", job)])
}

pub(crate) fn is_web_address(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, rest)| {
        ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known)) && !rest.contains(char::is_whitespace)
    })
}

/// Names a run, stage or task. With no `key`, it names the job's own run of that `run_id`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunRef {
    pub job: Text,
    pub run_id: Option<Text>,
    pub key: Option<Text>,
}

impl RunRef {
    pub fn of(run: &Run) -> Self {
        RunRef { job: run.name.clone(), run_id: run.run_id.clone(), key: Some(run.run_key.clone()) }
    }

    /// An empty key says that no run is concerned.
    pub fn maybe(job: &Text, run_id: &Option<Text>, key: &Text) -> Option<Self> {
        (!key.is_empty()).then(|| RunRef { job: job.clone(), run_id: run_id.clone(), key: Some(key.clone()) })
    }

    pub fn link(&self) -> String {
        to("/run", self)
    }

    pub fn compare_link(&self, with: Option<&RunRef>) -> String {
        let query = [
            ("job", Some(&self.job)),
            ("run_id", self.run_id.as_ref()),
            ("key", self.key.as_ref()),
            ("with_run_id", with.and_then(|with| with.run_id.as_ref())),
            ("with_key", with.and_then(|with| with.key.as_ref())),
        ];
        to("/compare", query)
    }
}
