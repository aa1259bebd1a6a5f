//! Tags as episodes: each opens, may widen or gain confidence, and closes.

mod quiet;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_baselines::{Baseline, Change, Comparison, Confidence};
use sigtag_proto::Millis;
use sigtag_proto::journal::Silence;
use sigtag_proto::vocabulary::{Component, Direction, Locality, Severity, Source, Symptom};

use crate::nodes::Nodes;
use crate::settings::Setup;
use crate::time::RETENTION;
use crate::units::Unit;

const MAX_CLOSED: usize = 2_000;

sigtag_proto::words!(Transition { Opened = "opened", Updated = "updated", Closed = "closed" });

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Tag {
    pub id: String,
    /// The manifest's entry. A history variant, a tool's status and a generic tag have ids of their own.
    pub definition: String,
    /// A history variant repeats its base tag and adds nothing to a class or an incident.
    pub is_variant: bool,
    pub opens_incident: bool,
    pub severity: Option<Severity>,

    pub source: Source,
    pub component: Component,
    pub family: String,
    pub symptom: Symptom,
    pub locality: Locality,
    pub direction: Direction,
    pub baseline: Baseline,
    pub change: Change,
    pub confidence: Confidence,

    pub signal: String,
    /// What the signal measures, for sentences.
    pub what: String,
    pub notes: String,
    pub excerpt: Option<String>,
    pub value: Option<f64>,
    pub unit: Unit,
    pub comparisons: Vec<Comparison>,
    /// The furthest from normal first.
    pub instances: Vec<Arc<str>>,
    pub subjects: Vec<Arc<str>>,
    /// Every instance that the tag has had.
    pub all_instances: Vec<Arc<str>>,

    pub started_at: Millis,
    /// The last time that the condition held: for logs, slow queries and events, the newest record's own time.
    pub last_seen: Millis,
    pub ended_at: Option<Millis>,
    /// A silence's id, or the tag that excuses this one.
    pub silenced_by: Option<String>,
    /// The last judgement at which it was news.
    pub news_at: Option<Millis>,
    /// The judgement that opened it, which may be some steps after its start.
    #[serde(default)]
    pub known_at: Millis,
}

impl Tag {
    /// Whether the tag says something that neither history nor an operator expected.
    pub fn is_news(&self) -> bool {
        !self.change.is_usual() && self.silenced_by.is_none()
    }

    pub fn raises_alarm(&self) -> bool {
        self.opens_incident && self.is_news()
    }

    pub fn evidence_ref(&self) -> String {
        format!("{}/{}", self.source, self.signal)
    }

    /// Carries over what an episode keeps from step to step.
    fn continue_from(&mut self, before: &Self) {
        self.known_at = before.known_at;
        if before.change.is_usual() && !self.change.is_usual() {
            // The news begins where the usual pattern was left, not where the pattern began.
            self.started_at = if self.started_at > before.started_at { self.started_at } else { self.last_seen };
            return;
        }
        self.started_at = before.started_at;
        self.confidence = self.confidence.max(before.confidence);
        let gone = before.all_instances.iter().filter(|instance| !self.instances.contains(instance));
        self.all_instances.extend(gone.cloned());
    }

    fn differs_materially(&self, before: &Self) -> bool {
        let same_set = |left: &[Arc<str>], right: &[Arc<str>]| {
            left.len() == right.len() && left.iter().all(|name| right.contains(name))
        };
        let verdict = |tag: &Self| (tag.change.is_usual(), tag.confidence, tag.severity, tag.silenced_by.is_some());
        // The nodes and statements behind a count of records shift with every record.
        let members_differ = self.source == Source::Metrics
            && !(same_set(&self.instances, &before.instances) && same_set(&self.subjects, &before.subjects));
        verdict(self) != verdict(before) || members_differ || self.all_instances.len() > before.all_instances.len()
    }
}

/// A cluster's tags.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Board {
    open: BTreeMap<String, Tag>,
    /// In the order in which they closed.
    closed: VecDeque<Tag>,
    /// What the judgement in progress changed.
    pub changes: BTreeMap<String, Transition>,
}

impl Board {
    pub fn open(&self) -> impl Iterator<Item = &Tag> + Clone {
        self.open.values()
    }

    /// The open tags, then those that closed at or after `since`, latest first.
    pub fn since(&self, since: Millis) -> impl Iterator<Item = &Tag> + Clone {
        self.open().chain(self.closed.iter().rev().take_while(move |tag| tag.ended_at >= Some(since)))
    }

    /// Whether tags that ended at or after `since` may have made room for later ones.
    pub fn has_forgotten(&self, since: Millis) -> bool {
        self.closed.len() >= MAX_CLOSED && self.closed.front().is_some_and(|oldest| oldest.ended_at >= Some(since))
    }

    /// `holding` is every tag whose condition holds now.
    pub fn update(
        &mut self,
        mut holding: Vec<Tag>,
        silences: &BTreeMap<String, Silence>,
        setup: Setup,
        nodes: &Nodes,
        now: Millis,
    ) {
        if holding.is_empty() && self.open.is_empty() {
            return;
        }
        for tag in &mut holding {
            tag.all_instances.clone_from(&tag.instances);
            self.open.get(&tag.id).inspect(|before| tag.continue_from(before));
        }
        quiet::apply(&mut holding, self, silences, setup, nodes, now);
        let mut before = std::mem::take(&mut self.open);
        for mut tag in holding {
            tag.news_at = tag.is_news().then_some(now).or(before.get(&tag.id).and_then(|earlier| earlier.news_at));
            let transition = match before.remove(&tag.id) {
                Some(earlier) => tag.differs_materially(&earlier).then_some(Transition::Updated),
                None => Some(Transition::Opened),
            };
            self.changes.extend(transition.map(|transition| (tag.id.clone(), transition)));
            self.open.insert(tag.id.clone(), tag);
        }
        for (id, tag) in before {
            self.changes.insert(id, Transition::Closed);
            self.closed.push_back(Tag { ended_at: Some(now), instances: tag.all_instances.clone(), ..tag });
        }
        self.closed.drain(..self.closed.len().saturating_sub(MAX_CLOSED));
    }

    pub fn expire(&mut self, now: Millis) {
        while self.closed.pop_front_if(|tag| tag.ended_at < Some(now - RETENTION)).is_some() {}
    }
}
