//! One cluster's state. The engine changes it, and a `View` reads it.

mod clock;
mod past;
pub(crate) mod signals;
pub(crate) mod sources;
mod view;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::journal::{Feed, Located, Silence};
use sigtag_proto::labels::Labels;

use crate::incident::Incidents;
use crate::manifest::Manifest;
use crate::nodes::Nodes;
use crate::promql::Store;
use crate::publisher::Publisher;
use crate::records::Records;
use crate::records::Stored;
use crate::settings::Setup;
use crate::tags::Board;
use clock::Lane;
use past::Attendance;
pub(crate) use past::UNJUDGED_STEPS;
use signals::{SignalState, Signals};
use sources::Sources;
pub(crate) use view::{Check, View};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Cluster {
    pub id: String,
    /// As a topology record gave it.
    pub declared_type: Option<String>,

    pub feeds: BTreeMap<Feed, Carrier>,
    /// The arrival time through which all of this cluster's input is in the journal.
    pub clock: Option<Millis>,
    /// The Prometheus replica that is followed, and its newest sample's time.
    pub replica: Option<(String, Millis)>,
    pub metric_lane: Lane,
    /// The step for which the store counts the series that are behind.
    pub awaited_step: Millis,
    pub record_lane: Lane,
    /// The newest step that had a record.
    pub last_record_step: Millis,
    pub was_ahead: bool,
    #[serde(with = "crate::packed")]
    pub store: Store,
    /// Ready values of open steps, by step and signal.
    pub ready: BTreeMap<Millis, BTreeMap<String, Vec<(Labels, f64)>>>,
    /// Records of open steps, by their time.
    pub pending: BTreeMap<Millis, Vec<Located>>,

    pub nodes: Nodes,
    pub sources: Sources,
    #[serde(default)]
    pub attendance: Attendance,
    pub signals: Signals,
    /// Histories that the present manifest does not define. A start under the wrong manifest must not cost weeks.
    pub dormant_signals: Vec<SignalState>,
    /// The event time at which the manifest last changed.
    pub adopted_at: Option<Millis>,
    pub records: Records,
    pub silences: BTreeMap<String, Silence>,

    /// The event time of the latest judgement.
    pub now: Option<Millis>,
    pub tags: Board,
    pub incidents: Incidents,
    pub publisher: Publisher,
}

/// A feed that brings this cluster's input.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Carrier {
    pub last_offset: Option<i64>,
    /// Whether a batch that ended at `last_offset` had records.
    pub had_records: bool,
    pub last_arrival: Millis,
    pub has_samples: bool,
}

impl Cluster {
    pub fn new(id: &str, manifest: &Manifest) -> Self {
        let mut cluster = Self { id: id.into(), ..Self::default() };
        cluster.adopt(manifest);
        cluster
    }

    /// Fits the state to a manifest other than the one that built it.
    pub fn adopt(&mut self, manifest: &Manifest) {
        self.signals.adopt(manifest, &mut self.dormant_signals);
        self.adopted_at = self.now;
    }

    pub fn view<'a>(&'a self, setup: Setup<'a>) -> View<'a> {
        View { cluster: self, setup, requested: None, stored: Stored::none() }
    }

    pub fn clock(&self) -> Millis {
        self.clock.unwrap_or(Millis::MIN)
    }

    /// For how much arrival time no input has come.
    pub fn quiet_for(&self) -> Millis {
        let last = self.feeds.values().map(|feed| feed.last_arrival).max();
        self.clock.zip(last).map_or(0, |(clock, last)| clock.saturating_sub(last))
    }

    pub fn raw_series(&self) -> usize {
        self.store.len()
    }

    /// The end of the newest step that was judged: for a cluster with metrics, the newest step of those.
    pub fn data_through(&self) -> Option<Millis> {
        self.metric_lane.closed().or(self.record_lane.closed())
    }
}
