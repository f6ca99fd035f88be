//! Lineage: which tables, jobs and refreshes depend on which.

use std::collections::VecDeque;

use anyhow::Result;
use events::{Refresh, Text, Time};
use foldhash::HashMap;
use serde::Serialize;

use crate::links;
use crate::standing::Standing;
use crate::store::{Db, Job, Source, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Kind {
    Refresh,
    Job,
    Check,
    Table,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Node {
    pub kind: Kind,
    pub name: Text,
    /// A table's is that of a job that writes it.
    pub owner: Option<Text>,
    pub standing: Option<Standing>,
    pub deadline: Option<Time>,
}

impl Node {
    pub fn kind_name(&self) -> &'static str {
        self.kind.into()
    }

    pub fn page(&self) -> String {
        match self.kind {
            Kind::Job | Kind::Check => links::job(&self.name),
            Kind::Table => links::table(&self.name),
            Kind::Refresh => links::refresh(&self.name),
        }
    }

    pub fn lineage_page(&self) -> String {
        let key = if self.kind == Kind::Check { "job" } else { self.kind_name() };
        links::to("/lineage", [(key, &self.name)])
    }
}

/// `via` is the job that makes one table from another. Going through it reaches none of that job's other tables, or
/// else every table of a large job would seem to depend on every other.
#[derive(Clone, Copy)]
struct Arc {
    to: usize,
    via: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Down,
    Up,
}

#[derive(Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    /// By direction, then by node.
    arcs: [Vec<Vec<Arc>>; 2],
    tables: HashMap<Text, usize>,
    /// Jobs and rules share their names, since a rule reports its refreshes as runs.
    actors: HashMap<Text, usize>,
}

impl Graph {
    pub fn load(db: &Db) -> Result<Graph> {
        let mut graph = Graph::default();
        let mut by_id = HashMap::default();
        for job in Job::all(db)?.into_iter().filter(|job| !job.is_retired()) {
            let at = graph.add_actor(&job.name);
            let kind = if job.is_check { Kind::Check } else { Kind::Job };
            graph.nodes[at] =
                Node { kind, name: job.name, owner: job.owner, standing: job.standing, deadline: job.deadline };
            by_id.insert(job.id, at);
        }
        let late =
            "SELECT job FROM troubles JOIN steps ON id = step WHERE cleared IS NULL AND source = ? AND running = 0";
        for job in db.all(late, [Source::DEADLINE], |row| Ok(row.get::<_, i64>(0)?))? {
            if let Some(standing) = by_id.get(&job).map(|at| &mut graph.nodes[*at].standing) {
                *standing = standing.filter(|standing| standing.is_failure()).or(Some(Standing::Late));
            }
        }
        let rules = "SELECT newest.record, described.record FROM rules JOIN refreshes AS newest ON newest.id = newest
                     JOIN refreshes AS described ON described.id = coalesce(described, newest)";
        db.each(rules, [], |row| {
            graph.add_rule(db.record(row, 0)?, &db.record(row, 1)?);
            Ok(())
        })?;
        db.each("SELECT job, source, target, follower FROM edges", [], |row| {
            let [source, target] = [text(row, 1)?, text(row, 2)?].map(|name| name.filter(|name| !name.is_empty()));
            match (by_id.get(&row.get::<_, i64>(0)?), row.get(3)?, target) {
                (Some(job), true, Some(follower)) => {
                    let follower = graph.add_actor(&follower);
                    graph.link(*job, follower);
                }
                (Some(job), _, target) => graph.add_flow(*job, source, target),
                (None, ..) => {}
            }
            Ok(())
        })?;
        Ok(graph)
    }

    pub fn table(&self, name: &str) -> Option<usize> {
        self.tables.get(name).copied()
    }

    pub fn actor(&self, name: &str) -> Option<usize> {
        self.actors.get(name).copied()
    }

    /// The nodes next to one, as drawn: a job stands between its tables.
    pub fn neighbours(&self, node: usize, direction: Direction) -> Vec<usize> {
        let mut next: Vec<_> =
            self.arcs[direction as usize][node].iter().map(|arc| arc.via.unwrap_or(arc.to)).collect();
        next.sort_unstable();
        next.dedup();
        next
    }

    pub fn has_neighbours(&self, node: usize, direction: Direction) -> bool {
        !self.arcs[direction as usize][node].is_empty()
    }

    /// Every other node that can be reached, with its distance, nearest first.
    pub fn reach(&self, start: usize, direction: Direction) -> Vec<(usize, u32)> {
        #[derive(Clone, Copy, PartialEq, PartialOrd)]
        enum Reached {
            Not,
            InPassing,
            Wholly,
        }
        let mut reached = vec![Reached::Not; self.nodes.len()];
        reached[start] = Reached::Wholly;
        let mut found = Vec::new();
        let mut queue = VecDeque::from([(start, 0)]);
        while let Some((node, distance)) = queue.pop_front() {
            let wholly = reached[node] == Reached::Wholly;
            let mut visit = |node: usize, how, distance| {
                if reached[node] == Reached::Not {
                    found.push((node, distance));
                }
                if reached[node] < how {
                    reached[node] = how;
                    queue.push_back((node, distance));
                }
            };
            for arc in &self.arcs[direction as usize][node] {
                if let Some(job) = arc.via {
                    visit(job, Reached::InPassing, distance + 1);
                    visit(arc.to, Reached::Wholly, distance + 2);
                } else if wholly || self.nodes[arc.to].kind != Kind::Table {
                    visit(arc.to, Reached::Wholly, distance + 1);
                }
            }
        }
        found.sort_by_key(|(_, distance)| *distance);
        found
    }

    fn add_flow(&mut self, job: usize, source: Option<Text>, target: Option<Text>) {
        // A refresh reports itself as the table that it writes, which needs no second node.
        let target = target.filter(|name| self.nodes[job].kind != Kind::Refresh || self.nodes[job].name != *name);
        let [source, target] = [source, target].map(|name| name.map(|name| self.add_table(&name)));
        match (source, target) {
            (Some(source), Some(target)) => {
                self.add_arc(Direction::Down, source, target, Some(job));
                self.add_arc(Direction::Up, target, source, Some(job));
                self.add_arc(Direction::Down, job, target, None);
                self.add_arc(Direction::Up, job, source, None);
            }
            (Some(source), None) => self.link(source, job),
            (None, Some(target)) => self.link(job, target),
            (None, None) => {}
        }
        if let Some(target) = target.filter(|target| self.nodes[*target].owner.is_none()) {
            self.nodes[target].owner = self.nodes[job].owner.clone();
        }
    }

    fn add_rule(&mut self, newest: Refresh, described: &Refresh) {
        let rule = self.add_actor(&newest.refresh);
        let standing = Some(Standing::of_refresh(&newest));
        self.nodes[rule] = Node {
            kind: Kind::Refresh,
            name: newest.refresh,
            owner: newest.owner,
            standing,
            deadline: newest.deadline,
        };
        for input in &described.inputs {
            let input = match &input.table {
                Some(table) if !input.check => self.add_table(table),
                _ => self.add_actor(&input.name),
            };
            self.link(input, rule);
        }
    }

    fn link(&mut self, from: usize, to: usize) {
        self.add_arc(Direction::Down, from, to, None);
        self.add_arc(Direction::Up, to, from, None);
    }

    fn add_arc(&mut self, direction: Direction, from: usize, to: usize, via: Option<usize>) {
        self.arcs[direction as usize][from].push(Arc { to, via });
    }

    fn add_table(&mut self, name: &Text) -> usize {
        let rule = || self.actor(name).filter(|actor| self.nodes[*actor].kind == Kind::Refresh);
        self.table(name).or_else(rule).unwrap_or_else(|| self.add_node(Kind::Table, name))
    }

    fn add_actor(&mut self, name: &Text) -> usize {
        self.actor(name).unwrap_or_else(|| self.add_node(Kind::Job, name))
    }

    fn add_node(&mut self, kind: Kind, name: &Text) -> usize {
        let at = self.nodes.len();
        if kind == Kind::Table { &mut self.tables } else { &mut self.actors }.insert(name.clone(), at);
        self.nodes.push(Node { kind, name: name.clone(), owner: None, standing: None, deadline: None });
        self.arcs.iter_mut().for_each(|arcs| arcs.push(Vec::new()));
        at
    }
}
