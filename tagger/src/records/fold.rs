//! Makes many records fit in few rows, without changing what a signal takes from them.
//!
//! Records are *alike* if they are of one step and node and every signal treats them the same. Alike records with the
//! same subject, variant and labels are *repeats*. Repeats are folded first. Only if that is not enough are the lighter
//! subjects of alike records folded together, into a row that names none.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sigtag_proto::{BACKOFF_TYPES, IS_NEW, Millis, Numbers, PLAN_SLOWDOWN, Record, SmolStr, Source, VALUE, Window};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::StoredRecord;
use super::measure::{Readers, has_name};
use super::novelty::{Novelty, Outlook};
use crate::manifest::record_kind::{Quantity, RecordKind};

/// The most rows that remain of a group which is too large to stay whole.
const SAMPLE: usize = 20;
/// The most rows that keep their subject because it is among the heaviest.
const HEAVY_ROWS: usize = 500;
/// So many rows keep their subject for each number that signals read, because they have the largest.
const PEAK_ROWS: usize = 3;
/// A subject with more of its node's weight than this is never folded with others.
const DOMINANT_SHARE: f64 = 0.1;

/// What a row knows of the several records that it stands for. Its own numbers are their means.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Folded {
    pub count: u64,
    pub span: Window,
    /// By the name of a [`Quantity`].
    summaries: BTreeMap<SmolStr, Summary>,
}

/// The values of one quantity.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Summary {
    pub sum: f64,
    pub max: f64,
    /// How often each value came, to three digits, by its bits. It is filled only where a signal takes a percentile.
    spread: BTreeMap<u32, u64>,
}

impl Folded {
    /// `None` for a single record.
    pub fn of(count: u64, span: Window) -> Option<Box<Self>> {
        (count > 1).then(|| Box::new(Self { count, span, summaries: BTreeMap::new() }))
    }
}

impl Summary {
    pub fn spread(&self) -> impl ExactSizeIterator<Item = (f64, u64)> {
        self.spread.iter().map(|(bits, count)| (f32::from_bits(*bits).into(), *count))
    }

    fn of(rows: &[StoredRecord], quantity: &Quantity) -> Option<Self> {
        let mut all = Self { max: f64::MIN, ..Self::default() };
        for row in rows {
            let (value, known) = (quantity.of(&row.record)?, row.summary(quantity));
            all.sum += known.map_or(value * row.count() as f64, |known| known.sum);
            all.max = all.max.max(known.map_or(value, |known| known.max));
            let mut add = |value: f64, count| {
                *all.spread.entry((value as f32).to_bits().saturating_add(0x4000) & !0x7fff).or_default() += count;
            };
            match known.filter(|known| !known.spread.is_empty()) {
                Some(known) => known.spread().for_each(|(value, count)| add(value, count)),
                None if quantity.needs_spread => add(value, row.count()),
                None => {}
            }
        }
        Some(all)
    }
}

impl StoredRecord {
    pub(super) fn summary(&self, quantity: &Quantity) -> Option<&Summary> {
        self.folded.as_ref()?.summaries.get(&quantity.name)
    }

    /// Whether it stands for several records and names no template or statement.
    pub fn is_mixed(&self) -> bool {
        let Record { source, subject, variant, .. } = &*self.record;
        self.folded.is_some() && if *source == Source::Logs { variant.is_empty() } else { subject.is_empty() }
    }
}

/// A hash that is the same in every run, and costs nothing to start.
#[derive(Default)]
pub(super) struct StableHasher(u64);

impl Hasher for StableHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = xxh3_64_with_seed(bytes, self.0);
    }

    /// Most of what is hashed are flags, for which a whole round of the hash would be wasted.
    fn write_u8(&mut self, byte: u8) {
        self.0 = (self.0.rotate_left(23) ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

pub(super) fn stable_hash(value: impl Hash) -> u64 {
    let mut hasher = StableHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Folds records of one kind.
#[derive(Clone, Copy)]
pub(super) struct Folder<'a> {
    pub kind: &'a RecordKind,
    pub step: Millis,
    /// For records that have not been compared with it yet.
    pub novelty: Option<&'a Novelty>,
}

impl Folder<'_> {
    /// About `budget` rows, oldest first, that stand for all of `rows`. Records that are not alike are never folded
    /// together, so there can be more.
    pub fn fold(&self, rows: Vec<StoredRecord>, budget: usize) -> Vec<StoredRecord> {
        let repeats = groups(rows, |row| {
            let Record { name, subject, variant, labels, .. } = &*row.record;
            stable_hash((self.likeness(row), name, subject, variant, labels.id().0))
        });
        let mut rows = self.sample(repeats, if self.kind.summed { 0 } else { budget });
        if rows.len() > budget {
            let dominant = self.dominant_subjects(&rows);
            let key = |row: &StoredRecord| stable_hash((self.likeness(row), dominant.get(&subject_on_node(row))));
            let (heavy, light) = self.split_by_weight(rows, (budget / 2).min(HEAVY_ROWS));
            rows = self.sample(groups(light, key), budget.saturating_sub(heavy.len()));
            rows.extend(heavy);
        }
        rows.sort_by_key(|row| row.at);
        rows
    }

    fn outlook(&self, row: &StoredRecord) -> Outlook {
        let novelty = self.novelty.filter(|_| !row.is_mixed());
        let outlook = novelty.map(|novelty| novelty.outlook(&row.record, self.kind, row.at)).unwrap_or_default();
        Outlook {
            is_new: outlook.is_new || row.record.amount(IS_NEW) != 0.0,
            slowdown: outlook.slowdown.or(row.record.numbers.get(PLAN_SLOWDOWN)),
        }
    }

    /// The same for records that are alike.
    fn likeness(&self, row: &StoredRecord) -> u64 {
        let (record, reading, hasher) = (&row.record, &self.kind.reading, &mut StableHasher::default());
        (row.at.step_end(self.step), row.component.as_str(), row.instance_name(), &record.peer).hash(hasher);
        (record.level.map(|level| level.as_str()), record.is_internal).hash(hasher);
        // A log line's name is its pattern. Senders choose the names of other records, so there may be any number.
        if record.source == Source::Logs || matches!(&*record.name, "start" | "stop") {
            record.name.hash(hasher);
        } else {
            reading.named.iter().for_each(|named| has_name(named, record).hash(hasher));
        }
        if self.kind.summed {
            return hasher.finish();
        }
        let Outlook { is_new, slowdown } = self.outlook(row);
        let amount = |name: &str| slowdown.filter(|_| name == PLAN_SLOWDOWN).unwrap_or_else(|| record.amount(name));
        is_new.hash(hasher);
        self.kind.flags.iter().for_each(|flag| record.labels.get(flag).is_some().hash(hasher));
        reading.limits.iter().for_each(|(name, least)| (amount(name) >= *least).hash(hasher));
        reading.quantities.iter().for_each(|quantity| quantity.of(record).is_some().hash(hasher));
        reading.operators.iter().for_each(|name| record.plan.iter().any(|step| step.operator == *name).hash(hasher));
        let reasons = record.list(BACKOFF_TYPES);
        reading.backoffs.iter().for_each(|reason| reasons.clone().contains(reason.as_str()).hash(hasher));
        hasher.finish()
    }

    /// Small groups stay whole for as long as the budget lasts. Of a large one there remain its first records, its
    /// heaviest, and one row for the rest.
    fn sample(&self, groups: Vec<Vec<StoredRecord>>, budget: usize) -> Vec<StoredRecord> {
        let (mut rows, mut waiting) = (Vec::new(), groups.len());
        for mut group in groups.into_iter().sorted_by_key(Vec::len) {
            let share = (budget.saturating_sub(rows.len()) / waiting).max(1);
            waiting -= 1;
            if group.len() > share {
                let weight = |row: &StoredRecord| row.record.numbers.get(self.kind.weight.as_deref().unwrap_or(VALUE));
                let weights = group.iter().enumerate().filter_map(|(index, row)| Some((index, weight(row)?)));
                let heaviest = weights.max_by(|left, right| left.1.total_cmp(&right.1)).filter(|_| !self.kind.summed);
                rows.extend(heaviest.map(|(index, _)| group.remove(index)));
                let rest = group.split_off(share.min(SAMPLE).saturating_sub(1 + usize::from(heaviest.is_some())));
                group.push(self.merge(rest));
            }
            rows.append(&mut group);
        }
        rows
    }

    /// The subjects that have so much of a node's weight that a signal of shares needs all their records.
    fn dominant_subjects(&self, rows: &[StoredRecord]) -> HashSet<u64> {
        let Some(weight) = &self.kind.weight else { return HashSet::new() };
        let (mut of_nodes, mut of_subjects) = (HashMap::<&str, f64>::new(), HashMap::<u64, (&str, f64)>::new());
        for row in rows {
            *of_nodes.entry(row.instance_name()).or_default() += row.sum(weight);
            of_subjects.entry(subject_on_node(row)).or_insert((row.instance_name(), 0.0)).1 += row.sum(weight);
        }
        let dominant = of_subjects.into_iter().filter(|(_, (node, sum))| *sum > DOMINANT_SHARE * of_nodes[node]);
        dominant.map(|(subject, _)| subject).collect()
    }

    /// The rows that should keep their subject, and the others.
    fn split_by_weight(&self, rows: Vec<StoredRecord>, most: usize) -> (Vec<StoredRecord>, Vec<StoredRecord>) {
        let identity = |row: &StoredRecord| stable_hash((&row.record.name, &row.record.subject, &row.record.variant));
        let mut weights: HashMap<u64, f64> = HashMap::new();
        for row in &rows {
            let weight = self.kind.weight.as_ref().map_or(row.count() as f64, |name| row.sum(name));
            *weights.entry(identity(row)).or_default() += weight;
        }
        let mut is_kept = vec![false; rows.len()];
        let mut keep_largest = |most: usize, size: &dyn Fn(&StoredRecord) -> Option<f64>| {
            let named =
                rows.iter().enumerate().filter(|(_, row)| !row.is_mixed() || row.record.source == Source::Events);
            let sizes = named.filter_map(|(index, row)| Some((size(row)?, index)));
            let largest =
                sizes.k_smallest_by(most, |left, right| right.0.total_cmp(&left.0).then(left.1.cmp(&right.1)));
            largest.for_each(|(_, index)| is_kept[index] = true);
        };
        // Where records have no weight, as log lines have none, the rarest tell as much as the most frequent.
        let rare = if self.kind.weight.is_none() { most / 2 } else { 0 };
        keep_largest(most - rare, &|row| weights.get(&identity(row)).copied());
        keep_largest(rare, &|row| weights.get(&identity(row)).map(|weight| -weight));
        for quantity in &self.kind.reading.quantities {
            keep_largest(PEAK_ROWS, &|row| row.summary(quantity).map(|all| all.max).or(quantity.of(&row.record)));
        }
        let mut is_kept = is_kept.into_iter();
        rows.into_iter().partition(|_| is_kept.next() == Some(true))
    }

    /// One row for `rows`, which are alike, with the time and the text of the newest.
    fn merge(&self, mut rows: Vec<StoredRecord>) -> StoredRecord {
        let newest = rows.iter().position_max_by_key(|row| row.at).expect("a group has rows");
        if rows.len() == 1 {
            return rows.remove(0);
        }
        let mut merged = StoredRecord { readers: Readers::default(), ..rows[newest].clone() };
        let (record, outlook) = (&mut merged.record, self.outlook(&rows[newest]));
        let differs = |field: fn(&Record) -> &SmolStr| !rows.iter().map(|row| field(&row.record)).all_equal();
        if differs(|record| &record.name) && !self.kind.reading.named.iter().any(|named| has_name(named, record)) {
            record.name = SmolStr::default();
        }
        if differs(|record| &record.subject) {
            record.subject = SmolStr::default();
        }
        if differs(|record| &record.variant) {
            record.variant = SmolStr::default();
        }
        record.numbers = Numbers::default();
        for row in &rows {
            row.record
                .numbers
                .iter()
                .for_each(|(name, value)| *record.numbers.entry(name) += value * row.count() as f64);
        }
        if self.kind.summed {
            // A sender may give a statement's text only once.
            let text = rows.into_iter().map(|row| row.record.excerpt).rfind(|text| !text.is_empty());
            record.excerpt = text.unwrap_or_default();
            return merged;
        }

        let count: u64 = rows.iter().map(StoredRecord::count).sum();
        record.numbers = record.numbers.iter().map(|(name, sum)| (name, sum / count as f64)).collect();
        for (name, least) in &self.kind.reading.limits {
            // Rounding must not take a mean under a limit that every record reached.
            if rows[0].record.amount(name) >= *least && record.amount(name) < *least {
                record.numbers.insert(name, *least);
            }
        }
        let quantities = self.kind.reading.quantities.iter();
        let summaries = quantities.filter_map(|quantity| Some((quantity.name.clone(), Summary::of(&rows, quantity)?)));
        let span = rows.iter().map(StoredRecord::span).fold(merged.span(), Window::hull);
        merged.folded = Some(Box::new(Folded { count, span, summaries: summaries.collect() }));
        if merged.is_mixed() || merged.record.variant.is_empty() {
            // Without a template, a statement or a plan, it cannot be compared with what is known later.
            outlook.write(&mut merged.record);
        }
        merged
    }
}

fn subject_on_node(row: &StoredRecord) -> u64 {
    stable_hash((row.instance_name(), &row.record.subject))
}

/// The rows of each key, in the order in which they came.
fn groups(rows: Vec<StoredRecord>, key: impl Fn(&StoredRecord) -> u64) -> Vec<Vec<StoredRecord>> {
    let (mut groups, mut positions) = (Vec::new(), HashMap::new());
    for row in rows {
        let position = *positions.entry(key(&row)).or_insert(groups.len());
        match groups.get_mut(position) {
            None => groups.push(vec![row]),
            Some(group) => group.push(row),
        }
    }
    groups
}
