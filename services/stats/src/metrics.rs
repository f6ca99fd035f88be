//! How jobs stand, as Prometheus metrics. They are made afresh from committed state at each scrape.

use std::collections::{BTreeMap, BTreeSet};

use engine::stats::Health;
use events::{Level, Time};
use jiff::SignedDuration;
use prometheus::proto::{Gauge, LabelPair, Metric, MetricFamily, MetricType};

/// Stands for the jobs, or the owners, that are past a cap.
const OTHER: &str = "_other";
const NO_OWNER: &str = "unknown";
const MOST_OWNERS: usize = 500;

/// A silent job's series go after this long, which a monthly job outlasts.
const EXPIRY: SignedDuration = SignedDuration::from_hours(35 * 24);
const ONE_OFF_EXPIRY: SignedDuration = SignedDuration::from_hours(8 * 24);

type Read<T> = fn(&Health) -> T;

const REASONS: [(&str, Read<bool>); 5] = [
    ("failed", |job| job.failed),
    ("check_failed", |job| job.check_failed),
    ("deadline_missed", |job| job.deadline_missed),
    ("sla_alert", |job| job.sla_pages),
    ("empty_load", |job| job.empty_load),
];

const GAUGES: [(&str, &str, Read<Option<f64>>); 7] = [
    ("last_success_timestamp_seconds", "When the job last completed, with no failed check.", |job| {
        job.last_success.map(seconds)
    }),
    ("next_deadline_timestamp_seconds", "When the job is next due.", |job| job.next_deadline.map(seconds)),
    ("sla_status", "The job's worst SLA status: 0 for OK, 1 for Warning, 2 for Alert.", |job| {
        Some(f64::from(u8::from(job.sla.is_some()) + u8::from(job.sla == Some(Level::Alert))))
    }),
    ("overdue", "1 if the job has missed its deadline, or ran regularly and has stopped.", |job| {
        flag(job.overdue || job.deadline_missed)
    }),
    ("deadline_at_risk", "1 if the job is running and is expected to finish after its deadline.", |job| {
        flag(job.deadline_at_risk).filter(|_| job.next_deadline.is_some())
    }),
    ("outlier", "1 if the newest value of any of the job's series was an outlier.", |job| flag(job.outlier)),
    ("muted", "1 while an operator has muted the job.", |job| flag(job.muted)),
];

fn seconds(time: Time) -> f64 {
    time.seconds_since(Time(0))
}

fn flag(is_set: bool) -> Option<f64> {
    Some(u8::from(is_set).into())
}

fn owner(job: &Health) -> &str {
    job.owner.as_deref().unwrap_or(NO_OWNER)
}

pub struct Exposition {
    pub families: Vec<MetricFamily>,
    /// How many jobs got no series of their own.
    pub over_cap: usize,
}

pub fn expose(mut jobs: Vec<Health>, most_jobs: usize, now: Time) -> Exposition {
    jobs.retain(|job| {
        let expiry = if job.is_one_off { ONE_OFF_EXPIRY } else { EXPIRY };
        job.next_deadline.is_some() || job.heard > Some(now - expiry)
    });
    // A flood of names with dates in them must not push out the jobs that recur.
    let rank = |job: &Health| (job.next_deadline.is_none(), job.is_one_off);
    jobs.sort_unstable_by(|a, b| (rank(a), &a.name).cmp(&(rank(b), &b.name)));
    let (named, over_cap) = jobs.split_at(most_jobs.min(jobs.len()));

    let mut families: Vec<MetricFamily> = Vec::new();
    for (name, help, read) in GAUGES {
        let gauges =
            named.iter().filter_map(|job| Some(gauge(&[("name", &job.name), ("owner", owner(job))], read(job)?)));
        families.push(family(&format!("aspire_job_{name}"), help, gauges));
    }
    let statuses = named.iter().filter_map(|job| {
        Some(gauge(&[("name", &job.name), ("owner", owner(job)), ("status", job.status?.as_str())], 1.0))
    });
    families.extend([
        family("aspire_job_last_status", "1, with the status of the job's newest live run.", statuses),
        family("aspire_job_page", "Present while there is a reason to page the job's owner.", pages(&jobs, most_jobs)),
        family("aspire_jobs", "Jobs that are due or have been heard from lately.", [gauge(&[], jobs.len() as f64)]),
        family("aspire_jobs_over_cap", "Jobs with no series of their own.", [gauge(&[], over_cap.len() as f64)]),
    ]);
    families.retain(|family| !family.get_metric().is_empty());
    Exposition { families, over_cap: over_cap.len() }
}

/// Pages have a cap of their own, so a job with no other series is still paged on by name. Past that, by owner.
fn pages(jobs: &[Health], most_jobs: usize) -> Vec<Metric> {
    let paging = jobs.iter().filter(|job| !job.muted && REASONS.iter().any(|(_, holds)| holds(job)));
    let (mut counts, mut owners) = (BTreeMap::<_, f64>::new(), BTreeSet::new());
    for (place, job) in paging.enumerate() {
        let (name, owner) = if place < most_jobs {
            (job.name.as_str(), owner(job))
        } else if owners.len() < MOST_OWNERS || owners.contains(owner(job)) {
            owners.insert(owner(job));
            (OTHER, owner(job))
        } else {
            (OTHER, OTHER)
        };
        for (reason, _) in REASONS.iter().filter(|(_, holds)| holds(job)) {
            *counts.entry([("name", name), ("owner", owner), ("reason", *reason)]).or_default() += 1.0;
        }
    }
    counts.iter().map(|(labels, count)| gauge(labels, *count)).collect()
}

fn gauge(labels: &[(&str, &str)], value: f64) -> Metric {
    let pair = |(name, value): &(&str, &str)| {
        let mut pair = LabelPair::default();
        pair.set_name((*name).to_owned());
        pair.set_value((*value).to_owned());
        pair
    };
    let (mut metric, mut gauge) = (Metric::from_label(labels.iter().map(pair).collect()), Gauge::default());
    gauge.set_value(value);
    metric.set_gauge(gauge);
    metric
}

fn family(name: &str, help: &str, metrics: impl IntoIterator<Item = Metric>) -> MetricFamily {
    let mut family = MetricFamily::default();
    family.set_name(name.to_owned());
    family.set_help(help.to_owned());
    family.set_field_type(MetricType::GAUGE);
    family.set_metric(metrics.into_iter().collect());
    family
}

#[cfg(test)]
mod tests {
    use events::format_text;

    use super::*;

    const NOW: Time = Time(1_800_000_000_000);

    fn job(name: &str) -> Health {
        Health { name: name.into(), owner: Some("sales".into()), heard: Some(NOW), ..Health::default() }
    }

    fn lines(jobs: Vec<Health>, most_jobs: usize, prefix: &str) -> Vec<String> {
        let text = prometheus::TextEncoder::new().encode_to_string(&expose(jobs, most_jobs, NOW).families).unwrap();
        text.lines().filter(|line| line.starts_with(prefix)).map(String::from).collect()
    }

    #[test]
    fn names_with_dates_are_capped_and_displace_no_recurring_job() {
        let dated = (0..5000).map(|day| Health { is_one_off: true, ..job(&format_text!("a-{day}")) });
        let jobs: Vec<Health> = dated.chain([job("nightly")]).collect();
        let exported = lines(jobs.clone(), 100, "aspire_job_outlier");
        assert_eq!((exported.len(), &*exported[0]), (100, r#"aspire_job_outlier{name="nightly",owner="sales"} 0"#));
        assert_eq!(lines(jobs, 100, "aspire_jobs"), ["aspire_jobs 5001", "aspire_jobs_over_cap 4901"]);
    }

    #[test]
    fn no_cap_silences_a_page_and_a_mute_does() {
        let failed = |name| Health { failed: true, ..job(name) };
        let jobs = vec![job("a"), Health { muted: true, ..failed("b") }, failed("c"), failed("d"), failed("e")];
        assert_eq!(
            lines(jobs, 1, "aspire_job_page"),
            [
                r#"aspire_job_page{name="_other",owner="sales",reason="failed"} 2"#,
                r#"aspire_job_page{name="c",owner="sales",reason="failed"} 1"#
            ]
        );
    }

    #[test]
    fn a_silent_job_expires_unless_it_is_due() {
        let silent = |name| Health { heard: Some(NOW - EXPIRY), ..job(name) };
        let jobs = vec![silent("gone"), Health { next_deadline: Some(NOW), ..silent("awaited") }];
        assert_eq!(lines(jobs, 9, "aspire_job_muted"), [r#"aspire_job_muted{name="awaited",owner="sales"} 0"#]);
    }
}
