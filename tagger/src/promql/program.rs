//! Many queries as one graph, in which identical subexpressions and selectors appear once.

use hashbrown::HashMap;
use sigtag_proto::Labels;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Query;
use super::plan::{Operation, Plan, Read, Selector};

#[derive(Debug, Clone, Default)]
pub struct Program {
    /// Inputs come before the nodes that read them.
    pub(super) nodes: Vec<Node>,
    /// For each query, the nodes that it needs, ascending. The last is its result.
    pub(super) schedules: Vec<Vec<usize>>,
    pub(super) selections: Vec<Selection>,
    /// Tells a store whether it is bound to this program.
    pub(super) fingerprint: u64,
    by_metric: HashMap<Box<[u8]>, Vec<usize>>,
}

#[derive(Debug, Clone)]
pub(super) struct Node {
    pub operation: Operation,
    pub inputs: Vec<usize>,
    /// For a read, the index of its selector.
    pub selection: Option<usize>,
}

#[derive(Debug, Clone)]
pub(super) struct Selection {
    selector: Selector,
    /// The longest reach, in milliseconds, of the reads that use it.
    pub reach: u32,
    /// Whether a read takes a fall in its series for a counter's reset.
    pub is_counter: bool,
}

impl Program {
    /// A store knows each query by its index in `queries`.
    pub fn new(queries: Vec<Query>) -> Self {
        let mut program = Self::default();
        let mut known = HashMap::new();
        for query in &queries {
            let mut schedule = Vec::new();
            program.add(&query.plan, &mut known, &mut schedule);
            schedule.sort_unstable();
            schedule.dedup();
            program.schedules.push(schedule);
            program.fingerprint = xxh3_64_with_seed(query.text().as_bytes(), program.fingerprint);
        }
        program
    }

    #[inline]
    pub fn wants_metric(&self, name: &[u8]) -> bool {
        self.by_metric.contains_key(name)
    }

    /// Whether any selector matches the series.
    pub fn selects(&self, labels: &Labels) -> bool {
        self.matching(labels).next().is_some()
    }

    /// The indices of the selectors that match the series.
    pub(super) fn matching(&self, labels: &Labels) -> impl Iterator<Item = usize> {
        let candidates = self.by_metric.get(labels.metric().as_bytes()).into_iter().flatten().copied();
        candidates.filter(|&index| self.selections[index].selector.admits(labels))
    }

    fn add(&mut self, plan: &Plan, known: &mut HashMap<String, usize>, schedule: &mut Vec<usize>) -> usize {
        let inputs: Vec<usize> = plan.inputs.iter().map(|input| self.add(input, known, schedule)).collect();
        // The debug form spells out every field, floats and patterns included, which `Hash` cannot be derived for.
        let index = *known.entry(format!("{:?}{inputs:?}", plan.operation)).or_insert_with(|| {
            let selection = match &plan.operation {
                Operation::Read(read) => Some(self.select(read)),
                _ => None,
            };
            self.nodes.push(Node { operation: plan.operation.clone(), inputs, selection });
            self.nodes.len() - 1
        });
        schedule.push(index);
        index
    }

    fn select(&mut self, read: &Read) -> usize {
        let (selector, reach) = (&read.selector, read.reach() as u32);
        let is_counter = read.range.is_some_and(|(function, _)| function.reads_a_counter());
        let siblings = self.by_metric.entry(selector.metric.as_bytes().into()).or_default();
        if let Some(&index) = siblings.iter().find(|&&index| self.selections[index].selector == *selector) {
            self.selections[index].reach = self.selections[index].reach.max(reach);
            self.selections[index].is_counter |= is_counter;
            return index;
        }
        siblings.push(self.selections.len());
        self.selections.push(Selection { selector: selector.clone(), reach, is_counter });
        self.selections.len() - 1
    }
}
