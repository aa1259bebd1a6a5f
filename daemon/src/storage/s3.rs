//! The S3 client. It asks no address for credentials unless the settings say so.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::client::SpawnedReqwestConnector;
use object_store::{ClientOptions, RetryConfig};
use serde::Deserialize;

/// The `s3:` section of the configuration file.
#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct S3Config {
    /// For a server other than Amazon's.
    endpoint: Option<String>,
    region: Option<String>,
    credentials: Credentials,
}

#[derive(Debug, Default, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Credentials {
    #[default]
    Environment,
    /// A token that STS exchanges, as EKS gives a service account with a role.
    WebIdentity,
    /// EKS Pod Identity.
    Container,
    /// The machine's metadata service.
    Instance,
}

impl Credentials {
    /// The variables that must be set. With one missing, the client would go on to the metadata service by itself.
    fn variables(self) -> &'static [(&'static str, Key)] {
        match self {
            Self::Environment => {
                &[("AWS_ACCESS_KEY_ID", Key::AccessKeyId), ("AWS_SECRET_ACCESS_KEY", Key::SecretAccessKey)]
            }
            Self::WebIdentity => {
                &[("AWS_WEB_IDENTITY_TOKEN_FILE", Key::WebIdentityTokenFile), ("AWS_ROLE_ARN", Key::RoleArn)]
            }
            Self::Container => &[
                ("AWS_CONTAINER_CREDENTIALS_FULL_URI", Key::ContainerCredentialsFullUri),
                ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", Key::ContainerAuthorizationTokenFile),
            ],
            Self::Instance => &[],
        }
    }
}

impl S3Config {
    /// Its connections live on `runtime`, whichever thread makes a request.
    pub(super) fn client(&self, bucket: &str, runtime: tokio::runtime::Handle) -> Result<AmazonS3> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let mut builder = AmazonS3Builder::new().with_bucket_name(bucket);
        for &(name, key) in self.credentials.variables() {
            let value = variable(name).with_context(|| {
                format!("S3 needs credentials: set {name}, or choose another source with `s3.credentials`")
            })?;
            // The client would panic on it when it builds a header.
            ensure!(!value.contains(char::is_control), "{name} holds a line break or another control character");
            builder = builder.with_config(key, value);
        }
        let endpoint =
            self.endpoint.clone().or_else(|| variable("AWS_ENDPOINT_URL_S3")).or_else(|| variable("AWS_ENDPOINT_URL"));
        let is_url = |text: &String| reqwest::Url::parse(text).is_ok_and(|url| url.scheme().starts_with("http"));
        ensure!(endpoint.as_ref().is_none_or(is_url), "write the S3 endpoint like https://s3.example.com:9000");
        let options = ClientOptions::new()
            .with_allow_http(endpoint.as_ref().is_some_and(|endpoint| endpoint.starts_with("http://")))
            .with_timeout(Duration::from_secs(30));
        let region = self.region.clone().or_else(|| variable("AWS_REGION")).or_else(|| variable("AWS_DEFAULT_REGION"));
        let token = variable("AWS_SESSION_TOKEN");
        for (key, value) in [(Key::Endpoint, endpoint), (Key::Region, region), (Key::Token, token)] {
            if let Some(value) = value {
                builder = builder.with_config(key, value);
            }
        }
        // Callers try again by themselves, and an engine may be waiting.
        let retry = RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(5), ..RetryConfig::default() };
        let connector = SpawnedReqwestConnector::new(runtime);
        Ok(builder.with_client_options(options).with_retry(retry).with_http_connector(connector).build()?)
    }
}
