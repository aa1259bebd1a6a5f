//! Statements from TopSQL and the slow log: the heaviest, or one in detail.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sigtag_proto::{BACKOFF_TYPES, InstanceId, Timestamp, Window, non_empty};
use sigtag_tagger::lookup::{self, Gap, GapCode, StatementUsage, is_same_digest};
use sigtag_tidb::{SLOW_QUERY, TOP_SQL};

use super::context::{Context, QueryResult, Rounded, rounded};
use crate::query::error::{QueryError, invalid};

/// The slow log's number for how many seconds a statement took.
pub const QUERY_TIME: &str = "query_time";
const MAX_LISTED: usize = 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StatementRow {
    pub sql_digest: String,
    pub plan_digest: Option<String>,
    /// What `value` is a share of.
    pub metric_name: String,
    pub value: Rounded,
    pub cpu_ms: Rounded,
    pub executions: Rounded,
    pub slow_runs: u64,
    pub slow_seconds: Rounded,
    pub longest_seconds: Rounded,
    pub keys_scanned: Rounded,
    pub slowest_store: Option<InstanceId>,
    #[serde(flatten)]
    pub span: Window,
    pub excerpt: Option<String>,
    #[serde(flatten)]
    pub detail: Option<Box<StatementDetail>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StatementDetail {
    pub read_keys: Rounded,
    pub write_keys: Rounded,
    pub instance_count: usize,
    pub instances: Vec<InstanceId>,
    pub plan_count: usize,
    pub plan_digests: Vec<String>,
    pub slowest_run: Option<SlowRun>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SlowRun {
    pub at: Timestamp,
    pub instance_id: InstanceId,
    pub backoff_types: Vec<String>,
    /// Every measurement of the entry, in the slow log's order.
    #[serde(flatten)]
    pub numbers: Map<String, Value>,
}

pub fn heaviest(context: &Context) -> Result<QueryResult<StatementRow>, QueryError> {
    ranked(context, row)
}

pub fn detail(context: &Context) -> Result<QueryResult<StatementRow>, QueryError> {
    if context.target.sql_digest.is_none() && context.target.plan_digest.is_none() {
        return invalid(
            "give a `sql_digest` or a `plan_digest`, which workload_query topk_rank lists; or another `channel`",
        );
    }
    ranked(context, |statement| StatementRow { detail: Some(detail_of(statement).into()), ..row(statement) })
}

fn ranked(
    context: &Context,
    row: fn(&StatementUsage) -> StatementRow,
) -> Result<QueryResult<StatementRow>, QueryError> {
    let Context { cluster, window, .. } = *context;
    let declared = cluster.manifest().statement_sources();
    context.check_signal_source(&declared)?;
    if declared.is_empty() {
        let gap = Gap::partial(GapCode::ChannelUnavailable, "the catalogue declares no records of statements");
        return Ok(QueryResult::nothing(Some(gap)));
    }
    let sources = context.signal().map_or(declared, |signal| vec![signal.source()]);
    let archived = context.archived(&cluster.manifest().statement_sources());
    let mut statements = lookup::top_statements(cluster, &archived, window, context.selection());
    if let Some(wanted) = context.target.plan_digest {
        statements.retain(|statement| plans_of(statement).iter().any(|plan| is_same_digest(plan, wanted)));
    }

    let gap = lookup::gap(cluster, &archived, &sources, window);
    let mut result = QueryResult::new(statements, context.limit.unwrap_or(10), gap, |statement| row(&statement));
    if result.gap.is_none()
        && let Some(absent) = sources.iter().find(|source| !cluster.sources.is_configured(**source))
    {
        result.note(format!("the cluster sends no {absent}"));
    }
    if result.rows.is_empty() {
        result.note("only the heaviest and the slow statements are seen: absence clears none");
    }
    Ok(result)
}

fn plans_of<'a>(statement: &StatementUsage<'a>) -> BTreeSet<&'a str> {
    statement.records().filter_map(|stored| non_empty(&stored.record.variant)).collect()
}

fn top_sql_sum(statement: &StatementUsage, number: &str) -> Rounded {
    rounded(statement.kinds.get(&TOP_SQL)?.sum(number))
}

fn row(statement: &StatementUsage) -> StatementRow {
    // The first kind gives the share. Under TiDB's catalogue that is TopSQL, wherever it has the statement.
    let (&source, usage) = statement.kinds.first_key_value().expect("a statement has records");
    let slow_log = statement.kinds.get(&SLOW_QUERY);
    let slow_log_sum = |number| rounded(slow_log.map_or(0.0, |usage| usage.sum(number)));
    let slowest = slow_log.map(|usage| &usage.heaviest.record);
    let plan = slowest.and_then(|run| non_empty(&run.variant)).or_else(|| plans_of(statement).pop_first());
    StatementRow {
        sql_digest: statement.digest.into(),
        plan_digest: plan.map(String::from),
        metric_name: match source {
            TOP_SQL => "cpu_share".into(),
            SLOW_QUERY => "slow_time_share".into(),
            other => format!("{other}_share"),
        },
        value: rounded(usage.share),
        cpu_ms: top_sql_sum(statement, "cpu_ms"),
        executions: top_sql_sum(statement, "executions"),
        slow_runs: slow_log.map_or(0, |usage| usage.count()),
        slow_seconds: slow_log_sum(QUERY_TIME),
        longest_seconds: slowest.and_then(|run| rounded(run.amount(QUERY_TIME))),
        keys_scanned: slow_log_sum("total_keys"),
        slowest_store: slowest.and_then(|run| non_empty(&run.peer)).map(Into::into),
        span: statement.records().fold(Window::at(usage.heaviest.at), |span, stored| span.hull(stored.span())),
        excerpt: statement.text.map(String::from),
        detail: None,
    }
}

fn detail_of(statement: &StatementUsage) -> StatementDetail {
    let nodes: BTreeSet<_> = statement.records().filter_map(|stored| stored.instance.as_ref()).collect();
    let plans = plans_of(statement);
    StatementDetail {
        read_keys: top_sql_sum(statement, "read_keys"),
        write_keys: top_sql_sum(statement, "write_keys"),
        instance_count: nodes.len(),
        instances: nodes.into_iter().take(MAX_LISTED).cloned().collect(),
        plan_count: plans.len(),
        plan_digests: plans.into_iter().take(MAX_LISTED).map(String::from).collect(),
        slowest_run: statement.kinds.get(&SLOW_QUERY).map(|usage| usage.heaviest).map(|run| SlowRun {
            at: run.at,
            instance_id: run.instance_name().into(),
            backoff_types: run.record.list(BACKOFF_TYPES).map(String::from).collect(),
            numbers: run.record.numbers.iter().map(|(name, value)| (name.into(), rounded(value).into())).collect(),
        }),
    }
}
