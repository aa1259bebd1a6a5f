//! Keeps a cluster-limited sender's input from other clusters. It stands before the router, so that refused input
//! takes none of their places and leaves no trace in its caches.

use sigtag_evidence::api::ApiError;
use sigtag_proto::{Labels, LogLine, Millis, Origin, Payload, Reason, Rejection, SeriesSlot, Sink, Stamp};
use sigtag_tagger::labelled_cluster;

use super::Caller;

const REFUSED: SeriesSlot = SeriesSlot(u32::MAX);

pub struct ClusterFilter<'a> {
    sink: &'a mut dyn Sink,
    caller: &'a Caller,
    transport: &'a Origin,
    cluster_labels: &'a [String],
    /// The token's name, then a series' key. The router would otherwise know series that another sender declared.
    key: Vec<u8>,
    name_bytes: usize,
    first_denial: Option<ApiError>,
    refused: u64,
}

impl<'a> ClusterFilter<'a> {
    pub fn new(sink: &'a mut dyn Sink, caller: &'a Caller, transport: &'a Origin, labels: &'a [String]) -> Self {
        let key = format!("\0{}\0", caller.name()).into_bytes();
        let name_bytes = key.len();
        Self { sink, caller, transport, cluster_labels: labels, key, name_bytes, first_denial: None, refused: 0 }
    }

    /// Why items were refused, and how many.
    pub fn refused(self) -> Option<(Rejection, u64)> {
        let denial = self.first_denial?;
        (self.refused > 0).then(|| (Rejection::new(Reason::Forbidden, denial), self.refused))
    }

    /// `named` is the cluster that the item names itself. An item without any cluster is left for the router to refuse.
    fn admits(&mut self, named: Option<&str>) -> bool {
        let cluster = named.or(self.transport.cluster.as_deref());
        let Some(cluster) = cluster.filter(|cluster| !self.caller.may_see(cluster)) else { return true };
        if self.first_denial.is_none() {
            self.first_denial = self.caller.require_cluster(cluster).err();
        }
        false
    }

    /// Keeps a bad item from counting in the report of a cluster that is not the caller's.
    pub fn confine(&self, mut rejection: Rejection) -> Rejection {
        let is_foreign = |cluster: Option<&str>| cluster.is_some_and(|cluster| !self.caller.may_see(cluster));
        rejection.item.take_if(|item| {
            let labelled = item.labels.as_ref().and_then(|labels| labelled_cluster(labels, self.cluster_labels));
            is_foreign(labelled) || is_foreign(item.origin.cluster.as_deref())
        });
        rejection
    }

    fn admits_record(&mut self, origin: &Origin) -> bool {
        let is_admitted = self.admits(origin.cluster.as_deref());
        self.refused += u64::from(!is_admitted);
        is_admitted
    }

    fn set_key(&mut self, key: &[u8]) {
        self.key.truncate(self.name_bytes);
        self.key.extend_from_slice(key);
    }
}

impl Sink for ClusterFilter<'_> {
    fn wants(&mut self, metric: &[u8]) -> bool {
        self.sink.wants(metric)
    }

    fn known(&mut self, key: &[u8]) -> Option<SeriesSlot> {
        self.set_key(key);
        self.sink.known(&self.key)
    }

    fn declare(&mut self, key: &[u8], labels: Labels) -> SeriesSlot {
        if !self.admits(labelled_cluster(&labels, self.cluster_labels)) {
            return REFUSED;
        }
        self.set_key(key);
        self.sink.declare(&self.key, labels)
    }

    fn sample(&mut self, series: SeriesSlot, at: Millis, value: f64) {
        match series {
            REFUSED => self.refused += 1,
            _ => self.sink.sample(series, at, value),
        }
    }

    fn log(&mut self, origin: &Origin, line: &LogLine<'_>) {
        if self.admits_record(origin) {
            self.sink.log(origin, line);
        }
    }

    fn undated(&mut self, origin: &Origin, line: &LogLine<'_>, stamp: Stamp) -> Result<(), Rejection> {
        if self.admits_record(origin) { self.sink.undated(origin, line, stamp) } else { Ok(()) }
    }

    fn envelope(&mut self, offset: Option<i64>, time: &[u8]) {
        self.sink.envelope(offset, time);
    }

    fn record(&mut self, origin: &Origin, at: Millis, payload: Payload) {
        if self.admits_record(origin) {
            self.sink.record(origin, at, payload);
        }
    }

    fn reject(&mut self, rejection: Rejection) {
        let rejection = self.confine(rejection);
        self.sink.reject(rejection);
    }
}
