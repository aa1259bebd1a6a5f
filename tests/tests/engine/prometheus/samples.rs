//! Half an hour of samples: real scrapes set in motion, and series made up to fit each selector of some queries.

use std::collections::{BTreeMap, BTreeSet};

use promql_parser::label::{MatchOp, Matcher};
use promql_parser::parser::{self, Expr, LabelModifier, VectorSelector};
use regex_syntax::hir::{Class, Hir, HirKind};
use sigtag_proto::{Labels, Millis, NAME_LABEL, STALE_BITS};
use sigtag_tagger::promql::{Program, Query};

pub type Samples = BTreeMap<Labels, Vec<(Millis, f64)>>;

pub const START: Millis = 1_750_000_020_000;
pub const END: Millis = START + SCRAPES * INTERVAL;
const INTERVAL: Millis = 15_000;
const SCRAPES: i64 = 120;
const STALE: f64 = f64::from_bits(STALE_BITS);

/// The real scrapes' series that `program` reads, under TiUP's and the Operator's labels. Each value grows by its own
/// proportion, so the many zeros stay flat. The Operator's nodes restart halfway.
pub fn scraped(program: &Program) -> Samples {
    let mut samples = Samples::new();
    let Some(folder) = sigtag_testing::shared("data/tidb/scrapes") else { return samples };
    for (component, file, port) in [
        ("tikv", "v5.3-nightly/tikv.prom.gz", 20180),
        ("tidb", "v5.3-nightly/tidb.prom", 10080),
        ("pd", "v5.3-nightly/pd.prom", 2379),
        ("tiflash", "trimmed/tiflash.prom", 8234),
        ("tiflash", "trimmed/tiflash_proxy.prom", 20292),
    ] {
        let scrape = sigtag_tests::scraped_values(&std::fs::read(folder.join(file)).unwrap());
        let (address, pod) = (format!("10.0.1.1:{port}"), format!("main-{component}-0"));
        let job = format!("db-main-{component}");
        let tiup = [("cluster", "main"), ("job", component), ("instance", &address)];
        let operator = [("tidb_cluster", "db-main"), ("component", component), ("job", &job), ("instance", &pod)];
        for (labels, value) in scrape {
            for (target, restart) in [(&tiup[..], SCRAPES), (&operator[..], SCRAPES / 2)] {
                let labels = Labels::new(labels.iter().chain(target.iter().copied()));
                if program.selects(&labels) {
                    let pace = fastrand::Rng::with_seed(family(&labels).id().0).f64();
                    let grown = |scrape: i64| value * (1.0 + pace * (scrape % restart) as f64);
                    let at = |scrape: i64| START + scrape * INTERVAL + port % INTERVAL;
                    let point = |scrape| (at(scrape), if scrape == restart { STALE } else { grown(scrape) });
                    samples.insert(labels, (0..SCRAPES).map(point).collect());
                }
            }
        }
    }
    assert!(!samples.is_empty(), "no query reads the real scrapes");
    samples
}

/// What the buckets of one histogram have in common.
fn family(labels: &Labels) -> Labels {
    Labels::new(labels.iter().filter(|(name, _)| *name != "le"))
}

/// NaN, infinities and negative numbers; and a histogram with a negative bound, a dip, a bound in two spellings and
/// one that is no number.
pub fn awkward() -> Samples {
    let mut samples = Samples::new();
    let mut random = fastrand::Rng::with_seed(2);
    let times = || (1..=SCRAPES).map(|scrape| START + scrape * INTERVAL);
    for kind in ["x", "y", "z"] {
        let values = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -2.5, 0.0, 1.0, 4.5];
        let mut value = 0.0;
        let points = times().map(|at| {
            value = *values.get(random.usize(..30)).unwrap_or(&value);
            (at, value)
        });
        samples.insert(Labels::new([(NAME_LABEL, "a"), ("instance", "odd"), ("kind", kind)]), points.collect());
    }
    for (bound, count) in [("-1", 1), ("1", 4), ("1.0", 2), ("5e0", 5), ("9", 8), ("wide", 3), ("+Inf", 9)] {
        let labels = Labels::new([(NAME_LABEL, "h_bucket"), ("instance", "odd"), ("le", bound)]);
        samples.insert(labels, times().map(|at| (at, (count * (at - START)) as f64)).collect());
    }
    samples
}

/// Series that each selector takes and series that it must leave, on instances that each behave in one way.
pub fn synthetic(queries: &[Query]) -> Samples {
    let mut wanted = BTreeSet::new();
    for query in queries {
        gather(&parser::parse(query.text()).unwrap(), &[], &mut wanted);
    }
    let mut samples = Samples::new();
    for (index, behaviour) in Behaviour::ALL.into_iter().enumerate() {
        let instance = format!("10.0.0.{index}:20180");
        for selected in &wanted {
            let labels = Labels::new([("job", "made-up"), ("instance", &instance)].into_iter().chain(selected.iter()));
            let bounds: &[&str] =
                if labels.metric().ends_with("_bucket") { &["0.005", "0.1", "2", "10", "+Inf"] } else { &[""] };
            let mut below = Vec::new();
            for bound in bounds {
                let bucket = Labels::new(labels.iter().chain([("le", *bound)]));
                let mut points = behaviour.points(family(&labels).id().0, bucket.id().0);
                for ((_, value), (_, lower)) in points.iter_mut().zip(&below).filter(|(point, _)| !point.1.is_nan()) {
                    *value += lower;
                }
                below.clone_from(&points);
                samples.insert(bucket, points);
            }
        }
    }
    samples
}

#[derive(Clone, Copy, PartialEq)]
enum Behaviour {
    /// A counter, scraped exactly on the ends of ranges.
    Steady,
    /// A counter with resets, jitter, lost scrapes, and outages with and without a staleness marker.
    Troubled,
    /// Small whole numbers, as states and flags are.
    State,
    Flat,
    /// Starts late, and ends early without a word.
    Brief,
}

impl Behaviour {
    const ALL: [Self; 5] = [Self::Steady, Self::Troubled, Self::State, Self::Flat, Self::Brief];

    /// A histogram's buckets share `timing`, because we differ from Prometheus on purpose where one is missing.
    fn points(self, timing: u64, values: u64) -> Vec<(Millis, f64)> {
        let (mut timing, mut values) = (fastrand::Rng::with_seed(timing), fastrand::Rng::with_seed(values));
        let (mut scrape, last) =
            if self == Self::Brief { (timing.i64(9..25), timing.i64(27..38)) } else { (0, SCRAPES) };
        let (mut points, mut value) = (Vec::new(), 0.0);
        while scrape < last {
            scrape += 1;
            let mut at = START + scrape * INTERVAL;
            value = match self {
                Self::State => values.u8(..8).into(),
                Self::Flat => 1.0,
                _ => value + values.f64() * 100.0,
            };
            let mut sent = value;
            if self == Self::Troubled {
                at += timing.i64(-2_000..2_000);
                match timing.u8(..40) {
                    0 | 1 => (value, sent) = (0.0, 0.0),
                    2 | 3 => continue,
                    4 => scrape += timing.i64(2..30),
                    5 => (sent, scrape) = (STALE, scrape + timing.i64(0..10)),
                    _ => {}
                }
            }
            points.push((at, sent));
        }
        points
    }
}

/// `needed` are the labels that enclosing expressions group by or read, each with a fitting value.
fn gather(expr: &Expr, needed: &[(String, String)], wanted: &mut BTreeSet<Labels>) {
    let mut needed = needed.to_vec();
    let children: Vec<&Expr> = match expr {
        Expr::VectorSelector(selector) => return wanted.extend(fitting(selector, &needed)),
        Expr::MatrixSelector(range) => return wanted.extend(fitting(&range.vs, &needed)),
        Expr::Aggregate(aggregate) => {
            if let Some(LabelModifier::Include(names)) = &aggregate.modifier {
                needed.extend(names.labels.iter().map(|name| (name.clone(), "other".into())));
            }
            vec![&aggregate.expr]
        }
        Expr::Call(call) => {
            if let [_, _, _, source, pattern] = &call.args.args[..]
                && let (Expr::StringLiteral(source), Expr::StringLiteral(pattern)) = (&**source, &**pattern)
            {
                needed.push((source.val.clone(), examples(&regex_syntax::parse(&pattern.val).unwrap()).remove(0)));
            }
            call.args.args.iter().map(|argument| &**argument).collect()
        }
        Expr::Binary(binary) => {
            if let Some(LabelModifier::Include(names)) =
                binary.modifier.as_ref().and_then(|modifier| modifier.matching.as_ref())
            {
                needed.extend(names.labels.iter().map(|name| (name.clone(), "other".into())));
            }
            vec![&binary.lhs, &binary.rhs]
        }
        Expr::Paren(paren) => vec![&paren.expr],
        Expr::Unary(unary) => vec![&unary.expr],
        _ => Vec::new(),
    };
    children.into_iter().for_each(|child| gather(child, &needed, wanted));
}

/// One series that passes every matcher, and for each matcher its variations that pass or fail it.
fn fitting(selector: &VectorSelector, needed: &[(String, String)]) -> Vec<Labels> {
    let is_free = |name: &str| !["", "le", "instance", "job", NAME_LABEL].contains(&name);
    let mut base: Vec<(String, String)> = needed.iter().filter(|(name, _)| is_free(name)).cloned().collect();
    base.extend(selector.name.clone().map(|name| (NAME_LABEL.into(), name)));
    let mut variations = Vec::new();
    for Matcher { name, op, value } in &selector.matchers.matchers {
        let mut values = match op {
            MatchOp::Equal | MatchOp::NotEqual => vec![value.clone()],
            MatchOp::Re(_) | MatchOp::NotRe(_) => examples(&regex_syntax::parse(value).unwrap()),
        };
        values.push("other".into());
        let on_label = || selector.matchers.matchers.iter().filter(|matcher| matcher.name == *name);
        let passing = values.iter().find(|value| on_label().all(|matcher| matcher.is_match(value)));
        if name != "instance" {
            base.extend(passing.map(|value| (name.clone(), value.clone())));
        }
        if is_free(name) {
            variations.extend(values.into_iter().map(|value| (name.clone(), value)));
        }
    }
    let varied = variations.iter().map(|pair| base.iter().chain([pair]).cloned().collect());
    varied.chain([base.clone()]).map(Labels::new).collect()
}

/// Texts that a pattern matches, with every alternative in at least one.
fn examples(pattern: &Hir) -> Vec<String> {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => vec![String::new()],
        HirKind::Literal(literal) => vec![String::from_utf8(literal.0.to_vec()).unwrap()],
        HirKind::Class(Class::Unicode(class)) => vec![class.ranges()[class.ranges().len() - 1].start().max('0').into()],
        HirKind::Class(Class::Bytes(_)) => unreachable!("patterns match text"),
        HirKind::Repetition(repeated) => {
            examples(&repeated.sub).iter().map(|text| text.repeat(repeated.min.max(1) as usize)).collect()
        }
        HirKind::Capture(capture) => examples(&capture.sub),
        HirKind::Alternation(choices) => choices.iter().flat_map(examples).collect(),
        HirKind::Concat(parts) => {
            let parts: Vec<Vec<String>> = parts.iter().map(examples).collect();
            let count = parts.iter().map(Vec::len).max().unwrap_or(1);
            (0..count).map(|index| parts.iter().map(|texts| texts[index % texts.len()].as_str()).collect()).collect()
        }
    }
}
