//! Operators' buttons, and the record of their use.

use anyhow::Result;
use events::{Action, Command};
use maud::{Markup, html};

use super::{Ui, card, or_dash, step_name, table};
use crate::store::Db;

/// A button that opens a form, so that nothing is done by one stray click.
pub(crate) struct Button<'a> {
    pub label: &'a str,
    /// What the command will do.
    pub effect: &'a str,
    pub action: Action,
    pub subject: &'a str,
    /// Further fields of the command; absent ones are left out.
    pub narrowed: &'a [(&'a str, Option<&'a str>)],
}

impl Button<'_> {
    pub fn with(&self, inputs: Markup) -> Markup {
        html! {
            details.menu name="command" {
                summary.button { (self.label) }
                form.popover method="post" action="/commands" {
                    p { (self.effect) }
                    input type="hidden" name="action" value=(self.action);
                    input type="hidden" name="subject" value=(self.subject);
                    @for (name, value) in self.narrowed {
                        @if let Some(value) = value { input type="hidden" name=(name) value=(value); }
                    }
                    (inputs)
                    label { "Reason" input name="reason" maxlength="1000" placeholder="Optional"; }
                    button.primary { (self.label) }
                }
            }
        }
    }
}

impl maud::Render for Button<'_> {
    fn render(&self) -> Markup {
        self.with(html! {})
    }
}

pub(crate) fn recent_commands(db: &Db, subject: &str, concerns_rule: bool) -> Result<Vec<Command>> {
    let select = "SELECT record FROM commands WHERE subject = ? AND concerns_rule = ? ORDER BY time DESC LIMIT 20";
    db.records(select, (subject, concerns_rule))
}

pub(crate) fn command_history(commands: &[Command], ui: &Ui) -> Markup {
    let rows = html! { @for command in commands { tr {
        td.tight { (ui.time(command.time)) }
        td {
            strong { (command.action) } " " (step_name(&command.stage, &command.task))
            @for part in [&command.metric, &command.run_id].into_iter().flatten() { " " (part) }
            @if let Some(date) = command.business_date { " for " (date) }
            @if let Some(since) = command.since { " since " (ui.time(since)) }
            @if let Some(until) = command.until { " until " (ui.time(until)) }
        }
        td { (command.by) }
        td { (or_dash(command.reason.as_deref())) }
    } } };
    html! { @if !commands.is_empty() { (card("Commands", "", table(&["When", "Command", "By", "Reason"], rows))) } }
}
