//! Log lines, one by one or grouped by their template.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use sigtag_proto::{Component, InstanceId, Level, Source, Timestamp, VALUE, Window, non_empty};
use sigtag_tagger::Snapshot;
use sigtag_tagger::lookup::{self, LogGroup};
use sigtag_tagger::records::StoredRecord;
use sigtag_tidb::TICDC;

use super::context::{Context, QueryResult, Rounded, as_name, rounded};
use crate::query::error::{QueryError, no_such};
use crate::query::written::Query;

#[derive(Debug, Clone)]
pub struct LogSlice {
    lowest_level: Level,
    pattern: Option<String>,
    is_grouped: bool,
}

impl LogSlice {
    pub const ALL: Self = Self { lowest_level: Level::Debug, pattern: None, is_grouped: false };

    pub fn grouped(lowest_level: Level) -> Self {
        Self { lowest_level, pattern: None, is_grouped: true }
    }

    pub fn read_options(&mut self, cluster: &Snapshot, query: &Query) -> Result<(), QueryError> {
        if let Some(word) = &query.level {
            let level = if word.eq_ignore_ascii_case("warning") { Some(Level::Warn) } else { Level::parse(word) };
            self.lowest_level =
                level.ok_or_else(|| QueryError("`level` is debug, info, warn, error or fatal".into()))?;
        }
        let patterns = &cluster.manifest().patterns;
        if let Some(name) = query.pattern.as_ref().filter(|name| !patterns.contains_key(*name)) {
            return Err(no_such("log pattern", name, patterns.keys()));
        }
        self.pattern.clone_from(&query.pattern);
        self.is_grouped = query.group.unwrap_or(self.is_grouped);
        Ok(())
    }
}

/// A line, or a group of lines with its latest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LineRow {
    #[serde(flatten)]
    pub group: Option<LineGroup>,
    pub at: Timestamp,
    pub instance_id: InstanceId,
    pub component: Component,
    pub level: Level,
    pub pattern: Option<String>,
    pub subject: Option<String>,
    pub value: Rounded,
    /// How many records the row stands for, if more than one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stands_for: Option<u64>,
    pub excerpt: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LineGroup {
    pub count: u64,
    pub instance_count: usize,
    #[serde(flatten)]
    pub span: Window,
}

pub fn run(context: &Context, slice: &LogSlice) -> Result<QueryResult<LineRow>, QueryError> {
    context.check_signal_source(&[Source::Logs])?;
    let Context { cluster, window, ref target, .. } = *context;
    let (archived, limit) = (context.archived(&[Source::Logs]), context.limit.unwrap_or(20));
    let component = target.component.or(target.changefeed.map(|_| TICDC));
    let mut lines = lookup::log_lines(cluster, &archived, window, (component, slice.lowest_level), context.selection());
    if let Some(pattern) = &slice.pattern {
        lines.retain(|line| line.record.name == *pattern);
    }
    let gap = if lines.is_empty() {
        lookup::log_gap(cluster, &archived, window, component, target.node.as_deref())
    } else {
        lookup::gap(cluster, &archived, &[Source::Logs], window)
    };

    let mut result = if slice.is_grouped {
        QueryResult::new(LogGroup::all(lines), limit, gap, |LogGroup { latest, count, span, nodes }| LineRow {
            group: Some(LineGroup { count, instance_count: nodes.len(), span }),
            stands_for: None,
            ..row(latest)
        })
    } else {
        // The limit keeps the worst and the newest, which are then shown in order.
        lines.sort_by_key(|line| Reverse((line.record.level, line.at)));
        let mut result = QueryResult::new(lines, limit, gap, row);
        result.rows.sort_by_key(|row| row.at);
        result
    };
    result.note("only errors, and lines that match a pattern of the manifest, are kept");
    if result.rows.is_empty() && target.changefeed.is_some() {
        result.note("no line names this changefeed: check its id against the channel task_state");
    }
    Ok(result)
}

fn row(line: &StoredRecord) -> LineRow {
    let record = &line.record;
    LineRow {
        group: None,
        at: line.at,
        instance_id: line.instance_name().into(),
        component: line.component,
        level: record.level.unwrap_or(Level::Error),
        pattern: non_empty(&record.name).map(String::from),
        subject: as_name(&record.subject),
        value: record.numbers.get(VALUE).and_then(rounded),
        stands_for: line.folded.as_ref().map(|folded| folded.count),
        excerpt: record.excerpt.clone(),
    }
}
