//! Ranks fault classes by the tags in a window. A requirement is matched, checked and normal, or not checkable, and
//! what could not be checked never counts as met or as normal.

use std::sync::Arc;

use sigtag_baselines::Confidence;
use sigtag_proto::report::{self, FaultClass, FaultClassification};
use sigtag_proto::vocabulary::{Source, SourceState};

use crate::cluster::{Check, View};
use crate::incident::Incident;
use crate::manifest::spec::{Class, MetWhen, Requirement};
use crate::nodes::is_same_place;
use crate::skill::{Routes, UNKNOWN};
use crate::tags::Tag;

/// What each finding adds to a class's score, as a part of its requirement's weight.
const USUAL_MATCH: f64 = 0.3;
const NORMAL: f64 = -0.4;
const SUPPORT: f64 = 0.25;
const AGAINST: f64 = -1.0;
const MAX_SECONDARY: usize = 3;
/// A requirement of many tags lists only so many of those that were normal.
const MAX_NORMAL_PER_REQUIREMENT: usize = 2;

sigtag_proto::words!(State { Matched = "matched", Usual = "usual", Normal = "normal", NotCheckable = "not_checkable" });

/// What a class is judged on.
pub(crate) struct Evidence<'a> {
    pub view: View<'a>,
    /// The tags inside the window, without history variants.
    pub tags: Vec<&'a Tag>,
    pub incident: Option<&'a Incident>,
}

struct Outcome<'a> {
    state: State,
    tags: Vec<&'a Tag>,
    /// The names of its tags that were checked and normal.
    normal: Vec<String>,
    /// The part of its applicable tags that were.
    normal_share: f64,
}

struct Candidate<'a> {
    spec: &'a Class,
    class: FaultClass,
    confidence: Confidence,
    score: f64,
    can_lead: bool,
    is_contradicted: bool,
}

impl<'a> Evidence<'a> {
    pub fn classify(&self) -> FaultClassification {
        let classes = self.view.setup.manifest.classes.iter();
        let mut ranked: Vec<Candidate> = classes.filter_map(|(name, spec)| self.candidate(name, spec)).collect();
        let has_metrics =
            !matches!(self.view.source_state(Source::Metrics), SourceState::Missing | SourceState::Failed);
        // While the metrics are whole, trouble with another source takes nothing from what they show.
        let are_metrics_whole = self.view.source_state(Source::Metrics) == SourceState::Available
            && self.view.cluster.sources.steady_leads().next().is_none();
        // Nodes that were stopped give no metrics, which is no fault of the collection.
        let is_gap_explained = ranked.iter().any(|own| own.spec.about_evidence && own.is_contradicted);
        let is_founded = |own: &Candidate| {
            own.confidence > Confidence::Low || ((are_metrics_whole || is_gap_explained) && own.score >= 1.0)
        };
        let is_decidable =
            has_metrics && ranked.iter().any(|own| own.can_lead && !own.spec.about_evidence && is_founded(own));
        ranked.sort_by(|left, right| {
            let tier = |own: &Candidate| (own.can_lead, own.can_lead && own.spec.about_evidence != is_decidable);
            tier(right).cmp(&tier(left)).then(right.score.total_cmp(&left.score))
        });
        let has_leader = ranked.first().is_some_and(|first| first.can_lead);
        // A class without a key requirement is a hint for when nothing fits, and noise otherwise.
        ranked.retain(|candidate| candidate.can_lead == has_leader);
        ranked.truncate(MAX_SECONDARY + usize::from(has_leader));
        let mut classes = ranked.into_iter().map(|candidate| candidate.class);
        let primary = if has_leader { classes.next() } else { Some(self.unknown()) };
        let news: Vec<&str> = self.tags.iter().filter(|tag| self.counts(tag)).map(|tag| &*tag.definition).collect();
        Routes::new(self.view.setup.manifest, self.view.setup.settings).classification(
            primary,
            classes.collect(),
            &news,
        )
    }

    /// A tag that was news in this incident goes on counting for its class after a silence or an excuse covers it.
    fn counts(&self, tag: &Tag) -> bool {
        tag.is_news() || self.incident.is_some_and(|incident| tag.news_at > Some(incident.started_at))
    }

    fn unknown(&self) -> FaultClass {
        FaultClass {
            class: UNKNOWN.into(),
            family: UNKNOWN.into(),
            confidence: Confidence::Low.as_str().into(),
            reason: "the tags meet no class's key requirement".into(),
            matched_tags: self.tags.iter().filter(|tag| tag.raises_alarm()).map(|tag| tag.id.clone()).collect(),
            ..FaultClass::default()
        }
    }

    fn meeting(&self, requirement: &'a Requirement, node: Option<&str>) -> impl Iterator<Item = &'a Tag> {
        let is_there = move |tag: &Tag| {
            let Some(node) = node.filter(|_| requirement.same_node && !tag.all_instances.is_empty()) else {
                return true;
            };
            tag.all_instances.iter().any(|own| is_same_place(own, node, &self.view.cluster.nodes))
        };
        self.tags.iter().copied().filter(move |tag| requirement.tags().contains(&tag.definition) && is_there(tag))
    }

    /// The node on which most of the `same_node` requirements are met, key ones first.
    fn anchor(&self, spec: &'a Class) -> Option<&'a Arc<str>> {
        let placed = || spec.requires.iter().filter(|requirement| requirement.same_node);
        let mut nodes: Vec<_> =
            placed().flat_map(|own| self.meeting(own, None)).flat_map(|tag| &tag.all_instances).collect();
        nodes.reverse();
        nodes.into_iter().max_by_key(|node| {
            let met = placed().filter(|requirement| self.meeting(requirement, Some(node)).any(|tag| self.counts(tag)));
            met.fold((0, 0), |(keys, all), requirement| (keys + usize::from(requirement.key), all + 1))
        })
    }

    fn outcome(&self, requirement: &'a Requirement, anchor: Option<&str>) -> Outcome<'a> {
        let mut tags: Vec<&Tag> = self.meeting(requirement, anchor).collect();
        if !tags.is_empty() {
            let is_news = tags.iter().any(|tag| self.counts(tag));
            tags.retain(|tag| self.counts(tag) == is_news);
            let state = if is_news { State::Matched } else { State::Usual };
            return Outcome { state, tags, normal: Vec::new(), normal_share: 0.0 };
        }
        let node = anchor.filter(|_| requirement.same_node);
        // A tag that is open but in the background is neither evidence nor normal.
        let is_background = |id: &String| {
            self.view.open_tags().any(|tag| tag.definition == *id) && self.tags.iter().all(|tag| tag.definition != *id)
        };
        let check = |id: &String| {
            if is_background(id) { Check::NotCheckable } else { self.view.check(id, node) }
        };
        let applicable: Vec<_> =
            requirement.tags().iter().map(|id| (id, check(id))).filter(|own| own.1 != Check::NotApplicable).collect();
        let normal: Vec<&String> = applicable.iter().filter(|own| own.1 == Check::Normal).map(|own| own.0).collect();
        let state = match requirement.met_when {
            _ if normal.is_empty() => State::NotCheckable,
            MetWhen::Checked => State::Matched,
            MetWhen::Open if normal.len() == applicable.len() => State::Normal,
            MetWhen::Open => State::NotCheckable,
        };
        let name = |id: &String| {
            let name = self.view.setup.manifest.tags[id].normal.clone().unwrap_or_else(|| format!("{id}_not_seen"));
            // The tag may be open on another node.
            let is_elsewhere = self.tags.iter().any(|tag| tag.definition == *id);
            if is_elsewhere { format!("{id}_on_another_node") } else { name }
        };
        let normal_share = normal.len() as f64 / applicable.len().max(1) as f64;
        Outcome {
            state,
            tags,
            normal: normal.into_iter().take(MAX_NORMAL_PER_REQUIREMENT).map(name).collect(),
            normal_share,
        }
    }

    /// `None` when no requirement of the class is met, or when no key one is and the evidence speaks against it.
    fn candidate(&self, name: &str, spec: &'a Class) -> Option<Candidate<'a>> {
        spec.requires.iter().find(|requirement| self.meeting(requirement, None).any(|tag| self.counts(tag)))?;
        let anchor = self.anchor(spec).map(|node| &**node);
        let judge =
            |list: &'a [Requirement]| list.iter().map(|own| (own, self.outcome(own, anchor))).collect::<Vec<_>>();
        let (required, supporting) = (judge(&spec.requires), judge(&spec.supports));
        let against: Vec<_> =
            self.tags.iter().filter(|tag| self.counts(tag) && spec.against.contains(&tag.definition)).collect();

        let keys = || required.iter().filter(|(requirement, _)| spec.is_key(requirement));
        let can_lead = keys().any(|(_, outcome)| outcome.state == State::Matched);
        let is_ruled_out = !against.is_empty() || keys().any(|(_, outcome)| !outcome.normal.is_empty());
        if !can_lead
            && (is_ruled_out
                || !required.iter().any(|(own, outcome)| outcome.state == State::Matched && own.weight >= 1.0))
        {
            return None;
        }

        let mut class = FaultClass { class: name.into(), family: spec.family(name).into(), ..FaultClass::default() };
        for (requirement, outcome) in required.iter().chain(&supporting) {
            list(&mut class, requirement, outcome);
        }
        class.counter_evidence.splice(..0, against.iter().map(|tag| tag.id.clone()));
        class.requirements = required
            .iter()
            .map(|(own, outcome)| report::Requirement { name: own.name.clone(), state: outcome.state.to_string() })
            .collect();

        let worth = |(requirement, outcome): &(&Requirement, Outcome)| match outcome.state {
            State::Matched => requirement.weight,
            State::Usual => USUAL_MATCH * requirement.weight,
            State::Normal | State::NotCheckable if requirement.key && can_lead => 0.0,
            State::Normal | State::NotCheckable => NORMAL * requirement.weight * outcome.normal_share,
        };
        let support = supporting.iter().filter(|(_, outcome)| !outcome.tags.is_empty()).map(worth).sum::<f64>();
        let score = required.iter().map(worth).sum::<f64>() + SUPPORT * support + AGAINST * against.len() as f64;

        let is_contradicted = !against.is_empty();
        let confidence = if can_lead { self.confidence(&required, is_contradicted) } else { Confidence::Low };
        class.confidence = confidence.as_str().into();
        class.reason = reason(&required);
        Some(Candidate { spec, class, confidence, score, can_lead, is_contradicted })
    }

    fn confidence(&self, required: &[(&Requirement, Outcome)], is_contradicted: bool) -> Confidence {
        let met: Vec<_> = required.iter().filter(|(_, outcome)| outcome.state == State::Matched).collect();
        let mut tags: Vec<&str> = met.iter().flat_map(|(_, outcome)| &outcome.tags).map(|tag| &*tag.id).collect();
        tags.sort_unstable();
        tags.dedup();
        let manifest = self.view.setup.manifest;
        let conditions = required.iter().flat_map(|(own, _)| own.tags()).flat_map(|id| &manifest.tags[id].when);
        let mut sources = conditions.filter_map(|condition| Some(manifest.signal(&condition.signal)?.source()));
        let has_every_source = sources.all(|source| self.view.source_state(source) == SourceState::Available);
        let unmet = || required.iter().filter(|(_, outcome)| outcome.state != State::Matched);
        let is_blind = unmet().any(|(_, outcome)| outcome.state == State::NotCheckable && outcome.normal.is_empty());
        match unmet().filter(|(requirement, _)| !requirement.key).count() {
            lacking if tags.len() < 2 || lacking > met.len() => Confidence::Low,
            0 if has_every_source && !is_blind && !is_contradicted => Confidence::High,
            _ => Confidence::Medium,
        }
    }
}

fn list(class: &mut FaultClass, requirement: &Requirement, outcome: &Outcome) {
    let add = |list: &mut Vec<String>, name: &String| {
        if !list.contains(name) {
            list.push(name.clone());
        }
    };
    match outcome.state {
        State::Matched if outcome.tags.is_empty() => add(&mut class.matched_tags, &requirement.name),
        State::Matched => outcome.tags.iter().for_each(|tag| add(&mut class.matched_tags, &tag.id)),
        State::Usual => outcome.tags.iter().for_each(|tag| add(&mut class.missing_or_weak_tags, &tag.id)),
        State::NotCheckable => add(&mut class.missing_or_weak_tags, &requirement.name),
        State::Normal => {}
    }
    outcome.normal.iter().for_each(|name| add(&mut class.counter_evidence, name));
}

fn reason(required: &[(&Requirement, Outcome)]) -> String {
    let count = |state| required.iter().filter(|(_, outcome)| outcome.state == state).count();
    let others =
        [(State::Usual, "as usual"), (State::Normal, "checked and normal"), (State::NotCheckable, "not checkable")];
    let others = others.into_iter().filter(|(state, _)| count(*state) > 0);
    let others: String = others.map(|(state, words)| format!(", {} {words}", count(state))).collect();
    format!("{} of {} requirements met{others}", count(State::Matched), required.len())
}
