//! Statements from TopSQL and the slow log: the heaviest, one in detail, and their plans.

use std::collections::{BTreeMap, BTreeSet};

use sigtag_proto::record::SlowQuery;
use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::Source;

use super::answer::{Found, Row, rounded, row, timed};
use super::asked::Asked;
use super::contract::Operator;
use super::{QueryError, Selection, invalid};
use crate::cluster::View;
use crate::records::Kept;
use crate::records::{number, operator};
use crate::time::Window;

pub(crate) const STATEMENT_SOURCES: [Source; 2] = [Source::TopSql, Source::SlowQuery];
const MAX_OPERATORS: usize = 100;
const MAX_LISTED: usize = 10;

/// Text for people shows only a digest's first digits, and those name it too.
pub(super) fn is_same_digest(digest: &str, wanted: &str) -> bool {
    const SHORTEST: usize = 8;
    let compared = if wanted.len() < SHORTEST { Some(digest) } else { digest.get(..wanted.len()) };
    compared.is_some_and(|own| own.eq_ignore_ascii_case(wanted))
}

/// What one statement, or one of its plans, used during a window.
#[derive(Debug, Default)]
pub(crate) struct Statement<'a> {
    pub digest: &'a str,
    pub text: Option<&'a str>,
    /// Its part of the CPU time in TopSQL.
    pub cpu_share: Option<f64>,
    cpu_ms: f64,
    executions: f64,
    read_keys: f64,
    write_keys: f64,
    pub slow_runs: u64,
    slow_seconds: f64,
    /// Its part of the time in the slow log.
    slow_share: f64,
    pub keys_scanned: f64,
    pub slowest: Option<&'a Kept<SlowQuery>>,
    span: Option<Window>,
    nodes: BTreeSet<&'a str>,
    plans: BTreeSet<&'a str>,
}

impl<'a> Statement<'a> {
    fn saw<T>(&mut self, kept: &'a Kept<T>, plan: &'a str) {
        self.span = Some(self.span.map_or(Window::at(kept.at), |span| span.hull(Window::at(kept.at))));
        self.nodes.extend(Some(&*kept.instance).filter(|name| !name.is_empty()));
        self.plans.extend(Some(plan).filter(|digest| !digest.is_empty()));
    }

    fn row(&self) -> Row {
        let slowest = self.slowest.map(|kept| &kept.item);
        let plan =
            slowest.map(|query| &*query.plan_digest).filter(|own| !own.is_empty()).or(self.plans.first().copied());
        let of_top_sql = |amount| self.cpu_share.map(|_| rounded(amount));
        row! {
            "sql_digest": self.digest, "plan_digest": plan,
            "metric_name": if self.cpu_share.is_some() { "cpu_share" } else { "slow_time_share" },
            "value": rounded(self.cpu_share.unwrap_or(self.slow_share)),
            "cpu_ms": of_top_sql(self.cpu_ms), "executions": of_top_sql(self.executions),
            "slow_runs": self.slow_runs, "slow_seconds": rounded(self.slow_seconds),
            "longest_seconds": slowest.map(|query| rounded(number(query, "query_time"))),
            "keys_scanned": rounded(self.keys_scanned),
            "slowest_store": slowest.and_then(|query| query.slowest_store.as_ref());
            self.span.map(timed).unwrap_or_default(),
            row! { "excerpt": self.text },
        }
    }

    fn detail(&self) -> Row {
        let slowest = self.slowest.map(|kept| {
            let numbers = kept.item.numbers.iter().map(|(name, value)| (name.to_owned(), rounded(value)));
            row! { "at": rfc3339(kept.at), "instance_id": kept.instance, "backoff_types": kept.item.backoff_types; numbers }
        });
        let of_top_sql = |amount| self.cpu_share.map(|_| rounded(amount));
        row! {
            "read_keys": of_top_sql(self.read_keys), "write_keys": of_top_sql(self.write_keys),
            "instance_count": self.nodes.len(), "instances": Vec::from_iter(self.nodes.iter().take(MAX_LISTED)),
            "plan_count": self.plans.len(), "plan_digests": Vec::from_iter(self.plans.iter().take(MAX_LISTED)),
            "slowest_run": slowest,
        }
    }
}

impl<'a> View<'a> {
    /// The slow queries that a node ran or whose slowest task it held. TiDB's own are left out unless asked for.
    fn selected_slow_queries(&self, window: Window, selection: Selection) -> impl Iterator<Item = &'a Kept<SlowQuery>> {
        let Selection { node, subject, signal } = selection;
        self.slow_queries(window).filter(move |kept| {
            node.is_none_or(|node| *kept.instance == *node || kept.item.slowest_store.as_deref() == Some(node))
                && signal.map_or(!kept.item.internal || subject.is_some(), |own| own.counts(Source::SlowQuery, kept))
        })
    }

    /// The heaviest first. Shares are of all that the selection's node and signal admit.
    pub(crate) fn top_statements(&self, window: Window, selection: Selection) -> Vec<Statement<'a>> {
        let mut statements: BTreeMap<&str, Statement> = BTreeMap::new();
        let points = || {
            self.top_sql(window).filter(|kept| {
                selection.node.is_none_or(|node| *kept.instance == *node)
                    && selection.signal.is_none_or(|signal| signal.counts(Source::TopSql, kept))
            })
        };
        let all_cpu = points().map(|kept| kept.item.cpu_ms).sum::<f64>().max(f64::MIN_POSITIVE);
        for kept in points().filter(|kept| !kept.item.digest.is_empty()) {
            let (point, statement) = (&kept.item, statements.entry(&kept.item.digest).or_default());
            statement.saw(kept, &point.plan_digest);
            statement.cpu_ms += point.cpu_ms;
            statement.executions += point.executions;
            statement.read_keys += point.read_keys;
            statement.write_keys += point.write_keys;
            statement.cpu_share = Some(statement.cpu_ms / all_cpu);
        }
        for kept in self.selected_slow_queries(window, selection) {
            let query = &kept.item;
            let (statement, seconds) = (statements.entry(&query.digest).or_default(), number(query, "query_time"));
            statement.saw(kept, &query.plan_digest);
            statement.slow_runs += 1;
            statement.slow_seconds += seconds;
            statement.keys_scanned += number(query, "total_keys");
            statement.slowest =
                statement.slowest.filter(|own| number(&own.item, "query_time") >= seconds).or(Some(kept));
        }
        let all_slow = statements.values().map(|statement| statement.slow_seconds).sum::<f64>().max(f64::MIN_POSITIVE);
        statements.retain(|digest, _| selection.subject.is_none_or(|own| is_same_digest(digest, own)));
        let complete = |(digest, own): (&'a str, Statement<'a>)| {
            let logged = own.slowest.map(|kept| &*kept.item.statement).filter(|text| !text.is_empty());
            Statement {
                digest,
                text: self.statement_text(digest).or(logged),
                slow_share: own.slow_seconds / all_slow,
                ..own
            }
        };
        let mut rows: Vec<Statement> = statements.into_iter().map(complete).collect();
        // TopSQL and the slow log each give a statement a share. Either may be absent, so the shares add up.
        let weight = |statement: &Statement| statement.cpu_share.unwrap_or_default() + statement.slow_share;
        rows.sort_by(|left, right| weight(right).total_cmp(&weight(left)));
        rows
    }
}

impl Asked {
    fn is_its_plan(&self, plan: &str) -> bool {
        self.query.plan_digest.as_deref().is_none_or(|own| is_same_digest(plan, own))
    }

    pub(super) fn statements(&self, view: View) -> Result<Found, QueryError> {
        let (selection, is_detail) = (self.selection(view), self.contract.operator == Operator::DetailLookup);
        if is_detail && selection.subject.is_none() && self.query.plan_digest.is_none() {
            return invalid(
                "give a `sql_digest` or a `plan_digest`, which workload_query topk_rank lists; or another `channel`",
            );
        }
        self.check_signal_source(view, &STATEMENT_SOURCES)?;
        let mut statements = view.top_statements(self.window, selection);
        statements
            .retain(|own| self.query.plan_digest.is_none() || own.plans.iter().any(|plan| self.is_its_plan(plan)));
        let sources = selection.signal.map_or(STATEMENT_SOURCES.into(), |signal| vec![signal.source()]);
        let found = Found::of(statements, self.limit(10), view.gap(&sources, self.window), |statement| {
            row! { ; statement.row(), if is_detail { statement.detail() } else { Row::new() } }
        });
        let absent = sources.iter().find(|source| !view.cluster.sources.is_configured(**source));
        let (is_empty, is_whole) = (found.rows.is_empty(), found.gap.is_none());
        Ok(found
            .noting(
                is_whole && absent.is_some(),
                format!("the cluster sends no {}", absent.map_or("", |own| own.as_str())),
            )
            .noting(is_empty, "only the heaviest and the slow statements are seen: absence clears none"))
    }

    /// Each plan with its slowest run, the plan that took most time first.
    pub(super) fn plans(&self, view: View) -> Found {
        let selection = self.selection(view);
        let runs = view.selected_slow_queries(self.window, selection).filter(|Kept { item: query, .. }| {
            !query.plan.is_empty()
                && self.is_its_plan(&query.plan_digest)
                && selection.subject.is_none_or(|own| is_same_digest(&query.digest, own))
        });
        let mut plans: BTreeMap<(&str, &str), Vec<&Kept<SlowQuery>>> = BTreeMap::new();
        runs.for_each(|kept| plans.entry((&kept.item.digest, &kept.item.plan_digest)).or_default().push(kept));
        let seconds = |kept: &Kept<SlowQuery>| number(&kept.item, "query_time");
        let mut plans: Vec<_> =
            plans.into_values().map(|runs| (runs.iter().map(|own| seconds(own)).sum::<f64>(), runs)).collect();
        plans.sort_by(|left, right| right.0.total_cmp(&left.0));
        let found = Found::of(plans, self.limit(3), view.gap(&[Source::SlowQuery], self.window), |(total, runs)| {
            let slowest = runs.iter().fold(runs[0], |own, kept| if seconds(kept) > seconds(own) { kept } else { own });
            let query = &slowest.item;
            row! {
                "sql_digest": query.digest, "plan_digest": query.plan_digest, "at": rfc3339(slowest.at),
                "instance_id": slowest.instance, "query_time": rounded(seconds(slowest)),
                "slow_runs": runs.len(), "slow_seconds": rounded(total), "pseudo_statistics": query.pseudo_statistics,
                "excerpt": query.statement,
                "operators": Vec::from_iter(query.plan.iter().take(MAX_OPERATORS).map(operator)),
                "omitted_operators": query.plan.len().saturating_sub(MAX_OPERATORS),
            }
        });
        let is_empty = found.rows.is_empty();
        found.noting(is_empty, "plans come from the slow log, so a statement that was never slow has none")
    }
}
