//! Resolves the names in a case against a manifest. One that resolves to nothing is a mistake: it could never fail.

use std::sync::LazyLock;

use itertools::Itertools;
use sigtag_proto::{SignalId, Source, TagId, UNKNOWN_CLASS, suggestion};
use sigtag_tagger::manifest::{Signal, spec};
use sigtag_tagger::routes::Routes;
use sigtag_tagger::{Manifest, Settings};
use wildmatch::WildMatch;

use crate::case::{Case, ExpectedClass, INJECTED_NODE, INJECTED_SUBJECT, Input, NO_CLASS};
use crate::scenario;

pub static BUILT_IN: LazyLock<Manifest> =
    LazyLock::new(|| Manifest::from_files(sigtag_tidb::catalogue()).expect("the built-in catalogue is tested"));

/// What meets an entry of `must_collect`: any one of these.
#[derive(Default)]
pub struct Collectable {
    pub sources: Vec<Source>,
    pub signals: Vec<SignalId>,
}

fn source(name: &str, manifest: &Manifest) -> Option<Source> {
    manifest.sources().into_iter().find(|source| source.as_str().eq_ignore_ascii_case(name))
}

/// Whether each of the words, which `_` joins, is in the signal's name or is its family or its component. A word that
/// no signal has whole may be the start of one, as `cop` is of `coprocessor`.
fn describes(words: &str, signal: &Signal, manifest: &Manifest) -> bool {
    let is_whole = |word| manifest.signals.iter().flat_map(words_of).any(|known| known == word);
    words.split('_').all(|word| {
        words_of(signal).any(|known| known == word || (word.len() >= 3 && known.starts_with(word) && !is_whole(word)))
    })
}

fn words_of(signal: &Signal) -> impl Iterator<Item = &str> {
    signal.name.split('_').chain([signal.spec.family.as_str(), signal.spec.component.as_str()])
}

/// A source, a signal, a pattern with `*`, or words that describe signals. `_or_` joins alternatives.
pub fn collectable(name: &str, manifest: &Manifest) -> Option<Collectable> {
    if manifest.signal(name).is_some() || (manifest.is_generic() && source(name, manifest).is_none()) {
        return Some(Collectable { signals: vec![name.into()], ..Collectable::default() });
    }
    let mut all = Collectable::default();
    for part in name.split("_or_") {
        if let Some(source) = source(part, manifest) {
            all.sources.push(source);
            continue;
        }
        let (pattern, is_exact) = (WildMatch::new(part), manifest.signal(part).is_some());
        let fits = |signal: &&Signal| pattern.matches(&signal.name) || (!is_exact && describes(part, signal, manifest));
        let fitting: Vec<_> = manifest.signals.iter().filter(fits).map(|signal| signal.name.clone()).collect();
        if fitting.is_empty() {
            return None;
        }
        all.signals.extend(fitting);
    }
    Some(all)
}

/// The class that an entry of `must_not_include` such as `write_ingest_bottleneck_claim` forbids.
pub fn claimed_class<'a>(name: &'a str, manifest: &Manifest) -> Option<&'a str> {
    name.strip_suffix("_claim").filter(|class| manifest.classes.contains_key(*class))
}

/// The tag's entry in the manifest, unless that is a template, which names no signal and is shared by unrelated tags.
pub fn definition<'a>(id: &str, manifest: &'a Manifest) -> Option<(&'a TagId, &'a spec::Tag)> {
    manifest.tag_definition(id).filter(|(base, _)| !base.contains("{signal}"))
}

/// The id of the tag that a history variant repeats, or else the id itself.
pub fn base_tag<'a>(id: &'a str, manifest: &'a Manifest) -> &'a str {
    definition(id, manifest).map_or(id, |(base, _)| base)
}

/// The class's page in the skill pack.
pub fn page(class: &str, manifest: &Manifest) -> String {
    Routes::new(manifest, &Settings::default()).page(class)
}

/// All that a report can route to.
fn skills(manifest: &Manifest) -> impl Iterator<Item = String> {
    let classes = manifest.classes.keys().map(|class| class.as_str()).chain([UNKNOWN_CLASS]);
    classes.map(|class| page(class, manifest)).chain(manifest.specialists.keys().cloned())
}

/// Every mistake that keeps the case from being scored.
pub fn mistakes(case: &Case, manifest: &Manifest) -> Vec<String> {
    let mut mistakes = Mistakes { case, manifest, all: Vec::new() };
    mistakes.check_tags_and_classes();
    mistakes.check_sources_and_skills();
    mistakes.check_contradictions();
    mistakes.check_drill_downs_and_criteria();
    mistakes.check_input();
    let expects_nothing = case.expected_signal_tags == Default::default()
        && case.expected_fault_class.primary.is_none()
        && case.query_contract.is_none();
    let advice = "the case checks nothing: give a tag or a primary class; `primary: none` expects no incident";
    mistakes.note_if(expects_nothing, "expected_fault_class", advice);
    mistakes.all
}

struct Mistakes<'a> {
    case: &'a Case,
    manifest: &'a Manifest,
    all: Vec<String>,
}

impl Mistakes<'_> {
    fn note(&mut self, field: &str, mistake: impl std::fmt::Display) {
        self.all.push(format!("{field}: {mistake}"));
    }

    fn note_if(&mut self, is_wrong: bool, field: &str, mistake: &str) {
        if is_wrong {
            self.note(field, mistake);
        }
    }

    /// A built-in tag that the manifest has dropped is no misspelling. A case that expects it fails at tagging.
    fn check_tag(&mut self, field: &str, name: &str) {
        if let (Some(mistake), Some(_)) = (self.manifest.unknown_tag(name), BUILT_IN.unknown_tag(name)) {
            self.note(field, mistake);
        }
    }

    fn check_class(&mut self, field: &str, name: &str) {
        let known = self.manifest.classes.keys().map(|class| class.as_str()).chain([UNKNOWN_CLASS, NO_CLASS]);
        if !known.clone().any(|class| class == name) {
            self.note(field, format!("there is no class `{name}`{}", suggestion(name, known)));
        }
    }

    fn check_tags_and_classes(&mut self) {
        let Self { case: Case { expected_signal_tags: tags, expected_fault_class: class, .. }, manifest, .. } = *self;
        for expected in &tags.must_include {
            self.check_tag("must_include", &expected.tag);
            if tags.must_not_include.iter().any(|pattern| WildMatch::new(pattern).matches(&expected.tag)) {
                self.note("must_include", format!("`{}` is in must_not_include too", expected.tag));
            }
        }
        for name in tags.must_not_include.iter().filter(|name| claimed_class(name, manifest).is_none()) {
            self.check_tag("must_not_include", name);
        }
        for name in class.leading().chain(class.acceptable_secondary.iter().flatten()) {
            self.check_class("expected_fault_class", name);
        }
        class.matched_tags.iter().for_each(|name| self.check_tag("matched_tags", name));
        let has_class = class.primary.is_some() && !class.is_no_incident();
        let details = ExpectedClass { primary: None, acceptable_secondary: None, ..class.clone() };
        let has_details = details != ExpectedClass::default();
        self.note_if(has_details && !has_class, "expected_fault_class", "give the primary class that this is about");
    }

    fn check_sources_and_skills(&mut self) {
        let Self { case, manifest, .. } = *self;
        let sources = manifest.sources();
        let names = sources.iter().map(Source::as_str);
        let listed = format!("; the sources are {}", names.clone().join(", "));
        for name in case.must_collect.iter().filter(|name| collectable(name, manifest).is_none()) {
            let nearest = suggestion(name, manifest.signals.iter().map(|signal| &*signal.name).chain(names.clone()));
            let advice = if nearest.is_empty() { &listed } else { &nearest };
            self.note("must_collect", format!("there is no source or signal `{name}`{advice}"));
        }
        for source in case.expected_data_sources.keys().filter(|source| !sources.contains(source)) {
            self.note("expected_data_sources", format!("there is no source `{source}`{listed}"));
        }
        // As with tags, a built-in skill that the manifest has dropped is a failure, of routing.
        let is_known = |name: &String| skills(manifest).chain(skills(&BUILT_IN)).any(|skill| skill == *name);
        for name in case.expected_skill_reads.iter().filter(|name| !is_known(name)) {
            let advice = suggestion(name, skills(manifest));
            self.note("expected_skill_reads", format!("no class or specialist has the skill `{name}`{advice}"));
        }
    }

    /// What no report, or no conclusion, could satisfy.
    fn check_contradictions(&mut self) {
        let Self { case, manifest, .. } = *self;
        let class = &case.expected_fault_class;
        // Where nothing is wrong, `unknown` is the conclusion that an agent can give.
        let is_expected =
            |name: &str| class.primary.as_deref() == Some(name) || (class.is_no_incident() && name == UNKNOWN_CLASS);
        let on_class_alone =
            case.negative_assertions.iter().filter(|item| item.cites.is_empty() && item.names.is_empty());
        let is_forbidden = on_class_alone.filter_map(|item| item.class.as_deref()).any(is_expected);
        self.note_if(is_forbidden, "negative_assertions", "one forbids the class that the case expects");
        let forbidden = case.expected_signal_tags.must_not_include.iter();
        let is_forbidden = forbidden.filter_map(|name| claimed_class(name, manifest)).any(is_expected);
        self.note_if(is_forbidden, "must_not_include", "it forbids the class that the case expects");
        let bounds = class.min_confidence.zip(class.max_confidence);
        self.note_if(bounds.is_some_and(|(least, most)| least > most), "min_confidence", "it is above max_confidence");
        let has_empty_claim = case.must_not_claim.iter().any(|claim| claim.trim().is_empty());
        self.note_if(has_empty_claim, "must_not_claim", "an entry is empty");
    }

    fn check_drill_downs_and_criteria(&mut self) {
        let Self { case, manifest, .. } = *self;
        let names = case.expected_drill_downs.iter().map(|expected| &expected.name);
        for name in names.filter(|name| !manifest.drill_downs.contains_key(*name)) {
            let advice = suggestion(name, manifest.drill_downs.keys());
            self.note("expected_drill_downs", format!("there is no drill-down `{name}`{advice}"));
        }
        for criterion in case.criteria() {
            if let Some(name) = &criterion.class {
                self.check_class(&criterion.id, name);
            }
            let signals = criterion.cites.iter().filter_map(|name| name.strip_prefix("metrics/"));
            // A tag about the input itself, such as silent metrics, is cited by its fact.
            for name in
                signals.filter(|name| collectable(name, manifest).is_none() && spec::Fact::parse(name).is_none())
            {
                let advice = suggestion(name, manifest.signals.iter().map(|signal| &signal.name));
                self.note(&criterion.id, format!("there is no signal `{name}`{advice}"));
            }
        }
        if let Some(Err(mistake)) = case.query_contract.as_ref().map(|contract| contract.request()) {
            self.note("query_contract", mistake);
        }
    }

    fn check_input(&mut self) {
        let (case, input) = (self.case, &self.case.input);
        if input.fixture.is_none() {
            scenario::mistakes(input).into_iter().for_each(|mistake| self.note("input", mistake));
            let planted: String = input.planted.iter().map(|planted| planted.text.to_lowercase()).collect();
            for text in case.must_not_leak.iter().filter(|text| !planted.contains(&text.to_lowercase())) {
                self.note("input", format!("no planted text holds {text:?}, so it could never leak"));
            }
            return;
        }
        let has_scenario = Input { fixture: None, ..input.clone() } != Input::default();
        self.note_if(has_scenario, "input", "give a fixture or a scenario, not both");
        self.note_if(case.time_window.is_none(), "input", "a fixture needs the case's time_window");
        let leads = case.expected_drill_downs.iter().flat_map(|expected| &expected.leads_to);
        let mut named = case.expected_signal_tags.members().chain(leads);
        let is_injected = named.any(|name| [INJECTED_NODE, INJECTED_SUBJECT].contains(&name.as_str()));
        self.note_if(is_injected, "input", "only a scenario injects a node or a subject: give its name");
    }
}
