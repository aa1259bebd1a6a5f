//! The same samples go to a real Prometheus and to our store, and every expression must agree at every step.

mod samples;
mod server;

use std::collections::BTreeMap;
use std::io::Write;

use sigtag_proto::{Labels, Millis};
use sigtag_tagger::promql::{Program, Pushed, Query, SampleStore};

use self::samples::{END, START, Samples};
use self::server::Prometheus;

const STEP: Millis = 60_000;

/// At least one use of everything that the subset supports, one a line.
const FEATURES: &str = r#"
a
a{kind="x"} offset 90s
a{kind!="x"}
a{kind=~"x|y.+", absent=""}
{__name__="a", kind!~"y.+"}
rate(a[2m])
rate(a[30s] offset 1m)
irate(a[1m])
increase(a[5m])
delta(a[3m])
deriv(a[5m])
changes(a[2m])
resets(a[10m])
avg_over_time(a[2m])
min_over_time(a[2m])
max_over_time(a[2m])
sum_over_time(a[2m])
count_over_time(a[1m])
last_over_time(a[7m])
histogram_quantile(0.99, sum by (instance, le) (rate(h_bucket{kind=~"x|y"}[2m])))
histogram_quantile(0.01, increase(h_bucket[2m]))
histogram_quantile(0.5, h_bucket)
histogram_quantile(0, h_bucket)
histogram_quantile(1, h_bucket)
histogram_quantile(2, h_bucket)
histogram_quantile(-1, h_bucket)
histogram_quantile(NaN, h_bucket)
histogram_quantile(0.9, h_bucket{le!="+Inf"})
histogram_quantile(0.9, h_bucket{le="+Inf"})
histogram_quantile(0.7, sum by (le) (rate(h_bucket[1m])))
sum(a)
sum without (kind) (a)
min by (instance) (a)
max by (kind, __name__) (a)
avg by (instance) (a)
count by (kind) (a)
max(sum by (instance) (a))
-a
a + 1
2 - a
a * 1e3 / 7
a % 3
a ^ 0.5
1 / a
2 + 3 * 4
1 < bool 2
a > 2
2 >= a
a == 1
a != 1
a <= bool 2
3 < bool a
a != bool a
b / c
b - on (instance) c
b > c
b <= on (instance) c
b >= ignoring (job) c
b == bool c
a{kind="x"} / ignoring (kind) b
a / on (instance) group_left b
a > on (instance) group_left b
b * on (instance) group_left (kind) a{kind="x", absent=""}
a{kind="x"} + ignoring (kind) group_left (kind) b
a and on (instance) b > 2
a unless ignoring (kind) b > 2
(b > 2) or c
(b > 2 or c) * 2
(b > 2) or on (instance) a
sum(b > 1e3) or vector(0)
abs(a - 3)
ceil(a)
floor(-a)
round(a)
round(a, 0.25)
clamp_min(a, 2)
clamp_max(a, scalar(sum(b)))
label_replace(a, "host", "$1/${2}x", "instance", "(.*):(\\d+)")
label_replace(b, "job", "", "instance", ".*[02]:.*")
time() - b
vector(time())
scalar(b > 1e3)
scalar(b{instance="10.0.0.1:20180"})
"#;

/// Prometheus fails these, and we give nothing.
const AMBIGUOUS: [&str; 3] =
    ["b / on (instance) a", "a / on (instance) b", r#"label_replace(a, "kind", "same", "kind", ".*")"#];

/// By labels and step.
type Results = BTreeMap<(Labels, Millis), f64>;

#[test]
fn every_supported_feature_agrees_with_prometheus() {
    let Some(prometheus) = Prometheus::start() else { return };
    let parse = |text| Query::parse(text).unwrap();
    let queries: Vec<Query> = FEATURES.trim().lines().map(parse).collect();
    let mut samples = samples::synthetic(&queries);
    samples.extend(samples::awkward());
    prometheus.write(&samples);
    compare(&prometheus, &samples, queries);

    let results = evaluate(&samples, AMBIGUOUS.map(parse).into());
    for (text, ours) in AMBIGUOUS.iter().zip(results) {
        let at = START + 2 * STEP;
        assert!(prometheus.range(text, at, at, STEP).is_err(), "Prometheus accepts {text}");
        assert!(ours.keys().all(|(_, time)| *time != at), "we answer {text}");
    }
}

#[test]
fn every_built_in_signal_agrees_with_prometheus() {
    let Some(prometheus) = Prometheus::start() else { return };
    let queries: Vec<Query> = sigtag_tests::tidb().queries().map(|(_, query)| query.clone()).collect();
    assert!(!queries.is_empty());
    let mut samples = samples::synthetic(&queries);
    samples.extend(samples::scraped(&Program::new(queries.clone())));
    prometheus.write(&samples);
    compare(&prometheus, &samples, queries);
}

/// Written past the test harness, which would hide it.
fn skip(why: &str) {
    _ = writeln!(std::io::stderr(), "skipped: {why}");
}

fn compare(prometheus: &Prometheus, samples: &Samples, queries: Vec<Query>) {
    let mut faults = Vec::new();
    for (query, ours) in queries.iter().zip(evaluate(samples, queries.clone())) {
        // The scoped form is what a server is sent in use, so this checks its printing too.
        let fault = match prometheus.range(&query.scoped(&[("no_such_label", "")]), START + STEP, END, STEP) {
            Err(error) => Some(error),
            Ok(theirs) if theirs.is_empty() => Some("Prometheus has no result, so nothing was compared".into()),
            Ok(theirs) => ours.keys().chain(theirs.keys()).find_map(|key| {
                let (ours, theirs) = (ours.get(key), theirs.get(key));
                let agrees = ours.zip(theirs).is_some_and(|(&ours, &theirs)| agree(ours, theirs));
                (!agrees).then(|| format!("at {key:?} we have {ours:?} and Prometheus has {theirs:?}"))
            }),
        };
        faults.extend(fault.map(|fault| format!("{}\n    {fault}", query.text())));
    }
    assert!(faults.is_empty(), "{} of {} expressions differ:\n{}", faults.len(), queries.len(), faults.join("\n"));
}

/// Sums are taken in another order, which moves their last digits.
fn agree(ours: f64, theirs: f64) -> bool {
    let close = theirs.is_finite() && (ours - theirs).abs() <= 1e-9 * theirs.abs() + 1e-12;
    close || ours == theirs || (ours.is_nan() && theirs.is_nan())
}

/// Feeds a store as the engine does: step by step, out of order, with repeats and one restart.
fn evaluate(samples: &Samples, queries: Vec<Query>) -> Vec<Results> {
    let mut results = vec![Results::new(); queries.len()];
    let (program, mut store) = (Program::new(queries), SampleStore::default());
    let mut random = fastrand::Rng::with_seed(1);
    for at in (START + STEP..=END).step_by(STEP as usize) {
        let mut batch = Vec::new();
        for (labels, points) in samples {
            let id = labels.id();
            for &(time, value) in points.iter().filter(|(time, _)| (at - STEP + 1..=at + STEP / 2).contains(time)) {
                if !store.contains(id) {
                    store.declare(&program, id, labels.clone());
                }
                batch.push((id, time, value));
            }
        }
        random.shuffle(&mut batch);
        for (id, time, value) in batch {
            assert!(matches!(store.push(id, time, value), Pushed::Stored | Pushed::Duplicate));
        }
        for (query, found) in results.iter_mut().enumerate() {
            store.evaluate(&program, query, at, &mut |labels, value| {
                assert_eq!(found.insert((labels.clone(), at), value), None);
            });
        }
        store.close(&program, at, at, at + STEP);
        if at == START + 11 * STEP {
            store = postcard::from_bytes(&postcard::to_stdvec(&store).unwrap()).unwrap();
        }
    }
    results
}
