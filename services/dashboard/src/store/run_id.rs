//! How runs are found.

use events::{Id, Run};

/// A run's place in the index. A run and its stages and tasks share `execution`, so one index finds a run by its key,
/// a run by its id, and its steps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct RunId {
    pub execution: i64,
    pub key: i64,
}

impl RunId {
    pub fn new(job: &str, run_id: Option<&str>, run_key: &str) -> Self {
        let execution = Id::of(job).and_maybe(run_id).and(if run_id.is_some() { "" } else { run_key });
        RunId { execution: execution.short() as i64, key: Id::of(run_key).short() as i64 }
    }

    pub fn of(run: &Run) -> Self {
        Self::new(&run.name, run.run_id.as_deref(), &run.run_key)
    }

    /// The `execution` of findings that concern a job and no one run.
    pub fn whole_job(job: &str) -> i64 {
        Self::new(job, None, "").execution
    }
}
