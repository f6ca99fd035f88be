//! What surrounds every page.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::Ui;
use crate::clock::zone_name;

pub(crate) const STYLE: &str = include_str!("../../assets/style.css");
pub(crate) const SCRIPT: &str = include_str!("../../assets/page.js");
pub(crate) const LOGO: &str = include_str!("../../assets/logo.svg");
const ICONS: &str = include_str!("../../assets/icons.svg");

const SECTIONS: [(&str, &str); 6] = [
    ("/", "Now"),
    ("/cycles", "Cycles"),
    ("/refreshes", "Refreshes"),
    ("/lineage", "Lineage"),
    ("/reports", "Reports"),
    ("/catalogue", "Catalogue"),
];

pub(crate) struct Frame<'a> {
    pub title: &'a str,
    /// The path of the section that the page is in.
    pub section: &'a str,
    /// Whether the page fetches itself again every few seconds.
    pub live: bool,
    /// Why the page may be out of date.
    pub behind: Option<&'a str>,
    /// The address of the same view as JSON.
    pub json: Option<&'a str>,
}

pub(crate) fn page(frame: &Frame, ui: &Ui, content: Markup) -> Markup {
    let zone = zone_name(&ui.clock.local);
    let head = html! {
        link rel="stylesheet" href="/assets/style.css";
        link rel="icon" href="/assets/logo.svg";
        script src="/assets/page.js" defer {}
    };
    let body = html! {
        header.top {
            a.brand href="/" { (PreEscaped(LOGO)) "ASPIRE" }
            nav aria-label="Sections" {
                @for (path, name) in SECTIONS {
                    a href=(path) aria-current=[(path == frame.section).then_some("page")] { (name) }
                }
            }
            form role="search" action="/catalogue" {
                input type="search" name="q" placeholder="Search" aria-label="Search";
            }
        }
        p #sent role="status" { "The command is on the bus, and takes effect in a moment." }
        p #stale .banner role="alert" hidden {}
        main data-live[frame.live] data-reloadable[frame.json.is_some()] data-zone=(zone) {
            @if let Some(reason) = frame.behind { p #behind .banner role="status" { (reason) } }
            (content)
            footer {
                span { "As of " (ui.clock.format(ui.clock.now, "%H:%M:%S")) ". Times are in " (zone) "." }
                @if let Some(json) = frame.json { a href=(json) { "This page as JSON" } }
            }
        }
    };
    document(frame.title, head, body)
}

/// A page that needs nothing else.
pub(crate) fn file(title: &str, content: Markup) -> Markup {
    document(title, html! { style { (PreEscaped(STYLE)) } }, html! { main { (content) } })
}

fn document(title: &str, head: Markup, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · ASPIRE" }
                (head)
            }
            body { (PreEscaped(ICONS)) (body) }
        }
    }
}
