//! How a command reaches a running daemon.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};

use crate::address::DEFAULT_ADDRESS;
use crate::remote::RemoteApi;
use crate::usage::Usage;
use crate::{client, secret};

/// The daemon bounds its queries, and says something on a stream every 15 seconds.
const TIMEOUT: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub struct ServerArgs {
    /// The daemon's address
    #[arg(long, env = "SIGTAG_URL", default_value = DEFAULT_ADDRESS, value_parser = url, global = true, hide_env_values = true)]
    url: Url,
    #[command(flatten)]
    login: Login,
}

impl ServerArgs {
    pub fn api(&self) -> Result<RemoteApi> {
        self.login.api(self.url.clone())
    }
}

/// A secret has no flag of its own, because other users can read a command line.
#[derive(clap::Args)]
pub struct Login {
    /// A file that holds a token's secret [default: the variable SIGTAG_TOKEN holds the secret]
    #[arg(long, env = "SIGTAG_TOKEN_FILE", value_name = "FILE", global = true)]
    token_file: Option<PathBuf>,
    /// Trust these PEM certificates for an https address, in place of the system's
    #[arg(long, env = "SIGTAG_CA_FILE", value_name = "FILE", global = true)]
    ca_file: Option<PathBuf>,
}

pub fn url(text: &str) -> Result<Url, String> {
    let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") });
    url.ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()))
        .ok_or(format!("write it like http://{DEFAULT_ADDRESS}"))
}

impl Login {
    pub fn api(&self, url: Url) -> Result<RemoteApi> {
        // Who names an authority expects TLS, and a forgotten scheme must not send the secret in the clear.
        ensure!(
            url.scheme() == "https" || self.ca_file.is_none(),
            Usage("--ca-file needs a --url that begins with https://".into())
        );
        let builder = client::builder(&url, self.ca_file.as_deref()).context("--ca-file")?;
        let client = builder.timeout(TIMEOUT).default_headers(self.credentials()?).build()?;
        Ok(RemoteApi { client, url, forwarding: None })
    }

    fn credentials(&self) -> Result<HeaderMap> {
        let secret = match self.token_file.clone() {
            Some(file) => secret::Value::File { file }.read()?,
            None => std::env::var("SIGTAG_TOKEN").unwrap_or_default(),
        };
        let mut headers = HeaderMap::new();
        if !secret.trim().is_empty() {
            let header = HeaderValue::try_from(format!("Bearer {}", secret.trim()));
            let mut header = header.map_err(|_| anyhow!("a token's secret is one line of ASCII"))?;
            header.set_sensitive(true);
            headers.insert(AUTHORIZATION, header);
        }
        Ok(headers)
    }
}
