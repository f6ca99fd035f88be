//! How each rule stands, for people and for metrics.

use events::{Day, Refresh, RefreshStatus, Text, Time};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::readiness::Inquiry;
use super::report::{Standing, blank, title};
use super::router::Router;
use super::rule::Rule;
use super::state::RuleState;

/// How long a date other than the current one counts as failed or blocked in metrics.
const RECENT: SignedDuration = SignedDuration::from_hours(24);
const MOST_EARLIER_DATES: usize = 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleView {
    pub refresh: Text,
    pub owner: Option<Text>,
    pub paused: bool,
    pub overdue: bool,
    pub deadline: Option<Time>,
    pub last_success: Option<Time>,
    /// The current date first, then the other dates that have not succeeded, newest first.
    pub dates: Vec<Refresh>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Health {
    pub failed: bool,
    pub blocked: bool,
    pub overdue: bool,
    pub paused: bool,
    pub last_success: Option<Time>,
}

pub(super) fn health(rule: &Rule, state: &RuleState, now: Time) -> Health {
    let (head, current) = (&state.head, state.current_date());
    let stands = |status| {
        let mut slots = state.slots.iter();
        slots.any(|(date, slot)| slot.shown == status && (*date == current || now - slot.shown_at < RECENT))
    };
    let failed = stands(RefreshStatus::Failed) || (rule.delivers && head.failed_tries >= rule.tries);
    let blocked = stands(RefreshStatus::Blocked);
    Health { failed, blocked, overdue: head.overdue, paused: head.paused, last_success: head.last_success }
}

pub(super) fn view(rule: &Rule, router: &Router, state: &RuleState, now: Time) -> RuleView {
    let head = &state.head;
    let current = if state.slots.is_empty() { router.newest_date(rule) } else { state.current_date() };
    let open = state.dates_where(|date, slot| {
        date != current && !matches!(slot.shown, RefreshStatus::Succeeded | RefreshStatus::Unknown)
    });
    let dates = [current].into_iter().chain(open.into_iter().rev().take(MOST_EARLIER_DATES));
    RuleView {
        refresh: rule.name.clone(),
        owner: rule.owner.clone(),
        paused: head.paused,
        overdue: head.overdue,
        deadline: head.deadline,
        last_success: head.last_success,
        dates: dates.map(|date| date_record(rule, router, state, date, blank(rule, head, now))).collect(),
    }
}

/// The record that a date would emit now.
pub(super) fn date_record(
    rule: &Rule,
    router: &Router,
    state: &RuleState,
    date: Option<Day>,
    blank: Refresh,
) -> Refresh {
    let slot = state.slots.get(&date);
    let shown = slot.filter(|slot| slot.shown != RefreshStatus::Unknown);
    if let Some(delivery) = state.head.delivery.as_ref().filter(|delivery| delivery.request.date == date) {
        return delivery.request.to_record(RefreshStatus::Requested, &delivery.message, blank);
    }
    if let Some(last) = shown.filter(|slot| !slot.is_unsettled()).and_then(|slot| slot.last.as_ref()) {
        return last.request.to_record(last.status, &last.message, blank);
    }
    let Standing { status, message, inputs } = if rule.on.is_empty() {
        let released = slot.map_or(&[][..], |slot| &slot.released);
        Standing::of(&title(rule, date), &Inquiry { router, rule, date, now: blank.time }.answer(released))
    } else {
        let inputs = slot.iter().flat_map(|slot| &slot.troubles).map(|(_, input)| input.clone()).collect();
        Standing { status: RefreshStatus::Waiting, message: format!("{} has nothing to report", rule.name), inputs }
    };
    let message = shown.filter(|slot| slot.held).map_or(message, |slot| slot.message.clone());
    Refresh { status, message, inputs, business_date: date, ..blank }
}
