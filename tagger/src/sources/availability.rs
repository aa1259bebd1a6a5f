//! When each source brought data, and when it was in trouble for another reason than silence.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::{HOUR, Millis, Source, SourceState, Timestamp, Window};

use crate::intervals::{Extent, IntervalSet};
use crate::settings::ClusterConfig;

/// A source of rare records is taken to be connected for this long around each.
pub(crate) const RARE_RECORD_REACH: Millis = HOUR;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SourceAvailability {
    heard: BTreeMap<Source, IntervalSet>,
    troubled: BTreeMap<(Source, SourceState), IntervalSet>,
}

impl SourceAvailability {
    /// For metrics `at` is a step that was judged, and otherwise a record's time.
    pub(crate) fn hear(&mut self, source: Source, at: Timestamp, config: &ClusterConfig) {
        let reach = match source {
            Source::Metrics => config.step(),
            _ => config.silent_after(source).unwrap_or(RARE_RECORD_REACH),
        };
        self.heard.entry(source).or_default().note(at, reach);
    }

    pub(crate) fn note_trouble(&mut self, source: Source, state: SourceState, at: Timestamp, step: Millis) {
        self.troubled.entry((source, state)).or_default().note(at, step);
    }

    /// The stretches in which the source brought data, oldest first.
    pub(crate) fn heard(&self, source: Source) -> impl DoubleEndedIterator<Item = Window> {
        self.heard.get(&source).into_iter().flat_map(IntervalSet::iter)
    }

    /// For how much of the window the source was in this state.
    pub(crate) fn trouble(&self, source: Source, state: SourceState, window: Window, step: Millis) -> Extent {
        self.troubled.get(&(source, state)).map_or(Extent::Nothing, |intervals| intervals.extent(window, step))
    }
}
