//! Draws a lineage graph from left to right.

use maud::{Markup, html};

use super::{icon_name, shortened};
use crate::graph::{Kind, Node};

const WIDTH: usize = 168;
const HEIGHT: usize = 44;
const COLUMN: usize = WIDTH + 36;
const ROW: usize = HEIGHT + 14;
const PAGE_WIDTH: f64 = 1270.0;
const MARGIN: usize = 16;

/// `links` are pairs of places in `nodes`.
pub(crate) fn diagram(nodes: &[Node], links: &[(usize, usize)], focus: Option<usize>) -> Markup {
    let columns = columns(nodes.len(), links);
    let rows = rows(&columns, links);
    let corner = |node: usize| (MARGIN + columns[node] * COLUMN, MARGIN + rows[node] * ROW);
    let width = 2 * MARGIN + WIDTH + columns.iter().max().unwrap_or(&0) * COLUMN;
    let height = 2 * MARGIN + HEIGHT + rows.iter().max().unwrap_or(&0) * ROW;
    // A graph a little wider than the page shrinks to fit it. A wider one would be unreadable, and scrolls.
    let scale = (PAGE_WIDTH / width as f64).clamp(0.68, 1.0);
    let [shown_width, shown_height] = [width, height].map(|length| (length as f64 * scale).floor());
    html! {
        div #diagram .scroll { svg.diagram width=(shown_width) height=(shown_height)
            viewBox={ "0 0 " (width) " " (height) } role="group" aria-label="Lineage graph" {
            marker #arrow viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6" orient="auto" {
                path d="M0 0L8 4L0 8Z" {}
            }
            @for (from, to) in links {
                path.link.near[focus == Some(*from) || focus == Some(*to)] d=(curve(corner(*from), corner(*to)))
                    marker-end="url(#arrow)" {}
            }
            @for (at, node) in nodes.iter().enumerate() {
                @let (x, y) = corner(at);
                @let trouble = node.standing.filter(|standing| standing.is_trouble());
                a href=(node.lineage_page())
                    class={ "node " (node.kind_name()) " " (trouble.map_or("", |standing| standing.tone())) }
                    aria-current=[(focus == Some(at)).then_some("true")] {
                    title { (node.name) }
                    rect x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx=(if node.kind == Kind::Table { 3 } else { 12 }) {}
                    text.name x=(x + 12) y=(y + 19) { (ends_of(&node.name)) }
                    text.kind x=(x + 12) y=(y + 34) {
                        (node.kind_name()) @if let Some(standing) = trouble { " · " (standing.label()) }
                        @else if let Some(owner) = &node.owner { " · " (shortened(owner, 16)) }
                    }
                    @if let Some(standing) = trouble {
                        use.icon href={ "#" (icon_name(standing)) } x=(x + WIDTH - 22) y=(y + 24) width="13"
                            height="13" {}
                    }
                }
            }
        } }
    }
}

/// Table names mostly differ at their ends.
fn ends_of(name: &str) -> String {
    match name.chars().count().checked_sub(14).filter(|skipped| *skipped > 7) {
        Some(skipped) => shortened(name, 6) + &name.chars().skip(skipped).collect::<String>(),
        None => name.to_owned(),
    }
}

fn curve((x1, y1): (usize, usize), (x2, y2): (usize, usize)) -> String {
    if x2 > x1 {
        let (x1, y1, y2) = (x1 + WIDTH, y1 + HEIGHT / 2, y2 + HEIGHT / 2);
        format!(
            "M{x1} {y1}H{}C{bend} {y1} {bend} {y2} {x2} {y2}",
            x2 + WIDTH - COLUMN,
            bend = x2 - (COLUMN - WIDTH) / 2
        )
    } else {
        let (x1, y1, x2, y2) = (x1 + WIDTH / 4, y1 + HEIGHT, x2 + WIDTH * 3 / 4, y2 + HEIGHT);
        format!("M{x1} {y1}C{x1} {} {x2} {} {x2} {y2}", y1 + MARGIN, y2 + MARGIN)
    }
}

/// Each node stands right of all that lead to it, but for the links that close a cycle.
fn columns(count: usize, links: &[(usize, usize)]) -> Vec<usize> {
    fn finish(node: usize, links: &[(usize, usize)], seen: &mut [bool], finished: &mut Vec<usize>) {
        if !std::mem::replace(&mut seen[node], true) {
            links.iter().filter(|(from, _)| *from == node).for_each(|(_, to)| finish(*to, links, seen, finished));
            finished.push(node);
        }
    }
    let is_root = |node: &usize| links.iter().all(|(_, to)| to != node);
    let (mut seen, mut finished) = (vec![false; count], Vec::new());
    (0..count).filter(is_root).chain(0..count).for_each(|node| finish(node, links, &mut seen, &mut finished));

    let (mut columns, mut placed) = (vec![0_usize; count], vec![false; count]);
    for node in finished.into_iter().rev() {
        let before = links.iter().filter(|(from, to)| *to == node && placed[*from]);
        columns[node] = before.map(|(from, _)| columns[*from] + 1).max().unwrap_or(0);
        placed[node] = true;
    }
    for root in (0..count).filter(is_root) {
        let next = links.iter().filter(|(from, _)| *from == root).map(|(_, to)| columns[*to]).min();
        columns[root] = next.unwrap_or(0).saturating_sub(1);
    }
    columns
}

/// Each node takes the free row nearest to those that lead to it. A link that skips columns keeps its row free there.
fn rows(columns: &[usize], links: &[(usize, usize)]) -> Vec<usize> {
    let mut rows = vec![0; columns.len()];
    for column in 0..=columns.iter().copied().max().unwrap_or(0) {
        let passing = links.iter().filter(|(from, to)| columns[*from] < column && column < columns[*to]);
        let mut taken: Vec<usize> = passing.map(|(from, _)| rows[*from]).collect();
        let mut wishes: Vec<_> = (0..columns.len())
            .filter(|node| columns[*node] == column)
            .map(|node| {
                let before = links.iter().filter(|(from, to)| *to == node && columns[*from] < column);
                let (sum, count) = before.fold((0, 0), |(sum, count), (from, _)| (sum + rows[*from], count + 1));
                let next = links.iter().filter(|(from, _)| *from == node).map(|(_, to)| *to).min();
                (count == 0, sum / count.max(1), next, node)
            })
            .collect();
        wishes.sort_unstable();
        for (_, wish, _, node) in wishes {
            let mut nearby = (0..).flat_map(|away| [Some(wish + away), wish.checked_sub(away)]).flatten();
            rows[node] = nearby.find(|row| !taken.contains(row)).expect("rows never run out");
            taken.push(rows[node]);
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_graph_with_cycles_reads_left_to_right_and_no_nodes_overlap() {
        let links = [(0, 1), (1, 2), (2, 1), (2, 3), (0, 3), (4, 3), (5, 6), (6, 5)];
        let columns = columns(7, &links);
        assert_eq!(columns, [0, 1, 2, 3, 2, 0, 1]);
        let places: std::collections::BTreeSet<_> = columns.iter().zip(rows(&columns, &links)).collect();
        assert_eq!(places.len(), 7);
    }
}
