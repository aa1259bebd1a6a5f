//! The one way to ask sigtag something. HTTP, MCP, the command line and the web pages are adapters over [`Api`].
//!
//! A question about a cluster is a [`Call`]: a request, the type of its answer, and a function over the cluster's
//! snapshot. An `Api` only has to get that function to the snapshot, so access checks, forwarding between replicas and
//! the remote form are each written once, for all calls. Every method blocks.

pub mod calls;
mod error;
mod fleet;
mod payload;
mod span;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sigtag_proto::{ClusterId, Report};
use sigtag_tagger::{Engine, Snapshot};

pub use self::error::{ApiError, ErrorKind};
pub use self::fleet::{AnsweredBy, ListedCluster, NewSilence, ShownSilence, SilenceState};
pub use self::payload::{Payload, Recorded, TablePage};
pub use self::span::{Span, read_time};
use crate::archive::{Archive, NoArchive};
use crate::skill::Pack;

/// A question about one cluster. It only reads, so whoever may read the cluster may ask it.
pub trait Call: Serialize + DeserializeOwned + Send + 'static {
    /// The last part of its path, `POST /api/v1/clusters/{id}/calls/NAME`.
    const NAME: &str;
    /// Whether an answer may take so much memory that a daemon should make one at a time.
    const IS_LARGE: bool = false;

    /// Any type that serde can write as JSON and read back will do.
    type Answer: Payload + Send + 'static;

    /// Runs where the cluster's engine is, without its lock.
    fn answer(self, cluster: &Snapshot, archive: &dyn Archive) -> Result<Self::Answer, ApiError>;
}

/// What a daemon, a state folder and replayed files can all answer.
pub trait Api {
    fn ask<C: Call>(&self, cluster: &str, call: C) -> Result<C::Answer, ApiError>;

    /// The clusters that the caller may see, in order.
    fn cluster_ids(&self) -> Result<Vec<ClusterId>, ApiError>;
}

/// What needs a running daemon: it is about the whole fleet, or changes something.
pub trait DaemonApi: Api {
    /// In order of id. Unlike [`Api::cluster_ids`], it works out what each cluster's data can decide.
    fn clusters(&self) -> Result<Vec<ListedCluster>, ApiError>;

    /// The cluster's present report or, while its owner is away, the last one that was published.
    fn present_report(&self, cluster: &str) -> Result<(Report, AnsweredBy), ApiError>;

    /// Makes the report on a window, and sends it to subscribers too.
    fn publish(&self, cluster: &str, span: Span) -> Result<Report, ApiError>;

    fn skill(&self) -> Result<Pack, ApiError>;

    /// The JSON `{"columns": [...], "rows": [{...}]}`.
    fn sql(&self, statement: String) -> Result<Vec<u8>, ApiError>;

    /// Those that have not ended, by cluster and id.
    fn silences(&self) -> Result<Vec<ShownSilence>, ApiError>;

    fn add_silence(&self, silence: NewSilence) -> Result<ShownSilence, ApiError>;

    fn expire_silence(&self, id: &str) -> Result<ShownSilence, ApiError>;
}

/// From memory alone. Where records have left it, the answers say so.
impl Api for Engine {
    fn ask<C: Call>(&self, cluster: &str, call: C) -> Result<C::Answer, ApiError> {
        match self.cluster(cluster) {
            Some(snapshot) => call.answer(snapshot, &NoArchive),
            None => Err(ApiError::no_cluster(cluster, &self.cluster_ids()?)),
        }
    }

    fn cluster_ids(&self) -> Result<Vec<ClusterId>, ApiError> {
        Ok(self.clusters().map(|cluster| cluster.id.clone()).collect())
    }
}
