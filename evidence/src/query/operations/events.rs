//! Events: those that were sent, and those derived from logs and metrics.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sigtag_proto::{Component, InstanceId, Source, Timestamp, Window, non_empty};
use sigtag_tagger::Snapshot;
use sigtag_tagger::lookup::{self, Archived, Gap, Selection};
use wildmatch::WildMatch;

use super::context::{Context, QueryResult};
use crate::query::error::QueryError;

const MAX_OTHER_KINDS: usize = 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EventRow {
    pub at: Timestamp,
    pub kind: String,
    pub component: Component,
    pub instance_id: Option<InstanceId>,
    /// How many records the row stands for, if more than one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stands_for: Option<u64>,
    pub excerpt: Option<String>,
}

/// `restart` also names `crash_restart`, and `*` stands for any text.
pub fn is_of_kind(kind: &str, wanted: &str) -> bool {
    WildMatch::new_case_insensitive(wanted).matches(kind)
        || kind.split('_').any(|word| word.eq_ignore_ascii_case(wanted))
}

pub fn run(context: &Context, kinds: &[String]) -> Result<QueryResult<EventRow>, QueryError> {
    context.check_signal_source(&[Source::Events])?;
    let (cluster, window, Selection { node, signal, .. }) = (context.cluster, context.window, context.selection());
    let mut events = lookup::events(cluster, window);
    let all_kinds: BTreeSet<&str> = events.iter().map(|event| event.record.name.as_str()).collect();
    events.retain(|event| {
        (kinds.is_empty() || kinds.iter().any(|kind| is_of_kind(&event.record.name, kind)))
            && node.is_none_or(|node| event.instance_name() == node)
            && signal.is_none_or(|signal| signal.counts(event))
    });
    let gap = coverage_gap(cluster, window)
        .or_else(|| lookup::storage_gap(cluster, &Archived::default(), Source::Events, window));
    let mut result = QueryResult::new(events, context.limit.unwrap_or(50), gap, |event| EventRow {
        at: event.at,
        kind: event.record.name.to_string(),
        component: event.component,
        instance_id: event.instance.clone(),
        stands_for: event.folded.as_ref().map(|folded| folded.count),
        excerpt: non_empty(&event.record.excerpt).map(String::from),
    });
    if lookup::source_gap(cluster, Source::Events, window).is_some() {
        result.note("no feed of events covers the window: these are the ones that logs and metrics show");
    }
    if result.rows.is_empty() && !all_kinds.is_empty() {
        result.note(format!("the window has other events: {}", all_kinds.iter().take(MAX_OTHER_KINDS).join(", ")));
    }
    Ok(result)
}

/// Logs and metrics tell of events too, so there is a gap only if each source has one. The mildest is given.
fn coverage_gap(cluster: &Snapshot, window: Window) -> Option<Gap> {
    let sources = [Source::Events, Source::Logs, Source::Metrics].into_iter();
    let configured = sources.filter(|source| cluster.sources.is_configured(*source));
    let gaps: Option<Vec<Gap>> = configured.map(|source| lookup::source_gap(cluster, source, window)).collect();
    gaps?.into_iter().min_by_key(|gap| gap.is_total)
}
