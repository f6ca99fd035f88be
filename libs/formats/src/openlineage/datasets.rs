//! The tables, files and counts of an OpenLineage event.

use events::{Edge, Status, Text, format_text};

use crate::collector::Collector;
use crate::edge::connect;
use crate::json::Json;
use crate::limits::{EDGES, EVENT_BYTES};

/// Sets `source_to_target` and the counts.
pub(super) fn add_load(source: &Json, event: &mut Status, collector: &mut Collector) {
    let (inputs, outputs) = (distinct(source["inputs"].items()), distinct(source["outputs"].items()));
    let names = |datasets: &[(Text, &Json)]| datasets.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>();
    event.source_to_target = edges(&names(&inputs), &names(&outputs), collector);

    let written = |field| total(&outputs, "outputStatistics", field);
    let read = |field| total(&inputs, "inputStatistics", field);
    for (metric, value) in [
        ("rows", written("rowCount")),
        ("bytes", written("size")),
        ("rows_read", read("rowCount").or_else(|| total(&inputs, "dataQualityMetrics", "rowCount"))),
        ("bytes_read", read("size").or_else(|| total(&inputs, "dataQualityMetrics", "bytes"))),
        ("rows_total", total(&outputs, "dataQualityMetrics", "rowCount")),
    ] {
        if let Some(value) = value {
            event.metrics.insert(metric, value);
        }
    }
}

/// What a check looked at.
pub(super) fn as_targets<'a>(datasets: impl IntoIterator<Item = &'a Json<'a>>) -> Vec<Edge> {
    distinct(datasets).into_iter().take(EDGES).map(|(name, _)| Edge { source: None, target: Some(name) }).collect()
}

/// The specification gives each facet one place, and producers use all three.
pub(super) fn facet<'a>(dataset: &'a Json<'a>, name: &str) -> &'a Json<'a> {
    dataset["outputFacets"][name].or(&dataset["inputFacets"][name]).or(&dataset["facets"][name])
}

/// Of a dataset that is listed twice, the last account counts.
fn distinct<'a>(datasets: impl IntoIterator<Item = &'a Json<'a>>) -> Vec<(Text, &'a Json<'a>)> {
    let mut named: Vec<_> = datasets.into_iter().filter_map(|dataset| Some((name_of(dataset)?, dataset))).collect();
    named.reverse();
    named.sort_by(|a, b| a.0.cmp(&b.0));
    named.dedup_by(|a, b| a.0 == b.0 && a.1["namespace"] == b.1["namespace"] && a.1["name"] == b.1["name"]);
    named
}

/// A table by the name that SQL uses, and anything else by its URL.
fn name_of(dataset: &Json) -> Option<Text> {
    let links = dataset["facets"]["symlinks"]["identifiers"].items();
    let table =
        links.iter().find(|link| link["type"].as_text() == Some("TABLE")).and_then(|link| link["name"].as_text());
    let name = table.or(dataset["name"].as_text())?;
    let namespace = dataset["namespace"].as_text().unwrap_or_default();
    let is_store = matches!(
        namespace.split_once("://"),
        Some((
            "s3" | "s3a" | "gs" | "abfs" | "abfss" | "wasb" | "wasbs" | "hdfs" | "dbfs" | "kafka" | "sftp" | "ftp",
            _
        ))
    );
    Some(match is_store && table.is_none() {
        true => format_text!("{}/{}", namespace.trim_end_matches('/'), name.trim_start_matches('/')),
        false => name.into(),
    })
}

fn total(datasets: &[(Text, &Json)], facet_name: &str, field: &str) -> Option<f64> {
    datasets
        .iter()
        .filter_map(|(_, dataset)| facet(dataset, facet_name)[field].as_count())
        .reduce(|sum, next| sum + next)
}

/// Every source feeds every target. A producer cannot send fewer, so where the pairs are too many it is the pairing
/// that is given up, and then sources, never the event.
fn edges(sources: &[Text], targets: &[Text], collector: &mut Collector) -> Vec<Edge> {
    const MOST_BYTES: usize = EVENT_BYTES / 2;
    let bytes = |names: &[Text]| names.iter().map(Text::len).sum::<usize>();
    let paired_bytes = bytes(sources) * targets.len().max(1) + bytes(targets) * sources.len().max(1);
    let mut edges = Vec::new();
    if paired_bytes <= MOST_BYTES && connect(sources, targets, &mut edges).is_ok() {
        return edges;
    }
    let targets = targets.iter().map(|name| (name.len(), Edge { source: None, target: Some(name.clone()) }));
    let sources = sources.iter().map(|name| (name.len(), Edge { source: Some(name.clone()), target: None }));
    let mut used = 0;
    for (bytes, edge) in targets.chain(sources) {
        used += bytes;
        if used > MOST_BYTES || edges.len() == EDGES {
            collector.warn("(datasets)", || format!("too many datasets; the first {} are kept", edges.len()));
            break;
        }
        edges.push(edge);
    }
    edges
}
