//! Knowledge as data: log patterns, signals, tags, classes, drill-downs, specialists and guards, read from YAML.

mod check;
mod measurable;
mod read;
pub mod spec;

use std::collections::BTreeMap;

use include_dir::{Dir, include_dir};
use sigtag_baselines::{Basis, Rule, Side};
use sigtag_proto::vocabulary::{Severity, Source};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::promql::{Program, Query};
use read::{Draft, Place, Section};
pub use read::{Problem, suggestion};

static TIDB: Dir = include_dir!("$CARGO_MANIFEST_DIR/manifest/tidb");
const GENERIC: &str = include_str!("../../manifest/generic.yaml");

/// A checked manifest: every name in it resolves.
pub struct Manifest {
    hash: String,
    pub patterns: BTreeMap<String, spec::Pattern>,
    /// Sorted by name.
    pub signals: Vec<Signal>,
    pub tags: BTreeMap<String, spec::Tag>,
    pub classes: BTreeMap<String, spec::Class>,
    pub drill_downs: BTreeMap<String, spec::DrillDown>,
    pub specialists: BTreeMap<String, spec::Specialist>,
    pub guards: BTreeMap<String, spec::Guard>,
    pub(crate) program: Program,
    template: Option<usize>,
    /// The tags that show a fact, and which.
    pub(crate) facts: Vec<(String, spec::Fact)>,
}

pub struct Signal {
    pub name: String,
    pub spec: spec::Signal,
    /// The expression, and its position in the program.
    pub(crate) query: Option<(usize, Query)>,
    /// The conditions that read the signal, in the order in which the detector gets their rules.
    pub(crate) uses: Vec<Use>,
    /// A hash of what defines the signal's values. History is kept under it, so a new threshold keeps history.
    pub(crate) identity: u64,
}

pub(crate) struct Use {
    pub tag: String,
    pub rule: Rule,
    pub severity: Option<Severity>,
    pub opens_incident: bool,
    pub assumes_equal_nodes: bool,
}

impl Manifest {
    /// The built-in catalogue.
    pub fn tidb() -> Self {
        Self::tidb_with(&[]).expect("the built-in manifest is valid")
    }

    /// Every metric is a gauge signal, with instances as peers.
    pub fn generic() -> Self {
        Self::from_files([("generic.yaml", GENERIC)]).expect("the built-in manifest is valid")
    }

    /// The built-in catalogue, extended or overridden by `(path, text)` files.
    pub fn tidb_with(files: &[(String, String)]) -> Result<Self, Vec<Problem>> {
        let built_in = TIDB.files().filter_map(|file| Some((file.path().to_str()?, file.contents_utf8()?)));
        Self::from_files(built_in.chain(files.iter().map(|(path, text)| (path.as_str(), text.as_str()))))
    }

    /// A manifest of these `(path, text)` files alone.
    pub fn from_files<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self, Vec<Problem>> {
        let (mut draft, mut problems, mut hash) = (Draft::default(), Vec::new(), Xxh3::new());
        for (path, text) in files {
            hash.update(text.as_bytes());
            draft.read(path, text, &mut problems);
        }
        check::check(&draft, &mut problems);

        let tags = readable(draft.tags);
        let mut queries = Vec::new();
        let mut signals = Vec::new();
        for (name, (place, spec)) in draft.signals {
            let Some(spec) = spec else { continue };
            let query = parse(&name, &spec, place).unwrap_or_else(|problem| {
                problems.push(problem);
                None
            });
            let query = query.map(|query| {
                queries.push(query.clone());
                (queries.len() - 1, query)
            });
            signals.push(Signal { uses: uses(&name, &tags), identity: identity(&spec), name, spec, query });
        }
        if !problems.is_empty() {
            problems.sort();
            return Err(problems);
        }
        Ok(Self {
            hash: format!("{:08x}", hash.digest() as u32),
            patterns: readable(draft.patterns),
            template: signals.iter().position(|signal| signal.spec.every_metric),
            signals,
            facts: tags.iter().filter_map(|(id, tag)| Some((id.clone(), tag.fact?))).collect(),
            tags,
            classes: readable(draft.classes),
            drill_downs: readable(draft.drill_downs),
            specialists: readable(draft.specialists),
            guards: readable(draft.guards),
            program: Program::new(queries),
        })
    }

    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// Whether any signal reads the metric of this name.
    #[inline]
    pub fn reads_metric(&self, name: &[u8]) -> bool {
        self.is_generic() || self.program.wants_metric(name)
    }

    /// Each metric signal's name and expression.
    pub fn queries(&self) -> impl Iterator<Item = (&str, &Query)> {
        self.signals.iter().filter_map(|signal| Some((signal.name.as_str(), &signal.query.as_ref()?.1)))
    }

    pub(crate) fn signal_index(&self, name: &str) -> Option<usize> {
        self.signals.binary_search_by(|signal| signal.name.as_str().cmp(name)).ok()
    }

    pub fn signal(&self, name: &str) -> Option<&Signal> {
        self.signal_index(name).map(|index| &self.signals[index])
    }

    /// Why no tag can have an id that fits `pattern`, if that is so. Some ids are made from the data.
    pub fn unknown_tag(&self, pattern: &str) -> Option<String> {
        let ids = || self.tags.iter().flat_map(|(id, tag)| tag.variants.ids().chain([id]));
        let wildcard = wildmatch::WildMatch::new(pattern);
        let may_fit = self.is_generic() || pattern.starts_with("tool_") || ids().any(|id| wildcard.matches(id));
        (!may_fit).then(|| format!("there is no tag `{pattern}`{}", suggestion(pattern, ids())))
    }

    /// Whether every metric is a signal.
    pub fn is_generic(&self) -> bool {
        self.template().is_some()
    }

    /// The position of the signal that stands for every metric, if there is one.
    pub(crate) fn template(&self) -> Option<usize> {
        self.template
    }
}

impl Signal {
    pub fn source(&self) -> Source {
        self.spec.records.as_ref().map_or(Source::Metrics, |measure| measure.from)
    }

    /// Whether its subjects are instances.
    pub(crate) fn is_about_nodes(&self) -> bool {
        self.spec.by == "instance" || self.spec.names_a_node || (self.spec.records.is_some() && self.spec.by == "store")
    }
}

fn readable<T>(section: Section<T>) -> BTreeMap<String, T> {
    section.into_iter().filter_map(|(name, (_, spec))| Some((name, spec?))).collect()
}

fn parse(name: &str, spec: &spec::Signal, place: Place) -> Result<Option<Query>, Problem> {
    let Some(expr) = &spec.expr else { return Ok(None) };
    let query = Query::parse(expr).map_err(|error| place.problem("expr", format!("{name}: {error}")))?;
    let lost = [&spec.by].into_iter().chain(&spec.alias).find(|label| *label != "cluster" && !query.keeps_label(label));
    match lost {
        Some(label) => {
            let fix = format!("aggregate `by ({label})`, or set the signal's `by` to another label or to `cluster`");
            Err(place.problem("expr", format!("{name}: the result has no label `{label}`; {fix}")))
        }
        None => Ok(Some(query)),
    }
}

fn identity(spec: &spec::Signal) -> u64 {
    let expr = spec.expr.as_ref().map(|expr| expr.split_whitespace().collect::<String>());
    xxh3_64(&postcard::to_stdvec(&(expr, &spec.records, &spec.by)).expect("a measure serializes"))
}

fn uses(signal: &str, tags: &BTreeMap<String, spec::Tag>) -> Vec<Use> {
    let conditions = tags.iter().flat_map(|(id, tag)| tag.when.iter().map(move |condition| (id, tag, condition)));
    let reading = conditions.filter(|(_, _, condition)| condition.signal == signal);
    let usage = |(id, tag, condition): (&String, &spec::Tag, &spec::Condition)| {
        let (basis, side) = match (condition.above, condition.below, condition.compare) {
            (Some(limit), ..) => (Basis::Limit(limit), Side::High),
            (_, Some(limit), _) => (Basis::Limit(limit), Side::Low),
            (.., Some(spec::Compare::Peers)) => (Basis::Peers, condition.side),
            (.., Some(spec::Compare::Growth)) => (Basis::Growth, condition.side),
            _ => (Basis::History, condition.side),
        };
        let severity = condition.severity.or(tag.severity);
        let rule = Rule {
            floor: condition.floor,
            min_ratio: condition.ratio,
            min_difference: condition.difference,
            hold: condition.hold,
            harmful: tag.is_harmful(condition),
            ..Rule::new(basis, side)
        };
        let opens_incident = condition.opens_incident.unwrap_or(tag.opens_incident);
        Use { tag: id.clone(), rule, severity, opens_incident, assumes_equal_nodes: condition.assumes_equal_nodes }
    };
    reading.map(usage).collect()
}
