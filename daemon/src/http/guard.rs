//! Keeps web pages out. A page can make a browser post to loopback, and by DNS rebinding read from it too.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};

use super::Refusal;

pub(super) fn check(request: Request, is_loopback: bool) -> Result<Request, Refusal> {
    let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(header::HOST);
    if is_loopback
        && host.is_some_and(|host| !host.parse::<Authority>().is_ok_and(|host| is_loopback_name(host.host())))
    {
        return Err(Refusal(
            StatusCode::FORBIDDEN,
            "the Host header is not loopback: use localhost or 127.0.0.1".into(),
        ));
    }
    if text(header::ORIGIN).is_some_and(|origin| origin.split_once("://").is_none_or(|(_, site)| Some(site) != host)) {
        return Err(Refusal(
            StatusCode::FORBIDDEN,
            "pages of other sites may not call sigtag: send no Origin header".into(),
        ));
    }
    Ok(request)
}

/// Whether `name`, a host without its port, can only be this machine.
pub fn is_loopback_name(name: &str) -> bool {
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
    name.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}
