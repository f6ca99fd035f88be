//! Decides who is calling.

use axum::{Extension, Router};
use service::{Access, Caller};

pub fn guard(routes: Router) -> Router {
    routes.layer(Extension(Caller { name: "local".into(), squad: None, access: Access::Operate }))
}
