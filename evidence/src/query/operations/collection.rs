//! How well the cluster's data was collected.

use serde::{Deserialize, Serialize};
use sigtag_proto::{DecidingRule, InstanceId, Source, SourceState, TagId, Timestamp, Window};
use sigtag_tagger::checks::{Period, source_state};
use sigtag_tagger::lookup::source_gap;

use super::context::{Context, MAX_ROWS, QueryResult, tags_in};

const MAX_INSTANCES: usize = 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum CollectionRow {
    Trouble(TroubleRow),
    Source(SourceRow),
}

/// A tag about the input, such as a silent node or a failed collector.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TroubleRow {
    pub source: Source,
    pub tag: TagId,
    pub summary: String,
    pub instance_count: usize,
    pub instances: Vec<InstanceId>,
    #[serde(flatten)]
    pub span: Window,
    pub excerpt: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SourceRow {
    pub source: Source,
    pub state: SourceState,
    pub summary: Option<String>,
    pub first_seen: Option<Timestamp>,
    pub last_seen: Option<Timestamp>,
    #[serde(flatten)]
    pub span: Window,
}

/// A row for each trouble with the input, then one for each source.
pub fn run(context: &Context) -> QueryResult<CollectionRow> {
    let Context { cluster, window, .. } = *context;
    let troubles = tags_in(cluster, window).filter(|tag| tag.rule == DecidingRule::Fact).map(|tag| TroubleRow {
        source: tag.source,
        tag: tag.id.clone(),
        summary: tag.notes.clone(),
        instance_count: tag.all_instances.len(),
        instances: tag.all_instances.iter().take(MAX_INSTANCES).cloned().collect(),
        span: Window::new(tag.started_at, tag.last_seen.max(tag.started_at)),
        excerpt: tag.excerpt.clone(),
    });
    let sources = cluster.manifest().data_sources.iter().map(|&source| SourceRow {
        source,
        state: source_state(cluster, source, Period::Window(window)),
        summary: source_gap(cluster, source, window).map(|gap| gap.message),
        first_seen: cluster.sources.flow(source).map(|flow| flow.oldest),
        last_seen: cluster.sources.flow(source).map(|flow| flow.newest),
        span: window,
    });
    let rows = troubles.map(CollectionRow::Trouble).chain(sources.map(CollectionRow::Source)).collect();
    QueryResult::new(rows, context.limit.unwrap_or(MAX_ROWS), None, |row| row)
}
