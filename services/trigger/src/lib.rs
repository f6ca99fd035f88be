//! Drives the refresh machine, and delivers what it decides.

mod api;
mod config;
mod courier;
mod metrics;
pub mod targets;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use bus::{Host, Role, Shard};
use engine::refresh::{Order, Refresher, Rules, Ticket};
use engine::stats::JobConfig;
use events::{Record, Text, Time};
use service::{Context, Running};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use api::{RuleCommand, STANDING_BY};
pub use config::{Config, RefreshConfig, rules};

use courier::Courier;

pub fn start(config: &Config, refreshes: &[RefreshConfig], jobs: &[JobConfig], context: Context) -> Result<Running> {
    let launched = Time::now();
    let rules = Arc::new(rules(refreshes, jobs, context.time_zone.clone())?);
    let mut targets = HashMap::new();
    for (rule, target) in refreshes.iter().filter_map(|refresh| Some((&refresh.rule, refresh.target.as_ref()?))) {
        target.check_secrets().map_err(|cause| anyhow!("refresh {}: {cause}", rule.name))?;
        targets.insert(rule.name.clone(), target.clone());
    }
    let (client, tries) = (targets::client(config)?, metrics::tries(&context.metrics)?);

    let (sender, orders) = mpsc::unbounded_channel();
    let host = Dispatcher { rules: rules.clone(), launched, sent: HashMap::new(), orders: sender };
    // The runtime outlives the courier, so that the results of the last tries are committed.
    let inner = Context { stop: CancellationToken::new(), ..context.clone() };
    let (handle, runtime) = inner.drive(Role { name: "trigger", inputs: rules.topics(), sharded: false }, host)?;
    context.metrics.register(Box::new(metrics::RuleMetrics::new(handle.clone())?))?;
    let routes = api::routes(api::Api { rules, handle: handle.clone(), bus: context.bus.clone() });

    let courier = Courier::new(targets, client, handle, tries).run(orders, context.stop.clone());
    tokio::spawn(async move {
        let _stop_runtime = inner.stop.drop_guard();
        courier.await;
    });
    Ok(Running { routes, task: runtime })
}

/// Hands the courier each try that committed state says is in flight.
struct Dispatcher {
    rules: Arc<Rules>,
    launched: Time,
    sent: HashMap<Text, Ticket>,
    orders: mpsc::UnboundedSender<Order>,
}

impl Host for Dispatcher {
    type Machine = Refresher;

    fn machine(&mut self, _: Shard) -> Refresher {
        Refresher::new(self.rules.clone(), self.launched)
    }

    fn committed(&mut self, machines: &mut [Refresher], outputs: &[Record]) {
        for machine in machines {
            for ticket in machine.tickets() {
                if self.sent.get(&ticket.rule) != Some(&ticket)
                    && let Some(order) = machine.order(&ticket.rule)
                {
                    self.sent.insert(ticket.rule.clone(), ticket);
                    // The courier goes only when the service is stopping, and the next start sends this.
                    let _ = self.orders.send(order);
                }
            }
        }
        outputs.iter().for_each(log);
    }

    fn revoked(&mut self) {
        self.sent.clear();
    }
}

fn log(record: &Record) {
    use events::RefreshStatus::{Blocked, Failed, Requested, Succeeded};
    let Record::Refresh(step) = record else { return };
    let message = events::words::printable(&step.message);
    match step.status {
        Failed | Blocked => tracing::warn!("{message}"),
        Requested | Succeeded => tracing::info!("{message}"),
        _ => tracing::debug!("{message}"),
    }
}
