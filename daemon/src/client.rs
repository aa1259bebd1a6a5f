//! What all of sigtag's HTTP clients share: whom they trust, and how they tell why a request got no answer.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::blocking::{Client, ClientBuilder};
use reqwest::{Certificate, Url};

use crate::address::is_loopback_name;

/// A client for `url`. It trusts the PEM certificates in `ca_file`, or else the system's.
pub fn builder(url: &Url, ca_file: Option<&Path>) -> Result<ClientBuilder> {
    let mut builder = Client::builder()
        .connect_timeout(Duration::from_secs(10))
        .tls_built_in_root_certs(url.scheme() == "https" && ca_file.is_none());
    if url.host_str().is_some_and(is_loopback_name) {
        builder = builder.no_proxy().no_gzip();
    }
    let Some(path) = ca_file else { return Ok(builder) };
    let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let authorities = Certificate::from_pem_bundle(&pem).unwrap_or_default();
    ensure!(!authorities.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(authorities.into_iter().fold(builder, ClientBuilder::add_root_certificate))
}

/// The innermost cause. The outer ones only say that a request failed.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}

/// Whether a [`root_cause`] is that the server's certificate was not trusted. reqwest has no error kind for that.
pub fn is_about_certificate(cause: &str) -> bool {
    cause.contains("certificate")
}
