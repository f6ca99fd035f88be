//! Prometheus metrics. Those of rules are read from committed state at each scrape.

use std::sync::Mutex;

use bus::Handle;
use engine::refresh::{Health, Refresher};
use events::{Text, Time};
use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;
use prometheus::{GaugeVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry, Result};

/// Each rule's name, owner and health; and the jobs followed and events refused.
type State = (Vec<(Text, Option<Text>, Health)>, (usize, u64));

type Reading = fn(&Health) -> Option<f64>;

const GAUGES: [(&str, &str, Reading); 5] = [
    ("aspire_refresh_failed", "Whether a refresh stands Failed", |rule| Some(rule.failed.into())),
    ("aspire_refresh_blocked", "Whether bad or unjudged data holds a refresh back", |rule| Some(rule.blocked.into())),
    ("aspire_refresh_overdue", "Whether the rule has missed its deadline", |rule| Some(rule.overdue.into())),
    ("aspire_refresh_paused", "Whether an operator has paused the rule", |rule| Some(rule.paused.into())),
    ("aspire_refresh_last_success_timestamp_seconds", "When the rule last succeeded", |rule| {
        rule.last_success.map(|time| time.seconds_since(Time::default()))
    }),
];

pub fn tries(registry: &Registry) -> Result<IntCounterVec> {
    let options = Opts::new("aspire_trigger_tries_total", "Tries to deliver a refresh");
    let tries = IntCounterVec::new(options, &["target", "result"])?;
    registry.register(Box::new(tries.clone()))?;
    Ok(tries)
}

/// One scrape's metrics.
struct Sheet {
    rules: Vec<GaugeVec>,
    jobs: IntGauge,
    refused: IntCounter,
}

impl Sheet {
    fn new() -> Result<Sheet> {
        let rules = GAUGES.iter().map(|(name, help, _)| GaugeVec::new(Opts::new(*name, *help), &["refresh", "owner"]));
        Ok(Sheet {
            rules: rules.collect::<Result<_>>()?,
            jobs: IntGauge::new("aspire_trigger_jobs", "Jobs that rules watch")?,
            refused: IntCounter::new("aspire_trigger_events_refused_total", "Events left out for too many jobs")?,
        })
    }

    fn fill(self, (rules, (jobs, refused)): State) -> Vec<MetricFamily> {
        for (name, owner, health) in &rules {
            for (gauge, (.., read)) in self.rules.iter().zip(GAUGES) {
                if let Some(value) = read(health) {
                    gauge.with_label_values(&[name, owner.as_deref().unwrap_or("unknown")]).set(value);
                }
            }
        }
        self.jobs.set(jobs as i64);
        self.refused.inc_by(refused);
        self.collectors().flat_map(Collector::collect).collect()
    }

    fn collectors(&self) -> impl Iterator<Item = &dyn Collector> {
        self.rules.iter().map(|gauge| gauge as &dyn Collector).chain([&self.jobs as &dyn Collector, &self.refused])
    }
}

pub struct RuleMetrics {
    machine: Handle<Refresher>,
    blank: Sheet,
    /// Served while the bus is out of reach, so that an outage resolves no alert.
    last: Mutex<Vec<MetricFamily>>,
}

impl RuleMetrics {
    pub fn new(machine: Handle<Refresher>) -> Result<RuleMetrics> {
        Ok(RuleMetrics { machine, blank: Sheet::new()?, last: Mutex::default() })
    }
}

impl Collector for RuleMetrics {
    fn desc(&self) -> Vec<&Desc> {
        self.blank.collectors().flat_map(Collector::desc).collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let state = self.machine.inspect(|machines| {
            let machine = machines.first()?;
            let rules =
                machine.health(Time::now()).map(|(rule, health)| (rule.name.clone(), rule.owner.clone(), health));
            Some((rules.collect(), machine.load()))
        });
        let mut last = self.last.lock().expect("no holder panics");
        if let Some(state) = state {
            *last = state.zip(Sheet::new().ok()).map(|(state, sheet)| sheet.fill(state)).unwrap_or_default();
        }
        last.clone()
    }
}
