//! The listener, and the routes that every service has.

mod access;
mod deadline;
mod forgery;
mod guard;
mod squads;
mod tls;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_openssl::OpenSSLAcceptor;
use prometheus::{TEXT_FORMAT, TextEncoder};
use service::{ApiError, Context};
use tokio_util::sync::CancellationToken;
use tower::service_fn;

pub use self::access::Policy;
use self::guard::Guard;
pub use self::tls::Certificate;
use crate::config::Config;
use crate::serve::Service;

const FINISH_REQUESTS_WITHIN: Duration = Duration::from_secs(2);
/// Together these bound the memory that strangers can take.
const MOST_CONNECTIONS: usize = 2048;
const LARGEST_HEAD: usize = 64 << 10;

/// Bound before any service starts, so that a port in use or a missing secret fails the start and not a running process.
pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
    pub policy: Policy,
    certificate: Option<Certificate>,
    timeout: Duration,
}

impl Listener {
    pub fn bind(config: &Config, service: Service) -> Result<Listener> {
        let (name, wanted, security) = (service.name(), config.listen(service), &config.security);
        let policy = Policy::new(security, service, wanted.ip().is_loopback())?;
        let certificate = security.tls.as_ref().map(Certificate::load).transpose()?;
        let socket = TcpListener::bind(wanted)
            .with_context(|| format!("{name} cannot listen on {wanted} (set `listen` in [{name}] to move it)"))?;
        if let Some(caution) = policy.caution(certificate.is_some()) {
            tracing::warn!("{name} {caution}");
        }
        Ok(Listener { address: socket.local_addr()?, socket, policy, certificate, timeout: security.request_timeout() })
    }

    /// Returns once `closing` is cancelled and the requests under way have had time to finish.
    pub async fn serve(self, routes: Router, context: Context, closing: CancellationToken) -> Result<()> {
        let Listener { socket, policy, certificate, timeout, .. } = self;
        let probes =
            Router::new().route("/metrics", get(metrics)).route("/healthz", get(healthz)).route("/readyz", get(readyz));
        let routes = routes.merge(probes.with_state(context)).with_state(());
        let guard = Arc::new(Guard { policy, routes, body_timeout: timeout });

        let handle = axum_server::Handle::new();
        let mut server = axum_server::from_tcp(socket)?.http1_only().handle(handle.clone());
        server.http_builder().http1().header_read_timeout(timeout).max_buf_size(LARGEST_HEAD);
        let counted = handle.clone();
        let connect = service_fn(move |_| {
            let guard = guard.clone();
            let answer = service_fn(move |request| guard.clone().answer(request));
            std::future::ready(if counted.connection_count() < MOST_CONNECTIONS { Ok(answer) } else { Err("too many") })
        });
        tokio::spawn(async move {
            closing.cancelled().await;
            handle.graceful_shutdown(Some(FINISH_REQUESTS_WITHIN));
        });
        let Some(certificate) = certificate else {
            return Ok(server.acceptor(NoDelayAcceptor::new()).serve(connect).await?);
        };
        let acceptor = OpenSSLAcceptor::new(certificate.served.clone()).handshake_timeout(timeout);
        tokio::spawn(certificate.keep_renewed());
        Ok(server.acceptor(acceptor.acceptor(NoDelayAcceptor::new())).serve(connect).await?)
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
