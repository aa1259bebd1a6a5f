use std::collections::BTreeMap;

use itertools::Itertools;
use sigtag_proto::{DELTA_LABEL, Labels, Millis, NAME_LABEL};

use super::series::LONGEST_INTERVAL;
use super::window::RangeFunction;
use super::{ABSENT, LOOKBACK, Program, Pushed, Query, SampleStore, present};

const MINUTE: Millis = 60_000;

/// `labels("x a=1 b=2")`
fn labels(text: &str) -> Labels {
    Labels::new(text.split(' ').map(|word| word.split_once('=').unwrap_or((NAME_LABEL, word))))
}

struct Bench {
    program: Program,
    store: SampleStore,
}

impl Bench {
    fn new(queries: &[&str]) -> Self {
        let queries = queries.iter().map(|text| Query::parse(text).unwrap()).collect();
        Self { program: Program::new(queries), store: SampleStore::default() }
    }

    fn push(&mut self, series: &str, at: Millis, value: f64) -> Pushed {
        let labels = labels(series);
        self.store.declare(&self.program, labels.id(), labels.clone());
        self.store.push(labels.id(), at, value)
    }

    fn evaluate(&mut self, query: usize, at: Millis) -> Vec<(Labels, f64)> {
        let mut found = Vec::new();
        self.store.evaluate(&self.program, query, at, &mut |labels, value| found.push((labels.clone(), value)));
        found
    }

    fn values(&mut self, query: usize, at: Millis) -> Vec<f64> {
        self.evaluate(query, at).into_iter().map(|(_, value)| value).collect()
    }

    fn close(&mut self, closed: Millis) {
        self.store.close(&self.program, closed, closed, closed + MINUTE);
    }
}

#[test]
fn what_we_cannot_evaluate_is_refused_by_name() {
    let deep = format!("{}x{}", "(".repeat(4000), ")".repeat(4000));
    for (text, cause) in [
        ("sum(", "not valid PromQL"),
        ("topk(3, x)", "`topk`"),
        ("predict_linear(x[5m], 1)", "`predict_linear`"),
        ("max_over_time(rate(x[1m])[5m:1m])", "subquery"),
        ("x @ 100", "`@`"),
        ("x offset -1m", "negative offset"),
        ("x atan2 y", "`atan2`"),
        ("x / on (a) group_right y", "`group_right`"),
        (r#"{__name__=~"x.*"}"#, "literal metric name"),
        (r#"x{a="1" or a="2"}"#, "`or`"),
        ("x[5m]", "a range"),
        ("rate(x[2d])", "one day"),
        (r#"label_replace(x, "a b", "", "c", "")"#, "no label name"),
        (r#"label_replace(x, "a", "", "c", "(")"#, "label_replace"),
        (&deep, "nested deeper"),
    ] {
        let error = Query::parse(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn a_scope_reaches_every_selector_and_stays_text() {
    let query = Query::parse(r#"sum by (a) (rate(x{b=~"c\\.d"}[2m])) / -abs({__name__="y"} offset 1m)"#).unwrap();
    assert_eq!(query.metrics().collect::<Vec<_>>(), ["x", "y"]);
    let odd = "a\"} or z{\\\n";
    let scoped = Query::parse(&query.scoped(&[("cluster", odd)])).unwrap();
    assert_eq!(scoped.metrics().collect::<Vec<_>>(), ["x", "y"]);
    let program = Program::new(vec![scoped]);
    for metric in ["x", "y"] {
        assert!(program.selects(&Labels::new([(NAME_LABEL, metric), ("b", "c.d"), ("cluster", odd)])));
        assert!(!program.selects(&Labels::new([(NAME_LABEL, metric), ("b", "c.d"), ("cluster", "a")])));
    }
}

#[test]
fn it_is_known_which_labels_a_result_can_carry() {
    for (text, keeps) in [
        ("rate(x[1m])", true),
        ("sum by (a) (x) > 1", true),
        ("sum without (a) (x)", false),
        ("sum by (a) (sum(x))", false),
        ("x / on (b) y", false),
        ("sum(x) * on () group_left (a) y", true),
        ("sum(x) or y", true),
        ("sum(x) and y", false),
        (r#"label_replace(sum(x), "a", "1", "", "")"#, true),
        ("vector(scalar(x))", false),
    ] {
        assert_eq!(Query::parse(text).unwrap().keeps_label("a"), keeps, "{text}");
    }
}

#[test]
fn identical_subexpressions_are_evaluated_once() {
    let alone = Bench::new(&[r#"sum by (a, b) (rate(x{c="1", d="2"}[2m]))"#]).program;
    let twice =
        Bench::new(&[r#"sum by (a, b) (rate(x{c="1", d="2"}[2m]))"#, r#"sum(rate(x{d="2",c="1"}[120s])) by (b,a)"#]);
    assert_eq!(twice.program.nodes.len(), alone.nodes.len());
}

#[test]
fn an_ambiguous_match_yields_nothing_while_it_lasts() {
    let mut bench = Bench::new(&["x / on (a) y or vector(0)", "x / on (a) group_left (b) y"]);
    bench.push("x a=1", 1, 6.0);
    bench.push("y a=1 b=old", 1, 2.0);
    bench.push("y a=1 b=new", 2, 3.0);
    bench.push("y a=1 b=old", 3, ABSENT);
    assert_eq!(bench.evaluate(1, 1), [(labels("a=1 b=old"), 3.0)]);
    assert_eq!((bench.values(0, 2), bench.values(1, 2)), (vec![], vec![]));
    assert_eq!(bench.evaluate(1, 3), [(labels("a=1 b=new"), 2.0)]);
}

#[test]
fn a_histogram_with_a_missing_bucket_has_no_quantile_even_inside_a_sum() {
    let mut bench = Bench::new(&["histogram_quantile(0.5, sum by (le) (rate(x[1m])))"]);
    let mut quantiles = Vec::new();
    for step in 1..=8 {
        for at in [step * MINUTE - 20_000, step * MINUTE - 5_000] {
            for (bound, share) in [("1", 1.0), ("2", 3.0), ("+Inf", 4.0)] {
                let count = share * at as f64;
                bench.push(&format!("x kind=a le={bound}"), at, count);
                match (step, bound) {
                    (3, "1") | (5, _) | (8, "1") => Pushed::Stored,
                    (7, "1") => bench.push("x kind=b le=1", at, ABSENT),
                    _ => bench.push(&format!("x kind=b le={bound}"), at, count),
                };
            }
        }
        quantiles.push(bench.values(0, step * MINUTE).first().map(|value| (value * 100.0).round()));
        bench.close(step * MINUTE);
    }
    // Step 3 lacks a bucket. Step 5 lacks a whole histogram, and from step 7 a bucket has been ended: both are fine.
    let usual = Some(150.0);
    assert_eq!(quantiles, [usual, usual, None, usual, usual, usual, Some(160.0), Some(160.0)]);
}

#[test]
fn silent_series_retire_and_may_return() {
    let mut bench = Bench::new(&["sum(x)"]);
    bench.push("x a=gone", 1, 1.0);
    bench.store.declare(&bench.program, labels("x a=never").id(), labels("x a=never"));
    for step in 1..=20 {
        bench.push("x a=stays", step * MINUTE, 2.0);
        assert_eq!(bench.values(0, step * MINUTE), [if step <= 5 { 3.0 } else { 2.0 }]);
        bench.close(step * MINUTE);
        assert_eq!(bench.store.len(), 1 + usize::from(step <= 15) + usize::from(step <= 16), "step {step}");
    }
    assert_eq!(bench.store.buffered(), 3, "the three that show how rare its scrapes are");
    assert_eq!(bench.store.push(labels("x a=gone").id(), 21 * MINUTE, 1.0), Pushed::UnknownSeries);
    assert_eq!(bench.push("x a=gone", 21 * MINUTE, 5.0), Pushed::Stored);
    assert_eq!(bench.values(0, 21 * MINUTE), [7.0]);
}

#[test]
fn extreme_times_do_not_overflow() {
    let mut bench = Bench::new(&["rate(x[1m] offset 1m)", "x"]);
    let times = [Millis::MAX, Millis::MIN + 1, 0, Millis::MAX - 1, Millis::MIN + 2];
    for at in times {
        assert_eq!(bench.push("x", at, 1.0), Pushed::Stored);
    }
    for at in times {
        assert_eq!((bench.values(0, at), bench.values(1, at)), (vec![], vec![1.0]));
    }
    bench.store.close(&bench.program, Millis::MAX - 1, Millis::MAX - 1, Millis::MAX);
    assert_eq!(bench.store.buffered(), 3);
}

/// Every sample ever stored, by series.
#[derive(Default)]
struct Model(BTreeMap<String, BTreeMap<Millis, f64>>);

impl Model {
    /// Each series' samples as a query sees them, in the order of their labels.
    fn series(&self) -> impl Iterator<Item = Vec<(Millis, f64)>> {
        self.0.iter().map(|(name, samples)| {
            let mut total = 0.0;
            let mut seen = |value: f64| {
                total += if value.is_finite() { value } else { 0.0 };
                if name.contains(DELTA_LABEL) && value.is_finite() { total } else { value }
            };
            samples.iter().map(|(&at, &value)| (at, seen(value))).collect()
        })
    }

    fn between(&self, start: Millis, end: Millis) -> impl Iterator<Item = Vec<(Millis, f64)>> {
        let within = move |&(at, value): &(Millis, f64)| (start..=end).contains(&at) && present(value);
        self.series().map(move |samples| samples.into_iter().filter(within).collect())
    }

    fn range(&self, function: &str, start: Millis, end: Millis) -> Vec<f64> {
        let function = RangeFunction::parse(function).unwrap();
        let value = |(in_range, mut all): (Vec<_>, Vec<(Millis, f64)>)| {
            let value = function.apply(&in_range, start, end);
            all.retain(|(at, _)| *at <= end);
            let [.., (first, _), before, last] = all[..] else { return value };
            let (gap, gap_before) = (last.0 - before.0, before.0 - first);
            let is_rare =
                gap > MINUTE && (gap - gap_before).abs() <= gap / 10 && gap.min(gap_before) <= LONGEST_INTERVAL;
            let is_due = end - last.0 > gap.min(gap_before) * 5 / 4;
            if present(value) || in_range.len() > 1 || !is_rare || is_due || !present(last.1) {
                return value;
            }
            let mut latest = if function.measures_change() { vec![before, last] } else { vec![last] };
            latest.retain(|(_, value)| present(*value));
            function.apply(&latest, before.0, last.0)
        };
        self.between(start, end).zip(self.series()).map(value).filter(|&value| present(value)).collect()
    }

    /// Whether a series has just had two equal breaks. They pass for rare scrapes only if the store, which did not
    /// expect them, still has the sample before them.
    fn has_equal_breaks(&self, at: Millis) -> bool {
        self.0.values().any(|samples| {
            let gaps = samples.range(..=at).rev().tuple_windows().map(|((later, _), (earlier, _))| later - earlier);
            gaps.tuple_windows()
                .next()
                .is_some_and(|(last, before)| last > 80_000 && (last - before).abs() <= last / 10)
        })
    }

    fn instant(&self, at: Millis) -> Vec<f64> {
        let latest = |mut samples: Vec<(Millis, f64)>| {
            samples.retain(|(time, _)| *time <= at);
            let interval = samples.windows(2).rev().take(2).map(|pair| pair[1].0 - pair[0].0).min();
            let lookback = interval
                .filter(|interval| samples.len() > 2 && *interval <= LONGEST_INTERVAL)
                .map_or(0, |interval| interval * 5 / 4);
            samples.pop().filter(|&(time, value)| time >= at - lookback.max(LOOKBACK) && present(value))
        };
        self.series().filter_map(latest).map(|(_, value)| value).collect()
    }

    fn awaited(&self, closed: Millis, next: Millis) -> (usize, usize) {
        let live = || self.0.values().filter(|samples| samples.range(closed..).any(|(_, &value)| present(value)));
        (live().filter(|samples| samples.range(next..).next().is_none()).count(), live().count())
    }
}

/// Samples of a few series, regular or not and flat or not, with repeats, in a disturbed order.
fn feed(random: &mut fastrand::Rng) -> Vec<(Millis, String, Millis, f64)> {
    let mut feed = Vec::new();
    for index in 0..6 {
        let name = if index == 0 { format!("x a=0 {DELTA_LABEL}=1") } else { format!("x a={index}") };
        let stride = [5_000, 15_000, 60_000, 70_000][random.usize(..4)];
        let (jitter, delay) = ([0, 0, 900][random.usize(..3)], [0, 50_000, 200_000][random.usize(..3.min(index + 2))]);
        let (busy, mut value) = (random.f64().powi(3), 0.1);
        let mut at = random.i64(1..20) * 5_000;
        while at < 45 * MINUTE {
            value += if random.f64() < busy { random.f64() } else { 0.0 };
            let sent = match random.u8(..60) {
                0 => ABSENT,
                1 => f64::NAN,
                2 => 0.0,
                _ => value,
            };
            let time = at + random.i64(0..=jitter);
            for _ in 0..[0, 1, 1, 1, 1, 1, 1, 2][if delay == 0 { 1 } else { random.usize(..8) }] {
                feed.push((time + random.i64(0..=delay), name.clone(), time, sent));
            }
            // Increments stay, because the model would not restart their total as a retired series does.
            at += if index > 0 && random.u8(..100) == 0 { random.i64(1..25) * MINUTE } else { stride };
        }
    }
    feed.sort_by_key(|(arrival, ..)| std::cmp::Reverse(*arrival));
    feed
}

#[test]
fn the_store_agrees_with_a_model_that_keeps_everything() {
    let bits = |values: Vec<f64>| -> Vec<_> { values.iter().map(|v| (!v.is_nan()).then(|| v.to_bits())).collect() };
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bench =
            Bench::new(&["x", "x offset 90s", "rate(x[2m])", "count_over_time(x[1m] offset 30s)", "sum(x)"]);
        let (mut model, mut feed, lag) = (Model::default(), feed(&mut random), random.i64(1..4) * MINUTE);
        bench.close(0);
        for at in (1..45).map(|step| step * MINUTE) {
            let closed = at - MINUTE;
            while let Some((_, name, time, value)) = feed.pop_if(|(arrival, ..)| *arrival <= at + lag) {
                // What becomes of late samples is the engine's matter, and is tested there.
                if time <= closed {
                    continue;
                }
                let is_repeat = model.0.entry(name.clone()).or_default().insert(time, value).is_some();
                let expected = if is_repeat { Pushed::Duplicate } else { Pushed::Stored };
                assert_eq!(bench.push(&name, time, value), expected, "seed {seed}");
            }
            if random.u8(..10) == 0 {
                let buffered = bench.store.buffered();
                bench.store = postcard::from_bytes(&postcard::to_stdvec(&bench.store).unwrap()).unwrap();
                assert_eq!(bench.store.buffered(), buffered, "seed {seed}");
            }
            assert_eq!(bench.store.awaited(), model.awaited(closed, at), "seed {seed}");
            let expected = [
                model.instant(at),
                model.instant(at - 90_000),
                model.range("rate", at - 2 * MINUTE, at),
                model.range("count_over_time", at - 90_000, at - 30_000),
                model.instant(at).into_iter().reduce(|sum, value| sum + value).into_iter().collect(),
            ];
            let is_open = |query: usize| matches!(query, 2 | 3) && model.has_equal_breaks(at);
            for (query, expected) in expected.into_iter().enumerate().filter(|(query, _)| !is_open(*query)) {
                assert_eq!(bits(bench.values(query, at)), bits(expected), "seed {seed}, query {query}, at {at}");
            }
            let mut step = Vec::new();
            bench.store.step_samples(closed, at, &mut |labels, samples| {
                assert_eq!(labels.get(DELTA_LABEL), None);
                step.push(samples.to_vec());
            });
            let expected: Vec<_> = model.between(closed + 1, at).filter(|samples| !samples.is_empty()).collect();
            assert_eq!(format!("{step:?}"), format!("{expected:?}"), "seed {seed}");
            bench.close(at);
            assert!(bench.store.buffered() <= model.between(at - MINUTE, Millis::MAX).flatten().count() + 32);
        }
    }
}
