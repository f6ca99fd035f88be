//! A refresh from its request to its result. The service makes the tries; what follows each is decided here.

use events::words::duration;
use events::{Id, InputState, Phase, Refresh, RefreshStatus, Text, Time};
use jiff::SignedDuration;

use super::report::describe;
use super::state::{Delivery, Ended, Request};
use super::turn::Turn;

const LONGEST_BACKOFF_S: f64 = 300.0;
const LONGEST_RETRY_AFTER: SignedDuration = SignedDuration::from_hours(1);

/// Names one try, so that its result cannot be taken for another's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub rule: Text,
    refresh_id: Text,
    round: i32,
    attempt: i32,
    started_at: Time,
}

impl Ticket {
    pub(super) fn of(rule: &Text, request: &Request) -> Ticket {
        let Request { refresh_id, round, attempt, started_at, .. } = request;
        Ticket {
            rule: rule.clone(),
            refresh_id: refresh_id.clone(),
            round: *round,
            attempt: *attempt,
            started_at: *started_at,
        }
    }
}

/// A try that is to be made now.
pub struct Order {
    pub ticket: Ticket,
    pub refresh: Refresh,
}

/// How a try went. The texts are published, so they must hold no secret.
#[derive(Clone, Debug, PartialEq)]
pub enum Tried {
    Succeeded(String),
    /// Worth another try, not before `after` if the target said when.
    Again {
        cause: String,
        after: Option<SignedDuration>,
    },
    Failed(String),
}

impl Turn<'_> {
    pub fn begin(&mut self, request: Request, message: String) {
        self.state.head.last_request = Some(self.now);
        self.publish(&request, RefreshStatus::Requested, &message);
        if self.delivers {
            self.report(&request, Phase::Started, &message);
            self.state.head.delivery = Some(Delivery { request, retry_at: None, message });
        } else if self.rule.delivers {
            self.end(request, RefreshStatus::Succeeded, "would have been sent to its target");
        } else {
            self.end(request, RefreshStatus::Succeeded, "was announced on the refreshes topic");
        }
    }

    /// Between tries, a delivery goes ahead only if the data that it was decided on still stands.
    pub fn review_delivery(&mut self) {
        let Some(Delivery { request, retry_at: Some(retry_at), .. }) = &self.state.head.delivery else { return };
        let is_due = *retry_at <= self.now && !self.state.head.paused;
        let objection = (!request.news.is_empty()).then(|| self.readiness(request.date)).and_then(|readiness| {
            let tokens = readiness.tokens();
            match readiness.state {
                InputState::Ready if request.news.iter().all(|token| tokens.binary_search(token).is_ok()) => None,
                InputState::Ready => Some("its inputs have changed".to_owned()),
                _ => Some(describe(&super::report::listed(&readiness))),
            }
        });
        match (objection, self.state.head.delivery.take()) {
            (Some(reason), Some(delivery)) => self.call_off(delivery.request, &reason),
            (_, delivery) => {
                let retry_at = |delivery: &Delivery| delivery.retry_at.filter(|_| !is_due);
                self.state.head.delivery = delivery.map(|kept| Delivery { retry_at: retry_at(&kept), ..kept });
            }
        }
    }

    /// The data is owed a refresh again, for when it is ready once more.
    fn call_off(&mut self, request: Request, reason: &str) {
        let message = format!("{} was called off: {reason}", self.title(request.date));
        self.report(&request, Phase::Aborted, &message);
        self.state.mark_where(|_, slot| slot.held);
        let slot = self.slot(request.date);
        slot.fired.retain(|token| request.news.binary_search(token).is_err());
        (slot.marked, slot.digest) = (true, 0);
        slot.last = Some(Ended { request, status: RefreshStatus::Waiting, message });
    }

    pub fn finish(&mut self, ticket: &Ticket, tried: Tried) {
        let is_this = |delivery: &mut Delivery| Ticket::of(&self.rule.name, &delivery.request) == *ticket;
        let Some(Delivery { mut request, .. }) = self.state.head.delivery.take_if(is_this) else { return };
        let failed_tries = &mut self.state.head.failed_tries;
        *failed_tries = match tried {
            Tried::Succeeded(_) => 0,
            Tried::Again { .. } => failed_tries.saturating_add(1),
            Tried::Failed(_) => i32::MAX,
        };
        match tried {
            Tried::Succeeded(note) => self.end(request, RefreshStatus::Succeeded, &format!("succeeded: {note}")),
            Tried::Again { cause, after } if request.attempt < self.rule.tries => {
                let wait = backoff(&request).max(after.unwrap_or_default().min(LONGEST_RETRY_AFTER));
                let message = format!(
                    "{}: try {} of {} failed: {cause}. The next is in {}",
                    self.title(request.date),
                    request.attempt,
                    self.rule.tries,
                    duration(wait.as_secs_f64()),
                );
                request.attempt += 1;
                self.publish(&request, RefreshStatus::Requested, &message);
                self.state.head.delivery = Some(Delivery { request, retry_at: Some(self.now + wait), message });
            }
            Tried::Again { cause, .. } | Tried::Failed(cause) => {
                let text = format!("failed on try {}: {cause}", request.attempt);
                self.end(request, RefreshStatus::Failed, &text);
            }
        }
    }

    fn end(&mut self, request: Request, status: RefreshStatus, text: &str) {
        let message = format!("{} {text}", self.title(request.date));
        if status == RefreshStatus::Succeeded {
            let is_backfill = request.date.is_some() && request.date < self.state.current_date();
            let head = &mut self.state.head;
            head.last_success = Some(self.now);
            // A late success settles the deadline that it missed, and not the next as well.
            if !is_backfill {
                head.met_deadline = !std::mem::take(&mut head.overdue);
            }
        }
        self.publish(&request, status, &message);
        self.report(
            &request,
            if status == RefreshStatus::Succeeded { Phase::Completed } else { Phase::Failed },
            &message,
        );
        self.state.mark_where(|_, slot| slot.held);
        let date = request.date;
        self.slot(date).last = Some(Ended { request, status, message });
    }
}

/// 1 s, 2 s, 4 s and so on, each up to a quarter longer, so that rules that failed together do not return together.
fn backoff(request: &Request) -> SignedDuration {
    let jitter = (Id::of(&*request.refresh_id).and_number(request.attempt).short() % 1000) as f64 / 4000.0;
    SignedDuration::from_secs_f64(2f64.powi(request.attempt - 1).min(LONGEST_BACKOFF_S) * (1.0 + jitter))
}
