//! What every operation is given, and what it gives back.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use sigtag_proto::{Component, InstanceId, Source, Tag, TagId, Window, significant};
use sigtag_tagger::Snapshot;
use sigtag_tagger::lookup::{Archived, Gap, Selection};
use sigtag_tagger::manifest::{GroupBy, Signal};
use sigtag_tagger::records::RecordSignal;
use sigtag_tagger::signals::SignalState;

use crate::archive::{self, Archive};
use crate::query::contract::{Contract, Scope};
use crate::query::error::{QueryError, invalid, no_such};
use crate::query::written::Query;

pub const MAX_ROWS: usize = 500;

/// What a query is about. Each part that is set narrows it.
#[derive(Default)]
pub struct Target<'a> {
    pub signal: Option<&'a SignalState>,
    pub component: Option<Component>,
    /// The node's main name, where the query gave another.
    pub node: Option<InstanceId>,
    pub sql_digest: Option<&'a str>,
    pub plan_digest: Option<&'a str>,
    pub changefeed: Option<&'a str>,
}

impl<'a> Target<'a> {
    /// Sets the parts that the query names, and looks the names up in the cluster.
    pub fn narrowed_by(mut self, cluster: &'a Snapshot, query: &'a Query) -> Result<Self, QueryError> {
        self.sql_digest = query.sql_digest.as_deref().or(self.sql_digest);
        self.plan_digest = query.plan_digest.as_deref();
        self.changefeed = query.changefeed_id.as_deref().or(self.changefeed);
        for (field, digest) in [("sql_digest", self.sql_digest), ("plan_digest", self.plan_digest)] {
            // An agent that copies an example's placeholder would otherwise be told that the statement never ran.
            if matches!(digest, Some("" | "DIGEST")) {
                return invalid(format!("give `{field}` a digest that workload_query topk_rank lists"));
            }
        }
        if let Some(name) = &query.signal {
            let known = cluster.signals.iter().map(|state| &state.name);
            self.signal = Some(cluster.signals.get(name).ok_or_else(|| no_such("signal", name, known))?);
        }
        if let Some(name) = &query.component {
            self.component = Some(component_named(cluster, name)?);
        }
        if let Some(name) = query.instance_id.as_deref().or(self.node.as_deref()) {
            // A host's name may stand for a node of each component, so the likeliest component is tried first.
            let likeliest = self.component.or(self.signal.map(|state| cluster.definition(state).spec.component));
            let components = likeliest.into_iter().chain(cluster.manifest().components.servers());
            let mut nodes = components.map(|component| cluster.nodes.resolve(name, component));
            self.node = Some(nodes.find(|node| cluster.nodes.get(node).is_some()).unwrap_or_else(|| name.into()));
        }
        Ok(self)
    }
}

pub fn component_named(cluster: &Snapshot, name: &str) -> Result<Component, QueryError> {
    let components = &cluster.manifest().components;
    let unknown = || QueryError(format!("there is no component `{name}`: use {}", components.servers().join(", ")));
    components.get(name).ok_or_else(unknown)
}

pub struct Context<'a> {
    pub cluster: &'a Snapshot,
    pub archive: &'a dyn Archive,
    pub contract: Contract,
    pub window: Window,
    pub target: Target<'a>,
    /// Each operation has its own default.
    pub limit: Option<usize>,
}

impl<'a> Context<'a> {
    pub fn signal(&self) -> Option<&'a Signal> {
        self.target.signal.map(|state| self.cluster.definition(state))
    }

    /// Refuses a signal that counts none of these sources' records.
    pub fn check_signal_source(&self, sources: &[Source]) -> Result<(), QueryError> {
        match self.signal() {
            Some(signal) if !sources.contains(&signal.source()) => {
                invalid(format!("{} comes from {}: ask for it on the channel metrics", signal.name, signal.source()))
            }
            _ => Ok(()),
        }
    }

    /// The records that the target is about.
    pub fn selection(&self) -> Selection<'_> {
        Selection {
            node: self.target.node.as_deref(),
            subject: self.target.sql_digest.or(self.target.changefeed),
            signal: self.signal().and_then(|signal| RecordSignal::new(self.cluster.manifest(), signal)),
        }
    }

    /// The window's records that have left the memory.
    pub fn archived(&self, sources: &[Source]) -> Archived {
        archive::records(self.cluster, self.archive, sources, self.window)
    }

    /// The ids of the window's tags, by each node and subject that they are about.
    pub fn tags_by_member(&self) -> BTreeMap<&'a str, BTreeSet<TagId>> {
        let mut tags: BTreeMap<&str, BTreeSet<TagId>> = BTreeMap::new();
        for tag in tags_in(self.cluster, self.window) {
            for member in all_members(tag) {
                tags.entry(member).or_default().insert(tag.id.clone());
            }
        }
        tags
    }
}

/// The episodes that were open at some time in the window, without history variants.
pub fn tags_in(cluster: &Snapshot, window: Window) -> impl Iterator<Item = &Tag> {
    cluster.tags.within(window).filter(|tag| !tag.is_variant)
}

/// Every node that the tag has had, then its other subjects.
pub fn all_members(tag: &Tag) -> impl Iterator<Item = &str> {
    tag.all_instances.iter().map(InstanceId::as_str).chain(tag.subjects.iter().map(|subject| &**subject))
}

/// What a signal's series are about.
pub fn scope_of(signal: &Signal) -> Scope {
    match (signal.by, signal.spec.by.as_str()) {
        (GroupBy::Cluster, _) => Scope::Cluster,
        (GroupBy::Subject, "digest") => Scope::SqlDigest,
        (GroupBy::Subject, "changefeed") => Scope::Changefeed,
        _ => Scope::Instance,
    }
}

pub struct QueryResult<R> {
    pub rows: Vec<R>,
    /// How many more rows there were than the limit.
    pub omitted: usize,
    pub gap: Option<Gap>,
    pub notes: Vec<String>,
}

impl<R> QueryResult<R> {
    /// Makes rows of the first `limit` items only.
    pub fn new<T>(items: Vec<T>, limit: usize, gap: Option<Gap>, row: impl FnMut(T) -> R) -> Self {
        let omitted = items.len().saturating_sub(limit);
        Self { rows: items.into_iter().take(limit).map(row).collect(), omitted, gap, notes: Vec::new() }
    }

    pub fn nothing(gap: Option<Gap>) -> Self {
        Self { rows: Vec::new(), omitted: 0, gap, notes: Vec::new() }
    }

    pub fn map<S>(self, convert: impl FnMut(R) -> S) -> QueryResult<S> {
        let Self { rows, omitted, gap, notes } = self;
        QueryResult { rows: rows.into_iter().map(convert).collect(), omitted, gap, notes }
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }
}

/// A number as rows show it: a whole one in full, any other to five digits, and null for what is not finite.
pub type Rounded = Option<serde_json::Number>;

pub fn rounded(value: f64) -> Rounded {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        Some((value as i64).into())
    } else {
        serde_json::Number::from_f64(significant(value, 5))
    }
}

/// A subject is cut from users' text, so it may stand outside an excerpt only if it looks like a name.
pub fn as_name(subject: &str) -> Option<String> {
    const LONGEST: usize = 128;
    let is_plain = subject.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:".contains(&byte));
    (is_plain && (1..=LONGEST).contains(&subject.len())).then(|| subject.into())
}
