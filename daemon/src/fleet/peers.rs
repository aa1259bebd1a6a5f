//! Answers for the whole fleet: from this replica's engines, by asking the owner, or else from the last report.
//!
//! A replica has no rights of its own on another. It passes on the credentials of whoever asked it.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::{HeaderValue, Method, header, request};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::ipc::reader::StreamReader;
use reqwest::{RequestBuilder, Response, Url};
use serde::{Deserialize, Serialize};
use sigtag_proto::report::Report;
use sigtag_proto::vocabulary::Severity;
use sigtag_tagger::{ClusterSummary, Filter, Table};

use super::Fleet;
use crate::access::Access;

/// On a request: it comes from a replica, so answer for your own partitions and pass nothing on.
pub const FORWARDED: &str = "sigtag-forwarded";
/// On the answer to such a request: the partitions that it covers.
pub const PARTITIONS: &str = "sigtag-partitions";

/// A list waits this long for a replica before it does without.
const GATHER_WITHIN: Duration = Duration::from_secs(5);

/// The caller's `Authorization` header.
#[derive(Clone, Default)]
pub struct Credentials(pub Option<HeaderValue>);

impl<S: Sync> FromRequestParts<S> for Credentials {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut request::Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self(parts.headers.get(header::AUTHORIZATION).cloned()))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the replica that holds journal partition {partition} cannot answer now ({cause}): ask again")]
pub struct Unreachable {
    partition: usize,
    cause: String,
}

#[derive(Serialize, Deserialize)]
pub struct Listed {
    #[serde(flatten)]
    pub summary: ClusterSummary,
    /// `owner`, or `last_report` when the owner did not answer. The summary then has no nodes or sources.
    pub from: String,
}

pub(super) struct Peers {
    /// The address of each partition that another replica owns.
    owners: Mutex<BTreeMap<usize, Url>>,
    client: reqwest::Client,
}

impl Peers {
    pub fn new(access: &Access) -> reqwest::Result<Self> {
        let builder = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .tls_built_in_root_certs(false)
            // Requests come from several runtimes, and a pooled connection would be tied to the first.
            .pool_max_idle_per_host(0)
            .connect_timeout(Duration::from_secs(2))
            .timeout(Duration::from_secs(20));
        Ok(Self { owners: Mutex::default(), client: access.replica_client(builder).build()? })
    }

    fn request(&self, mut url: Url, method: Method, path: &[&str], credentials: &Credentials) -> RequestBuilder {
        url.path_segments_mut().expect("HTTP addresses have paths").clear().extend(["api", "v1"]).extend(path);
        let request = self.client.request(method, url).header(FORWARDED, "1");
        credentials.0.iter().fold(request, |request, value| request.header(header::AUTHORIZATION, value))
    }
}

impl Unreachable {
    pub fn new(partition: usize, cause: impl ToString) -> Self {
        Self { partition, cause: cause.to_string() }
    }
}

impl Fleet {
    pub fn set_owners(&self, owners: BTreeMap<usize, Url>) {
        *self.peers.owners.lock().unwrap_or_else(PoisonError::into_inner) = owners;
    }

    fn owners(&self) -> BTreeMap<usize, Url> {
        self.peers.owners.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Sends the cluster's owner a request for `/api/v1/` followed by `path`, which `complete` may add to.
    pub async fn forward(
        &self,
        cluster: &str,
        (method, path): (Method, &[&str]),
        credentials: &Credentials,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, Unreachable> {
        let partition = self.partition_of(cluster);
        let owner = self.owners().remove(&partition).ok_or(Unreachable::new(partition, "none has taken it yet"))?;
        let shown = owner.origin().ascii_serialization();
        let response = complete(self.peers.request(owner, method, path, credentials)).send().await;
        let response = response.map_err(|error| {
            tracing::debug!(?error);
            Unreachable::new(partition, format!("no answer from {shown}"))
        })?;
        // A refusal of the credentials comes before any partition is looked at.
        let is_owner = partitions_of(&response).contains(&partition) || response.status().is_client_error();
        if is_owner { Ok(response) } else { Err(Unreachable::new(partition, "it is changing hands")) }
    }

    /// Sends a request to every other replica that owns a partition. With the answers come the partitions for which
    /// neither they nor this replica speak.
    pub async fn gather(
        &self,
        method: Method,
        path: &[&str],
        credentials: &Credentials,
    ) -> (Vec<Response>, Vec<usize>) {
        let elsewhere = self.owners().into_iter().filter(|&(partition, _)| !self.owns_partition(partition));
        let replicas: BTreeSet<_> = elsewhere.map(|(_, url)| url).collect();
        let ask = |url| self.peers.request(url, method.clone(), path, credentials).timeout(GATHER_WITHIN).send();
        let answers: Vec<_> =
            futures::future::join_all(replicas.into_iter().map(ask)).await.into_iter().flatten().collect();
        let covered: BTreeSet<_> = answers.iter().flat_map(partitions_of).chain(self.owned()).collect();
        (answers, (0..self.partitions.len()).filter(|partition| !covered.contains(partition)).collect())
    }

    /// This replica's clusters, in order of id.
    pub async fn own_clusters(self: &Arc<Self>) -> Vec<Listed> {
        let clusters = self.blocking(Self::clusters).await;
        clusters.into_iter().map(|summary| Listed { summary, from: "owner".into() }).collect()
    }

    /// The clusters of every replica, in order of id.
    pub async fn all_clusters(self: &Arc<Self>, credentials: &Credentials) -> Vec<Listed> {
        #[derive(Deserialize)]
        struct List {
            clusters: Vec<Listed>,
        }
        let (answers, mut missing) = self.gather(Method::GET, &["clusters"], credentials).await;
        let mut clusters = self.own_clusters().await;
        for answer in answers {
            let partitions = partitions_of(&answer);
            match answer.json::<List>().await {
                Ok(list) => clusters.extend(list.clusters),
                Err(_) => missing.extend(partitions),
            }
        }
        let orphans = self.reports.latest(|cluster| missing.contains(&self.partition_of(cluster)));
        clusters.extend(orphans.iter().filter_map(|last| serde_json::from_str(&last.json).ok()).map(summarise));
        // While a partition changes hands, two replicas may speak for it.
        clusters.sort_by(|left, right| left.summary.id.cmp(&right.summary.id));
        clusters.dedup_by(|later, earlier| later.summary.id == earlier.summary.id);
        clusters
    }

    /// The ids of [`Self::all_clusters`].
    pub async fn all_ids(self: &Arc<Self>, credentials: &Credentials) -> Vec<String> {
        let fleet = self.clone();
        let owns_all = |fleet: &Self| fleet.owned().len() == fleet.partitions.len();
        let alone = move || owns_all(&fleet).then(|| fleet.own_ids()).filter(|_| owns_all(&fleet));
        if let Ok(Some(ids)) = tokio::task::spawn_blocking(alone).await {
            return ids;
        }
        self.all_clusters(credentials).await.into_iter().map(|own| own.summary.id).collect()
    }

    /// A page of the rows that the cluster's engine holds.
    pub async fn table(
        self: &Arc<Self>,
        table: Table,
        cluster: &str,
        filter: &Filter,
        credentials: &Credentials,
    ) -> Result<Vec<RecordBatch>, Unreachable> {
        let partition = self.partition_of(cluster);
        let (id, own) = (cluster.to_owned(), filter.clone());
        // Ownership is looked at under the lock, because the rows of an engine that has just left would be none.
        let own = self.blocking(move |fleet| {
            let engine = fleet.engine(partition);
            fleet.owns_partition(partition).then(|| engine.page(table, &id, &own).into_iter().collect())
        });
        if let Some(batches) = own.await {
            return Ok(batches);
        }
        let route = (Method::GET, &["clusters", cluster, "tables", table.name()][..]);
        let narrow = |request: RequestBuilder| {
            let (after_signal, after_instance) = filter.after.clone().unzip();
            request
                .query(&[("signal", &filter.signal), ("instance", &filter.instance), ("baseline", &filter.baseline)])
                .query(&[("after_signal", after_signal), ("after_instance", after_instance)])
                .query(&[("from", filter.from), ("to", filter.to)])
        };
        let response = self.forward(cluster, route, credentials, narrow).await?;
        let batches = async {
            let bytes = response.error_for_status().map_err(reqwest::Error::without_url)?.bytes().await?;
            anyhow::Ok(StreamReader::try_new(&bytes[..], None)?.collect::<Result<_, _>>()?)
        };
        batches.await.map_err(|error| Unreachable::new(partition, error))
    }

    /// Runs `read` where waiting for an engine holds up no other request.
    async fn blocking<T: Send + 'static>(self: &Arc<Self>, read: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        let fleet = self.clone();
        match tokio::task::spawn_blocking(move || read(&fleet)).await {
            Ok(answer) => answer,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down, and is about to drop this task too.
            Err(_) => std::future::pending().await,
        }
    }
}

fn partitions_of(response: &Response) -> Vec<usize> {
    let list = response.headers().get(PARTITIONS).and_then(|value| value.to_str().ok()).unwrap_or_default();
    list.split(',').filter_map(|number| number.parse().ok()).collect()
}

fn summarise(report: Report) -> Listed {
    let id = crate::reports::cluster_of(&report).to_owned();
    let incident = report.incident.filter(|incident| incident.state != "closed");
    let primary = report.fault_classification.and_then(|classes| classes.primary).filter(|_| incident.is_some());
    let summary = ClusterSummary {
        id,
        data_through: Some(report.data_through).filter(|time| !time.is_empty()),
        nodes: BTreeMap::new(),
        open_tags: report.signal_tags.iter().filter(|tag| tag.ended_at.is_none()).count(),
        severity: incident.as_ref().and_then(|incident| Severity::parse(&incident.severity)),
        incident: incident.map(|incident| incident.id),
        class: primary.map(|primary| primary.class),
        sources: BTreeMap::new(),
        signals: 0,
        undecidable_classes: Vec::new(),
    };
    Listed { summary, from: "last_report".into() }
}
