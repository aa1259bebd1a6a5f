//! Recognises records that have come before, by the ids that the router gave them.
//!
//! Ids are kept for each node, kind, name and minute. When they are too many, the fullest minutes keep only a sample,
//! so a storm costs the ids of no other pattern or node. The sample is the smallest ids, and a resent record has the
//! same id, so it is known which records can be looked up. The others are decided by their neighbours in the batch,
//! because a sender repeats a stretch of its log and not single lines. To tell where such a stretch ends, the first
//! and last record of each batch are kept apart from the sample. A batch that comes again whole, as a retried
//! request does, is recognised without any of that.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use hashbrown::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sigtag_proto::{Located, MINUTE, Millis, Payload, Timestamp};

use super::DETAIL_RETENTION;
use super::fold::stable_hash;

/// Senders retry within minutes, so most of the room goes to what came so recently.
const RECENT: Millis = 10 * MINUTE;
const RECENT_IDS: usize = 250_000;
const OLDER_IDS: usize = 50_000;
const BATCHES: usize = 50_000;
/// A minute takes the memory of about so many ids for itself, and a sample of fewer would save nothing.
const MINUTE_COST: usize = 24;

const FIRST: u8 = 1;
const LAST: u8 = 2;
/// The low bits of a kept id, which hold `FIRST` and `LAST` instead.
const ENDS: u64 = 3;
/// So many ids are searched one by one before they are sorted in.
const UNSORTED: usize = 256;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct SeenRecords {
    /// By the minute of the records' own time, and a hash of their node, kind and name.
    #[serde(with = "crate::packed")]
    minutes: BTreeMap<(Millis, u64), Minute>,
    /// A hash of all the ids in each recent batch.
    newer_batches: BTreeSet<u64>,
    older_batches: BTreeSet<u64>,
    batches_since: Timestamp,
    /// How many ids' memory has been taken since room was last made.
    added: usize,
    tidied_at: Timestamp,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Minute {
    all: Sample,
    /// The records that were `FIRST` or `LAST` of their batch.
    ends: Sample,
    arrival: Millis,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Sample {
    /// Only ids that begin with so many zero bits are kept.
    zeros: u32,
    /// A list takes half the memory of a tree. The first `sorted` are in order.
    ids: Vec<u64>,
    sorted: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Lookup {
    New,
    /// With the ends of its batch at which it was.
    Seen(u8),
    NotSampled,
}

impl Sample {
    fn covers(&self, id: u64) -> bool {
        id.leading_zeros() >= self.zeros
    }

    fn find(&mut self, id: u64) -> Option<&mut u64> {
        let (sorted, newest) = self.ids.split_at_mut_checked(self.sorted)?;
        match sorted.binary_search_by_key(&(id | ENDS), |kept| kept | ENDS) {
            Ok(position) => Some(&mut sorted[position]),
            Err(_) => newest.iter_mut().find(|kept| **kept | ENDS == id | ENDS),
        }
    }

    /// Keeps the id with these `ends` added, and says whether it was kept already.
    fn keep(&mut self, id: u64, ends: u8) -> bool {
        if let Some(kept) = self.find(id) {
            *kept |= u64::from(ends);
            return true;
        }
        self.ids.push(id & !ENDS | u64::from(ends));
        if self.ids.len() > self.sorted + UNSORTED {
            self.sort();
        }
        false
    }

    fn sort(&mut self) {
        // This sort only merges where most of the list is in order.
        self.ids.sort();
        self.sorted = self.ids.len();
    }

    fn halve(&mut self) {
        self.zeros += 1;
        self.ids.retain(|id| id.leading_zeros() >= self.zeros);
        self.ids.shrink_to_fit();
        self.sort();
    }
}

impl Minute {
    fn cost(&self) -> usize {
        MINUTE_COST + self.all.ids.len() + self.ends.ids.len()
    }

    /// Looks the id up, and remembers it.
    fn see(&mut self, id: u64) -> Lookup {
        let was_sampled = self.all.covers(id).then(|| self.all.keep(id, 0));
        match (self.ends.find(id), was_sampled) {
            (Some(kept), _) => Lookup::Seen((*kept & ENDS) as u8),
            (None, Some(true)) => Lookup::Seen(0),
            (None, Some(false)) => Lookup::New,
            (None, None) => Lookup::NotSampled,
        }
    }

    /// Says which of one batch's records, in their order, have come before.
    fn sift(&mut self, ids: &[u64]) -> Vec<bool> {
        let lookups = Vec::from_iter(ids.iter().map(|id| self.see(*id)));
        let mut are_resent = Vec::with_capacity(ids.len());
        // Two files of a replay may hold the same line.
        let mut in_batch = HashSet::new();
        for run in lookups.chunk_by(|left, right| *left == Lookup::NotSampled && left == right) {
            let start = are_resent.len();
            if run[0] != Lookup::NotSampled {
                are_resent.push(run[0] != Lookup::New);
                continue;
            }
            let reaches = |neighbour: &Lookup, end| matches!(neighbour, Lookup::Seen(ends) if ends & end == 0);
            let before = lookups[..start].last().map(|neighbour| reaches(neighbour, LAST));
            let after = lookups.get(start + run.len()).map(|neighbour| reaches(neighbour, FIRST));
            let is_inside = before.or(after) == Some(true) && after != Some(false);
            are_resent.extend(ids[start..][..run.len()].iter().map(|id| is_inside || !in_batch.insert(*id)));
        }
        // An end that this batch passes is an end no longer.
        for (index, _) in lookups.iter().enumerate().filter(|(_, lookup)| matches!(lookup, Lookup::Seen(1..))) {
            let remaining = if index == 0 { FIRST } else { 0 } | if index == ids.len() - 1 { LAST } else { 0 };
            self.ends.find(ids[index]).into_iter().for_each(|kept| *kept &= !ENDS | u64::from(remaining));
        }
        for (index, end) in [(0, FIRST), (ids.len() - 1, LAST)] {
            if !are_resent[index] && self.ends.covers(ids[index]) {
                self.ends.keep(ids[index], end);
            }
        }
        are_resent
    }
}

impl SeenRecords {
    /// Says which of a batch's records have come before, and remembers the others.
    pub fn sift(&mut self, records: &[Located], arrival: Timestamp) -> Vec<bool> {
        let identified = records.iter().enumerate().filter_map(|(index, located)| {
            let (Payload::Record(record), Some(id)) = (&located.payload, located.id) else { return None };
            let stream = stable_hash((located.instance.as_deref(), record.source.as_str(), &record.name));
            Some(((located.at.div_euclid(MINUTE), stream), index, id))
        });
        let (mut identified, mut are_resent) = (identified.collect_vec(), vec![false; records.len()]);
        if identified.is_empty() {
            return are_resent;
        }
        let whole = identified.iter().fold(0, |whole, ((_, stream), _, id)| stable_hash([whole, *stream, *id]));
        if !self.newer_batches.insert(whole) || self.older_batches.contains(&whole) {
            identified.iter().for_each(|(_, index, _)| are_resent[*index] = true);
            return are_resent;
        }
        identified.sort_by_key(|(key, ..)| *key);
        for group in identified.chunk_by(|left, right| left.0 == right.0) {
            let key = group[0].0;
            let cost = self.minutes.get(&key).map_or(0, Minute::cost);
            let minute = self.minutes.entry(key).or_default();
            let verdicts = minute.sift(&group.iter().map(|(.., id)| *id).collect_vec());
            group.iter().zip(verdicts).for_each(|((_, index, _), is_resent)| are_resent[*index] = is_resent);
            minute.arrival = minute.arrival.max(arrival.millis());
            self.added += minute.cost() - cost;
        }
        self.tidy(arrival);
        are_resent
    }

    /// Forgets what is old, and makes room, if either is due.
    pub fn tidy(&mut self, now: Timestamp) {
        if self.newer_batches.len() >= BATCHES || now - self.batches_since >= RECENT {
            (self.older_batches, self.batches_since) = (std::mem::take(&mut self.newer_batches), now);
        }
        if self.added < RECENT_IDS / 8 && now - self.tidied_at < RECENT {
            return;
        }
        (self.added, self.tidied_at) = (0, now);
        let age = |minute: &Minute| now - Timestamp::from_millis(minute.arrival);
        self.minutes.retain(|_, minute| age(minute) < DETAIL_RETENTION);
        self.shrink(RECENT_IDS, |minute| age(minute) < RECENT);
        self.shrink(OLDER_IDS, |minute| age(minute) >= RECENT);
    }

    /// Halves the largest samples of the chosen minutes, and if that is not enough forgets the oldest.
    fn shrink(&mut self, budget: usize, is_chosen: impl Fn(&Minute) -> bool) {
        let mut chosen = Vec::from_iter(self.minutes.values_mut().filter(|minute| is_chosen(minute)));
        let mut cost: usize = chosen.iter().map(|minute| minute.cost()).sum();
        if cost <= budget {
            return;
        }
        let mut samples = Vec::from_iter(chosen.iter_mut().flat_map(|minute| [&mut minute.all, &mut minute.ends]));
        let mut largest: BinaryHeap<_> = samples.iter().map(|sample| sample.ids.len()).zip(0..).collect();
        while cost > budget
            && let Some((size, index)) = largest.pop().filter(|(size, _)| *size > MINUTE_COST)
        {
            let sample: &mut Sample = samples[index];
            sample.halve();
            cost -= size - sample.ids.len();
            largest.push((sample.ids.len(), index));
        }
        self.minutes.retain(|_, minute| {
            let is_forgotten = cost > budget && is_chosen(minute);
            cost -= if is_forgotten { minute.cost() } else { 0 };
            !is_forgotten
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resend_is_recognised_from_a_sample_however_it_is_cut_into_batches() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let ids = Vec::from_iter((0..20_000).map(|_| random.u64(..)));
            let (mut minute, mut has_come) = (Minute::default(), vec![false; ids.len()]);
            for round in 0..60 {
                let start = random.usize(..ids.len() - 2000);
                let batch = start..start + random.usize(400..2000);
                assert_eq!(minute.sift(&ids[batch.clone()]), has_come[batch.clone()], "seed {seed}, round {round}");
                has_come[batch].fill(true);
                if round < 4 {
                    minute.all.halve();
                }
            }
            assert!(minute.all.ids.len() < ids.len() / 10);
        }
    }
}
