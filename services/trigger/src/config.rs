//! The `[trigger]` section and the `[[refresh]]` tables.

use std::path::PathBuf;
use std::sync::Arc;

use engine::refresh::{Input, Rule, Rules, Trouble};
use engine::schedule::{Schedule, Span};
use engine::stats::JobConfig;
use events::Text;
use jiff::tz::TimeZone;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::targets::{Airflow, MicroStrategy, Target, Webhook};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// PEM certificates to trust when calling targets, beside the system's.
    pub ca_file: Option<PathBuf>,
}

/// One `[[refresh]]`: when it fires, and where it goes.
#[derive(Clone, Debug)]
pub struct RefreshConfig {
    pub rule: Rule,
    pub target: Option<Arc<Target>>,
}

/// Indexes the rules, and refuses two of one name or a cycle.
pub fn rules(refreshes: &[RefreshConfig], jobs: &[JobConfig], zone: TimeZone) -> anyhow::Result<Rules> {
    Rules::new(refreshes.iter().map(|refresh| refresh.rule.clone()).collect(), jobs, zone).map_err(anyhow::Error::msg)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    name: Text,
    owner: Option<Text>,
    after: Option<Vec<Input>>,
    #[serde(default)]
    checks: Vec<Input>,
    #[serde(default)]
    on: Vec<Trouble>,
    #[serde(default)]
    within_limits: Vec<Text>,
    within: Option<Span>,
    settle: Option<Span>,
    min_interval: Option<Span>,
    verdict_timeout: Option<Span>,
    due: Option<Schedule>,
    tries: Option<i32>,
    report_as: Option<Text>,
    webhook: Option<Webhook>,
    airflow: Option<Airflow>,
    microstrategy: Option<MicroStrategy>,
}

/// By hand, because an error from `try_from` would be placed at the first `[[refresh]]` and not at its own.
impl<'de> Deserialize<'de> for RefreshConfig {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<RefreshConfig, D::Error> {
        struct OneTable;

        impl<'de> Visitor<'de> for OneTable {
            type Value = RefreshConfig;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a [[refresh]] table")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<RefreshConfig, A::Error> {
                Table::deserialize(MapAccessDeserializer::new(map))?.try_into().map_err(A::Error::custom)
            }
        }

        from.deserialize_map(OneTable)
    }
}

impl TryFrom<Table> for RefreshConfig {
    type Error = String;

    fn try_from(table: Table) -> Result<RefreshConfig, String> {
        let target = match (table.webhook, table.airflow, table.microstrategy) {
            (None, None, None) => None,
            (Some(webhook), None, None) => Some(Target::Webhook(webhook)),
            (None, Some(airflow), None) => Some(Target::Airflow(airflow)),
            (None, None, Some(cube)) => Some(Target::MicroStrategy(cube)),
            _ => {
                return Err("a refresh has one of `webhook`, `airflow` and `microstrategy`: add a rule for each".into());
            }
        };
        let default = Rule::named(table.name);
        let or = |span: Option<Span>, default| span.map_or(default, |span| span.0);
        let rule = Rule {
            owner: table.owner,
            after: table.after.unwrap_or_default(),
            checks: table.checks,
            on: table.on,
            within_limits: table.within_limits,
            within: or(table.within, default.within),
            settle: or(table.settle, default.settle),
            min_interval: or(table.min_interval, default.min_interval),
            verdict_timeout: or(table.verdict_timeout, default.verdict_timeout),
            due: table.due,
            tries: table.tries.unwrap_or(default.tries),
            report_as: table.report_as.unwrap_or(default.report_as),
            delivers: target.is_some(),
            is_timed: target.as_ref().is_some_and(Target::waits),
            name: default.name,
        };
        rule.validate().map_err(|cause| format!("refresh {}: {cause}", rule.name))?;
        Ok(RefreshConfig { rule, target: target.map(Arc::new) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Deserialize)]
    struct File {
        refresh: Vec<RefreshConfig>,
    }

    #[test]
    fn every_example_in_the_manual_is_valid() {
        let pages = [include_str!("../../../docs/refreshes.md"), include_str!("../../../docs/targets.md")];
        let blocks = pages.iter().flat_map(|page| page.split("```toml").skip(1));
        let files: Vec<File> = blocks.map(|rest| toml::from_str(rest.split("```").next().unwrap()).unwrap()).collect();
        assert!(files.len() >= 6);
        for file in files {
            assert_eq!(rules(&file.refresh, &[], TimeZone::UTC).unwrap().iter().len(), file.refresh.len());
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_line_and_no_secret() {
        for (line, words) in [
            ("afetr = ['A']", "unknown field `afetr`"),
            ("after = [{ job = 'A', table = 'T' }]", "exactly one of"),
            ("after = [{ job = 'A', fresh = 'soon' }]", "not a length of time"),
            ("after = [{ any = [] }]", "at least one"),
            ("due = '25 o clock'", "cron"),
            ("webhook = { url = 'bi.internal/x?key=hunter2' }", "must begin with http"),
            ("webhook = { url = 'http://h/{{refresh}}?key=hunter2' }", "not a template"),
            ("webhook = { url = 'http://h', body = { a = '{{date}}' } }", "no field {{date}}"),
            ("webhook = { url = 'http://h', body = '{\"a\": {{message}} }' }", "inside quotes"),
            ("webhook = { url = 'http://h', headers = { Idempotency-Key = 'hunter2' } }", "set by aspire"),
            ("webhook = { url = 'http://h', timeout = '0s' }", "more than 0"),
            ("airflow = { url = 'http://h', dag = '../x' }", "a DAG's id"),
            ("airflow = { url = 'http://h', dag = 'x', password = 'hunter2' }", "either `username`"),
            ("microstrategy = { url = 'http://h', project = 'Sales', cube = 'x', username = 'u' }", "32 hex digits"),
        ] {
            let text = format!("[[refresh]]\nname = 'cube'\n{line}");
            let error = toml::from_str::<File>(&text).unwrap_err();
            assert!(error.message().contains(words) && !error.message().contains("hunter2"), "{error}");
            assert_eq!(text[..error.span().unwrap().start].matches('\n').count(), 2, "{error}");
        }
    }

    #[test]
    fn a_mistake_between_keys_names_its_rule() {
        let text = "[[refresh]]\nname = 'a'\n[[refresh]]\nname = 'b'\non = ['failure']";
        let error = toml::from_str::<File>(text).unwrap_err();
        assert!(error.message().contains("refresh b: `on` needs the jobs"), "{error}");
        assert_eq!(error.span().unwrap().start, text.rfind("[[refresh]]").unwrap());
    }
}
