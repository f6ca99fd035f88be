//! Asks the brokers, twice a second and on request, where a source's lanes end.
//!
//! To a consumer an outage looks like silence. Only a fresh answer to this question proves that there is nothing to read.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, channel, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use events::{Time, Topic};

use super::clients::{Clients, Edge};
use crate::log::{Channel, Lane};
use crate::signal::Signal;

const INTERVAL: Duration = Duration::from_millis(500);
const COUNT_PARTITIONS_EVERY: Duration = Duration::from_secs(4);

pub struct Probe {
    pub asked: Instant,
    pub asked_at: Time,
    /// One for each lane, and perhaps more after those.
    pub ends: Vec<i64>,
}

/// An open transaction hides what others have appended behind it, such as a job's end. Where only stats writes, it
/// hides nothing that is committed, and waiting for it would make trigger depend on stats.
fn edge_of(lane: &Lane) -> Edge {
    match lane.channel {
        Channel::Public(Topic::Runs | Topic::Outliers | Topic::Sla) => Edge::CommittedEnd,
        _ => Edge::End,
    }
}

pub fn probe(clients: &Clients, lanes: &[Lane]) -> Result<Probe> {
    let mut probe = Probe { asked: Instant::now(), asked_at: Time::now(), ends: vec![0; lanes.len()] };
    for edge in [Edge::End, Edge::CommittedEnd] {
        let (places, asked): (Vec<_>, Vec<_>) =
            lanes.iter().enumerate().filter(|(_, lane)| edge_of(lane) == edge).unzip();
        for (place, end) in places.into_iter().zip(clients.offsets(&asked, edge)?) {
            probe.ends[place] = end;
        }
    }
    Ok(probe)
}

/// Probes on a thread of its own until it is dropped.
pub struct Prober {
    requests: SyncSender<()>,
    answers: Receiver<Result<Probe>>,
}

impl Prober {
    pub fn start(clients: Arc<Clients>, mut lanes: Vec<Lane>, signal: Signal) -> Result<Prober> {
        let mut topics: Vec<String> = lanes.iter().map(|lane| lane.topic.clone()).collect();
        topics.dedup();
        let counts = topics.into_iter().map(|topic| Ok((clients.partition_count(&topic)?, topic)));
        let counts = counts.collect::<Result<Vec<_>>>()?;
        lanes.extend(other_status_lanes(&clients, &lanes)?);
        let (requests, requested) = sync_channel(1);
        let (answer, answers) = channel();
        std::thread::Builder::new().name("probe".into()).spawn(move || {
            let mut counted = Instant::now();
            while requested.recv_timeout(INTERVAL) != Err(RecvTimeoutError::Disconnected) {
                let mut found = probe(&clients, &lanes).inspect_err(|error| tracing::debug!("{error:#}")).ok().map(Ok);
                if counted.elapsed() > COUNT_PARTITIONS_EVERY {
                    counted = Instant::now();
                    found = check_counts(&clients, &counts).err().map(Err).or(found);
                }
                if found.is_some_and(|found| answer.send(found).is_ok()) {
                    signal.raise();
                }
            }
        })?;
        Ok(Prober { requests, answers })
    }

    /// Asks for the next probe now.
    pub fn hurry(&self) {
        let _ = self.requests.try_send(());
    }

    /// The newest since the last call. An error means that the lanes are no longer the topics' partitions.
    pub fn take(&self) -> Result<Option<Probe>> {
        self.answers.try_iter().try_fold(None, |_, answer| answer.map(Some))
    }
}

/// A sidecar waits for every partition of `status`, so the loss of another replica's partition delays ours too.
fn other_status_lanes(clients: &Clients, lanes: &[Lane]) -> Result<Vec<Lane>> {
    let ours: Vec<&Lane> = lanes.iter().filter(|lane| lane.channel == Channel::Public(Topic::Status)).collect();
    let Some(&status) = ours.first() else { return Ok(Vec::new()) };
    let all = 0..clients.partition_count(&status.topic)?;
    let others = all.filter(|&partition| ours.iter().all(|lane| lane.partition != partition));
    Ok(others.map(|partition| Lane { partition, ..status.clone() }).collect())
}

fn check_counts(clients: &Clients, counts: &[(i32, String)]) -> Result<()> {
    for (count, topic) in counts {
        let Ok(now) = clients.partition_count(topic) else { break };
        ensure!(now == *count, "topic {topic} went from {count} partitions to {now}");
    }
    Ok(())
}
