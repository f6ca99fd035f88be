//! Errors, as a page or as JSON.

use axum::Json;
use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use maud::html;

use crate::pages::Refusal;
use crate::ui::layout::{self, Frame};
use crate::ui::{self, Ui};

pub(super) fn respond(error: &anyhow::Error, uri: &Uri, ui: &Ui) -> Response {
    let (status, message) = match error.downcast_ref::<Refusal>() {
        Some(refusal) => (refusal.status, refusal.message.as_str()),
        None => {
            tracing::error!("{} failed: {error:#}", uri.path());
            (StatusCode::INTERNAL_SERVER_ERROR, "The dashboard could not answer. Its log has the cause.")
        }
    };
    if uri.path().starts_with(super::API) {
        return (status, Json(serde_json::json!({ "error": message }))).into_response();
    }
    let title = status.canonical_reason().unwrap_or("Error");
    let content = html! { section.card { (ui::empty(title, html! { (message) })) } };
    let frame = Frame { title, section: "", live: false, behind: None, json: None };
    (status, Html(layout::page(&frame, ui, content).into_string())).into_response()
}
