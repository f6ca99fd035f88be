//! Makes the tries, each in a task of its own, and takes their results back to the machine.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bus::Handle;
use engine::refresh::{Order, Refresher, Ticket, Tried};
use events::{Text, Time};
use prometheus::IntCounterVec;
use reqwest::Client;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::targets::Target;

/// At a stop, how long tries may run on. One that is cut short is made again at the next start.
const GRACE: Duration = Duration::from_secs(2);

/// A rule's latest try. It outlives the machine, so that a rebalance or a failed commit repeats no call.
struct Flight {
    ticket: Ticket,
    result: Option<Tried>,
    cancel: CancellationToken,
}

pub struct Courier {
    targets: HashMap<Text, Arc<Target>>,
    client: Client,
    machine: Handle<Refresher>,
    tries: IntCounterVec,
    flights: HashMap<Text, Flight>,
    tasks: JoinSet<Option<(Ticket, Tried)>>,
}

impl Courier {
    pub fn new(
        targets: HashMap<Text, Arc<Target>>,
        client: Client,
        machine: Handle<Refresher>,
        tries: IntCounterVec,
    ) -> Courier {
        Courier { targets, client, machine, tries, flights: HashMap::new(), tasks: JoinSet::new() }
    }

    pub async fn run(mut self, mut orders: mpsc::UnboundedReceiver<Order>, stop: CancellationToken) {
        loop {
            tokio::select! {
                Some(order) = orders.recv() => self.send(order),
                Some(ended) = self.tasks.join_next() => self.land(ended.expect("a try does not panic")),
                () = stop.cancelled() => break,
            }
        }
        let _ = timeout(GRACE, self.drain()).await;
        self.flights.values().for_each(|flight| flight.cancel.cancel());
        self.drain().await;
        // Updates are applied in order, so once this one is, the results are in the commit that follows.
        let (applied, wait) = oneshot::channel();
        self.machine.update(move |_, _, _| _ = applied.send(()));
        let _ = timeout(GRACE, wait).await;
    }

    async fn drain(&mut self) {
        while let Some(ended) = self.tasks.join_next().await {
            self.land(ended.expect("a try does not panic"));
        }
    }

    fn send(&mut self, Order { ticket, refresh }: Order) {
        if let Some(flight) = self.flights.get(&ticket.rule).filter(|flight| flight.ticket == ticket) {
            return flight.result.clone().into_iter().for_each(|tried| self.report(ticket.clone(), tried));
        }
        let Some(target) = self.targets.get(&ticket.rule).cloned() else {
            return self.report(ticket, Tried::Failed("the rule no longer has a target".into()));
        };
        let (client, cancel) = (self.client.clone(), CancellationToken::new());
        let flight = Flight { ticket: ticket.clone(), result: None, cancel: cancel.clone() };
        if let Some(earlier) = self.flights.insert(ticket.rule.clone(), flight) {
            earlier.cancel.cancel();
        }
        self.tasks.spawn(async move { Some((ticket, target.deliver(&client, &refresh, &cancel).await?)) });
    }

    fn land(&mut self, ended: Option<(Ticket, Tried)>) {
        let Some((ticket, tried)) = ended else { return };
        let result = match tried {
            Tried::Succeeded(_) => "succeeded",
            Tried::Again { .. } => "again",
            Tried::Failed(_) => "failed",
        };
        self.tries.with_label_values(&[self.targets[&ticket.rule].kind(), result]).inc();
        if let Some(flight) = self.flights.get_mut(&ticket.rule).filter(|flight| flight.ticket == ticket) {
            flight.result = Some(tried.clone());
        }
        self.report(ticket, tried);
    }

    fn report(&self, ticket: Ticket, tried: Tried) {
        let ended = Time::now();
        self.machine.update(move |machine, now, out| machine.finish(&ticket, tried, now.max(ended), out));
    }
}
