//! The other replicas: which partitions each owns, and how to ask it.
//!
//! A replica has no rights of its own on another. It passes on the credentials of whoever asked it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Method, Url};
use sigtag_evidence::api::ApiError;

use crate::access::Access;
use crate::remote::{Connection, RemoteApi, api_url};

/// On a request: it comes from a replica, so answer for your own partitions and pass nothing on.
pub const FORWARDED: &str = "sigtag-forwarded";
/// On the answer to such a request: the partitions that it covers.
pub const PARTITIONS: &str = "sigtag-partitions";

const OWNER_TIMEOUT: Duration = Duration::from_secs(20);
/// A list waits this long for a replica before it does without.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);

/// The caller's `Authorization` header.
#[derive(Clone, Default)]
pub struct Credentials(pub Option<HeaderValue>);

pub(super) struct Peers {
    /// The address of each partition that another replica owns.
    owners: Mutex<BTreeMap<usize, Url>>,
    client: Client,
}

impl Peers {
    pub fn new(access: &Access) -> reqwest::Result<Self> {
        let builder = Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .tls_built_in_root_certs(false)
            // A new connection fails within the short timeout below if the replica is gone. A kept one would hang.
            .pool_max_idle_per_host(0)
            .connect_timeout(Duration::from_secs(2));
        Ok(Self { owners: Mutex::default(), client: access.replica_client(builder).build()? })
    }

    pub fn set_owners(&self, owners: BTreeMap<usize, Url>) {
        *self.owners.lock().unwrap_or_else(PoisonError::into_inner) = owners;
    }

    fn url_of(&self, partition: usize) -> Result<Url, ApiError> {
        let url = self.owners.lock().unwrap_or_else(PoisonError::into_inner).get(&partition).cloned();
        url.ok_or_else(|| unreachable(partition, "none has taken it yet"))
    }

    fn replica(&self, url: Url, partitions: Vec<usize>, timeout: Duration, credentials: &Credentials) -> ReplicaApi {
        RemoteApi(Replica { client: self.client.clone(), url, partitions, timeout, credentials: credentials.clone() })
    }

    pub fn owner(&self, partition: usize, credentials: &Credentials) -> Result<ReplicaApi, ApiError> {
        Ok(self.replica(self.url_of(partition)?, vec![partition], OWNER_TIMEOUT, credentials))
    }

    /// Asks the owners of `partitions`, all at once. With each outcome come the partitions that it is for.
    pub fn ask_owners<T: Send>(
        &self,
        partitions: impl Iterator<Item = usize>,
        credentials: &Credentials,
        ask: impl Fn(&ReplicaApi) -> Result<T, ApiError> + Sync,
    ) -> Vec<(Vec<usize>, Result<T, ApiError>)> {
        let (mut outcomes, mut by_owner) = (Vec::new(), BTreeMap::<Url, Vec<usize>>::new());
        for partition in partitions {
            match self.url_of(partition) {
                Ok(url) => by_owner.entry(url).or_default().push(partition),
                Err(error) => outcomes.push((vec![partition], Err(error))),
            }
        }
        let ask_one = |(url, partitions): (Url, Vec<usize>)| {
            (partitions.clone(), ask(&self.replica(url, partitions, LIST_TIMEOUT, credentials)))
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = by_owner.into_iter().map(|owner| scope.spawn(|| ask_one(owner))).collect();
            outcomes.extend(threads.into_iter().map(|thread| thread.join().expect("a request does not panic")));
        });
        outcomes
    }
}

pub(super) fn changing_hands(partition: usize) -> ApiError {
    unreachable(partition, "it is changing hands")
}

fn unreachable(partition: usize, cause: impl Display) -> ApiError {
    ApiError::unavailable(format!(
        "the replica that holds journal partition {partition} cannot answer now ({cause}): ask again"
    ))
}

pub type ReplicaApi = RemoteApi<Replica>;

/// Another replica, as the owner of some partitions.
pub struct Replica {
    client: Client,
    url: Url,
    /// At least one. An answer that does not cover them all is discarded.
    partitions: Vec<usize>,
    timeout: Duration,
    credentials: Credentials,
}

impl Connection for Replica {
    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut root = self.url.clone();
        root.set_path("");
        let request = self.client.request(method, api_url(root, path)).timeout(self.timeout).header(FORWARDED, "1");
        match &self.credentials.0 {
            Some(authorization) => request.header(AUTHORIZATION, authorization),
            None => request,
        }
    }

    fn send(&self, request: RequestBuilder) -> Result<Response, ApiError> {
        let response = request.send().map_err(|error| {
            tracing::debug!(?error);
            self.unusable(format_args!("no answer from {}", self.url.origin().ascii_serialization()))
        })?;
        let covered: Vec<usize> = match response.headers().get(PARTITIONS) {
            // The credentials or the path were refused before any partition was looked at.
            None if response.status().is_client_error() => return Ok(response),
            None => Vec::new(),
            Some(list) => {
                list.to_str().unwrap_or_default().split(',').filter_map(|number| number.parse().ok()).collect()
            }
        };
        match self.partitions.iter().find(|partition| !covered.contains(partition)) {
            Some(&partition) => Err(changing_hands(partition)),
            None => Ok(response),
        }
    }

    fn unusable(&self, cause: impl Display) -> ApiError {
        unreachable(self.partitions[0], cause)
    }
}
