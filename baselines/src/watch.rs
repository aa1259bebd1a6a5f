//! The detector for one signal of one cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray, TimestampSecondArray};
use serde::{Deserialize, Serialize};

use crate::*;

const DAY: Seconds = 86_400;

/// One signal of one cluster, with all its subjects.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Watch {
    series: BTreeMap<Arc<str>, Series>,
    episodes: Vec<Episode>,
    checked: Vec<bool>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Series {
    values: BTreeMap<Seconds, f64>,
    runs: Vec<u32>,
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.retain(|value| value.is_finite());
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

impl Series {
    fn median(&self, from: Seconds, to: Seconds) -> Option<f64> {
        median(self.values.range(from..to).map(|(_, value)| *value).collect())
    }

    fn compare(&self, at: Seconds, value: f64, peers: Option<f64>) -> [Comparison; 5] {
        let around = |back| self.median(at - back - 300, at - back + 300);
        [
            (Baseline::Absolute, None),
            (Baseline::PeerNodes, peers),
            (Baseline::PreviousDay, around(DAY)),
            (Baseline::PreviousWeek, around(7 * DAY)),
            (Baseline::HistoricalP95, self.median(at - 3600, at - 3000)),
        ]
        .map(|(baseline, expected)| {
            let (low, high) = (expected.map(|e| e / 1.5), expected.map(|e| e * 1.5));
            let change = match low.zip(high) {
                None => Change::Unknown,
                Some((_, high)) if value > high => Change::Higher,
                Some((low, _)) if value < low => Change::Lower,
                Some(_) => Change::Same,
            };
            Comparison { baseline, expected, low, high, change }
        })
    }
}

impl Watch {
    /// Judges and stores one step. `at` rises but may skip any distance. Readings may be empty, in any order.
    pub fn observe(&mut self, calendar: &Calendar, rules: &[Rule], at: Seconds, readings: &[Reading]) {
        self.checked = vec![false; rules.len()];
        self.episodes.retain(|episode| at - episode.last_held_at < 3 * calendar.step());
        for reading in readings {
            let others = readings.iter().filter(|r| r.group == reading.group && r.subject != reading.subject);
            let peers = median(others.map(|r| r.value).collect());
            let series = self.series.entry(reading.subject.clone()).or_default();
            let value = reading.value;
            let comparisons = series.compare(at, value, peers);
            let history = comparisons[2..].iter().find(|c| c.expected.is_some());
            series.values.insert(at, value);
            series.runs.resize(rules.len(), 0);
            for (index, rule) in rules.iter().enumerate() {
                let (baseline, expected) = match (rule.basis, history) {
                    (Basis::Limit(limit), _) => (Baseline::Absolute, Some(limit)),
                    (Basis::Peers, _) => (Baseline::PeerNodes, peers),
                    (Basis::History, Some(history)) => (history.baseline, history.expected),
                    _ => continue,
                };
                let Some(expected) = expected else { continue };
                self.checked[index] = true;
                let ratio = if baseline == Baseline::Absolute { 1.0 } else { 1.5 };
                let past = if rule.side == Side::High { value > expected * ratio } else { value < expected / ratio };
                if !(past && rule.clears_floors(value, expected)) {
                    series.runs[index] = 0;
                    continue;
                }
                series.runs[index] += 1;
                match self.episodes.iter_mut().find(|e| e.rule == index && e.subject == reading.subject) {
                    Some(episode) => episode.last_held_at = at,
                    None if series.runs[index] >= rule.hold.unwrap_or(2) => self.episodes.push(Episode {
                        rule: index,
                        subject: reading.subject.clone(),
                        started_at: at - Seconds::from(series.runs[index] - 1) * calendar.step(),
                        opened_at: at,
                        last_held_at: at,
                        baseline,
                        expected,
                        change: history.map_or(Change::Unknown, |history| history.change),
                        confidence: Confidence::Medium,
                        value,
                        comparisons,
                        accepted: false,
                    }),
                    None => {}
                }
            }
        }
    }

    /// Fills empty past slots of one subject and opens nothing. Chunks may come in any order.
    pub fn backfill(&mut self, _: &Calendar, subject: &Arc<str>, points: &[(Seconds, f64)]) {
        let series = self.series.entry(subject.clone()).or_default();
        for &(at, value) in points {
            series.values.entry(at).or_insert(value);
        }
    }

    /// The episodes that are open now.
    pub fn episodes(&self) -> &[Episode] {
        &self.episodes
    }

    /// Whether at the latest step the rule had enough data for a verdict on at least one subject.
    pub fn could_check(&self, rule: usize) -> bool {
        self.checked.get(rule).is_some_and(|checked| *checked)
    }

    /// Drops the episodes and keeps the history, for when the list of rules has changed.
    pub fn reset_rules(&mut self) {
        self.episodes.clear();
        self.checked.clear();
        self.series.values_mut().for_each(|series| series.runs.clear());
    }

    /// Why each rule did or did not hold at the step. `None` for an unknown subject or a step that is not kept.
    pub fn explain(&self, _: &Calendar, rules: &[Rule], subject: &str, at: Seconds) -> Option<Explanation> {
        let series = self.series.get(subject)?;
        let (&at, &value) = series.values.range(..=at).next_back()?;
        let rules = (0..rules.len()).map(|rule| {
            let episode = self.episodes.iter().find(|e| e.rule == rule && &*e.subject == subject);
            let sentence = episode.map_or("no episode is open".into(), |e| e.describe(&|value| value.to_string()));
            RuleExplanation { open: episode.is_some(), sentence }
        });
        Some(Explanation {
            at,
            value: Some(value),
            comparisons: series.compare(at, value, None),
            rules: rules.collect(),
        })
    }

    pub fn subjects(&self) -> impl Iterator<Item = &Arc<str>> {
        self.series.keys()
    }

    fn points(&self, subject: &str, from: Seconds, to: Seconds) -> Vec<(Seconds, f64)> {
        let all = self.series.get(subject).into_iter().flat_map(|series| &series.values);
        all.map(|(at, value)| (*at, *value)).filter(|(at, _)| (from..=to).contains(at)).collect()
    }

    /// Columns `time` and `value`, from `from` to `to` inclusive.
    pub fn values(&self, _: &Calendar, subject: &str, from: Seconds, to: Seconds) -> RecordBatch {
        let (times, values): (Vec<_>, Vec<_>) = self.points(subject, from, to).into_iter().unzip();
        let times: ArrayRef = Arc::new(TimestampSecondArray::from(times).with_timezone("UTC"));
        RecordBatch::try_from_iter_with_nullable([
            ("time", times, false),
            ("value", Arc::new(Float64Array::from(values)), false),
        ])
        .expect("columns of one length")
    }

    /// Columns `time`, `baseline`, `value`, `expected`, `low`, `high` and `change`.
    pub fn comparisons(&self, _: &Calendar, subject: &str, from: Seconds, to: Seconds) -> RecordBatch {
        let points = self.points(subject, from, to).into_iter();
        let rows: Vec<_> = points
            .flat_map(|(at, value)| self.series[subject].compare(at, value, None).map(|c| (at, value, c)))
            .collect();
        let number = |pick: fn(&Comparison) -> Option<f64>| -> ArrayRef {
            Arc::new(rows.iter().map(|row| pick(&row.2)).collect::<Float64Array>())
        };
        let word = |pick: fn(&Comparison) -> &'static str| -> ArrayRef {
            Arc::new(StringArray::from_iter_values(rows.iter().map(|row| pick(&row.2))))
        };
        let times = TimestampSecondArray::from_iter_values(rows.iter().map(|row| row.0)).with_timezone("UTC");
        RecordBatch::try_from_iter_with_nullable([
            ("time", Arc::new(times) as ArrayRef, false),
            ("baseline", word(|c| c.baseline.as_str()), false),
            ("value", Arc::new(Float64Array::from_iter_values(rows.iter().map(|row| row.1))), false),
            ("expected", number(|c| c.expected), true),
            ("low", number(|c| c.low), true),
            ("high", number(|c| c.high), true),
            ("change", word(|c| c.change.as_str()), false),
        ])
        .expect("columns of one length")
    }
}
