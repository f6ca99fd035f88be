//! Assertions and test results, as a DQ outcome.

use events::{Edge, EventType, Outcome, Status};

use super::datasets::{as_targets, facet};
use crate::json::Json;
use crate::report::tool_message;

pub(super) struct Results {
    failed: Vec<String>,
    warned: Vec<String>,
    targets: Vec<Edge>,
}

impl Results {
    /// Absent if nothing was tested.
    pub fn of(source: &Json) -> Option<Results> {
        let datasets = || source["inputs"].items().iter().chain(source["outputs"].items());
        let tests = source["run"]["facets"]["test"]["tests"].items();
        let mut results = Results { failed: Vec::new(), warned: Vec::new(), targets: Vec::new() };
        let mut any = false;
        for result in datasets().flat_map(assertions).chain(tests) {
            let passed = match (&result["success"], result["status"].as_text().map(str::to_ascii_lowercase).as_deref())
            {
                (Json::Bool(success), _) => *success,
                (_, Some("pass")) => true,
                (_, Some("fail" | "error")) => false,
                _ => continue,
            };
            any = true;
            if !passed {
                let is_warning =
                    result["severity"].as_text().is_some_and(|s| s.to_ascii_lowercase().starts_with("warn"));
                if is_warning { &mut results.warned } else { &mut results.failed }.push(title(result));
            }
        }
        results.targets = as_targets(datasets().filter(|dataset| !assertions(dataset).is_empty()));
        if results.targets.is_empty() {
            results.targets = as_targets(source["inputs"].items());
        }
        any.then_some(results)
    }

    /// Makes the event a check with these results.
    pub fn fill(self, event: &mut Status) {
        let (outcome, verb, mut titles) = match (self.failed.is_empty(), self.warned.is_empty()) {
            (false, _) => (Outcome::Fail, "failed", self.failed),
            (true, false) => (Outcome::Warning, "warned", self.warned),
            (true, true) => (Outcome::Pass, "", Vec::new()),
        };
        titles.sort();
        titles.dedup();
        if event.message.is_none() && !titles.is_empty() {
            event.message = Some(tool_message(&format!("{verb}: {}", titles.join(", "))));
        }
        event.r#type = EventType::DQ;
        event.outcome = Some(outcome);
        event.source_to_target = self.targets;
        // What a test writes is its own record of failures.
        event.metrics.retain(|metric, _| metric.ends_with("_read"));
    }
}

fn assertions<'a>(dataset: &'a Json<'a>) -> &'a [Json<'a>] {
    facet(dataset, "dataQualityAssertions").or(facet(dataset, "greatExpectations_assertions"))["assertions"].items()
}

fn title(result: &Json) -> String {
    let kind = result["assertion"].or(&result["expectationType"]).as_text().unwrap_or("a test");
    match (result["name"].as_text(), result["column"].as_text()) {
        (Some(name), _) => name.to_owned(),
        (None, Some(column)) => format!("{kind} of {column}"),
        (None, None) => kind.to_owned(),
    }
}
