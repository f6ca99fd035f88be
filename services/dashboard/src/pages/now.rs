//! Now: is anything wrong?

use std::collections::BTreeMap;

use anyhow::Result;
use events::{Run, Text, Time};
use foldhash::HashMap;
use jiff::SignedDuration;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::Page;
use super::troubles::{Trouble, keep_telling};
use crate::clock::{Clock, run_time};
use crate::links::{self, RunRef};
use crate::standing::Standing;
use crate::store::Db;
use crate::ui::{self, Ui};

const MOST_ENTRIES: usize = 200;
const MOST_IN_LIST: usize = 30;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Query {
    owner: Option<Text>,
    standing: Option<Standing>,
}

#[derive(Serialize)]
pub(crate) struct Now {
    filter: Query,
    jobs: i64,
    /// Jobs and rules in trouble, each counted under its worst.
    counts: BTreeMap<Standing, usize>,
    squads: Vec<Squad>,
    /// Jobs and rules in trouble that are not listed.
    more: usize,
    running_count: i64,
    running: Vec<Going>,
    muted: Vec<Trouble>,
    cleared: Vec<Trouble>,
}

#[derive(Serialize)]
struct Squad {
    owner: Option<Text>,
    /// For each job or rule, its troubles, worst first.
    entries: Vec<Vec<Trouble>>,
}

#[derive(Serialize)]
struct Going {
    #[serde(flatten)]
    run: RunRef,
    started_at: Time,
    expected_end: Option<Time>,
    deadline: Option<Time>,
}

impl Page for Now {
    type Query = Query;
    const SECTION: &str = "/";

    fn load(db: &Db, filter: Query, clock: &Clock) -> Result<Now> {
        let is_wanted = |trouble: &Trouble| filter.owner.is_none() || trouble.owner == filter.owner;
        let mut troubles = Trouble::open(db, clock.now)?;
        troubles.retain(is_wanted);
        troubles.sort_by(|a, b| (a.rank(), &a.name).cmp(&(b.rank(), &b.name)));
        let muted = troubles.extract_if(.., |trouble| trouble.muted).collect::<Vec<_>>();

        let mut entries = group(troubles, |trouble| (trouble.name.clone(), trouble.is_refresh));
        let mut counts = BTreeMap::new();
        entries.iter().for_each(|entry| *counts.entry(tile_of(entry[0].standing)).or_default() += 1);
        entries.retain(|entry| filter.standing.is_none_or(|wanted| wanted == tile_of(entry[0].standing)));
        let more = entries.len().saturating_sub(MOST_ENTRIES);
        entries.truncate(MOST_ENTRIES);
        entries.iter_mut().for_each(keep_telling);
        let squads = group(entries, |entry| entry[0].owner.clone());

        let cleared = Trouble::cleared_since(db, clock.now - SignedDuration::from_hours(24), clock.now)?;
        let cleared = cleared.into_iter().filter(|trouble| is_wanted(trouble) && !trouble.minor).take(10).collect();
        let owner = filter.owner.as_deref();
        let going =
            "FROM runs INDEXED BY runs_going CROSS JOIN steps ON steps.id = step CROSS JOIN jobs ON jobs.id = job
                     WHERE going AND coalesce(at > retired_at, 1) AND (?1 IS NULL OR owner = ?1)";
        let running = db.records::<Run>(&format!("SELECT record {going} ORDER BY at LIMIT {MOST_IN_LIST}"), [owner])?;
        Ok(Now {
            jobs: db.number("SELECT count(*) FROM jobs WHERE ?1 IS NULL OR owner = ?1", [owner])?.unwrap_or(0),
            counts,
            squads: squads.into_iter().map(|entries| Squad { owner: entries[0][0].owner.clone(), entries }).collect(),
            more,
            running_count: db.number(&format!("SELECT count(*) {going}"), [owner])?.unwrap_or(0),
            running: running.iter().map(Going::of).collect(),
            muted: muted.into_iter().take(MOST_IN_LIST).collect(),
            cleared,
            filter,
        })
    }

    fn title(&self) -> String {
        match self.troubled() {
            0 => "Now".into(),
            troubled => format!("({troubled}) Now"),
        }
    }

    fn is_live(&self) -> bool {
        true
    }

    fn render(&self, ui: &Ui) -> Markup {
        let headline = match self.troubled() {
            0 if self.jobs == 0 => "No runs yet".into(),
            0 => "Nothing needs attention".into(),
            1 => "1 thing needs attention".into(),
            troubled => format!("{} things need attention", ui::count(troubled)),
        };
        let above = html! {
            @if let Some(owner) = &self.filter.owner { a href="/" { "All squads" } " / " (owner) " · " }
            "Watching " (ui::counted(self.jobs, "job"))
        };
        html! {
            (ui::heading(above, &headline, html! {}, html! {}))
            (self.tiles())
            div.columns {
                div.stack #troubles {
                    @for squad in &self.squads { (squad.render(ui)) }
                    @if self.more > 0 {
                        p.muted { (ui::count(self.more)) " more are not listed. Choose a squad or a status." }
                    }
                    @if self.squads.is_empty() { section.card { (self.nothing_to_list()) } }
                }
                div.stack {
                    (ui::card("Running", ui::count(self.running_count), html! {
                        @if self.running.is_empty() { p.quiet { "Nothing is running." } }
                        ul.list #running { @for going in &self.running { (going.render(ui)) } }
                    }))
                    (side_list("Cleared in the last 24 hours", &self.cleared, ui))
                    (side_list("Muted", &self.muted, ui))
                }
            }
        }
    }
}

impl Now {
    fn troubled(&self) -> usize {
        self.counts.values().sum()
    }

    fn tiles(&self) -> Markup {
        use Standing::*;
        let tiles = [Failed, Late, Blocked, Alert, Abnormal, AtRisk];
        html! {
            nav.tiles aria-label="Filter by status" { @for standing in tiles {
                @let count = self.counts.get(&standing).copied().unwrap_or(0);
                @let chosen = self.filter.standing == Some(standing);
                @let tone = if count > 0 { standing.tone() } else { "none" };
                a class={ "tile " (tone) } aria-current=[chosen.then_some("true")]
                    href=(links::to("/", Query { standing: (!chosen).then_some(standing), ..self.filter.clone() })) {
                    span.label { (ui::icon(standing)) (standing.label()) }
                    span.value { (ui::count(count)) }
                }
            } }
        }
    }

    fn nothing_to_list(&self) -> Markup {
        if self.jobs == 0 {
            ui::empty(
                "Send your first event",
                html! {
                    "Wrap a job in " code { "aspire run my-job -- ./load.sh" } ", or load its history with "
                    code { "aspire import runs.csv" } ". It appears here by itself."
                },
            )
        } else if self.troubled() > 0 {
            ui::empty("Nothing has this status", html! { a href="/" { "Show everything" } })
        } else {
            ui::empty(
                "All clear",
                html! {
                    "No job is failed, late, in Alert or abnormal, and no refresh is blocked. "
                    a href="/catalogue" { "Browse the jobs" } "."
                },
            )
        }
    }
}

fn tile_of(standing: Standing) -> Standing {
    if standing.is_failure() { Standing::Failed } else { standing }
}

/// Groups stand in the order of their first members.
fn group<T, K: Eq + std::hash::Hash>(items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), HashMap::default());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}

impl Squad {
    fn render(&self, ui: &Ui) -> Markup {
        html! {
            section.card {
                header {
                    h2 {
                        @if let Some(owner) = &self.owner {
                            a.plain href=(links::to("/", [("owner", owner)])) { (owner) }
                        } @else { "No owner" }
                    }
                    span.aside { (self.entries.len()) }
                }
                ul.list { @for entry in &self.entries {
                    @let worst = &entry[0];
                    li.trouble {
                        (ui::badge(worst.standing))
                        div {
                            a.name href=(worst.page()) { (worst.name) }
                            @if worst.is_refresh { span.tag { "refresh" } }
                            @if worst.minor {
                                span.tag title="Within its control limits, so it pages nobody" { "not unusual" }
                            }
                            @for trouble in entry {
                                a.cause href=(trouble.cause()) { (trouble.without_name()) }
                                @if let Some(detail) = &trouble.detail { code.detail { (detail) } }
                            }
                        }
                        span.when {
                            (ui.ago(worst.since)) @if !worst.is_refresh {
                                a href=(links::impact(&worst.name)) { "Impact" }
                            }
                        }
                    }
                } }
            }
        }
    }
}

impl Going {
    fn of(run: &Run) -> Going {
        Going {
            run: RunRef::of(run),
            started_at: run_time(run),
            expected_end: run.expected_end,
            deadline: run.deadline,
        }
    }

    fn render(&self, ui: &Ui) -> Markup {
        let now = ui.clock.now;
        html! {
            li.going {
                div.spread {
                    a.name href=(self.run.link()) { (self.run.job) }
                    span.when { (events::words::duration(now.seconds_since(self.started_at).max(0.0).round())) }
                }
                @if let Some(end) = self.expected_end {
                    (ui::meter(now.seconds_since(self.started_at) / end.seconds_since(self.started_at),
                        if end < now { "warn" } else { "busy" }))
                }
                span.when {
                    @match self.expected_end {
                        Some(end) if end < now => { "Was expected to finish " (ui.time(end)) },
                        Some(end) => { "Expected to finish " (ui.time(end)) },
                        None => { "Started " (ui.time(self.started_at)) "; no forecast yet" },
                    }
                    @if let Some(deadline) = self.deadline { " · due " (ui.time(deadline)) }
                }
            }
        }
    }
}

fn side_list(title: &str, troubles: &[Trouble], ui: &Ui) -> Markup {
    let list = html! { ul.list { @for trouble in troubles { li.spread {
        a.plain href=(trouble.cause()) title=(trouble.message) { (trouble.name) }
        span.when { (trouble.standing.label()) " · " (ui.time(trouble.since)) }
    } } } };
    html! { @if !troubles.is_empty() { (ui::card(title, "", list)) } }
}
