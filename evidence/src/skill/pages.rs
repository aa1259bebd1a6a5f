//! The parts of the pack's Markdown that the manifest already says.

use std::fmt::Display;

use sigtag_tagger::Manifest;
use sigtag_tagger::manifest::spec::{Class, Guard};
use sigtag_tagger::routes::Routes;

pub(super) const GUARDS_PAGE: &str = "guards/claim-requirements.md";

/// `None` stands for the unknown class.
pub(super) fn about(spec: Option<&Class>) -> &str {
    spec.map_or("The tags meet no class's key requirement.", |spec| &spec.about)
}

/// The names as Markdown code, unless there are none.
fn code(names: impl IntoIterator<Item = impl Display>, separator: &str) -> Option<String> {
    let names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    (!names.is_empty()).then(|| names.join(separator))
}

/// What the class's guards forbid.
pub(super) fn must_not_claim<'a>(manifest: &'a Manifest, class: &str) -> Vec<&'a str> {
    let applies = |guard: &&Guard| guard.classes.iter().chain(&guard.implied_by).any(|listed| listed == class);
    manifest.guards.values().filter(applies).map(|guard| guard.must_not_claim.as_str()).collect()
}

pub(super) fn diagnosis(routes: Routes, class: &str, spec: Option<&Class>, written: Option<&str>) -> String {
    let mut sections = vec![format!("# `{class}`\n\n{}", about(spec))];
    match spec {
        Some(spec) => sections.extend([entry_conditions(routes, class, spec), required_evidence(spec)]),
        None => sections.push(
            "## Entry conditions\n\nNo other class can lead.\n\n## Required evidence\n\nCite what you looked at."
                .into(),
        ),
    }
    let guidance = spec.and_then(|spec| spec.guidance.as_deref());
    sections.extend(written.into_iter().chain(guidance).map(|text| text.trim_end().to_owned()));
    if written.is_none() && guidance.is_none() {
        sections.push("The manifest gives this class no `guidance`, so it has no patterns or mitigations here.".into());
    }
    let forbidden = must_not_claim(routes.manifest, class);
    if !forbidden.is_empty() {
        sections.push(format!("## Must not claim\n\n- {}", forbidden.join("\n- ")));
    }
    sections.join("\n\n") + "\n"
}

fn entry_conditions(routes: Routes, class: &str, spec: &Class) -> String {
    let keys = spec.requires.iter().filter(|requirement| spec.is_key(requirement)).map(|key| &key.name);
    let mut text = format!("## Entry conditions\n\nOne of: {}.", code(keys, ", ").unwrap_or_default());
    if let Some(against) = code(&spec.against, ", ") {
        text += &format!(" Against it: {against}.");
    }
    let serving = routes.manifest.specialists.iter().filter(|(_, specialist)| specialist.family == spec.family(class));
    for (name, specialist) in serving {
        let configured = routes.settings.specialists.get(name);
        let name = configured.and_then(|settings| settings.name.as_ref()).unwrap_or(name);
        let when = code(&specialist.when, " or ").map_or("Load".into(), |tags| format!("Only with {tags}, load"));
        let place = configured.map(|settings| format!(" from {}", settings.location)).unwrap_or_default();
        text += &format!("\n\n{when} the specialist `{name}`{place}, or report a loading gap. {}", specialist.about);
    }
    text
}

fn required_evidence(spec: &Class) -> String {
    let mut text = String::from("## Required evidence\n\nCite each, or declare it missing.\n");
    for requirement in &spec.requires {
        let any = code(&requirement.any, " or ").map(|tags| format!(": {tags}")).unwrap_or_default();
        let place = if requirement.same_node { ", on the same node" } else { "" };
        text += &format!("\n- `{}`{any}{place}", requirement.name);
    }
    text
}

pub(super) fn guard_table(manifest: &Manifest) -> String {
    let mut table = String::from("| Guard | Rule | Unless you cite |\n|---|---|---|\n");
    for (id, guard) in &manifest.guards {
        let tags = code(&guard.unless_tags, " or ").map(|tags| format!("the data of {tags}"));
        let fields = code(&guard.unless_holds, " or ").map(|fields| format!("an item that holds {fields}"));
        let ways: Vec<_> = tags.into_iter().chain(fields).collect();
        let unless = if ways.is_empty() { "nothing allows it".into() } else { ways.join(", or ") };
        table += &format!("| `{id}` | {} | {unless} |\n", guard.must_not_claim);
    }
    table
}
