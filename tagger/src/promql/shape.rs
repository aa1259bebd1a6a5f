//! The label work of each operation: which elements its result can have, and which inputs feed each. It is done when
//! the set of series changes, never per step.

use std::sync::Arc;

use hashbrown::HashMap;
use itertools::Itertools;
use sigtag_proto::{Labels, NAME_LABEL};

use super::plan::{BOUND, Grouping, Join, Operation, Replacement, SetOperator};

/// Past this many different sets of labels to copy for one match group, a `group_left` is taken for many-to-many.
/// Otherwise a wrong expression would take memory for every pair of its two sides.
const MAX_VARIANTS: usize = 64;

/// The labels of every element that a vector can have, in an order that depends on the labels alone.
#[derive(Debug, Clone, Default)]
pub struct Shape {
    pub labels: Arc<[Arc<Labels>]>,
    /// The metric name has been dropped. Hiding it saves a copy of every raw series' labels.
    pub nameless: bool,
}

/// How the elements of the inputs reach the result. All numbers are element indices.
#[derive(Debug, Clone, Default)]
pub enum Wiring {
    /// Element for element.
    #[default]
    Direct,
    /// The result's element for each of the input's.
    Targets(Vec<u32>),
    /// Sorted by histogram, then bound.
    Buckets(Vec<Bucket>),
    Join {
        groups: MatchGroups,
        /// A pair's result is `targets[starts[left] + variants[right]]`.
        starts: Vec<u32>,
        variants: Vec<u32>,
        targets: Vec<u32>,
    },
    Set {
        groups: MatchGroups,
        /// For `or`, the result's element for each of the left's and then the right's.
        targets: Vec<u32>,
    },
    Refused,
}

#[derive(Debug, Clone, Copy)]
pub struct Bucket {
    pub histogram: u32,
    pub element: u32,
    pub bound: f64,
}

/// The match group of each element of two vectors.
#[derive(Debug, Clone)]
pub struct MatchGroups {
    pub left: Vec<u32>,
    pub right: Vec<u32>,
    pub count: usize,
}

impl Shape {
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    fn pairs(&self, element: usize) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.labels[element].iter().filter(|(name, _)| !self.nameless || *name != NAME_LABEL)
    }

    fn get(&self, element: usize, label: &str) -> &str {
        self.pairs(element).find(|(name, _)| *name == label).map_or("", |(_, value)| value)
    }

    /// For each element, a number that the buckets of one histogram share, and how many such numbers there are.
    pub fn histograms(&self) -> (Vec<u32>, usize) {
        let mut numbering = Numbering::default();
        (numbering.each(self, |name| name != BOUND), numbering.len())
    }
}

/// Gives each distinct list of labels a number.
#[derive(Default)]
struct Numbering {
    numbers: HashMap<String, u32>,
    key: String,
}

impl Numbering {
    /// `pairs` are sorted by name.
    fn number<'a>(&mut self, pairs: impl Iterator<Item = (&'a str, &'a str)>) -> u32 {
        self.key.clear();
        pairs.for_each(|(name, value)| self.key.extend([name, "\0", value, "\0"]));
        let fresh = self.numbers.len() as u32;
        *self.numbers.entry_ref(self.key.as_str()).or_insert(fresh)
    }

    fn each(&mut self, shape: &Shape, keeps: impl Fn(&str) -> bool) -> Vec<u32> {
        (0..shape.len()).map(|element| self.number(shape.pairs(element).filter(|(name, _)| keeps(name)))).collect()
    }

    fn len(&self) -> usize {
        self.numbers.len()
    }

    /// The distinct lists as a shape, and `targets` renumbered to match. Sorting makes the order of later sums
    /// independent of which series happen to be known but absent.
    fn into_shape(self, mut targets: Vec<u32>) -> (Shape, Vec<u32>) {
        let sorted: Vec<(String, u32)> = self.numbers.into_iter().sorted_unstable().collect();
        let mut places = vec![0; sorted.len()];
        for (place, (_, number)) in sorted.iter().enumerate() {
            places[*number as usize] = place as u32;
        }
        targets.iter_mut().for_each(|target| *target = places[*target as usize]);
        let labels = sorted.iter().map(|(key, _)| Arc::new(Labels::new(key.split_terminator('\0').tuples())));
        (Shape { labels: labels.collect(), nameless: false }, targets)
    }
}

/// The shape and wiring of an operation that reads no series itself.
pub fn derive(operation: &Operation, inputs: &[&Shape]) -> (Shape, Wiring) {
    match operation {
        Operation::Number(_) | Operation::Time | Operation::Scalar => {
            (Shape { labels: Arc::new([Arc::default()]), nameless: false }, Wiring::Direct)
        }
        Operation::Read(_) => unreachable!("a read takes its shape from the store"),
        Operation::Map { operator, .. } => {
            (Shape { nameless: inputs[0].nameless || !operator.filters(), ..inputs[0].clone() }, Wiring::Direct)
        }
        Operation::Aggregate(_, grouping) => {
            let mut numbering = Numbering::default();
            let targets = numbering.each(inputs[0], |name| grouping.keeps(name));
            let (shape, targets) = numbering.into_shape(targets);
            (shape, Wiring::Targets(targets))
        }
        Operation::Quantile => quantile(inputs[0]),
        Operation::Join(rule) => join(rule, inputs[0], inputs[1]),
        Operation::Set(operator, matching) => set(*operator, matching, inputs[0], inputs[1]),
        Operation::Relabel(rule) => relabel(rule.as_ref(), inputs[0]),
    }
}

fn quantile(input: &Shape) -> (Shape, Wiring) {
    let bound = |element| input.get(element, BOUND).parse().ok().filter(|bound: &f64| !bound.is_nan());
    let bounds: Vec<(usize, f64)> = (0..input.len()).filter_map(|element| Some((element, bound(element)?))).collect();
    let mut numbering = Numbering::default();
    let histogram = |&(element, _): &(usize, f64)| input.pairs(element).filter(|(name, _)| *name != BOUND);
    let histograms = bounds.iter().map(|bucket| numbering.number(histogram(bucket))).collect();
    let (shape, histograms) = numbering.into_shape(histograms);
    let bucket = |((element, bound), histogram)| Bucket { histogram, element: element as u32, bound };
    let mut buckets: Vec<Bucket> = bounds.into_iter().zip(histograms).map(bucket).collect();
    buckets.sort_by(|left, right| left.histogram.cmp(&right.histogram).then(left.bound.total_cmp(&right.bound)));
    (Shape { nameless: true, ..shape }, Wiring::Buckets(buckets))
}

fn match_groups(matching: &Grouping, left: &Shape, right: &Shape) -> MatchGroups {
    let mut numbering = Numbering::default();
    let [left, right] = [left, right].map(|side| numbering.each(side, |name| matching.keeps(name)));
    MatchGroups { left, right, count: numbering.len() }
}

fn join(rule: &Join, left: &Shape, right: &Shape) -> (Shape, Wiring) {
    let groups = match_groups(&rule.matching, left, right);
    // A result's labels depend on which right element is present, such as the old or the new version of a node.
    let mut copies: Vec<Vec<Vec<(&str, &str)>>> = vec![Vec::new(); groups.count];
    let mut variants = Vec::with_capacity(right.len());
    for (element, &group) in groups.right.iter().enumerate() {
        let copied: Vec<_> = right.pairs(element).filter(|(name, _)| rule.copies(name)).collect();
        let known = &mut copies[group as usize];
        let variant = known.iter().position(|other| *other == copied).unwrap_or(known.len());
        if variant == MAX_VARIANTS {
            return (Shape::default(), Wiring::Refused);
        } else if variant == known.len() {
            known.push(copied);
        }
        variants.push(variant as u32);
    }
    let (mut numbering, mut starts, mut targets) = (Numbering::default(), Vec::new(), Vec::new());
    for (element, &group) in groups.left.iter().enumerate() {
        starts.push(targets.len() as u32);
        for copied in &copies[group as usize] {
            let kept = left.pairs(element).filter(|(name, _)| rule.keeps_left(name));
            targets.push(numbering.number(Labels::new(kept.chain(copied.iter().copied())).iter()));
        }
    }
    let (shape, targets) = numbering.into_shape(targets);
    (shape, Wiring::Join { groups, starts, variants, targets })
}

fn set(operator: SetOperator, matching: &Grouping, left: &Shape, right: &Shape) -> (Shape, Wiring) {
    let groups = match_groups(matching, left, right);
    let (shape, targets) = if operator == SetOperator::Or {
        let mut numbering = Numbering::default();
        let targets = [left, right].map(|side| numbering.each(side, |_| true)).concat();
        numbering.into_shape(targets)
    } else {
        (left.clone(), Vec::new())
    };
    (shape, Wiring::Set { groups, targets })
}

fn relabel(rule: Option<&Replacement>, input: &Shape) -> (Shape, Wiring) {
    let mut numbering = Numbering::default();
    let targets = (0..input.len()).map(|element| {
        let found = rule.and_then(|rule| Some((rule, rule.pattern.captures(input.get(element, &rule.source))?)));
        let Some((rule, captures)) = found else { return numbering.number(input.pairs(element)) };
        let mut value = String::new();
        captures.expand(&rule.template, &mut value);
        numbering.number(Labels::new(input.pairs(element).chain([(rule.target.as_str(), value.as_str())])).iter())
    });
    let targets = targets.collect();
    let (shape, targets) = numbering.into_shape(targets);
    (shape, Wiring::Targets(targets))
}
