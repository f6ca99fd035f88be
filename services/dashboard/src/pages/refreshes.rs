//! Refresh rules: the list, and one rule's state and history.

use anyhow::Result;
use events::{Action, Command, Day, InputState, Refresh, RefreshInput, RefreshStatus, Text, Time};
use maud::{Markup, html};
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use super::{Page, Refusal, next_page};
use crate::clock::{Clock, day_words};
use crate::links::{self, RunRef};
use crate::standing::Standing;
use crate::store::{Db, time};
use crate::ui::forms::{Button, command_history, recent_commands};
use crate::ui::{self, Ui};

const RULES_LISTED: u32 = 200;
const STEPS_LISTED: u32 = 50;

macro_rules! select_rules {
    ($rest:literal) => {
        concat!(
            "SELECT record, succeeded_at, paused, (SELECT record FROM refreshes WHERE open AND troubled AND rule = name
             ORDER BY id DESC) AS trouble FROM rules CROSS JOIN refreshes ON id = newest ",
            $rest
        )
    };
}

#[derive(Serialize)]
struct Rule {
    standing: Standing,
    newest: Refresh,
    /// The newest step that leaves a business date Blocked or Failed.
    trouble: Option<Refresh>,
    succeeded_at: Option<Time>,
    paused: bool,
}

impl Rule {
    fn read(db: &Db, row: &Row) -> Result<Rule> {
        let newest = db.record(row, 0)?;
        let trouble = row.get_ref(3)?.as_blob_or_null()?.map(|_| db.record(row, 3)).transpose()?;
        Ok(Rule {
            standing: Standing::of_refresh(trouble.as_ref().unwrap_or(&newest)),
            newest,
            trouble,
            succeeded_at: time(row, 1)?,
            paused: row.get(2)?,
        })
    }

    fn telling_step(&self) -> &Refresh {
        self.trouble.as_ref().unwrap_or(&self.newest)
    }

    fn badges(&self) -> Markup {
        html! { (step_badge(self.telling_step())) @if self.paused { span.tag { "paused" } } }
    }
}

fn step_badge(step: &Refresh) -> Markup {
    match Standing::of_refresh(step) {
        Standing::Late => ui::badge(Standing::Late),
        standing => ui::badge_saying(standing, step.status.as_str()),
    }
}

#[derive(Deserialize)]
pub(crate) struct RulesQuery {
    #[serde(default)]
    offset: u32,
}

#[derive(Serialize)]
pub(crate) struct Refreshes {
    /// Those in trouble first.
    rules: Vec<Rule>,
    next_offset: Option<u32>,
}

impl Page for Refreshes {
    type Query = RulesQuery;
    const SECTION: &str = "/refreshes";

    fn load(db: &Db, RulesQuery { offset }: RulesQuery, _: &Clock) -> Result<Refreshes> {
        let select = select_rules!("ORDER BY trouble IS NULL, NOT overdue, name LIMIT ? OFFSET ?");
        let mut rules = db.all(select, [RULES_LISTED + 1, offset], |row| Rule::read(db, row))?;
        Ok(Refreshes { next_offset: next_page(&mut rules, RULES_LISTED, offset), rules })
    }

    fn title(&self) -> String {
        "Refreshes".into()
    }

    fn is_live(&self) -> bool {
        true
    }

    fn render(&self, ui: &Ui) -> Markup {
        let rows = html! { @for rule in &self.rules { tr {
            td.tight { a.name href=(links::refresh(&rule.newest.refresh)) { (rule.newest.refresh) } }
            td.tight { (rule.badges()) }
            td.prose { (rule.telling_step().message) }
            td.tight { (ui::or_dash(rule.newest.owner.as_deref())) }
            td.tight { (ui.ago(rule.succeeded_at)) }
            td.tight { (ui.time(rule.newest.deadline)) }
        } } };
        html! {
            (ui::heading(html! { "Cubes and reports that follow their loads" }, "Refreshes", html! {}, html! {}))
            section.card {
                @if self.rules.is_empty() {
                    (ui::empty("No refreshes yet", html! {
                        "Add a " code { "[[refresh]]" }
                        " rule to the configuration. It appears here with its first step."
                    }))
                } @else { (ui::table(&["Rule", "Status", "Latest", "Owner", "Last success", "Due"], rows)) }
            }
            @if let Some(offset) = self.next_offset {
                p { a.button href=(links::to("/refreshes", [("offset", offset)])) { "More rules" } }
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RuleQuery {
    name: Text,
    #[serde(default)]
    offset: u32,
}

#[derive(Serialize)]
pub(crate) struct RefreshPage {
    #[serde(flatten)]
    rule: Rule,
    /// The state of each business date that no success has overtaken, newest first.
    open: Vec<Refresh>,
    history: Vec<Refresh>,
    next_offset: Option<u32>,
    commands: Vec<Command>,
}

impl Page for RefreshPage {
    type Query = RuleQuery;
    const SECTION: &str = "/refreshes";

    fn load(db: &Db, RuleQuery { name, offset }: RuleQuery, _: &Clock) -> Result<RefreshPage> {
        let name = name.as_str();
        let rule = db.first(select_rules!("WHERE name = ?"), [name], |row| Rule::read(db, row))?;
        let history = "SELECT record FROM refreshes WHERE rule = ? ORDER BY id DESC LIMIT ? OFFSET ?";
        let mut history = db.records(history, (name, STEPS_LISTED + 1, offset))?;
        Ok(RefreshPage {
            rule: rule.ok_or_else(|| Refusal::missing("refresh", name))?,
            open: db.records(
                "SELECT record FROM refreshes WHERE open AND rule = ? ORDER BY business_date DESC LIMIT 10",
                [name],
            )?,
            next_offset: next_page(&mut history, STEPS_LISTED, offset),
            history,
            commands: recent_commands(db, name, true)?,
        })
    }

    fn title(&self) -> String {
        self.rule.newest.refresh.to_string()
    }

    fn is_live(&self) -> bool {
        true
    }

    fn render(&self, ui: &Ui) -> Markup {
        let newest = &self.rule.newest;
        let button = |label, effect, action| Button { label, effect, action, subject: &newest.refresh, narrowed: &[] };
        let above = html! {
            a href="/refreshes" { "Refreshes" }
            @if let Some(owner) = &newest.owner { " · " (owner) }
            @if self.rule.succeeded_at.is_some() { " · last succeeded " (ui.ago(self.rule.succeeded_at)) }
            @if newest.deadline.is_some() { " · due " (ui.time(newest.deadline)) }
        };
        let actions = html! {
            a.button href=(links::to("/lineage", [("refresh", &newest.refresh)])) { "Lineage" }
            (button("Fire now", "Refreshes now, whether or not the inputs are ready.", Action::Fire).with(html! {
                label { "Business date" input type="date" name="business_date"; }
            }))
            @if self.rule.paused { (button("Resume", "Lets the rule fire again.", Action::Resume)) }
            @else { (button("Pause", "Holds every refresh of this rule until it is resumed.", Action::Pause)) }
        };
        let history = html! { @for step in &self.history { tr {
            td.tight { (ui.time(step.time)) }
            td.tight { (step_badge(step)) }
            td.tight { (ui::or_dash(step.business_date.map(|date| date.to_string()))) }
            td.num { (ui::or_dash(step.attempt)) }
            td.prose title=[step.refresh_id.as_deref()] { (step.message) }
        } } };
        let older =
            self.next_offset.map(|offset| links::to("/refresh", RuleQuery { name: newest.refresh.clone(), offset }));
        html! {
            (ui::heading(above, &newest.refresh, self.rule.badges(), actions))
            @if self.open.is_empty() { (date_card(newest, ui)) }
            @for step in &self.open { (date_card(step, ui)) }
            (ui::card("History", html! { @if let Some(older) = older { a href=(older) { "Older steps" } } },
                ui::table(&["When", "Step", "Business date", "#Try", "Message"], history)))
            (command_history(&self.commands, ui))
        }
    }
}

fn date_card(step: &Refresh, ui: &Ui) -> Markup {
    let date = step.business_date.as_ref().map(Day::to_string);
    let narrowed = [("business_date", date.as_deref())];
    let button = |label, effect, action| Button { label, effect, action, subject: &step.refresh, narrowed: &narrowed };
    html! {
        section.card {
            header {
                div.title { h2 { (step.business_date.map_or("Latest".into(), day_words)) } (step_badge(step)) }
                @match step.status {
                    RefreshStatus::Blocked => (button("Release", "Refreshes despite what blocks it.", Action::Release)),
                    RefreshStatus::Failed => (button("Retry", "Calls the target again.", Action::Retry)),
                    _ => {},
                }
            }
            p.padded { (step.message) }
            @if !step.inputs.is_empty() {
                (ui::table(&["Input", "State", "Why", "Owner", "Ended"], html! {
                    @for input in &step.inputs { (input_row(input, ui)) }
                }))
            }
        }
    }
}

fn input_row(input: &RefreshInput, ui: &Ui) -> Markup {
    let standing = match input.state {
        InputState::Ready => Standing::OK,
        InputState::Blocking => Standing::Blocked,
        InputState::Waiting | InputState::Unknown => Standing::Waiting,
    };
    let run = input.run_key.as_ref().and_then(|key| RunRef::maybe(&input.name, &input.run_id, key));
    let subject = input.table.as_deref().map_or_else(|| links::job(&input.name), links::table);
    html! { tr {
        td.tight {
            a.name href=(run.map_or(subject, |run| run.link())) { (input.name) }
            @if input.check { span.tag { "check" } }
            @if let Some(table) = input.table.as_ref().filter(|table| **table != input.name) { span.tag { (table) } }
        }
        td.tight { (ui::badge_saying(standing, input.state.as_str())) }
        td { (ui::or_dash(input.reason.as_deref())) }
        td.tight { (ui::or_dash(input.owner.as_deref())) }
        td.tight { (ui.time(input.ended_at)) }
    } }
}
