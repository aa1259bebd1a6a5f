//! Ranks statements by the kinds of record that have a `weight`.

use std::collections::BTreeMap;

use itertools::Itertools;
use sigtag_proto::{Source, Window, non_empty};

use super::{Archived, Selection, records};
use crate::records::StoredRecord;
use crate::snapshot::Snapshot;

/// What one statement used during a window.
#[derive(Debug)]
pub struct StatementUsage<'a> {
    pub digest: &'a str,
    pub text: Option<&'a str>,
    /// It has at least one kind.
    pub kinds: BTreeMap<Source, KindUsage<'a>>,
}

/// A statement's records of one kind.
#[derive(Debug)]
pub struct KindUsage<'a> {
    pub records: Vec<&'a StoredRecord>,
    /// The first of those with the greatest weight.
    pub heaviest: &'a StoredRecord,
    /// Its part of the weight of all selected records of the kind.
    pub share: f64,
}

impl KindUsage<'_> {
    pub fn sum(&self, number: &str) -> f64 {
        self.records.iter().fold(0.0, |sum, stored| sum + stored.sum(number))
    }

    pub fn count(&self) -> u64 {
        self.records.iter().map(|stored| stored.count()).sum()
    }
}

impl<'a> StatementUsage<'a> {
    pub fn records(&self) -> impl Iterator<Item = &'a StoredRecord> {
        self.kinds.values().flat_map(|usage| usage.records.iter().copied())
    }

    /// Each kind gives a statement a share. Any of them may be absent, so the shares add up.
    fn weight(&self) -> f64 {
        self.kinds.values().map(|usage| usage.share).sum()
    }
}

/// Text for people shows only a digest's first digits, and those name it too.
pub fn is_same_digest(digest: &str, wanted: &str) -> bool {
    const SHORTEST: usize = 8;
    let compared = if wanted.len() < SHORTEST { Some(digest) } else { digest.get(..wanted.len()) };
    compared.is_some_and(|start| start.eq_ignore_ascii_case(wanted))
}

/// The source's records that ran on the selection's node or name it as their peer, whatever their statement. The
/// system's own are left out, unless a statement or a signal asks for them.
pub fn statement_records<'a>(
    cluster: &'a Snapshot,
    archived: &'a Archived,
    source: Source,
    window: Window,
    Selection { node, subject, signal }: Selection,
) -> impl Iterator<Item = &'a StoredRecord> {
    records(cluster, archived, source, window).filter(move |stored| {
        node.is_none_or(|node| stored.instance_name() == node || non_empty(&stored.record.peer) == Some(node))
            && signal.map_or(!stored.record.is_internal || subject.is_some(), |signal| signal.counts(stored))
    })
}

/// The heaviest first. Shares are of all that the selection's node and signal admit.
pub fn top_statements<'a>(
    cluster: &'a Snapshot,
    archived: &'a Archived,
    window: Window,
    selection: Selection,
) -> Vec<StatementUsage<'a>> {
    let mut statements: BTreeMap<&str, BTreeMap<Source, KindUsage>> = BTreeMap::new();
    for (&source, kind) in &cluster.manifest().records {
        let Some(weight) = &kind.weight else { continue };
        let mut total = 0.0;
        for stored in statement_records(cluster, archived, source, window, selection) {
            let (digest, amount) = (&stored.record.subject, stored.record.amount(weight));
            total += stored.sum(weight);
            let is_the_rest = (kind.summed && digest.is_empty()) || stored.is_mixed();
            if is_the_rest || selection.subject.is_some_and(|wanted| !is_same_digest(digest, wanted)) {
                continue;
            }
            let first = || KindUsage { records: Vec::new(), heaviest: stored, share: 0.0 };
            let usage = statements.entry(digest).or_default().entry(source).or_insert_with(first);
            usage.records.push(stored);
            if amount > usage.heaviest.record.amount(weight) {
                usage.heaviest = stored;
            }
        }
        for usage in statements.values_mut().filter_map(|kinds| kinds.get_mut(&source)) {
            usage.share = usage.sum(weight) / f64::max(total, f64::MIN_POSITIVE);
        }
    }

    let usage = |(digest, kinds): (&'a str, BTreeMap<Source, KindUsage<'a>>)| {
        let remembered = cluster.records.statement(digest).or(archived.statements.get(digest).map(String::as_str));
        let text = remembered.or_else(|| kinds.values().find_map(|usage| non_empty(&usage.heaviest.record.excerpt)));
        StatementUsage { digest, text, kinds }
    };
    statements.into_iter().map(usage).sorted_by(|left, right| right.weight().total_cmp(&left.weight())).collect()
}
