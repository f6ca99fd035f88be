//! The `[trigger]` section and the `[[refresh]]` tables.

use std::path::PathBuf;
use std::sync::Arc;

use engine::refresh::{Input, Rule, Rules, Trouble};
use engine::schedule::{Schedule, Span};
use engine::stats::JobConfig;
use events::Text;
use jiff::tz::TimeZone;
use serde::Deserialize;

use crate::targets::{Airflow, MicroStrategy, Target, Webhook};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// PEM certificates to trust when calling targets, beside the system's.
    pub ca_file: Option<PathBuf>,
}

/// One `[[refresh]]`: when it fires, and where it goes.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Table")]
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
            name: default.name,
        };
        rule.validate()?;
        Ok(RefreshConfig { rule, target: target.map(Arc::new) })
    }
}
