//! The detector for one signal of one cluster: its subjects, their groups, and the episodes that are open.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_proto::Timestamp;

use crate::calendar::{Calendar, Lookback};
use crate::history::History;
use crate::peers::Peers;
use crate::rule::{Rule, Side};
use crate::series::{Series, Step, defined, first_limit};
use crate::verdict::{Episode, Reading};
use crate::{DAY, HOUR, Seconds};

/// A subject that joins a group older than this may be empty at first.
const ESTABLISHED_AFTER: Seconds = HOUR / 4;
/// It is filling until it reaches this share of its peers, or for this long.
const FILLED_SHARE: f64 = 0.8;
const LONGEST_FILLING: Seconds = DAY;

/// One signal of one cluster, with all its subjects. Every call must be given the same [`Calendar`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SignalDetector {
    /// In the order of their subjects.
    pub(crate) series: Vec<Series>,
    pub(crate) latest: Option<Seconds>,
    /// The rule that the absolute comparison shows.
    pub(crate) limit: Option<Rule>,
    episodes: Vec<Episode>,
    checked: Vec<bool>,
    #[serde(skip)]
    scratch: Scratch,
}

/// Kept between steps only to save work.
#[derive(Debug, Clone, Default)]
struct Scratch {
    lookback: Option<Lookback>,
    /// The position of the series that each reading of the last step belonged to.
    positions: Vec<usize>,
    /// Group, value and position of each series that has a reading.
    present: Vec<(u64, f64, usize)>,
    seen: Vec<bool>,
    values: Vec<f64>,
}

impl SignalDetector {
    /// Judges and stores one step. `at` rises but may skip any distance; a step that does not is ignored. Readings may
    /// be empty and in any order. Of two readings for one subject, the first counts.
    pub fn observe(&mut self, calendar: &Calendar, rules: &[Rule], at: Timestamp, readings: &[Reading]) {
        let at = at.seconds();
        if self.latest.is_some_and(|latest| at <= latest) {
            return;
        }
        let slot = calendar.slot_of(at);
        if self.latest.replace(at).is_none_or(|latest| calendar.slot_of(latest) != slot) {
            self.series.retain(|series| {
                !series.has_retired(calendar, at) || readings.iter().any(|reading| reading.subject == series.subject)
            });
        }
        let mut scratch = std::mem::take(&mut self.scratch);
        self.match_readings(calendar, at, readings, &mut scratch);
        let lookback = match &mut scratch.lookback {
            Some(lookback) if lookback.slot == slot => lookback,
            stale => stale.insert(calendar.lookback(slot)),
        };
        let step = Step { calendar, lookback, rules, at };
        self.limit = first_limit(rules).copied();
        self.checked.clear();
        self.checked.resize(rules.len(), false);
        for group in scratch.present.chunk_by(|a, b| a.0 == b.0) {
            self.observe_group(&step, group, &mut scratch.values);
        }
        self.episodes.clear();
        for (series, seen) in self.series.iter_mut().zip(&scratch.seen) {
            if !seen {
                series.wait(&step);
            }
            self.episodes.extend(series.tracks.iter().filter_map(|track| track.episode(&series.subject)));
        }
        for pending in
            self.series.iter().flat_map(|series| &series.tracks).filter(|track| track.outline.opened_at.is_none())
        {
            let rule = pending.outline.rule;
            if let Some(checked) = self.checked.get_mut(rule) {
                *checked &= self.episodes.iter().any(|episode| episode.rule == rule);
            }
        }
        self.scratch = scratch;
    }

    /// Finds or makes each reading's series, and lists them by group and value.
    fn match_readings(&mut self, calendar: &Calendar, at: Seconds, readings: &[Reading], scratch: &mut Scratch) {
        scratch.positions.resize(readings.len(), 0);
        let locate_all = |watch: &Self, positions: &mut [usize]| {
            readings.iter().zip(positions).all(|(reading, position)| {
                watch.series.get(*position).is_some_and(|series| series.subject == reading.subject)
                    || watch.position(&reading.subject).map(|found| *position = found).is_ok()
            })
        };
        if !locate_all(self, &mut scratch.positions) {
            self.admit(calendar, at, readings);
            locate_all(self, &mut scratch.positions);
        }
        scratch.seen.clear();
        scratch.seen.resize(self.series.len(), false);
        scratch.present.clear();
        for (reading, &position) in readings.iter().zip(&scratch.positions) {
            if !std::mem::replace(&mut scratch.seen[position], true) {
                let series = &mut self.series[position];
                if series.group.replace(reading.group).is_some_and(|group| group != reading.group) {
                    series.change_role(calendar.slot_of(at));
                }
                scratch.present.push((reading.group, defined(reading.value), position));
            }
        }
        scratch.present.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    }

    fn admit(&mut self, calendar: &Calendar, at: Seconds, readings: &[Reading]) {
        let mut groups = BTreeMap::new();
        let mut newcomers = BTreeMap::new();
        for reading in readings.iter().filter(|reading| self.position(&reading.subject).is_err()) {
            let (established, lender) =
                *groups.entry(reading.group).or_insert_with(|| self.welcome(calendar, at, reading.group));
            newcomers.entry(&reading.subject).or_insert_with(|| {
                let mut series = Series::new(reading.subject.clone());
                series.filling = established.then_some((at, at + LONGEST_FILLING));
                if let Some(history) = lender {
                    series.borrow(History::clone(history), calendar.slot_of(at));
                }
                series
            });
        }
        self.series.reserve_exact(newcomers.len());
        self.series.extend(newcomers.into_values());
        self.series.sort_by(|a, b| a.subject.cmp(&b.subject));
    }

    /// Whether a group is established, and the history that it lends to a new member: that of its middle member,
    /// provided that most members are alike. Tables or statements that share a group have nothing to lend each other.
    fn welcome(&self, calendar: &Calendar, at: Seconds, group: u64) -> (bool, Option<&History>) {
        let members = || self.series.iter().filter(|series| series.group == Some(group));
        let established = members()
            .any(|series| series.recent.start(calendar.step()).is_some_and(|start| at - start >= ESTABLISHED_AFTER));
        let mut levels: Vec<_> =
            members().filter_map(|series| Some((series.established_level(calendar)?, &series.history))).collect();
        levels.sort_by(|a, b| a.0.total_cmp(&b.0));
        let lender = levels.get(levels.len() / 2).filter(|(middle, _)| {
            let alike = levels.iter().filter(|(level, _)| (level - middle).abs() <= 0.3 * middle.abs());
            3 * alike.count() >= 2 * levels.len()
        });
        (established, lender.map(|(_, history)| *history))
    }

    fn observe_group(&mut self, step: &Step, group: &[(u64, f64, usize)], values: &mut Vec<f64>) {
        let collect = |series: &[Series], values: &mut Vec<f64>| {
            let settled =
                group.iter().filter(|(_, value, position)| !value.is_nan() && !series[*position].is_filling(step.at));
            values.clear();
            values.extend(settled.map(|member| member.1));
        };
        collect(&self.series, values);
        if values.len() < group.len() {
            let level = Peers::new(values, None).map(|peers| peers.median(Side::Low));
            for &(_, value, position) in group {
                let series = &mut self.series[position];
                if series.is_filling(step.at) && level.is_none_or(|level| value >= FILLED_SHARE * level) {
                    series.filling = series.filling.map(|(from, _)| (from, step.at));
                }
            }
            collect(&self.series, values);
        }
        for &(_, value, position) in group {
            let series = &mut self.series[position];
            let own = (!value.is_nan() && !series.is_filling(step.at)).then_some(value);
            series.observe(step, value, Peers::new(values, own), &mut self.checked);
        }
    }

    /// The latest step that was judged.
    pub fn latest(&self) -> Option<Timestamp> {
        self.latest.map(Timestamp::from_seconds)
    }

    pub(crate) fn lookback(&self, calendar: &Calendar, slot: i64) -> Lookback {
        self.scratch.lookback.clone().filter(|present| present.slot == slot).unwrap_or_else(|| calendar.lookback(slot))
    }

    pub(crate) fn position(&self, subject: &str) -> Result<usize, usize> {
        self.series.binary_search_by(|series| (*series.subject).cmp(subject))
    }

    /// Fills empty past slots of one subject and opens nothing. Chunks may come in any order, before or between live
    /// steps. A chunk should span hours, because its first steps have nothing before them to measure moves from.
    pub fn backfill(&mut self, calendar: &Calendar, subject: &Arc<str>, points: &[(Timestamp, f64)]) {
        if points.is_empty() {
            return;
        }
        let position = self.position(subject).unwrap_or_else(|position| {
            self.series.reserve_exact(1);
            self.series.insert(position, Series::new(subject.clone()));
            position
        });
        self.series[position].backfill(calendar, points);
    }

    /// The episodes that are open now, in the order of their subjects.
    pub fn episodes(&self) -> &[Episode] {
        &self.episodes
    }

    /// Whether at the latest step the rule had enough data for a verdict on at least one subject. A rule that holds
    /// but has not held long enough to open has no verdict yet: it must not pass for normal.
    pub fn could_check(&self, rule: usize) -> bool {
        self.checked.get(rule).is_some_and(|checked| *checked)
    }

    /// Drops the episodes and keeps the history, for when the list of rules has changed.
    pub fn reset_rules(&mut self) {
        self.episodes.clear();
        self.checked.clear();
        self.series.iter_mut().for_each(Series::forget_episodes);
    }

    /// Adopts a new numbering of the peer groups, without taking it for a change of role. `readings` are those of the
    /// latest step with their new numbers. A subject that has no reading follows the other members of its group; if
    /// none has a reading, or they do not stay together, its group is unknown until it returns.
    pub fn regroup(&mut self, readings: &[Reading]) {
        let mut new_groups = vec![None; self.series.len()];
        let mut renumbering = BTreeMap::new();
        for reading in readings {
            let Ok(position) = self.position(&reading.subject) else { continue };
            let new = *new_groups[position].get_or_insert(reading.group);
            if let Some(old) = self.series[position].group {
                let agreed = renumbering.entry(old).or_insert(Some(new));
                if *agreed != Some(new) {
                    *agreed = None;
                }
            }
        }
        for (series, new) in self.series.iter_mut().zip(new_groups) {
            series.group = new.or_else(|| *renumbering.get(&series.group?)?);
        }
    }

    /// The subjects that have not retired, in order.
    pub fn subjects(&self) -> impl Iterator<Item = &Arc<str>> {
        self.series.iter().map(|series| &series.subject)
    }
}
