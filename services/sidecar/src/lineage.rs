//! OpenLineage's endpoints.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use formats::{Problem, Problems};
use serde_json::json;
use service::Caller;

use crate::events_route::{Body, post_events};
use crate::intake::{Admitted, Intake, Refusal};

pub fn routes() -> Router<Intake> {
    Router::new().route("/api/v1/lineage", post(post_events)).route("/api/v1/lineage/batch", post(post_batch))
}

/// Keeps the good events of a batch, as OpenLineage specifies: its senders do not mend a batch and send it again.
async fn post_batch(State(intake): State<Intake>, caller: Caller, Body(body): Body) -> Result<Response, Refusal> {
    let (mut admitted, mut taken) = (Admitted::default(), Ok(()));
    let report = tokio::task::block_in_place(|| {
        formats::read_each(&body[..], &intake.options(), |event| {
            if taken.is_ok() {
                taken = admitted.push_from(&caller, event);
            }
        })
    });
    taken.map_err(|refusal| intake.refuse(refusal))?;
    let (received, failed) = (report.records, report.refused_records);
    if report.is_cut_short || failed == received && report.problems.count > 0 {
        return Err(intake.refuse(Refusal::Invalid(report.problems)));
    }
    if failed > 0 {
        tracing::warn!(
            "{failed} of a batch of {received} OpenLineage events were refused: {}",
            report.problems.listed[0]
        );
    }
    let stored = intake.store(admitted.batch).await?;
    let reply = json!({
        "status": if failed == 0 { "success" } else { "partial_success" },
        "summary": {"received": received, "successful": received - failed, "failed": failed, "retriable": 0, "non_retriable": failed},
        "failed_events": failed_events(&report.problems),
    });
    Ok((stored.status(), Json(reply)).into_response())
}

fn failed_events(problems: &Problems) -> Vec<serde_json::Value> {
    let describe = |problems: &[Problem]| {
        let reasons: Vec<_> = problems.iter().map(Problem::to_string).collect();
        json!({"index": problems[0].event.map(|number| number - 1), "reason": reasons.join("; "), "retriable": false})
    };
    problems.listed.chunk_by(|a, b| a.event == b.event).map(describe).collect()
}
