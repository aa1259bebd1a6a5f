//! The records behind a signal, for a declared kind that has no row of its own.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sigtag_proto::{Component, InstanceId, Source, Timestamp, non_empty};
use sigtag_tagger::lookup;

use super::context::{Context, QueryResult, Rounded, as_name, rounded};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordRow {
    pub at: Timestamp,
    pub instance_id: Option<InstanceId>,
    pub component: Component,
    pub name: Option<String>,
    pub subject: Option<String>,
    pub numbers: BTreeMap<String, Rounded>,
    /// How many records the row stands for, if more than one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stands_for: Option<u64>,
    pub excerpt: Option<String>,
}

/// The limit keeps the newest, which are then shown in order.
pub fn run(context: &Context, source: Source) -> QueryResult<RecordRow> {
    let Context { cluster, window, .. } = *context;
    let archived = context.archived(&[source]);
    let records = lookup::statement_records(cluster, &archived, source, window, context.selection());
    let records = records.sorted_by_key(|stored| Reverse(stored.at)).collect();
    let gap = lookup::gap(cluster, &archived, &[source], window);
    let mut result = QueryResult::new(records, context.limit.unwrap_or(20), gap, |stored| RecordRow {
        at: stored.at,
        instance_id: stored.instance.clone(),
        component: stored.component,
        name: as_name(&stored.record.name),
        subject: as_name(&stored.record.subject),
        numbers: stored.record.numbers.iter().map(|(name, value)| (name.into(), rounded(value))).collect(),
        stands_for: stored.folded.as_ref().map(|folded| folded.count),
        excerpt: non_empty(&stored.record.excerpt).map(String::from),
    });
    result.rows.sort_by_key(|row| row.at);
    result
}
