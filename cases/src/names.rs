//! Resolves the names in a case against a manifest. One that resolves to nothing is a mistake: it could never fail.

use std::sync::LazyLock;

use sigtag_proto::vocabulary::Source;
use sigtag_tagger::manifest::{Signal, spec, suggestion};
use sigtag_tagger::skill::Routes;
pub use sigtag_tagger::skill::UNKNOWN as UNKNOWN_CLASS;
use sigtag_tagger::{Manifest, Settings};
use wildmatch::WildMatch;

use crate::Case;
use crate::case::{INJECTED_NODE, INJECTED_SUBJECT, Input, NO_CLASS};

pub static BUILT_IN: LazyLock<Manifest> = LazyLock::new(Manifest::tidb);
const CHANGES: [&str; 6] =
    ["new", "higher_than_baseline", "lower_than_baseline", "same_as_baseline", "periodic_pattern", "unknown"];

/// What meets an entry of `must_collect`: any one of these.
#[derive(Default)]
pub struct Collectable {
    pub sources: Vec<Source>,
    pub signals: Vec<String>,
}

/// A source, a signal, a pattern with `*`, or words that describe signals. `_or_` joins alternatives.
pub fn collectable(name: &str, manifest: &Manifest) -> Option<Collectable> {
    if manifest.signal(name).is_some() || (manifest.is_generic() && Source::parse(name).is_none()) {
        return Some(Collectable { signals: vec![name.into()], ..Collectable::default() });
    }
    let mut all = Collectable::default();
    for part in name.split("_or_") {
        if let Some(source) = Source::parse(part) {
            all.sources.push(source);
            continue;
        }
        let is_described = |signal: &Signal| {
            let own = || signal.name.split('_').chain([signal.spec.family.as_str(), signal.spec.component.as_str()]);
            // TiDB's own logs and dashboards say `cop` for the coprocessor.
            part.split('_').all(|word| own().any(|own| own == word || (word, own) == ("cop", "coprocessor")))
        };
        let (pattern, known) = (WildMatch::new(part), all.signals.len());
        let is_exact = manifest.signal(part).is_some();
        let fitting =
            manifest.signals.iter().filter(|own| pattern.matches(&own.name) || (!is_exact && is_described(own)));
        all.signals.extend(fitting.map(|signal| signal.name.clone()));
        if all.signals.len() == known {
            return None;
        }
    }
    Some(all)
}

/// The class that an entry of `must_not_include` such as `write_ingest_bottleneck_claim` forbids.
pub fn claimed_class<'a>(name: &'a str, manifest: &Manifest) -> Option<&'a str> {
    name.strip_suffix("_claim").filter(|class| manifest.classes.contains_key(*class))
}

/// The manifest's entry for a tag, for its history variant, or for a tool's status.
pub fn definition<'a>(id: &str, manifest: &'a Manifest) -> Option<(&'a String, &'a spec::Tag)> {
    let is_other_name = |tag: &spec::Tag| {
        tag.variants.ids().any(|own| own == id)
            || (id.starts_with("tool_") && tag.fact == Some(spec::Fact::ToolTrouble))
    };
    manifest.tags.get_key_value(id).or_else(|| manifest.tags.iter().find(|(_, tag)| is_other_name(tag)))
}

/// A built-in tag that the manifest has dropped is no misspelling. A case that expects it fails at tagging.
fn unknown_tag(name: &str, manifest: &Manifest) -> Option<String> {
    manifest.unknown_tag(name).filter(|_| BUILT_IN.unknown_tag(name).is_some())
}

fn unknown_class(name: &str, manifest: &Manifest) -> Option<String> {
    let known = || manifest.classes.keys().map(String::as_str).chain([UNKNOWN_CLASS, NO_CLASS]);
    (!known().any(|own| own == name)).then(|| format!("there is no class `{name}`{}", suggestion(name, known())))
}

/// The class's page in the skill pack.
pub fn page(class: &str, manifest: &Manifest) -> String {
    Routes::new(manifest, &Settings::default()).page(class)
}

/// All that a report can route to.
fn skills(manifest: &Manifest) -> impl Iterator<Item = String> {
    let classes = manifest.classes.keys().map(String::as_str).chain([UNKNOWN_CLASS]);
    classes.map(|class| page(class, manifest)).chain(manifest.specialists.keys().cloned())
}

/// As with tags, a built-in skill that the manifest has dropped is a failure, of routing.
fn unknown_skill(name: &str, manifest: &Manifest) -> Option<String> {
    let is_known = skills(manifest).any(|own| own == name) || skills(&BUILT_IN).any(|own| own == name);
    (!is_known).then(|| format!("no class or specialist has the skill `{name}`{}", suggestion(name, skills(manifest))))
}

/// What no report, or no conclusion, could satisfy.
fn contradictions(case: &Case, manifest: &Manifest) -> Vec<(&'static str, &'static str)> {
    let class = &case.expected_fault_class;
    let primary = class.primary.as_deref();
    // Where nothing is wrong, `unknown` is the conclusion that an agent can give.
    let is_expected = |name: &str| primary == Some(name) || (primary == Some(NO_CLASS) && name == UNKNOWN_CLASS);
    let mut on_class_alone = case.negative_assertions.iter().filter(|own| own.cites.is_empty() && own.names.is_empty());
    let mut claims = case.expected_signal_tags.must_not_include.iter().filter_map(|own| claimed_class(own, manifest));
    let bounds = class.min_confidence.zip(class.max_confidence);
    let all = [
        (
            on_class_alone.any(|own| own.class.as_deref().is_some_and(is_expected)),
            ("negative_assertions", "one forbids the class that the case expects"),
        ),
        (claims.any(is_expected), ("must_not_include", "it forbids the class that the case expects")),
        (bounds.is_some_and(|(least, most)| least > most), ("min_confidence", "it is above max_confidence")),
        (case.must_not_claim.iter().any(|own| own.trim().is_empty()), ("must_not_claim", "an entry is empty")),
    ];
    all.into_iter().filter(|(holds, _)| *holds).map(|(_, mistake)| mistake).collect()
}

/// Every mistake that keeps the case from being scored.
pub fn mistakes(case: &Case, manifest: &Manifest) -> Vec<String> {
    let mut all = Vec::new();
    let mut note = |field: &str, mistake: Option<String>| all.extend(mistake.map(|own| format!("{field}: {own}")));
    let (tags, class) = (&case.expected_signal_tags, &case.expected_fault_class);
    for expected in &tags.must_include {
        note("must_include", unknown_tag(&expected.tag, manifest));
        let is_forbidden = tags.must_not_include.iter().any(|own| WildMatch::new(own).matches(&expected.tag));
        note("must_include", is_forbidden.then(|| format!("`{}` is in must_not_include too", expected.tag)));
        let change = expected.change.as_ref().filter(|own| !CHANGES.contains(&own.as_str()));
        note("must_include", change.map(|own| format!("there is no change `{own}`{}", suggestion(own, CHANGES))));
    }
    for name in tags.must_not_include.iter().filter(|name| claimed_class(name, manifest).is_none()) {
        note("must_not_include", unknown_tag(name, manifest));
    }
    let secondary = class.acceptable_secondary.iter().flatten();
    for name in class.primary.iter().chain(&class.second_fault).chain(secondary) {
        note("expected_fault_class", unknown_class(name, manifest));
    }
    class.matched_tags.iter().for_each(|name| note("matched_tags", unknown_tag(name, manifest)));
    let has_class = class.primary.as_deref().is_some_and(|own| own != NO_CLASS);
    let bare = crate::case::ExpectedClass {
        primary: class.primary.clone(),
        acceptable_secondary: class.acceptable_secondary.clone(),
        ..Default::default()
    };
    note(
        "expected_fault_class",
        (!has_class && *class != bare).then(|| "give the primary class that this is about".into()),
    );
    for name in case.must_collect.iter().filter(|name| collectable(name, manifest).is_none()) {
        let known =
            manifest.signals.iter().map(|own| own.name.as_str()).chain(Source::ALL.iter().map(|own| own.as_str()));
        let sources = Source::ALL.iter().map(|own| own.as_str()).collect::<Vec<_>>().join(", ");
        let advice = Some(suggestion(name, known)).filter(|own| !own.is_empty());
        let advice = advice.unwrap_or(format!("; the sources are {sources}"));
        note("must_collect", Some(format!("there is no source or signal `{name}`{advice}")));
    }
    case.expected_skill_reads.iter().for_each(|name| note("expected_skill_reads", unknown_skill(name, manifest)));
    contradictions(case, manifest).into_iter().for_each(|(field, mistake)| note(field, Some(mistake.into())));
    for expected in case.expected_drill_downs.iter().filter(|own| !manifest.drill_downs.contains_key(&own.name)) {
        let advice = suggestion(&expected.name, manifest.drill_downs.keys());
        note("expected_drill_downs", Some(format!("there is no drill-down `{}`{advice}", expected.name)));
    }
    for criterion in case.criteria() {
        note(&criterion.id, criterion.class.as_ref().and_then(|name| unknown_class(name, manifest)));
        let signals = criterion.cites.iter().filter_map(|name| name.strip_prefix("metrics/"));
        for name in signals.filter(|name| collectable(name, manifest).is_none()) {
            let advice = suggestion(name, manifest.signals.iter().map(|own| &own.name));
            note(&criterion.id, Some(format!("there is no signal `{name}`{advice}")));
        }
    }
    note("query_contract", case.query_contract.as_ref().and_then(|own| crate::score::request(own).err()));
    input_mistakes(case).into_iter().for_each(|mistake| note("input", Some(mistake)));
    let expects_nothing = *tags == Default::default() && class.primary.is_none() && case.query_contract.is_none();
    let advice = "give a tag or a primary class; `primary: none` expects no incident";
    note("expected_fault_class", expects_nothing.then(|| format!("the case checks nothing: {advice}")));
    all
}

fn input_mistakes(case: &Case) -> Vec<String> {
    let input = &case.input;
    if input.fixture.is_none() {
        let planted: String = input.planted.iter().map(|own| own.text.to_lowercase()).collect();
        let watched = case.must_not_leak.iter().filter(|text| !planted.contains(&text.to_lowercase()));
        let absent = watched.map(|text| format!("no planted text holds {text:?}, so it could never leak"));
        return crate::scenario::mistakes(input).into_iter().chain(absent).collect();
    }
    let tags = case.expected_signal_tags.must_include.iter().flat_map(|own| own.instances.iter().chain(&own.subject));
    let mut named = tags.chain(case.expected_drill_downs.iter().flat_map(|own| &own.leads_to));
    let mistakes = [
        (
            *input != Input { fixture: input.fixture.clone(), ..Input::default() },
            "give a fixture or a scenario, not both",
        ),
        (case.time_window.is_none(), "a fixture needs the case's time_window"),
        (
            named.any(|name| [INJECTED_NODE, INJECTED_SUBJECT].contains(&name.as_str())),
            "only a scenario injects a node or a subject: give its name",
        ),
    ];
    mistakes.into_iter().filter(|(holds, _)| *holds).map(|(_, mistake)| mistake.into()).collect()
}
