//! One cluster's state. `accept` takes its input, `steps` decides when to judge it, and a `View` reads the result.

mod accept;
mod clock;
pub(crate) mod nodes;
mod past;
mod playback;
mod runs;
pub(crate) mod signals;
pub(crate) mod sources;
mod steps;
mod view;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::journal::{Feed, Located, Silence};
use sigtag_proto::labels::Labels;

use crate::incident::Incidents;
use crate::manifest::Manifest;
use crate::promql::Store;
use crate::query::Stored;
use crate::records::Records;
use crate::report::Publisher;
use crate::settings::{Profile, Settings};
use crate::tags::Board;
use clock::Lane;
pub use clock::step_end;
use nodes::Nodes;
use past::Attendance;
pub(crate) use past::UNJUDGED_STEPS;
pub(crate) use runs::{Extent, Runs};
use signals::{SignalState, Signals};
use sources::Sources;
pub(crate) use view::{Check, View};

/// What a cluster is judged by. It is configuration, so it is not part of a checkpoint.
#[derive(Clone, Copy)]
pub(crate) struct Setup<'a> {
    pub manifest: &'a Manifest,
    pub settings: &'a Settings,
    pub profile: &'a Profile,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Cluster {
    pub id: String,
    /// As a topology record gave it.
    pub declared_type: Option<String>,

    feeds: BTreeMap<Feed, Carrier>,
    /// The arrival time through which all of this cluster's input is in the journal.
    clock: Option<Millis>,
    /// The Prometheus replica that is followed, and its newest sample's time.
    replica: Option<(String, Millis)>,
    metric_lane: Lane,
    /// The step for which the store counts the series that are behind.
    awaited_step: Millis,
    record_lane: Lane,
    /// The newest step that had a record.
    last_record_step: Millis,
    was_ahead: bool,
    #[serde(with = "crate::checkpoint::packed")]
    store: Store,
    /// Ready values of open steps, by step and signal.
    ready: BTreeMap<Millis, BTreeMap<String, Vec<(Labels, f64)>>>,
    /// Records of open steps, by their time.
    pending: BTreeMap<Millis, Vec<Located>>,

    pub nodes: Nodes,
    pub sources: Sources,
    #[serde(default)]
    attendance: Attendance,
    pub signals: Signals,
    /// Histories that the present manifest does not define. A start under the wrong manifest must not cost weeks.
    dormant_signals: Vec<SignalState>,
    /// The event time at which the manifest last changed.
    adopted_at: Option<Millis>,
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
struct Carrier {
    last_offset: Option<i64>,
    /// Whether a batch that ended at `last_offset` had records.
    had_records: bool,
    last_arrival: Millis,
    has_samples: bool,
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
