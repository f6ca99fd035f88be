//! The lineage graph, and what is downstream of a job, table or refresh.

use std::collections::BTreeSet;

use anyhow::Result;
use events::Text;
use foldhash::HashMap;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{Page, Refusal, next_page};
use crate::clock::Clock;
use crate::graph::{Direction, Graph, Kind, Node};
use crate::links;
use crate::store::Db;
use crate::ui::diagram::diagram;
use crate::ui::{self, Ui};

const MOST_DRAWN: usize = 120;
const MOST_DRAWN_UPSTREAM: usize = 30;
const LISTED: u32 = 200;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Query {
    job: Option<Text>,
    table: Option<Text>,
    refresh: Option<Text>,
    offset: Option<u32>,
}

impl Query {
    pub fn focus(&self, graph: &Graph) -> Result<Option<usize>, Refusal> {
        match (&self.job, &self.table, &self.refresh) {
            (Some(name), ..) => graph.actor(name).ok_or_else(|| Refusal::missing("job in service", name)).map(Some),
            (_, Some(name), _) => graph.table(name).ok_or_else(|| Refusal::missing("table", name)).map(Some),
            (.., Some(name)) => graph.actor(name).ok_or_else(|| Refusal::missing("refresh", name)).map(Some),
            _ => Ok(None),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Lineage {
    query: Query,
    /// The part of the graph that is drawn. The focus, if any, is first.
    nodes: Vec<Node>,
    /// Pairs of places in `nodes`.
    links: Vec<(usize, usize)>,
    not_drawn: usize,
    impact: Option<Impact>,
}

#[derive(Serialize)]
struct Impact {
    jobs: usize,
    tables: usize,
    refreshes: usize,
    owners: BTreeSet<Text>,
    /// Those with deadlines first, soonest first; then refreshes, jobs and tables, nearest first.
    downstream: Vec<Affected>,
    next_offset: Option<u32>,
}

#[derive(Serialize)]
struct Affected {
    #[serde(flatten)]
    node: Node,
    distance: u32,
}

impl Page for Lineage {
    type Query = Query;
    const SECTION: &str = "/lineage";

    fn load(db: &Db, query: Query, _: &Clock) -> Result<Lineage> {
        let graph = Graph::load(db)?;
        let (mut drawn, known, impact) = match query.focus(&graph)? {
            Some(focus) => {
                let (down, up) = (graph.reach(focus, Direction::Down), graph.reach(focus, Direction::Up));
                let nearest = up.iter().take(MOST_DRAWN_UPSTREAM).chain(&down).map(|(node, _)| *node);
                let known = down.iter().chain(&up).map(|(node, _)| node).collect::<foldhash::HashSet<_>>().len() + 1;
                (
                    [focus].into_iter().chain(nearest).collect(),
                    known,
                    Some(Impact::of(&graph, down, query.offset.unwrap_or(0))),
                )
            }
            None => {
                let (overview, known) = overview(&graph);
                (overview, known, None)
            }
        };
        let mut places = HashMap::default();
        drawn.retain(|node| {
            let place = places.len();
            place < MOST_DRAWN && *places.entry(*node).or_insert(place) == place
        });
        let links = drawn.iter().enumerate().flat_map(|(from, node)| {
            let places = &places;
            let next =
                graph.neighbours(*node, Direction::Down).into_iter().filter_map(|next| places.get(&next).copied());
            next.filter(move |to| *to != from).map(move |to| (from, to))
        });
        Ok(Lineage {
            query,
            links: links.collect(),
            nodes: drawn.iter().map(|node| graph.nodes[*node].clone()).collect(),
            not_drawn: known - drawn.len(),
            impact,
        })
    }

    fn title(&self) -> String {
        self.focus().map_or("Lineage".into(), |focus| format!("Impact of {}", focus.name))
    }

    fn render(&self, ui: &Ui) -> Markup {
        let whole = Query { offset: None, ..self.query.clone() };
        let actions = html! {
            @if let Some(focus) = self.focus() { a.button href=(focus.page()) { "Open " (focus.kind_name()) } }
            a.button href=(links::to("/lineage.dot", &whole)) { "Export DOT" }
            a.button href=(links::to("/lineage.jsonl", &whole)) { "Export OpenLineage" }
        };
        let above = html! {
            @if self.focus().is_some() { a href="/lineage" { "Lineage" } } @else {
                "Choose anything to see what depends on it"
            }
        };
        let standing = self.focus().and_then(|focus| focus.standing);
        let aside = html! {
            @if self.not_drawn > 0 {
                (ui::count(self.not_drawn)) " more are not drawn; " a href="/catalogue" { "search for them" }
            }
        };
        html! {
            @let beside = html! { @if let Some(standing) = standing { (ui::badge(standing)) } };
            (ui::heading(above, &self.title(), beside, actions))
            @if let Some(impact) = &self.impact { (impact.summary()) }
            @if self.nodes.is_empty() {
                section.card {
                    (ui::empty("No lineage yet", html! {
                        "Send " code { "source_to_target" } " with a job's events, or point OpenLineage at the sidecar."
                    }))
                }
            } @else {
                (ui::card("Graph", aside, diagram(&self.nodes, &self.links, self.focus().map(|_| 0))))
            }
            @if let Some(impact) = self.impact.as_ref().filter(|impact| !impact.downstream.is_empty()) {
                (impact.list(&self.query, ui))
            }
        }
    }
}

impl Lineage {
    fn focus(&self) -> Option<&Node> {
        self.nodes.first().filter(|_| self.impact.is_some())
    }
}

/// Connected nodes, outwards from those in the worst trouble, and how many nodes have any link.
fn overview(graph: &Graph) -> (Vec<usize>, usize) {
    let directions = [Direction::Up, Direction::Down];
    let is_linked = |node: &usize| directions.iter().any(|direction| graph.has_neighbours(*node, *direction));
    let mut seeds: Vec<_> = (0..graph.nodes.len()).filter(is_linked).collect();
    let known = seeds.len();
    if known <= MOST_DRAWN {
        return (seeds, known);
    }
    seeds.sort_by_key(|node| graph.nodes[*node].standing.map_or(u8::MAX, |standing| standing as u8));
    let (mut drawn, mut seeds) = (Vec::new(), seeds.into_iter());
    for visited in 0..MOST_DRAWN {
        if visited == drawn.len() {
            drawn.extend(seeds.find(|seed| !drawn.contains(seed)));
        }
        for next in directions.map(|direction| graph.neighbours(drawn[visited], direction)).concat() {
            if drawn.len() < MOST_DRAWN && !drawn.contains(&next) {
                drawn.push(next);
            }
        }
    }
    (drawn, known)
}

impl Impact {
    fn of(graph: &Graph, mut reached: Vec<(usize, u32)>, offset: u32) -> Impact {
        let nodes = || reached.iter().map(|(node, _)| &graph.nodes[*node]);
        let of_kind = |kind| nodes().filter(|node| node.kind == kind).count();
        let (jobs, tables, refreshes) =
            (of_kind(Kind::Job) + of_kind(Kind::Check), of_kind(Kind::Table), of_kind(Kind::Refresh));
        let owners = nodes().filter_map(|node| node.owner.clone()).collect();
        reached.sort_by_key(|(node, _)| {
            let node = &graph.nodes[*node];
            (node.deadline.is_none(), node.deadline, node.kind)
        });
        let page = reached.iter().skip(offset as usize).take(LISTED as usize + 1);
        let mut downstream =
            page.map(|(node, distance)| Affected { node: graph.nodes[*node].clone(), distance: *distance }).collect();
        Impact { jobs, tables, refreshes, owners, next_offset: next_page(&mut downstream, LISTED, offset), downstream }
    }

    fn summary(&self) -> Markup {
        let owners = self.owners.iter().take(8).map(Text::as_str).collect::<Vec<_>>().join(", ");
        html! {
            div.figures {
                (ui::figure("Jobs and checks", ui::count(self.jobs), "downstream"))
                (ui::figure("Tables", ui::count(self.tables), "downstream"))
                (ui::figure("Refreshes", ui::count(self.refreshes), "downstream"))
                (ui::figure("Squads to tell", ui::count(self.owners.len()), owners))
            }
        }
    }

    fn list(&self, query: &Query, ui: &Ui) -> Markup {
        let rows = html! { @for Affected { node, distance } in &self.downstream { tr {
            td { a.name href=(node.page()) { (node.name) } span.tag { (node.kind_name()) } }
            td { (ui::or_dash(node.owner.as_deref())) }
            td.tight { (ui.time(node.deadline)) }
            td.tight { @if let Some(standing) = node.standing { (ui::badge(standing)) } }
            td.num { (distance) }
        } } };
        let next = html! {
            @if self.next_offset.is_some() {
                a href=(links::to("/lineage", Query { offset: self.next_offset, ..query.clone() })) { "Next" }
            }
        };
        ui::card(
            "Everything downstream",
            next,
            html! { div #downstream { (ui::table(&["Name", "Owner", "Due", "Status", "#Steps away"], rows)) } },
        )
    }
}
