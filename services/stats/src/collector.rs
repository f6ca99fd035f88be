//! Asks the machines how jobs stand, at each scrape.

use std::sync::{Mutex, PoisonError};

use bus::Handle;
use engine::stats::{Health, LeftOut, Stats};
use events::Time;
use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;
use prometheus::{IntCounter, IntCounterVec, Opts};

use crate::metrics::expose;

pub struct JobCollector {
    handle: Handle<Stats>,
    most_jobs: usize,
    dropped: IntCounter,
    left_out: IntCounterVec,
    last: Mutex<LastScrape>,
}

#[derive(Default)]
struct LastScrape {
    families: Vec<MetricFamily>,
    over_cap: u64,
    left_out: LeftOut,
}

impl JobCollector {
    pub fn new(handle: Handle<Stats>, most_jobs: usize) -> prometheus::Result<Self> {
        let left_out =
            Opts::new("aspire_stats_left_out_total", "Events that made no run, and values that got no baseline.");
        Ok(JobCollector {
            handle,
            most_jobs,
            dropped: IntCounter::new(
                "aspire_jobs_dropped_total",
                "Jobs that have gone past the cap on metric series.",
            )?,
            left_out: IntCounterVec::new(left_out, &["what"])?,
            last: Mutex::default(),
        })
    }
}

fn look(machines: &[Stats], now: Time) -> (Vec<Health>, LeftOut) {
    let sum = |count: fn(LeftOut) -> u64| machines.iter().map(|machine| count(machine.left_out())).sum();
    let left_out = LeftOut { events: sum(|left_out| left_out.events), values: sum(|left_out| left_out.values) };
    (machines.iter().flat_map(|machine| machine.health(now)).collect(), left_out)
}

impl Collector for JobCollector {
    fn desc(&self) -> Vec<&Desc> {
        [self.dropped.desc(), self.left_out.desc()].concat()
    }

    /// While the machines cannot answer, as in a rebalance or an outage, the last answer stands, so no page resolves.
    fn collect(&self) -> Vec<MetricFamily> {
        let now = Time::now();
        let answer = self.handle.inspect(move |machines| look(machines, now));
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((jobs, left_out)) = answer {
            let exposition = expose(jobs, self.most_jobs, now);
            let over_cap = exposition.over_cap as u64;
            self.dropped.inc_by(over_cap.saturating_sub(last.over_cap));
            for (what, count, before) in
                [("event", left_out.events, last.left_out.events), ("value", left_out.values, last.left_out.values)]
            {
                // Machines count from zero when they are made again.
                self.left_out.with_label_values(&[what]).inc_by(count.checked_sub(before).unwrap_or(count));
            }
            *last = LastScrape { families: exposition.families, over_cap, left_out };
        }
        [last.families.clone(), self.dropped.collect(), self.left_out.collect()].concat()
    }
}
