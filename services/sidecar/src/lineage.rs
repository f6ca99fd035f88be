//! OpenLineage's endpoints.

pub fn routes() -> axum::Router<crate::intake::Intake> {
    axum::Router::new()
}
