//! `source_to_target`, in the shapes that people write it.

use events::{Edge, Text};

use crate::json::Json;
use crate::keys::Key;
use crate::limits::EDGES;
use crate::report::quoted;

/// Reads `A:B`, `s3://bucket/key: C` or `A -> B`. A lone name is a target.
pub fn parse_edge(text: &str) -> Result<Edge, String> {
    let text = text.trim();
    let clear = ["->", "→", ": "].into_iter().find(|separator| text.contains(separator));
    let places: Vec<usize> = match clear {
        Some(separator) => text.match_indices(separator).map(|(at, _)| at).collect(),
        None => text.match_indices(':').map(|(at, _)| at).filter(|&at| !is_within_a_name(text, at)).collect(),
    };
    let (source, target) = match places[..] {
        [] => ("", text),
        [at] => (&text[..at], &text[at + clear.map_or(1, str::len)..]),
        _ => return Err(format!("{} splits in more than one place; write one \"SOURCE -> TARGET\"", quoted(text))),
    };
    let side = |name: &str| Some(name.trim()).filter(|name| !name.is_empty()).map(Text::from);
    match (side(source), side(target)) {
        (None, None) => Err(format!("{} names no table; write \"SOURCE:TARGET\"", quoted(text))),
        (source, target) => Ok(Edge { source, target }),
    }
}

/// The colon of a URL's scheme or port, or of a Windows drive.
fn is_within_a_name(text: &str, colon: usize) -> bool {
    let (before, after) = (&text[..colon], &text[colon + 1..]);
    let word = before.rsplit(':').next().unwrap_or(before);
    let past_digits = after.trim_start_matches(|c: char| c.is_ascii_digit());
    after.starts_with("//")
        || after.starts_with('\\')
        || after.starts_with('/') && matches!(word, "file" | "dbfs" | "hdfs")
        || word.strip_prefix("//").is_some_and(|host| !host.contains('/'))
            && past_digits.len() < after.len()
            && (past_digits.is_empty() || past_digits.starts_with(['/', ':']))
}

pub(crate) fn read_edges(value: &Json, edges: &mut Vec<Edge>) -> Result<(), String> {
    match value {
        value if value.is_blank() => {}
        Json::Text(text) => edges.push(parse_edge(text)?),
        Json::List(items) => items.iter().try_for_each(|item| read_edges(item, edges))?,
        Json::Object(entries) => {
            let side = |name: &[u8]| entries.iter().find(|(key, _)| Key::of(key).as_bytes() == name).map(|(_, v)| v);
            let (source, target) = (side(b"source"), side(b"target"));
            if source.is_none() && target.is_none() {
                for (source, targets) in entries {
                    connect(&[source.trim().into()], &targets.names()?, edges)?;
                }
            } else if entries.len() > usize::from(source.is_some()) + usize::from(target.is_some()) {
                return Err("an entry has keys other than source and target".into());
            } else {
                let names = |side: Option<&Json>| side.map_or(Ok(Vec::new()), Json::names);
                connect(&names(source)?, &names(target)?, edges)?;
            }
        }
        other => return Err(other.is_not(r#"a list such as ["A:B"] or [{"source": "A", "target": "B"}]"#)),
    }
    Ok(())
}

/// Adds an edge from every source to every target.
pub(crate) fn connect(sources: &[Text], targets: &[Text], edges: &mut Vec<Edge>) -> Result<(), String> {
    if edges.len() + sources.len().max(1) * targets.len().max(1) > EDGES {
        return Err(format!("more than {EDGES} pairs of source and target"));
    }
    for source in sources.iter().map(Some).chain(sources.is_empty().then_some(None)) {
        for target in targets.iter().map(Some).chain(targets.is_empty().then_some(None)) {
            if source.or(target).is_some() {
                edges.push(Edge { source: source.cloned(), target: target.cloned() });
            }
        }
    }
    Ok(())
}
