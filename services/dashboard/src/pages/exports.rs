//! Files for other tools: the report as CSV, and lineage as DOT and OpenLineage.

use std::borrow::Cow;
use std::io::Write;

use anyhow::Result;
use events::Time;
use serde::Serialize;

use super::reports::Usage;
use super::{lineage, reports};
use crate::clock::Clock;
use crate::graph::{Direction, Graph, Kind};
use crate::store::Db;

pub(crate) struct Download {
    pub name: String,
    pub content_type: &'static str,
    pub body: Vec<u8>,
}

#[derive(Serialize)]
struct CsvRow<'a> {
    job: Cow<'a, str>,
    owner: Option<Cow<'a, str>>,
    sla_status: Option<&'a str>,
    runs: i64,
    failed_runs: i64,
    failed_checks: i64,
    abnormal_runs: i64,
    runs_in_warning: i64,
    runs_in_alert: i64,
    seconds_in_alert: f64,
    mean_duration_s: Option<f64>,
    cpu_s: f64,
    peak_memory_bytes: i64,
    rows_read: i64,
    rows: i64,
    rows_rejected: i64,
}

pub(crate) fn report_csv(db: &Db, query: reports::Query, clock: &Clock) -> Result<Download> {
    let Usage { period, mut jobs } = Usage::load(db, &query, clock)?;
    jobs.sort_by(|(a, of_a), (b, of_b)| (of_b.alert_ms, &a.name).cmp(&(of_a.alert_ms, &b.name)));
    // Excel takes a file with no byte order mark for the machine's own code page.
    let mut csv = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::from("\u{feff}"));
    for (job, totals) in &jobs {
        csv.serialize(CsvRow {
            job: inert(&job.name),
            owner: job.owner.as_deref().map(inert),
            sla_status: totals.sla().map(|level| level.as_str()),
            runs: totals.runs,
            failed_runs: totals.failed,
            failed_checks: totals.checks_failed,
            abnormal_runs: totals.abnormal,
            runs_in_warning: totals.sla_warning,
            runs_in_alert: totals.sla_alert,
            seconds_in_alert: totals.alert_ms as f64 / 1000.0,
            mean_duration_s: totals.mean_duration_s(),
            cpu_s: totals.cpu_ms as f64 / 1000.0,
            peak_memory_bytes: totals.peak_memory_bytes,
            rows_read: totals.rows_read,
            rows: totals.rows,
            rows_rejected: totals.rows_rejected,
        })?;
    }
    let name = format!("jobs-{}-to-{}.csv", period.from, period.to);
    Ok(Download { name, content_type: "text/csv; charset=utf-8", body: csv.into_inner()? })
}

/// Stops a spreadsheet from taking text for a formula.
fn inert(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}").into() } else { text.into() }
}

/// Whether each node is exported: all, or the focus with all that is upstream or downstream of it.
fn chosen(graph: &Graph, query: &lineage::Query) -> Result<Vec<bool>> {
    let Some(focus) = query.focus(graph)? else { return Ok(vec![true; graph.nodes.len()]) };
    let mut chosen = vec![false; graph.nodes.len()];
    let reached = [Direction::Up, Direction::Down].map(|direction| graph.reach(focus, direction)).concat();
    reached.into_iter().chain([(focus, 0)]).for_each(|(node, _)| chosen[node] = true);
    Ok(chosen)
}

pub(crate) fn lineage_dot(db: &Db, query: lineage::Query, _: &Clock) -> Result<Download> {
    let graph = Graph::load(db)?;
    let chosen = chosen(&graph, &query)?;
    let mut body = Vec::from("digraph lineage {\n  rankdir=LR;\n");
    for (at, node) in graph.nodes.iter().enumerate().filter(|(at, _)| chosen[*at]) {
        let shape = match node.kind {
            Kind::Table => "cylinder",
            Kind::Job => "box",
            Kind::Check => "diamond",
            Kind::Refresh => "box3d",
        };
        let label = node.name.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
        writeln!(body, "  n{at} [shape={shape}, label=\"{label}\"];")?;
        for next in graph.neighbours(at, Direction::Down).into_iter().filter(|next| chosen[*next]) {
            writeln!(body, "  n{at} -> n{next};")?;
        }
    }
    writeln!(body, "}}")?;
    Ok(Download { name: "lineage.dot".into(), content_type: "text/vnd.graphviz; charset=utf-8", body })
}

const PRODUCER: &str = concat!("urn:aspire-events:", env!("CARGO_PKG_VERSION"));
const NAMESPACE: &str = "aspire";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JobEvent<'a> {
    event_time: Time,
    producer: &'a str,
    #[serde(rename = "schemaURL")]
    schema_url: &'a str,
    job: Named<'a>,
    inputs: Vec<Named<'a>>,
    outputs: Vec<Named<'a>>,
}

#[derive(Serialize)]
struct Named<'a> {
    namespace: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    facets: Option<Facets<'a>>,
}

#[derive(Serialize)]
struct Facets<'a> {
    ownership: Ownership<'a>,
}

#[derive(Serialize)]
struct Ownership<'a> {
    _producer: &'a str,
    #[serde(rename = "_schemaURL")]
    schema_url: &'a str,
    owners: [Owner<'a>; 1],
}

#[derive(Serialize)]
struct Owner<'a> {
    name: &'a str,
}

/// One JobEvent a line, for each job, check and refresh.
pub(crate) fn open_lineage(db: &Db, query: lineage::Query, clock: &Clock) -> Result<Download> {
    let graph = Graph::load(db)?;
    let chosen = chosen(&graph, &query)?;
    let mut body = Vec::new();
    for (at, node) in graph.nodes.iter().enumerate().filter(|(at, node)| chosen[*at] && node.kind != Kind::Table) {
        let datasets = |nodes: Vec<usize>| {
            let tables = nodes.into_iter().map(|node| &graph.nodes[node]).filter(|node| node.kind == Kind::Table);
            tables.map(|table| dataset(&table.name)).collect()
        };
        let mut inputs = graph.neighbours(at, Direction::Up);
        if node.kind == Kind::Refresh {
            // OpenLineage links jobs only through datasets, so a refresh reads what its loads write.
            let loads = inputs.iter().filter(|input| graph.nodes[**input].kind == Kind::Job);
            inputs.extend(loads.flat_map(|load| graph.neighbours(*load, Direction::Down)).collect::<Vec<_>>());
            inputs.sort_unstable();
            inputs.dedup();
        }
        let schema_url = "https://openlineage.io/spec/facets/1-0-1/OwnershipJobFacet.json#/$defs/OwnershipJobFacet";
        let ownership =
            |name| Facets { ownership: Ownership { _producer: PRODUCER, schema_url, owners: [Owner { name }] } };
        let event = JobEvent {
            event_time: clock.now,
            producer: PRODUCER,
            schema_url: "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/JobEvent",
            job: Named { namespace: NAMESPACE, name: &node.name, facets: node.owner.as_deref().map(ownership) },
            inputs: datasets(inputs),
            outputs: datasets(graph.neighbours(at, Direction::Down)),
        };
        serde_json::to_writer(&mut body, &event)?;
        body.push(b'\n');
    }
    Ok(Download { name: "lineage.jsonl".into(), content_type: "application/jsonl", body })
}

/// `s3://bucket/key` is the dataset `key` in the namespace `s3://bucket`.
fn dataset(table: &str) -> Named<'_> {
    let in_store =
        table.split_once("://").and_then(|(_, rest)| rest.split_once('/')).filter(|(_, name)| !name.is_empty());
    let (namespace, name) =
        in_store.map_or((NAMESPACE, table), |(_, name)| (&table[..table.len() - name.len() - 1], name));
    Named { namespace, name, facets: None }
}
