//! The times about which unusable files and undated crashes might have told. Nothing is called normal in them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::{Source, Timestamp, Unread, Window};

use super::{Cause, Sources};
use crate::manifest::Signal;

/// By source, cause and, where it is known, metric.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct UnreadSpans(BTreeMap<(Source, Cause, Option<String>), Window>);

impl UnreadSpans {
    pub fn last(&self, source: Source, cause: Cause) -> Option<Timestamp> {
        self.0.iter().filter(|(key, _)| (key.0, key.1) == (source, cause)).map(|(_, span)| span.end).max()
    }
}

impl Sources {
    /// Keeps an item that was just counted under `cause` in the reports for all of its span.
    pub(crate) fn note_unread(&mut self, at: Timestamp, cause: Cause, unread: &Unread) {
        let span = Window::new(at, Timestamp::from_millis(unread.until).max(at));
        let known = self.unread.0.entry((unread.source, cause, unread.metric.clone())).or_insert(span);
        *known = known.hull(span);
        self.note_example(unread.source, cause, &unread.detail);
    }

    pub(crate) fn has_any_unread(&self, window: Window) -> bool {
        self.unread.0.values().any(|span| span.overlaps(window))
    }

    /// Whether input that the signal might have read during the window is among the unread.
    pub(crate) fn has_unread(&self, signal: &Signal, window: Window) -> bool {
        let reads = |metric: &String| signal.query.iter().any(|query| query.metrics().any(|name| name == metric));
        self.unread.0.iter().any(|((source, _, metric), span)| {
            *source == signal.source() && span.overlaps(window) && metric.as_ref().is_none_or(reads)
        })
    }
}
