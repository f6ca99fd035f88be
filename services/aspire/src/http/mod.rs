//! The listener, and the routes that every service has.

mod access;

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use anyhow::{Context as _, Result};
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus::{TEXT_FORMAT, TextEncoder};
use service::{ApiError, Context};
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::serve::Service;

const FINISH_REQUESTS_WITHIN: Duration = Duration::from_secs(2);

/// Bound before any service starts, so that a port in use fails the start and not a running process.
pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
}

impl Listener {
    pub fn bind(config: &Config, service: Service) -> Result<Listener> {
        let (name, wanted) = (service.name(), config.listen(service));
        let socket = TcpListener::bind(wanted)
            .with_context(|| format!("{name} cannot listen on {wanted} (set `listen` in [{name}] to move it)"))?;
        socket.set_nonblocking(true)?;
        Ok(Listener { address: socket.local_addr()?, socket })
    }

    /// Returns once `closing` is cancelled and the requests under way have had time to finish.
    pub async fn serve(self, routes: Router, context: Context, closing: CancellationToken) -> Result<()> {
        let probes =
            Router::new().route("/metrics", get(metrics)).route("/healthz", get(healthz)).route("/readyz", get(readyz));
        let app = access::guard(routes).merge(probes.with_state(context));
        let handle = axum_server::Handle::new();
        let server = axum_server::from_tcp(self.socket)?
            .acceptor(axum_server::accept::NoDelayAcceptor::new())
            .handle(handle.clone());
        tokio::spawn(async move {
            closing.cancelled().await;
            handle.graceful_shutdown(Some(FINISH_REQUESTS_WITHIN));
        });
        Ok(server.serve(app.into_make_service()).await?)
    }
}

async fn metrics(State(context): State<Context>) -> Result<impl IntoResponse, ApiError> {
    let gather = move || anyhow::Ok(TextEncoder::new().encode_to_string(&context.metrics.gather())?);
    Ok(([(CONTENT_TYPE, TEXT_FORMAT)], tokio::task::spawn_blocking(gather).await.map_err(anyhow::Error::from)??))
}

async fn healthz(State(context): State<Context>) -> impl IntoResponse {
    verdict(context.health.stalled().map(|name| format!("the {name} loop has stalled\n")))
}

async fn readyz(State(context): State<Context>) -> impl IntoResponse {
    verdict(context.health.unready().map(|name| format!("{name} is not ready\n")))
}

fn verdict(problem: Option<String>) -> (StatusCode, String) {
    problem.map_or((StatusCode::OK, "ok\n".into()), |problem| (StatusCode::SERVICE_UNAVAILABLE, problem))
}
