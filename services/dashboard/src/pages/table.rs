//! A table or bucket.

use anyhow::{Result, ensure};
use events::{NoteSubject, Text};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::{Page, Refusal};
use crate::clock::Clock;
use crate::graph::{Direction, Graph, Node};
use crate::links;
use crate::store::Db;
use crate::ui::{self, Ui};

const LISTED: usize = 100;

#[derive(Deserialize)]
pub(crate) struct Query {
    name: Text,
}

#[derive(Serialize)]
pub(crate) struct TablePage {
    name: Text,
    written_by: Vec<Node>,
    /// Jobs, checks and refreshes.
    read_by: Vec<Node>,
    entry: Entry,
}

impl Page for TablePage {
    type Query = Query;
    const SECTION: &str = "/catalogue";

    fn load(db: &Db, Query { name }: Query, _: &Clock) -> Result<TablePage> {
        let graph = Graph::load(db)?;
        let (table, entry) = (graph.table(&name), Entry::load(db, NoteSubject::Table, &name)?);
        ensure!(table.is_some() || !entry.edits.is_empty(), Refusal::missing("table", &name));
        let next = |direction| {
            let nodes = table.into_iter().flat_map(|table| graph.neighbours(table, direction));
            nodes.take(LISTED).map(|node| graph.nodes[node].clone()).collect()
        };
        Ok(TablePage { written_by: next(Direction::Up), read_by: next(Direction::Down), name, entry })
    }

    fn title(&self) -> String {
        self.name.to_string()
    }

    fn render(&self, ui: &Ui) -> Markup {
        let list = |title, none, nodes: &[Node]| {
            ui::card(
                title,
                "",
                html! {
                    @if nodes.is_empty() { p.quiet { (none) } }
                    ul.list { @for node in nodes { li.spread {
                        span { a.name href=(node.page()) { (node.name) } span.tag { (node.kind_name()) } }
                        span.when {
                            @if let Some(owner) = &node.owner { (owner) " " }
                            @if let Some(standing) = node.standing { (ui::badge(standing)) }
                        }
                    } } }
                },
            )
        };
        let impact = html! { a.button href=(links::to("/lineage", [("table", &self.name)])) { "Impact" } };
        html! {
            @let kind = if self.written_by.is_empty() { "Source" } else { "Table" };
            (ui::heading(html! { (kind) }, &self.name, html! {}, impact))
            div.halves {
                (list("Written by", "No watched job writes it.", &self.written_by))
                (list("Read or checked by", "No watched job reads it.", &self.read_by))
            }
            (self.entry.render(ui))
        }
    }
}
