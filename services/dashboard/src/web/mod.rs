//! Serves the pages, their JSON, the exports and the assets.

pub(crate) mod actions;
mod problem;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use events::Time;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use crate::Freshness;
use crate::clock::Clock;
use crate::pages::exports::{self, Download};
use crate::pages::{Page, Refusal, catalogue, compare, cycles, job, lineage, now, refreshes, reports, run, table};
use crate::store::{Db, Readers};
use crate::ui::Ui;
use crate::ui::layout::{self, Frame};

/// Bounds the memory and the threads that requests take. Others wait their turn.
const MOST_READS: usize = 8;
const API: &str = "/api/v1";

/// The read-only side of the dashboard.
pub struct Site {
    readers: Readers,
    turns: Arc<Semaphore>,
    zone: TimeZone,
    pub freshness: Freshness,
}

impl Site {
    /// `file` must have been opened by a [`crate::Projection`].
    pub fn new(file: PathBuf, zone: TimeZone) -> Arc<Site> {
        let turns = Arc::new(Semaphore::new(MOST_READS));
        Arc::new(Site { readers: Readers::new(file), turns, zone, freshness: Freshness::default() })
    }

    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .merge(page::<now::Now>("/"))
            .merge(page::<job::JobPage>("/job"))
            .merge(page::<run::RunPage>("/run"))
            .merge(page::<compare::Compare>("/compare"))
            .merge(page::<cycles::Cycles>("/cycles"))
            .merge(page::<cycles::CyclePage>("/cycle"))
            .merge(page::<reports::Reports>("/reports"))
            .merge(page::<lineage::Lineage>("/lineage"))
            .merge(page::<refreshes::Refreshes>("/refreshes"))
            .merge(page::<refreshes::RefreshPage>("/refresh"))
            .merge(page::<catalogue::Catalogue>("/catalogue"))
            .merge(page::<table::TablePage>("/table"))
            .route("/reports.csv", download(exports::report_csv))
            .route("/lineage.dot", download(exports::lineage_dot))
            .route("/lineage.jsonl", download(exports::open_lineage))
            .route("/assets/style.css", asset("text/css", layout::STYLE))
            .route("/assets/page.js", asset("text/javascript", layout::SCRIPT))
            .route("/assets/logo.svg", asset("image/svg+xml", layout::LOGO))
            .with_state(self.clone())
    }

    async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (site, turn) = (self.clone(), self.turns.clone().acquire_owned().await?);
        tokio::task::spawn_blocking(move || {
            let _held_even_if_the_caller_leaves = turn;
            site.readers.read(read)
        })
        .await?
    }

    /// The page's script puts the browser's time zone in a cookie.
    fn ui(&self, headers: &HeaderMap) -> Ui {
        let cookies = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
        let zone =
            cookies.flat_map(|line| line.split(';')).find_map(|cookie| cookie.trim().strip_prefix("aspire_zone="));
        let local = zone.and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(|| self.zone.clone());
        Ui { clock: Clock { now: Time::now(), home: self.zone.clone(), local }, served: true }
    }

    async fn answer<Q: DeserializeOwned>(
        self: Arc<Self>,
        uri: Uri,
        headers: HeaderMap,
        respond: impl FnOnce(&Db, Q, &Ui, Option<String>) -> Result<Response> + Send + 'static,
    ) -> Response {
        let (ui, query) = (self.ui(&headers), uri.query().unwrap_or("").to_owned());
        let behind = self.freshness.warning(ui.clock.now);
        let response = self.read(move |db| respond(db, parse_form(&query)?, &ui, behind)).await;
        let response = response.unwrap_or_else(|error| problem::respond(&error, &uri, &self.ui(&headers)));
        ([(header::CACHE_CONTROL, "private, no-cache")], response).into_response()
    }
}

/// A box that was left empty is a field that was not given.
fn parse_form<T: DeserializeOwned>(form: &str) -> Result<T, Refusal> {
    let given = form.split('&').filter(|pair| pair.split_once('=').is_some_and(|(_, value)| !value.is_empty()));
    serde_urlencoded::from_str(&given.collect::<Vec<_>>().join("&"))
        .map_err(|error| Refusal::bad(format!("The request cannot be read: {error}.")))
}

#[derive(Serialize)]
struct Stamped<P> {
    as_of: Time,
    behind: Option<String>,
    #[serde(flatten)]
    page: P,
}

fn page<P: Page>(path: &str) -> Router<Arc<Site>> {
    let json_path = format!("{API}{}", if path == "/" { "/now" } else { path });
    let json = async |State(site): State<Arc<Site>>, uri: Uri, headers: HeaderMap| {
        let respond = |db: &Db, query, ui: &Ui, behind| {
            Ok(axum::Json(Stamped { as_of: ui.clock.now, behind, page: P::load(db, query, &ui.clock)? })
                .into_response())
        };
        site.answer(uri, headers, respond).await
    };
    let routes = Router::new().route(&json_path, get(json));
    let html = move |State(site): State<Arc<Site>>, uri: Uri, headers: HeaderMap| {
        let json = uri.query().map_or(json_path.clone(), |query| format!("{json_path}?{query}"));
        site.answer(uri, headers, move |db, query, ui, behind| {
            let page = P::load(db, query, &ui.clock)?;
            let (title, behind) = (&page.title(), behind.as_deref());
            let frame = Frame { title, section: P::SECTION, live: page.is_live(), behind, json: Some(&json) };
            Ok(Html(layout::page(&frame, ui, page.render(ui)).into_string()).into_response())
        })
    };
    routes.route(path, get(html))
}

fn download<Q: DeserializeOwned + 'static>(make: fn(&Db, Q, &Clock) -> Result<Download>) -> MethodRouter<Arc<Site>> {
    get(move |State(site): State<Arc<Site>>, uri: Uri, headers: HeaderMap| {
        site.answer(uri, headers, move |db, query, ui, _| {
            let Download { name, content_type, body } = make(db, query, &ui.clock)?;
            let disposition = format!("attachment; filename=\"{name}\"");
            Ok(([(header::CONTENT_TYPE, content_type), (header::CONTENT_DISPOSITION, &disposition)], body)
                .into_response())
        })
    })
}

fn asset(content_type: &'static str, text: &'static str) -> MethodRouter<Arc<Site>> {
    get(async move || ([(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, "private, max-age=300")], text))
}
