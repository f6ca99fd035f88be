//! Which job, stage and task an OpenLineage run is.

use std::sync::LazyLock;

use events::{Status, Text, format_text};
use regex::Regex;

use super::job_type;
use crate::json::Json;
use crate::report::tool_name;

/// An event with its name, run id, stage, task and step id. The root run is the job.
pub(super) fn locate(source: &Json, name: &str, run_id: &str) -> Status {
    let facets = &source["run"]["facets"];
    let facet = facets["parent"].or(&facets["parentRun"]);
    let parent = Ancestor::of(facet).filter(|parent| parent.run_id != run_id);
    let (parent, root) = match (job_type(source), parent) {
        // A DAG that another triggered has its own owner and schedule, and outlives the other.
        (("AIRFLOW", "DAG"), _) | (_, None) => {
            let mut job = Status { name: steady(name), run_id: Some(run_id.into()), ..Status::default() };
            if job.name != name {
                job.labels.insert("lineage_job", name.into());
            }
            return job;
        }
        (("AIRFLOW", "TASK"), Some(dag)) => (dag, dag),
        (_, Some(parent)) => (parent, Ancestor::of(&facet["root"]).unwrap_or(parent)),
    };

    let own_name = &*tool_name(below(name, parent.name));
    let part = steady(own_name);
    let map_index = facets["airflow"]["taskInstance"]["map_index"].or(&facets["airflow_mappedTask"]["mapIndex"]);
    // Airflow and dbt name each part once in a run, and a second run of that name is a retry.
    let names_are_unique = matches!(job_type(source).0, "AIRFLOW" | "DBT") || facets["airflow"].is_object();
    let step_id = match (map_index.as_count(), part != own_name) {
        _ if !names_are_unique => Some(run_id.into()),
        (Some(index), false) => Some(format_text!("{index}")),
        (Some(index), true) => Some(format_text!("{own_name}/{index}")),
        (None, true) => Some(own_name.into()),
        (None, false) => None,
    };
    let (stage, task) =
        if parent.run_id == root.run_id { (part, None) } else { (steady(below(parent.name, root.name)), Some(part)) };
    Status {
        name: steady(root.name),
        run_id: Some(root.run_id.into()),
        stage: Some(stage),
        task,
        step_id,
        ..Status::default()
    }
}

#[derive(Clone, Copy)]
struct Ancestor<'a> {
    name: &'a str,
    run_id: &'a str,
}

impl<'a> Ancestor<'a> {
    fn of(facet: &'a Json) -> Option<Self> {
        Some(Ancestor { name: facet["job"]["name"].as_text()?, run_id: facet["run"]["runId"].as_text()? })
    }
}

/// `dag.task` below `dag` is `task`.
fn below<'a>(name: &'a str, parent: &str) -> &'a str {
    name.strip_prefix(parent).and_then(|rest| rest.strip_prefix('.')).filter(|rest| !rest.is_empty()).unwrap_or(name)
}

/// The name without the dates, times and UUIDs that would make it a new one at every run.
pub(super) fn steady(name: &str) -> Text {
    static STAMP: LazyLock<Regex> = LazyLock::new(|| {
        let uuid = "[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}";
        let date = "20[0-9]{2}[-_./]?(?:0[1-9]|1[0-2])[-_./]?(?:0[1-9]|[12][0-9]|3[01])";
        let time = r"[-_t ]{0,2}[0-9]{2}(?:[-_:.]?[0-9]{2}){0,2}(?:[._]?[0-9]{3,9})?(?:z|[+_]00[:_]?00)?";
        let since_1970 = "1[5-9][0-9]{8}(?:[0-9]{3}){0,3}";
        Regex::new(&format!("(?i)(?:^|[-_./ =:]+|([a-z]))(?:{uuid}|{date}(?:{time})?|{since_1970})($|[^0-9a-z])"))
            .expect("a valid pattern")
    });
    let mut steady = tool_name(name);
    // A match takes the separator after it, which a second stamp needs.
    for _ in 0..3 {
        let shorter = STAMP.replace_all(&steady, "${1}${2}");
        let shorter = shorter.trim_start_matches(['-', '_', '.', ' ']);
        if shorter.is_empty() || !STAMP.is_match(&steady) {
            break;
        }
        steady = shorter.into();
    }
    steady
}
