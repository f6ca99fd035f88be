//! Deciding one rule: which dates to refresh, and what to say of the others.

use events::words::duration;
use events::{Day, Id, InputState, Record, RefreshInput, RefreshStatus, Text, Time};

use super::readiness::{Inquiry, Readiness};
use super::report::{Standing, describe, listed};
use super::router::Router;
use super::rule::Rule;
use super::rules::Rules;
use super::state::{Request, RuleState, Slot};

/// Tables named as sources in a refresh's own status event.
const MOST_SOURCES: usize = 100;

pub(super) struct Turn<'a> {
    pub rules: &'a Rules,
    pub rule: &'a Rule,
    pub router: &'a Router,
    pub state: &'a mut RuleState,
    pub now: Time,
    pub out: &'a mut Vec<Record>,
    pub delivers: bool,
}

/// A refresh that could be requested.
struct Candidate {
    tokens: Vec<u64>,
    news: Vec<u64>,
    inputs: Vec<RefreshInput>,
    sources: Vec<Text>,
    /// When its newest input arrived.
    arrived: Time,
    message: String,
}

impl<'a> Turn<'a> {
    pub fn decide(&mut self) {
        let now = self.now;
        self.state.mark_where(|_, slot| slot.wake.is_some_and(|wake| wake <= now));
        self.state.head.is_recent = false;
        self.review_delivery();
        // Dated first, as they may take an undated input's news. A call-off or a dry run can mark more.
        while let Some(date) = self.next_marked() {
            self.decide_date(date);
        }
        for date in self.state.dates_where(|_, slot| slot.expires <= now) {
            if self.delivering() == Some(date) || self.slot(date).held {
                self.state.slot(date, now, self.rules.keep);
            } else {
                self.state.slots.remove(&date);
            }
        }
        self.pass_deadlines();
    }

    fn next_marked(&self) -> Option<Option<Day>> {
        let mut marked = self.state.slots.iter().filter(|(_, slot)| slot.marked).map(|(date, _)| *date);
        let first = marked.next()?;
        Some(first.or_else(|| marked.next().flatten()))
    }

    pub fn delivering(&self) -> Option<Option<Day>> {
        self.state.head.delivery.as_ref().map(|delivery| delivery.request.date)
    }

    pub fn slot(&mut self, date: Option<Day>) -> &mut Slot {
        let expires = self.now + self.rules.keep;
        self.state.slots.get_or_insert_with(date, || Slot { expires, ..Slot::default() })
    }

    pub fn readiness(&self, date: Option<Day>) -> Readiness<'a> {
        let released = self.state.slots.get(&date).map_or(&[][..], |slot| &slot.released);
        Inquiry { router: self.router, rule: self.rule, date, now: self.now }.answer(released)
    }

    fn decide_date(&mut self, date: Option<Day>) {
        let is_delivering = self.delivering() == Some(date);
        let slot = self.slot(date);
        (slot.marked, slot.held, slot.wake) = (false, is_delivering, None);
        if is_delivering {
            // What arrives meanwhile is looked at once, when the delivery ends.
            return;
        }
        if self.repeat(date) {
            return;
        }
        let readiness = self.rule.on.is_empty().then(|| self.readiness(date));
        if let Some(readiness) = &readiness {
            let slot = self.slot(date);
            (slot.anchor, slot.wake) = (readiness.anchor, readiness.expires);
        }
        let ordered = self.ordered(date, readiness.as_ref());
        let is_ordered = ordered.is_some();
        let candidate = ordered.or_else(|| match &readiness {
            Some(readiness) => self.new_data(date, readiness),
            None => self.new_troubles(date),
        });
        match (candidate, readiness) {
            (Some(candidate), readiness) => match self.hold(&candidate, is_ordered) {
                Some((reason, wake)) => {
                    let slot = self.slot(date);
                    (slot.held, slot.wake) = (true, wake);
                    let message = format!("{} is ready, but {reason}", self.title(date));
                    self.show(date, Standing { status: RefreshStatus::Waiting, message, inputs: candidate.inputs });
                }
                None => self.request(date, candidate, readiness.as_ref()),
            },
            (None, Some(readiness)) => self.show_standing(date, &readiness),
            (None, None) => {}
        }
    }

    /// An operator's `retry` of a refresh that has no inputs to check again. Says whether there is one.
    fn repeat(&mut self, date: Option<Day>) -> bool {
        let (title, now, is_busy) = (self.title(date), self.now, self.delivering().is_some());
        let slot = self.slot(date);
        let (Some(by), Some(last)) = (&slot.again, &slot.last) else { return false };
        let message = format!("{title} was retried by {by}");
        let request = Request { round: last.request.round + 1, attempt: 1, started_at: now, ..last.request.clone() };
        slot.held = true;
        if !is_busy {
            slot.again = None;
            self.begin(request, message);
        }
        true
    }

    /// An operator's `fire`.
    fn ordered(&mut self, date: Option<Day>, readiness: Option<&Readiness>) -> Option<Candidate> {
        let title = self.title(date);
        let slot = self.slot(date);
        let (token, by) = slot.forced.clone()?;
        // A forced refresh of ready data is that data's refresh too.
        let ready = readiness.filter(|readiness| readiness.state == InputState::Ready);
        slot.remember(&ready.map(Readiness::tokens).unwrap_or_default());
        Some(Candidate {
            tokens: vec![token],
            news: Vec::new(),
            inputs: readiness.map(listed).unwrap_or_default(),
            sources: readiness.map(sources).unwrap_or_default(),
            arrived: Time(0),
            message: format!("{title} was fired by {by}"),
        })
    }

    fn new_data(&mut self, date: Option<Day>, readiness: &Readiness) -> Option<Candidate> {
        if readiness.state != InputState::Ready {
            return None;
        }
        let tokens = readiness.tokens();
        let news = self.unfired(date, tokens.clone());
        let is_live = readiness.runs().any(|(_, run)| self.state.head.is_live(run));
        let slot = self.slot(date);
        if news.is_empty() || !(is_live || slot.owed) {
            slot.remember(&tokens);
            slot.owed = false;
            return None;
        }
        let inputs = listed(readiness);
        let message = format!("{} is due to refresh: {}", self.title(date), describe(&inputs));
        let arrived = readiness.runs().map(|(_, run)| run.applied_at).max().unwrap_or_default();
        Some(Candidate { tokens, news, inputs, sources: sources(readiness), arrived, message })
    }

    /// An undated run serves any number of dates, but what was refreshed for with a date is not again without one,
    /// nor the reverse.
    pub fn unfired(&self, date: Option<Day>, mut tokens: Vec<u64>) -> Vec<u64> {
        let mut is_fired = vec![false; tokens.len()];
        let slots = self.state.slots.iter().filter(|(other, _)| date.is_none() || other.is_none() || **other == date);
        for token in slots.flat_map(|(_, slot)| &slot.fired) {
            if let Ok(at) = tokens.binary_search(token) {
                is_fired[at] = true;
            }
        }
        let mut is_fired = is_fired.into_iter();
        tokens.retain(|_| is_fired.next() == Some(false));
        tokens
    }

    fn new_troubles(&mut self, date: Option<Day>) -> Option<Candidate> {
        let slot = self.state.slots.get(&date).filter(|slot| !slot.troubles.is_empty())?;
        let (mut tokens, inputs): (Vec<u64>, Vec<RefreshInput>) = slot.troubles.iter().cloned().unzip();
        tokens.sort_unstable();
        let message = format!("{} fires: {}", self.title(date), describe(&inputs));
        // Each trouble renews its slot.
        let arrived = slot.expires - self.rules.keep;
        Some(Candidate { tokens, news: Vec::new(), inputs, sources: Vec::new(), arrived, message })
    }

    /// Why a refresh cannot go now, and when to look again if no event will say so.
    fn hold(&self, candidate: &Candidate, is_ordered: bool) -> Option<(String, Option<Time>)> {
        let (rule, head) = (self.rule, &self.state.head);
        let wait = |since: Option<Time>, span: jiff::SignedDuration, reason: &str| {
            let until = since.map(|since| since + span).filter(|until| !span.is_zero() && *until > self.now)?;
            Some((format!("{reason} {}", duration(span.as_secs_f64())), Some(until)))
        };
        match () {
            () if head.paused && !is_ordered => Some(("the rule is paused".into(), None)),
            () if head.delivery.is_some() => Some(("another date's refresh is in progress".into(), None)),
            () if is_ordered => None,
            () => wait(Some(candidate.arrived), rule.settle, "its inputs must be quiet for")
                .or_else(|| wait(head.last_request, rule.min_interval, "refreshes must be apart by")),
        }
    }

    fn request(&mut self, date: Option<Day>, candidate: Candidate, readiness: Option<&Readiness>) {
        let Candidate { tokens, news, inputs, sources, message, .. } = candidate;
        let id = Id::of(&*self.rule.name).and_maybe(date.map(|date| date.0.to_le_bytes()));
        let refresh_id = tokens.iter().fold(id, |id, token| id.and(token.to_le_bytes())).text();
        let (started_at, digest) = (self.now, readiness.map(|readiness| self.standing(date, readiness).digest()));
        let slot = self.slot(date);
        slot.remember(&tokens);
        if slot.forced.take().is_none() {
            slot.troubles.clear();
            slot.owed = false;
        }
        slot.digest = digest.unwrap_or_default();
        let before = slot.last.as_ref().filter(|last| last.request.refresh_id == refresh_id);
        let round = before.map_or(1, |last| last.request.round + 1);
        self.begin(Request { refresh_id, date, inputs, sources, news, round, attempt: 1, started_at }, message);
    }

    /// A deadline is met by a success since the one before it.
    fn pass_deadlines(&mut self) {
        let (now, head) = (self.state.woken_at, &mut self.state.head);
        let (Some(due), Some(tick)) = (&self.rule.due, head.deadline.filter(|tick| *tick <= now)) else { return };
        let next = due.next_after(tick, &self.rules.zone);
        head.overdue = !std::mem::take(&mut head.met_deadline) || next.is_some_and(|next| next <= now);
        head.deadline = due.next_after(now, &self.rules.zone);
        if head.overdue {
            self.announce("has missed its deadline");
        }
    }
}

fn sources(readiness: &Readiness) -> Vec<Text> {
    let loads = readiness.runs().filter(|(line, _)| !line.check);
    let mut tables: Vec<Text> = loads.flat_map(|(line, _)| line.table_names()).cloned().collect();
    tables.sort_unstable();
    tables.dedup();
    tables.truncate(MOST_SOURCES);
    tables
}
