//! TiCDC's changefeeds, as their signals show them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_proto::{SignalId, Source, TagId, Unit, Window};
use sigtag_tagger::lookup::{Gap, GapCode, is_same_subject};
use sigtag_tidb::TICDC;

use super::context::{Context, QueryResult, Rounded, rounded, scope_of};
use super::history::HistoryReader;
use crate::query::contract::Scope;
use crate::query::error::{QueryError, no_such};
use crate::query::written::Aggregate;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChangefeedRow {
    pub changefeed_id: Arc<str>,
    pub tags: BTreeSet<TagId>,
    #[serde(flatten)]
    pub span: Window,
    pub signals: BTreeMap<SignalId, SignalSummary>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignalSummary {
    pub last: Rounded,
    pub max: Rounded,
    pub unit: Unit,
}

/// Those with tags come first.
pub fn run(context: &Context) -> Result<QueryResult<ChangefeedRow>, QueryError> {
    let Context { cluster, window, ref target, .. } = *context;
    let (mut history, tags) = (HistoryReader::new(context), context.tags_by_member());
    let (mut feeds, mut known) = (BTreeMap::new(), BTreeSet::new());
    for state in cluster.signals.iter().filter(|state| scope_of(cluster.definition(state)) == Scope::Changefeed) {
        known.extend(state.detector.subjects().cloned());
        for (name, points) in history.read(state, &[window]).into_iter().flatten() {
            let feed = feeds.entry(name.clone()).or_insert_with(|| ChangefeedRow {
                tags: tags.get(&*name).cloned().unwrap_or_default(),
                changefeed_id: name,
                span: points.span(),
                signals: BTreeMap::new(),
            });
            let [last, max] = [Aggregate::Last, Aggregate::Max].map(|aggregate| rounded(points.aggregate(aggregate)));
            let summary = SignalSummary { last, max, unit: cluster.definition(state).spec.unit };
            feed.signals.insert(state.name.clone(), summary);
            feed.span = feed.span.hull(points.span());
        }
    }
    known.extend(feeds.keys().cloned());
    let mut feeds: Vec<ChangefeedRow> = feeds.into_values().collect();

    let mut gap = history.gap(Source::Metrics, window, feeds.iter().map(|feed| feed.span.start).min());
    if known.is_empty() && !cluster.manifest().components.is_server(TICDC) {
        gap = Some(Gap::partial(GapCode::ChannelUnavailable, "the catalogue has no changefeeds"));
    } else if known.is_empty() && cluster.lacks(TICDC) {
        let message = "no metrics come from TiCDC: that is no proof that a changefeed is well, or that there is none";
        gap.get_or_insert(Gap::partial(GapCode::NotConfigured, message));
    }
    if let Some(wanted) = target.changefeed {
        if !known.is_empty() && !known.iter().any(|name| is_same_subject(name, wanted)) {
            return Err(no_such("changefeed", wanted, known));
        }
        feeds.retain(|feed| is_same_subject(&feed.changefeed_id, wanted));
    }
    feeds.sort_by_key(|feed| feed.tags.is_empty());
    Ok(QueryResult::new(feeds, context.limit.unwrap_or(20), gap, |feed| feed))
}
