//! Refuses what a web page could make a visitor's browser send.

use std::net::IpAddr;

use axum::http::header::{HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode};
use service::ApiError;

static FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

/// For a request that changes something. One with neither header is not from a browser.
pub fn check_origin(headers: &HeaderMap, hosts: &[String]) -> Result<(), ApiError> {
    let is_ours = match (headers.get(&FETCH_SITE), headers.get(ORIGIN)) {
        (Some(site), _) => site == "same-origin" || site == "none",
        // Browsers send only `Origin` to a plain HTTP host that is not loopback.
        (None, Some(origin)) => {
            origin.to_str().ok().and_then(|origin| origin.split_once("://")).is_some_and(|(_, at)| {
                headers.get(HOST).is_some_and(|host| host == at)
                    || hosts.iter().any(|host| host.eq_ignore_ascii_case(at))
            })
        }
        (None, None) => true,
    };
    if is_ours {
        Ok(())
    } else {
        Err(ApiError::new(StatusCode::FORBIDDEN, "another site's page cannot change anything here"))
    }
}

/// A page whose own name has been pointed at this machine counts as same-origin, but its `Host` gives it away.
pub fn check_host(request: &Parts, hosts: &[String]) -> Result<(), ApiError> {
    let Some(host) = request.headers.get(HOST) else { return Ok(()) };
    let name = without_port(host.to_str().unwrap_or_default());
    let is_local = || name.parse::<IpAddr>().is_ok() || name.eq_ignore_ascii_case("localhost");
    if name == "127.0.0.1" || is_local() || hosts.iter().any(|host| without_port(host).eq_ignore_ascii_case(name)) {
        return Ok(());
    }
    let message = format!("{name:?} is not a name of this service: use its address, or add it to security.hosts");
    Err(ApiError::new(StatusCode::FORBIDDEN, message))
}

fn without_port(host: &str) -> &str {
    match host.strip_prefix('[') {
        Some(address) => address.split(']').next(),
        None => host.split(':').next(),
    }
    .unwrap_or_default()
}
