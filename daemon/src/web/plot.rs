//! One signal on one subject over a window, beside the other subjects and its baselines, as `plots.js` draws it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;
use sigtag_proto::Millis;
use sigtag_tagger::{Filter, Table, Unit};

use super::recipe::Recipe;
use super::rows::{Tables, Window};
use crate::clock::MINUTE;

/// More lines than this hide each other, so of more nodes only the highest, median and lowest are drawn.
const LINES_OF_OTHERS: usize = 8;
const LINES_OF_TAGGED: usize = 5;
/// Older history has a point this often.
const COARSEST: Millis = 15 * MINUTE;

const PEERS: &str = "peer_nodes";
const YESTERDAY: &str = "previous_day_same_time";
const LAST_WEEK: &str = "previous_week_same_time";
const LIMIT: &str = "absolute";
const BANDS: [(&str, &str); 5] = [
    (LIMIT, "within every limit"),
    (PEERS, "normal among peers"),
    (YESTERDAY, "normal by yesterday"),
    (LAST_WEEK, "normal by last week"),
    ("historical_p95", "normal by its history"),
];

type Points = BTreeMap<Millis, f64>;

/// Every subject's values of one signal.
pub struct Values<'a> {
    pub signal: &'a str,
    pub window: Window,
    pub subjects: BTreeMap<String, Points>,
}

/// What a plot draws attention to.
#[derive(Default)]
pub struct Focus<'a> {
    pub subject: &'a str,
    /// The subjects that have the tag.
    pub tagged: &'a [String],
    /// The comparison that decided.
    pub baseline: &'a str,
    /// The limit to draw, in place of the one in `baselines`.
    pub limit: Option<f64>,
    pub shaded: Option<Window>,
    pub moment: Option<Millis>,
}

#[derive(Serialize)]
pub struct Plot {
    pub subject: String,
    /// The comparisons that had too little history, in words.
    pub lacks: Vec<&'static str>,
    /// A [`Drawing`] as JSON.
    drawing: String,
    recipe: Recipe,
}

/// Times are in seconds, and values in the signal's unit: times `scale`, they read with `suffix`.
#[derive(Serialize)]
struct Drawing {
    range: [Millis; 2],
    shaded: Option<[Millis; 2]>,
    moment: Option<Millis>,
    scale: f64,
    suffix: String,
    /// What the lines of the kind `other` are together.
    others: String,
    times: Vec<f64>,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    kind: &'static str,
    label: String,
    values: Vec<Option<f32>>,
}

#[derive(Default)]
struct Compared {
    expected: Points,
    low: Points,
    high: Points,
}

impl<'a> Values<'a> {
    pub fn read(tables: Tables, signal: &'a str, window: Window) -> Result<Self> {
        let mut subjects: BTreeMap<String, Points> = BTreeMap::new();
        let filter = Filter { signal: Some(signal.into()), ..window.filter() };
        tables.each(
            (Table::Signals, filter),
            ["signal", "instance", "time", "value"],
            |[own, subject, at, value]| {
                let at = at.time().filter(|at| window.holds(*at) && own.text() == signal);
                if let Some((at, value)) = at.zip(value.number()) {
                    match subjects.get_mut(subject.text()) {
                        Some(points) => drop(points.insert(at, value)),
                        None => drop(subjects.insert(subject.text().into(), Points::from([(at, value)]))),
                    }
                }
            },
        )?;
        Ok(Self { signal, window, subjects })
    }

    /// Each subject's value at `at`, or at the point of coarse history that holds it. The highest comes first.
    pub fn ranked(&self, at: Millis, step: Millis) -> Vec<(String, Option<f64>)> {
        let times = self.subjects.values().filter_map(|points| points.range(at..at + COARSEST.max(step)).next());
        let at = times.map(|(at, _)| *at).min().unwrap_or(at);
        let mut ranked: Vec<_> =
            self.subjects.iter().map(|(name, points)| (name.clone(), points.get(&at).copied())).collect();
        ranked.sort_by(|left, right| right.1.unwrap_or(f64::MIN).total_cmp(&left.1.unwrap_or(f64::MIN)));
        ranked
    }

    fn comparisons(&self, tables: Tables, subject: &str) -> Result<BTreeMap<String, Compared>> {
        let mut baselines: BTreeMap<String, Compared> = BTreeMap::new();
        let filter =
            Filter { signal: Some(self.signal.into()), instance: Some(subject.into()), ..self.window.filter() };
        let names = ["signal", "instance", "time", "baseline", "expected", "low", "high"];
        tables.each((Table::Baselines, filter), names, |[signal, own, at, baseline, expected, low, high]| {
            let is_wanted = signal.text() == self.signal && own.text() == subject;
            if let Some(at) = at.time().filter(|at| is_wanted && self.window.holds(*at)) {
                let compared = baselines.entry(baseline.text().into()).or_default();
                compared.expected.extend(expected.number().map(|value| (at, value)));
                compared.low.extend(low.number().map(|value| (at, value)));
                compared.high.extend(high.number().map(|value| (at, value)));
            }
        })?;
        baselines.retain(|_, compared| !compared.expected.is_empty());
        Ok(baselines)
    }

    /// `None` if the subject has no value in the window.
    pub fn plot(&self, tables: Tables, unit: Unit, focus: &Focus) -> Result<Option<Plot>> {
        let Some(own) = self.subjects.get(focus.subject) else { return Ok(None) };
        let baselines = self.comparisons(tables, focus.subject)?;
        let times = with_breaks(self.subjects.values().flat_map(Points::keys).copied().collect(), tables.step());
        let line = |kind, label: &str, points: &Points| {
            let values = times.iter().map(|at| points.get(at).map(|value| *value as f32)).collect();
            Line { kind, label: label.into(), values }
        };

        let mut lines = vec![line("own", if focus.subject.is_empty() { "whole cluster" } else { focus.subject }, own)];
        let others = self.subjects.iter().filter(|(name, _)| *name != focus.subject);
        let (mut tagged, mut others): (Vec<_>, Vec<_>) = others.partition(|(name, _)| focus.tagged.contains(name));
        others.extend(tagged.split_off(tagged.len().min(LINES_OF_TAGGED)));
        lines.extend(tagged.iter().map(|(name, points)| line("tagged", name, points)));
        if others.len() <= LINES_OF_OTHERS {
            lines.extend(others.iter().map(|(name, points)| line("other", name, points)));
        } else {
            let spread = spread(&times, &others.iter().map(|(_, points)| *points).collect::<Vec<_>>());
            let label = |word| format!("{word} of {} others", others.len());
            let named = ["highest", "median", "lowest"].into_iter().zip(&spread);
            lines.extend(named.map(|(word, points)| line("other", &label(word), points)));
        }

        let mut lacks = Vec::new();
        for (kind, baseline, label) in [("yesterday", YESTERDAY, "yesterday"), ("week", LAST_WEEK, "last week")] {
            match baselines.get(baseline) {
                Some(compared) => lines.push(line(kind, label, &compared.expected)),
                None => lacks.push(label),
            }
        }
        // A limit that decided nothing may lie so far away that it would flatten the rest.
        let by_limit = focus.baseline == LIMIT;
        let mildest = || baselines.get(LIMIT)?.expected.values().next_back().copied();
        if let Some(limit) = focus.limit.or_else(mildest).filter(|_| by_limit) {
            let points = times.iter().map(|at| (*at, limit)).collect();
            lines.push(line("limit", &format!("limit of {}", unit.format(limit)), &points));
        }
        // Where all nodes pass a limit, the band of their peers would show them as normal.
        let bands = BANDS.iter().filter(|(name, _)| (*name == LIMIT) == by_limit);
        let bands = bands.filter_map(|(name, label)| Some((*name, label, baselines.get(*name)?)));
        let band = bands.filter(|(.., band)| !band.high.is_empty()).min_by_key(|(name, ..)| *name != focus.baseline);
        if let Some((_, label, band)) = band {
            lines.extend([line("low", label, &band.low), line("high", label, &band.high)]);
        }

        let largest =
            lines.iter().flat_map(|line| line.values.iter().flatten()).fold(0.0, |most, own| own.abs().max(most));
        let (scale, suffix) = axis(unit, largest.into());
        let seconds = |window: Window| [window.from / 1000, window.to / 1000];
        let drawing = Drawing {
            range: seconds(self.window),
            shaded: focus.shaded.map(seconds),
            moment: focus.moment.map(|at| at / 1000),
            scale,
            suffix,
            others: match others[..] {
                [(name, _)] => name.clone(),
                _ if others.len() <= LINES_OF_OTHERS => format!("{} others", others.len()),
                _ => format!("{} others (highest, median, lowest)", others.len()),
            },
            times: times.iter().map(|at| *at as f64 / 1e3).collect(),
            lines,
        };
        let recipe = Recipe::new(tables, self.signal, focus.subject, self.window);
        Ok(Some(Plot { subject: focus.subject.into(), lacks, drawing: serde_json::to_string(&drawing)?, recipe }))
    }
}

/// Adds a time without values to each outage, so that no line is drawn across it. Coarse history is no outage.
fn with_breaks(times: BTreeSet<Millis>, step: Millis) -> Vec<Millis> {
    let mut all = Vec::from_iter(times.iter().copied());
    let is_outage = |&[before, after]: &[Millis; 2]| {
        let is_fine_around = times.contains(&(before - step)) && times.contains(&(after + step));
        after - before > if is_fine_around { step } else { COARSEST.max(2 * step) }
    };
    let breaks: Vec<_> =
        all.array_windows().filter(|pair| is_outage(pair)).map(|[before, after]| (before + after) / 2).collect();
    all.extend(breaks);
    all.sort_unstable();
    all
}

/// The highest, median and lowest value at each time.
fn spread(times: &[Millis], subjects: &[&Points]) -> [Points; 3] {
    let mut spread: [Points; 3] = Default::default();
    for at in times {
        let mut values: Vec<f64> = subjects.iter().filter_map(|points| points.get(at).copied()).collect();
        values.sort_unstable_by(f64::total_cmp);
        let picked = [values.last(), values.get(values.len() / 2), values.first()];
        spread.iter_mut().zip(picked).for_each(|(points, value)| points.extend(value.map(|value| (*at, *value))));
    }
    spread
}

/// The factor and the suffix that make an axis up to `largest` easy to read.
fn axis(unit: Unit, largest: f64) -> (f64, String) {
    let scaled = |base: f64, prefixes: [&str; 5], suffix: &str| {
        let power = (1..5).take_while(|&power| largest >= 2.0 * base.powi(power)).count();
        (base.powi(-(power as i32)), format!("{}{suffix}", prefixes[power]))
    };
    let (binary, decimal) = ([" ", " Ki", " Mi", " Gi", " Ti"], ["", "k", "M", "G", "T"]);
    match unit {
        Unit::Ratio => (100.0, "%".into()),
        Unit::Times => (1.0, "×".into()),
        Unit::Cores => (1.0, " cores".into()),
        Unit::Seconds if largest >= 7200.0 => (1.0 / 3600.0, " h".into()),
        Unit::Seconds if largest >= 300.0 => (1.0 / 60.0, " min".into()),
        Unit::Seconds if largest >= 1.0 => (1.0, " s".into()),
        Unit::Seconds => (1e3, " ms".into()),
        Unit::Bytes => scaled(1024.0, binary, "B"),
        Unit::BytesPerSecond => scaled(1024.0, binary, "B/s"),
        Unit::PerSecond => scaled(1e3, decimal, "/s"),
        Unit::Count | Unit::None => scaled(1e3, decimal, ""),
    }
}

#[cfg(test)]
mod tests {
    use super::{MINUTE, with_breaks};

    #[test]
    fn a_line_breaks_at_an_outage_but_not_between_the_points_of_coarse_history() {
        let minutes = [0, 15, 30, 31, 32, 36, 37, 45, 105];
        let times = with_breaks(minutes.map(|minute| minute * MINUTE).into(), MINUTE);
        let added: Vec<_> = times.iter().map(|at| at / MINUTE).filter(|minute| !minutes.contains(minute)).collect();
        assert_eq!(added, [34, 75]);
    }
}
