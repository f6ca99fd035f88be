//! Search over jobs, tables, sources, owners, errors and notes.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use events::{Run, Text, Time};
use foldhash::HashMap;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{Page, Refusal};
use crate::clock::Clock;
use crate::graph::{Direction, Graph, Kind, Node};
use crate::links::{self, RunRef};
use crate::standing::Standing;
use crate::store::{Db, text};
use crate::ui::{self, Ui};

const IN_OVERVIEW: usize = 15;
const IN_PAGE: usize = 200;
const MOST_WORDS: usize = 32;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
enum Group {
    Jobs,
    Refreshes,
    Tables,
    Sources,
    Owners,
    Errors,
    Notes,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Query {
    q: Option<String>,
    owner: Option<Text>,
    only: Option<Group>,
    offset: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct Catalogue {
    query: Query,
    groups: Vec<Found>,
}

#[derive(Serialize)]
struct Found {
    group: Group,
    /// Of errors, only the newest thousand are counted.
    count: usize,
    hits: Vec<Hit>,
}

#[derive(Default, Serialize)]
struct Hit {
    name: Text,
    page: String,
    owner: Option<Text>,
    standing: Option<Standing>,
    time: Option<Time>,
    /// The text that matched, where that is not the name.
    text: Option<String>,
    reviewed: bool,
}

/// Every word must be found, in any letter case.
struct Words(Vec<String>);

impl Words {
    fn are_in(&self, parts: &[&str]) -> bool {
        self.0.is_empty() || {
            let text = parts.join("\n").to_lowercase();
            self.0.iter().all(|word| text.contains(word))
        }
    }

    fn line_of(&self, text: &str) -> Option<String> {
        let line = text.lines().find(|line| self.0.iter().any(|word| line.to_lowercase().contains(word)));
        line.map(|line| ui::shortened(line, 200))
    }

    /// Quoted, so that nothing in them is an operator. The last may be the start of a word.
    fn full_text_query(&self) -> String {
        let quoted: Vec<_> =
            self.0.iter().map(|word| format!("\"{}\"", word.replace('"', "\"\"").replace('\0', " "))).collect();
        quoted.join(" ") + if self.0.last().is_some_and(|word| word.len() > 2) { "*" } else { "" }
    }
}

impl Page for Catalogue {
    type Query = Query;
    const SECTION: &str = "/catalogue";

    fn load(db: &Db, query: Query, _: &Clock) -> Result<Catalogue> {
        let words = Words(query.q.as_deref().unwrap_or("").split_whitespace().map(str::to_lowercase).collect());
        ensure!(words.0.len() <= MOST_WORDS, Refusal::bad(format!("A search can have at most {MOST_WORDS} words.")));
        let search = Search { db, graph: Graph::load(db)?, query: &query, words };
        let groups = <Group as strum::VariantArray>::VARIANTS
            .iter()
            .filter(|group| query.only.is_none_or(|only| only == **group));
        let mut groups = groups.map(|group| search.find(*group)).collect::<Result<Vec<_>>>()?;
        groups.retain(|found| found.count > 0);
        Ok(Catalogue { query, groups })
    }

    fn title(&self) -> String {
        self.query.q.as_ref().map_or("Catalogue".into(), |words| format!("Search for {words}"))
    }

    fn render(&self, ui: &Ui) -> Markup {
        let query = &self.query;
        let above = html! {
            @if let Some(owner) = &query.owner {
                a href="/catalogue" { "All squads" } " / " (owner)
            } @else { "Jobs, tables, sources, owners, errors and notes" }
        };
        let actions = html! { @if let Some(owner) = &query.owner {
            a.button href=(links::to("/", [("owner", owner)])) { "Now" }
            a.button href=(links::to("/reports", [("owner", owner)])) { "Reports" }
        } };
        html! {
            (ui::heading(above, "Catalogue", html! {}, actions))
            form.search action="/catalogue" {
                input type="search" name="q" value=[&query.q]
                    placeholder="A name, a label, words of an error or a note" aria-label="Search the catalogue";
                @if let Some(owner) = &query.owner { input type="hidden" name="owner" value=(owner); }
                button.primary { "Search" }
            }
            @if self.groups.is_empty() {
                section.card {
                    (ui::empty("Nothing found", html! {
                        "Jobs and tables appear here once an event names them. Try fewer or shorter words."
                    }))
                }
            }
            div.masonry[self.groups.len() > 1] { @for found in &self.groups { (found.render(query, ui)) } }
        }
    }
}

struct Search<'a> {
    db: &'a Db,
    graph: Graph,
    query: &'a Query,
    words: Words,
}

impl Search<'_> {
    fn find(&self, group: Group) -> Result<Found> {
        let is_written = |node| self.graph.has_neighbours(node, Direction::Up);
        match group {
            Group::Jobs => self.nodes(group, |_, kind| matches!(kind, Kind::Job | Kind::Check)),
            Group::Refreshes => self.nodes(group, |_, kind| kind == Kind::Refresh),
            Group::Tables => self.nodes(group, |node, kind| kind == Kind::Table && is_written(node)),
            Group::Sources => self.nodes(group, |node, kind| kind == Kind::Table && !is_written(node)),
            Group::Owners => self.owners(),
            Group::Errors => self.errors(),
            Group::Notes => self.notes(),
        }
    }

    fn page<T>(&self, group: Group, all: Vec<T>, hit: impl FnMut(T) -> Result<Hit>) -> Result<Found> {
        let (count, listed) = (all.len(), if self.query.only.is_some() { IN_PAGE } else { IN_OVERVIEW });
        let hits = all.into_iter().skip(self.query.offset.unwrap_or(0)).take(listed).map(hit);
        Ok(Found { group, count, hits: hits.collect::<Result<_>>()? })
    }

    fn is_of_squad(&self, node: Option<usize>) -> bool {
        self.query.owner.is_none() || node.is_some_and(|node| self.graph.nodes[node].owner == self.query.owner)
    }

    fn nodes(&self, group: Group, is_in_group: impl Fn(usize, Kind) -> bool) -> Result<Found> {
        let mut labels = HashMap::default();
        if group == Group::Jobs && !self.words.0.is_empty() {
            self.db.each("SELECT name, labels FROM jobs WHERE labels <> ''", [], |row| {
                labels.insert(text(row, 0)?.unwrap_or_default(), row.get::<_, String>(1)?);
                Ok(())
            })?;
        }
        let labels_of = |node: &Node| labels.get(&node.name).map_or("", String::as_str);
        let nodes = self
            .graph
            .nodes
            .iter()
            .enumerate()
            .filter(|(at, node)| is_in_group(*at, node.kind) && self.is_of_squad(Some(*at)));
        let matches =
            |node: &&Node| self.words.are_in(&[&node.name, node.owner.as_deref().unwrap_or(""), labels_of(node)]);
        let mut nodes: Vec<_> = nodes.map(|(_, node)| node).filter(matches).collect();
        nodes.sort_by_cached_key(|node| (!self.words.are_in(&[&node.name]), node.name.to_lowercase()));
        self.page(group, nodes, |node| {
            let (name, owner, text) = (node.name.clone(), node.owner.clone(), self.words.line_of(labels_of(node)));
            Ok(Hit { name, page: node.page(), owner, standing: node.standing, text, ..Hit::default() })
        })
    }

    fn owners(&self) -> Result<Found> {
        let mut jobs = BTreeMap::<&Text, usize>::new();
        for node in self.graph.nodes.iter().filter(|_| self.query.owner.is_none()) {
            if let Some(owner) = &node.owner {
                *jobs.entry(owner).or_default() += usize::from(matches!(node.kind, Kind::Job | Kind::Check));
            }
        }
        self.page(
            Group::Owners,
            jobs.into_iter().filter(|(owner, _)| self.words.are_in(&[owner])).collect(),
            |(owner, jobs)| {
                let page = links::to("/catalogue", [("owner", owner)]);
                Ok(Hit { name: owner.clone(), page, text: Some(ui::counted(jobs, "job")), ..Hit::default() })
            },
        )
    }

    fn errors(&self) -> Result<Found> {
        let select = "SELECT found
                      FROM (SELECT rowid AS found FROM errors WHERE errors MATCH ?1 ORDER BY rowid DESC LIMIT 1000)
                      WHERE ?2 IS NULL OR ?2 = (SELECT owner FROM runs JOIN steps ON steps.id = step
                                                JOIN jobs ON jobs.id = job WHERE runs.id = found)";
        let ids: Vec<i64> = match self.words.0.is_empty() {
            true => Vec::new(),
            false => self
                .db
                .all(select, (self.words.full_text_query(), self.query.owner.as_deref()), |row| Ok(row.get(0)?))?,
        };
        self.page(Group::Errors, ids, |id| {
            let select = "SELECT record, text FROM runs JOIN errors ON errors.rowid = id WHERE id = ?";
            let hit = self.db.first(select, [id], |row| {
                let (run, error): (Run, _) = (self.db.record(row, 0)?, row.get_ref(1)?.as_str()?);
                let text = self.words.line_of(error).or_else(|| Some(ui::shortened(error, 200)));
                Ok(Hit {
                    page: RunRef::of(&run).link(),
                    name: run.name,
                    owner: run.owner,
                    time: Some(run.time),
                    text,
                    ..Hit::default()
                })
            })?;
            Ok(hit.unwrap_or_default())
        })
    }

    fn notes(&self) -> Result<Found> {
        let mut hits = Vec::new();
        self.db.each(
            "SELECT about = 'Table', subject, time, reviewed, text FROM entries ORDER BY time DESC",
            [],
            |row| {
                let (of_table, name, text): (bool, _, _) =
                    (row.get(0)?, row.get_ref(1)?.as_str()?, row.get_ref(4)?.as_str()?);
                let node = if of_table { self.graph.table(name) } else { self.graph.actor(name) };
                if self.is_of_squad(node) && self.words.are_in(&[name, text]) {
                    let page = if of_table { links::table(name) } else { links::job(name) } + "#notes";
                    let text = self.words.line_of(text).or_else(|| Some(ui::shortened(text.trim(), 200)));
                    hits.push(Hit {
                        name: name.into(),
                        page,
                        time: Some(Time(row.get(2)?)),
                        text,
                        reviewed: row.get(3)?,
                        ..Hit::default()
                    });
                }
                Ok(())
            },
        )?;
        self.page(Group::Notes, hits, Ok)
    }
}

impl Found {
    fn render(&self, query: &Query, ui: &Ui) -> Markup {
        let shown = query.offset.unwrap_or(0).saturating_add(self.hits.len());
        let next = Query { only: Some(self.group), offset: query.only.map(|_| shown), ..query.clone() };
        let aside = html! {
            (ui::count(self.count))
            @if shown < self.count {
                " · " a href=(links::to("/catalogue", next)) {
                    (if query.only.is_some() { "Next" } else { "Show all" })
                }
            }
        };
        ui::card(
            self.group.into(),
            aside,
            html! { ul.list { @for hit in &self.hits { li.spread {
                div {
                    a.name href=(hit.page) { (hit.name) }
                    @if hit.reviewed { span.tag { "reviewed" } }
                    @if let Some(text) = &hit.text { div.muted { (text) } }
                }
                span.when {
                    @if let Some(owner) = &hit.owner { (owner) " " }
                    @if hit.time.is_some() { @if hit.owner.is_some() { "· " } (ui.time(hit.time)) }
                    @if let Some(standing) = hit.standing { (ui::badge(standing)) }
                }
            } } } },
        )
    }
}
