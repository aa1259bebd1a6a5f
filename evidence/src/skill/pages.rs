//! The parts of the pack's Markdown that the manifest already says.

use super::Routes;
use crate::manifest::spec::{Class, Guard};

pub(super) const ABOUT_UNKNOWN: &str = "The tags meet no class's key requirement.";

fn code<'a>(names: impl IntoIterator<Item = &'a String>, separator: &str) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(separator)
}

/// What lets a guard's claim stand.
fn needs(guard: &Guard) -> String {
    let tags = Some(code(&guard.unless_tags, " or ")).filter(|tags| !tags.is_empty());
    let fields = Some(code(&guard.unless_holds, " or ")).filter(|fields| !fields.is_empty());
    let ways = tags.map(|tags| format!("the data of {tags}")).into_iter();
    let ways: Vec<_> = ways.chain(fields.map(|fields| format!("an item that holds {fields}"))).collect();
    if ways.is_empty() { "nothing allows it".into() } else { ways.join(", or ") }
}

impl Routes<'_> {
    pub(super) fn guards_of(&self, class: &str) -> impl Iterator<Item = &Guard> {
        let guards = self.manifest.guards.values();
        guards.filter(move |guard| guard.classes.iter().chain(&guard.implied_by).any(|own| own == class))
    }

    pub(super) fn diagnosis(&self, class: &str, spec: Option<&Class>, written: Option<&str>) -> String {
        let about = spec.map_or(ABOUT_UNKNOWN, |spec| &spec.about);
        let mut sections = vec![format!("# `{class}`\n\n{about}")];
        match spec {
            Some(spec) => sections.extend(self.conditions(class, spec)),
            None => sections.push(
                "## Entry conditions\n\nNo other class can lead.\n\n## Required evidence\n\nCite what you looked at."
                    .into(),
            ),
        }
        let guidance = spec.and_then(|spec| spec.guidance.as_deref());
        sections.extend(written.into_iter().chain(guidance).map(|text| text.trim_end().to_owned()));
        if written.is_none() && guidance.is_none() {
            sections
                .push("The manifest gives this class no `guidance`, so it has no patterns or mitigations here.".into());
        }
        let guards: String = self.guards_of(class).map(|guard| format!("\n- {}", guard.must_not_claim)).collect();
        sections.extend((!guards.is_empty()).then(|| format!("## Must not claim\n{guards}")));
        sections.join("\n\n") + "\n"
    }

    fn conditions(&self, class: &str, spec: &Class) -> Vec<String> {
        let keys = spec.requires.iter().filter(|own| spec.is_key(own)).map(|own| &own.name);
        let mut entry = format!("## Entry conditions\n\nOne of: {}.", code(keys, ", "));
        if !spec.against.is_empty() {
            entry += &format!(" Against it: {}.", code(&spec.against, ", "));
        }
        let family = spec.family(class);
        for (name, specialist) in self.manifest.specialists.iter().filter(|(_, own)| own.family == family) {
            let configured = self.settings.specialists.get(name);
            let name = configured.and_then(|own| own.name.as_ref()).unwrap_or(name);
            let when = Some(code(&specialist.when, " or ")).filter(|tags| !tags.is_empty());
            let when = when.map(|tags| format!("Only with {tags}, load")).unwrap_or("Load".into());
            let place = configured.map(|own| format!(" from {}", own.location)).unwrap_or_default();
            entry +=
                &format!("\n\n{when} the specialist `{name}`{place}, or report a loading gap. {}", specialist.about);
        }
        let mut required = String::from("## Required evidence\n\nCite each, or declare it missing.\n");
        for requirement in &spec.requires {
            let any = Some(code(&requirement.any, " or ")).filter(|tags| !tags.is_empty());
            let place = if requirement.same_node { ", on the same node" } else { "" };
            required += &format!(
                "\n- `{}`{}{place}",
                requirement.name,
                any.map(|tags| format!(": {tags}")).unwrap_or_default()
            );
        }
        vec![entry, required]
    }

    pub(super) fn guard_table(&self) -> String {
        let rows = self
            .manifest
            .guards
            .iter()
            .map(|(id, guard)| format!("| `{id}` | {} | {} |\n", guard.must_not_claim, needs(guard)));
        format!("| Guard | Rule | Unless you cite |\n|---|---|---|\n{}", rows.collect::<String>())
    }
}
