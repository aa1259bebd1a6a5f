//! Checks the chosen classes: their evidence, their confidence, the reason for a change, and their skills.

use sigtag_baselines::Confidence;
use sigtag_proto::report::{FaultClassification, Specialist};
use sigtag_proto::vocabulary::{Component, SourceState};

use super::citations::Support;
use super::conclusion::word;
use super::tags::{Standing, definition};
use super::{ChosenClass, Review, Rule, quoted};
use crate::classes::State;
use crate::manifest::spec::{Class, MetWhen, Requirement};
use crate::manifest::suggestion;
use crate::query::{Row, Status};
use crate::skill::UNKNOWN;

pub(super) const PRIMARY: &str = "fault_classification.primary";
const SKILLS: &str = "selected_diagnosis_skills";
/// Fewer letters than this, as in "n/a", give no reason.
const SHORTEST_REASON: usize = 10;

impl<'a> Review<'a> {
    fn reported(&self) -> Option<&'a FaultClassification> {
        self.workspace.report.fault_classification.as_ref()
    }

    pub(super) fn check_classes(&mut self, support: &Support) {
        let conclusion = self.conclusion;
        match &conclusion.primary {
            Some(primary) if self.check_class(PRIMARY, primary) => {
                if let Some(spec) = self.manifest.classes.get(&primary.class) {
                    self.check_requirements(primary, spec, support);
                }
                self.check_change(primary);
                self.check_specialists(&primary.class);
            }
            Some(_) => {}
            None => self.fail(Rule::Class, PRIMARY, format!("name a class, or `{UNKNOWN}`")),
        }
        for (index, class) in conclusion.secondary.iter().enumerate() {
            let field = format!("fault_classification.secondary[{index}]");
            let is_known = self.check_class(&field, class);
            if is_known && class.confidence.as_ref().is_some_and(|own| own != Confidence::Low.as_str()) {
                self.check_entry(&field, class);
                self.check_specialists(&class.class);
            }
        }
        let pages: Vec<String> = self.class_names().map(|class| self.routes.page(class)).collect();
        for skill in conclusion.selected_diagnosis_skills.iter().filter(|skill| skill.contains("diagnoses/")) {
            if !pages.iter().any(|page| names_skill(skill, page)) {
                self.fail(
                    Rule::Skill,
                    SKILLS,
                    format!("{} is no page of the pack{}", quoted(skill), suggestion(skill, &pages)),
                );
            }
        }
    }

    fn class_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.manifest.classes.keys().map(String::as_str).chain([UNKNOWN])
    }

    /// Checks what a primary and a secondary class both state, and says whether the class exists.
    fn check_class(&mut self, field: &str, chosen: &ChosenClass) -> bool {
        let levels = [Confidence::Low, Confidence::Medium, Confidence::High].map(Confidence::as_str);
        if let Some(level) = chosen.confidence.as_deref().filter(|own| !levels.contains(own)) {
            self.fail(Rule::Confidence, field, format!("the confidence {} is not low, medium or high", quoted(level)));
        }
        let spec = self.manifest.classes.get(&chosen.class);
        for name in &chosen.matched_tags {
            let named = spec.and_then(|spec| spec.requires.iter().chain(&spec.supports).find(|own| own.name == *name));
            if named.is_none_or(|requirement| requirement.met_when == MetWhen::Open) {
                let meeting = named.map_or(std::slice::from_ref(name), Requirement::tags);
                let standing = meeting.iter().filter_map(|tag| self.tags.standing(tag)).max();
                self.check_tag(&format!("{field}.matched_tags"), name, standing, Standing::Counts);
            }
        }
        for name in &chosen.counter_evidence {
            self.check_normal(&format!("{field}.counter_evidence"), name);
        }
        let is_known = self.class_names().any(|own| own == chosen.class);
        if !is_known {
            let known = self.class_names().collect::<Vec<_>>().join(", ");
            self.fail(
                Rule::Class,
                field,
                format!("there is no class {}; the classes are: {known}", quoted(&chosen.class)),
            );
        }
        is_known
    }

    /// The tag of which `name` says that it was checked and normal.
    fn normal_of(&self, name: &str) -> Option<&'a str> {
        let mut tags = self.manifest.tags.iter();
        let found =
            tags.find(|(id, tag)| tag.normal.as_deref() == Some(name) || name.strip_suffix("_not_seen") == Some(id));
        found.map(|(id, _)| id.as_str())
    }

    /// The tag's component, if the cluster has no node of it and the report does not call the tag normal itself.
    fn absent_component(&self, id: &str, name: &str) -> Option<Component> {
        let mut classes = self.reported().into_iter().flat_map(|own| own.primary.iter().chain(&own.secondary));
        let nodes =
            self.workspace.items.get("topology/nodes").filter(|own| own.status == Status::Ok && own.omitted == 0)?;
        let signals = self.manifest.tags[id].when.iter().filter_map(|own| self.manifest.signal(&own.signal));
        let components: Vec<Component> = signals.map(|signal| signal.spec.component).collect();
        let is_absent = |own: &Component| {
            let is_its = |node: &Row| node.get("component").is_some_and(|component| component == own.as_str());
            Component::SERVERS.contains(own) && !nodes.rows.iter().any(is_its)
        };
        let is_reported = classes.any(|class| class.counter_evidence.iter().any(|own| own == name));
        components.first().copied().filter(|_| !is_reported && components.iter().all(is_absent))
    }

    fn check_normal(&mut self, field: &str, name: &str) {
        let Some(id) = self.normal_of(name) else { return };
        let inventory = self.workspace.report.evidence_inventory.as_ref();
        let states = serde_json::to_value(inventory.and_then(|own| own.data_sources.as_ref())).unwrap_or_default();
        let signals =
            self.manifest.tags[id].when.iter().filter_map(|condition| self.manifest.signal(&condition.signal));
        let sources: Vec<_> = signals.map(|signal| signal.source()).collect();
        let has_data = |state: &serde_json::Value| {
            *state == SourceState::Available.as_str() || *state == SourceState::Partial.as_str()
        };
        if self.tags.counts(id) && self.workspace.late_tags.contains(id) {
            self.not_judged.push(format!("what `{id}` changes: it opened after the window's end, and began inside it"));
        } else if self.tags.counts(id) {
            self.fail(Rule::Tag, field, format!("{} is untrue: `{id}` is in the window. Take it out", quoted(name)));
        } else if let Some(component) = self.absent_component(id, name) {
            let cause = format!("no data comes from {component}, and missing is not normal");
            self.fail(Rule::Tag, field, format!("{} cannot be known: {cause}", quoted(name)));
        } else if !sources.is_empty() && !sources.iter().any(|source| has_data(&states[source.as_str()])) {
            let cause = format!("the source {} has no data in the window, and missing is not normal", sources[0]);
            self.fail(Rule::Tag, field, format!("{} cannot be known: {cause}", quoted(name)));
        }
    }

    fn check_requirements(&mut self, chosen: &ChosenClass, spec: &Class, support: &Support) {
        let reported = self.reported().into_iter().flat_map(|own| own.primary.iter().chain(&own.secondary));
        let states = reported.filter(|class| class.class == chosen.class).flat_map(|class| &class.requirements);
        let normal: Vec<&String> =
            states.filter(|own| own.state == State::Normal.as_str()).map(|own| &own.name).collect();
        let mut unmet = Vec::new();
        for requirement in &spec.requires {
            let is_its = |name: &String| {
                let tag = self.normal_of(name).or(name.strip_suffix("_on_another_node"));
                let tag = tag.unwrap_or_else(|| definition(self.manifest, name));
                requirement.name == *name || requirement.tags().iter().any(|own| own == tag)
            };
            let is_in_window = requirement.tags().iter().any(|tag| self.tags.counts(tag));
            let is_listed =
                chosen.matched_tags.iter().chain(self.conclusion.signal_tags.iter().map(|tag| &tag.id)).any(is_its);
            if is_in_window && (is_listed || requirement.tags().iter().any(|tag| self.tags.is_cited(tag, support))) {
                continue;
            }
            let declared = chosen.missing_or_weak_tags.iter().chain(&chosen.counter_evidence);
            let is_declared = declared.chain(&self.conclusion.missing_evidence).any(is_its);
            let is_normal = normal.contains(&&requirement.name);
            // Key requirements are alternatives, so one that was checked and is normal hides nothing.
            if !(is_declared || is_normal && spec.is_key(requirement)) {
                let advice = match self.tags.refs_of(requirement.tags()).first() {
                    Some(evidence_ref) => format!("cite {evidence_ref}"),
                    None if is_normal => "it was normal, so list it in `counter_evidence`".into(),
                    None => "list it in `missing_or_weak_tags`".into(),
                };
                let name = &requirement.name;
                let message = format!(
                    "{} requires `{name}`, which is neither shown nor declared missing: {advice}",
                    chosen.class
                );
                self.fail(Rule::RequiredEvidence, PRIMARY, message);
            }
            unmet.extend((!spec.is_key(requirement)).then_some(requirement.name.as_str()));
        }

        if !self.check_entry(PRIMARY, chosen) {
            return;
        }
        let keys = || spec.key_tags();
        let (citable, level) = (self.tags.refs_of(keys()), chosen.confidence.as_deref());
        if !keys().any(|tag| self.tags.is_cited(tag, support)) {
            let message =
                format!("nothing cited meets a key requirement of {}: cite {}", chosen.class, citable.join(" or "));
            self.fail(Rule::RequiredEvidence, "supporting_evidence", message);
        } else if level == Some(Confidence::High.as_str()) && !unmet.is_empty() {
            self.fail(Rule::Confidence, PRIMARY, format!("`confidence` cannot be high without: {}", unmet.join(", ")));
        }
    }

    /// Whether a key requirement is met. A class without one is a guess, and must say so.
    fn check_entry(&mut self, field: &str, chosen: &ChosenClass) -> bool {
        let spec = self.manifest.classes.get(&chosen.class);
        let is_met = spec.into_iter().flat_map(Class::key_tags).any(|tag| self.tags.counts(tag));
        if !is_met && chosen.confidence.as_deref() != Some(Confidence::Low.as_str()) {
            let message =
                format!("no key requirement of {} is met in the window, so `confidence` must be low", chosen.class);
            self.fail(Rule::Confidence, field, message);
        }
        is_met
    }

    fn check_change(&mut self, chosen: &ChosenClass) {
        let reported = self.reported().and_then(|own| own.primary.as_ref()).map_or(UNKNOWN, |own| &own.class);
        let letters = self.conclusion.override_reason.chars().filter(|letter| letter.is_alphabetic()).count();
        // The report that was sent at the window's end could not name a class that rests on tags which opened later.
        let keys = self.manifest.classes.get(reported).into_iter().flat_map(Class::key_tags);
        let keys: Vec<_> = keys.filter(|tag| self.tags.counts(tag)).collect();
        if chosen.class != reported
            && !keys.is_empty()
            && keys.iter().all(|tag| self.workspace.late_tags.contains(*tag))
        {
            self.not_judged.push(format!("whether it is {reported}, which leads by tags that opened after the window"));
        } else if chosen.class != reported && letters < SHORTEST_REASON {
            let message =
                format!("the evidence's class is {reported}: give the reason, in a sentence, for {}", chosen.class);
            self.fail(Rule::Override, "override_reason", message);
        }
        let page = self.routes.page(&chosen.class);
        if !self.has_selected(&page) {
            self.fail(Rule::Skill, SKILLS, format!("read the skill of {}, {page}, and list it", chosen.class));
        }
    }

    fn has_selected(&self, skill: &str) -> bool {
        self.conclusion.selected_diagnosis_skills.iter().any(|own| names_skill(own, skill))
    }

    fn check_specialists(&mut self, class: &str) {
        // The report was made under the daemon's settings, which a check of a folder may lack.
        let reported = self.reported().into_iter().flat_map(|own| &own.specialists).filter(|own| own.class == class);
        let reported: Vec<Specialist> = reported.cloned().collect();
        let needed =
            if reported.is_empty() { self.routes.specialists(class, true, &self.tags.news()) } else { reported };
        for Specialist { name, location, .. } in needed {
            let is_read = self.has_selected(&name) || location.as_deref().is_some_and(|own| self.has_selected(own));
            if self.conclusion.loading_gaps.iter().any(|gap| names_skill(gap, &name)) {
                self.not_judged.push(format!("what {name} would have found: it is a loading gap"));
            } else if !is_read {
                let message =
                    format!("{class} requires the specialist {name}: list it here once read, or in `loading_gaps`");
                self.fail(Rule::Skill, SKILLS, message);
            } else if location.is_none() {
                self.not_judged.push(format!("whether {name} exists: the settings give it no location"));
            }
        }
    }
}

/// Whether `written` is `skill`, alone or at the end of a path or address.
fn names_skill(written: &str, skill: &str) -> bool {
    word(written).strip_suffix(&word(skill)).is_some_and(|before| before.is_empty() || before.ends_with('/'))
}
