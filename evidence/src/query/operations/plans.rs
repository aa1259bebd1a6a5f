//! Statements' execution plans, from the slow log.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::{InstanceId, ReportedOperator, Timestamp};
use sigtag_tagger::lookup::{self, is_same_digest};
use sigtag_tagger::records::StoredRecord;
use sigtag_tidb::SLOW_QUERY;

use super::context::{Context, QueryResult, Rounded, rounded};
use super::statements::QUERY_TIME;

const MAX_OPERATORS: usize = 100;

/// One plan of one statement, with the figures of its slowest run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlanRow {
    pub sql_digest: String,
    pub plan_digest: String,
    pub at: Timestamp,
    pub instance_id: InstanceId,
    pub query_time: Rounded,
    pub slow_runs: u64,
    pub slow_seconds: Rounded,
    pub pseudo_statistics: bool,
    pub excerpt: String,
    pub operators: Vec<ReportedOperator>,
    pub omitted_operators: usize,
}

struct Runs<'a> {
    count: u64,
    seconds: f64,
    slowest: &'a StoredRecord,
}

/// The plan that took most time comes first.
pub fn run(context: &Context) -> QueryResult<PlanRow> {
    let Context { cluster, window, ref target, .. } = *context;
    let archived = context.archived(&[SLOW_QUERY]);
    let fits = |digest: &str, wanted: Option<&str>| wanted.is_none_or(|wanted| is_same_digest(digest, wanted));
    let mut plans: BTreeMap<(&str, &str), Runs> = BTreeMap::new();
    for stored in lookup::statement_records(cluster, &archived, SLOW_QUERY, window, context.selection()) {
        let run = &stored.record;
        if run.plan.is_empty()
            || stored.is_mixed()
            || !fits(&run.subject, target.sql_digest)
            || !fits(&run.variant, target.plan_digest)
        {
            continue;
        }
        let runs =
            plans.entry((&run.subject, &run.variant)).or_insert(Runs { count: 0, seconds: 0.0, slowest: stored });
        runs.count += stored.count();
        runs.seconds += stored.sum(QUERY_TIME);
        if run.amount(QUERY_TIME) > runs.slowest.record.amount(QUERY_TIME) {
            runs.slowest = stored;
        }
    }
    let mut plans: Vec<Runs> = plans.into_values().collect();
    plans.sort_by(|left, right| right.seconds.total_cmp(&left.seconds));

    let gap = lookup::gap(cluster, &archived, &[SLOW_QUERY], window);
    let mut result = QueryResult::new(plans, context.limit.unwrap_or(3), gap, row);
    if result.rows.is_empty() {
        result.note("plans come from the slow log, so a statement that was never slow has none");
    }
    result
}

fn row(Runs { count, seconds, slowest }: Runs) -> PlanRow {
    let run = &slowest.record;
    PlanRow {
        sql_digest: run.subject.to_string(),
        plan_digest: run.variant.to_string(),
        at: slowest.at,
        instance_id: slowest.instance_name().into(),
        query_time: rounded(run.amount(QUERY_TIME)),
        slow_runs: count,
        slow_seconds: rounded(seconds),
        pseudo_statistics: run.labels.get("pseudo_statistics").is_some(),
        excerpt: run.excerpt.clone(),
        operators: run.plan.iter().take(MAX_OPERATORS).map(Into::into).collect(),
        omitted_operators: run.plan.len().saturating_sub(MAX_OPERATORS),
    }
}
