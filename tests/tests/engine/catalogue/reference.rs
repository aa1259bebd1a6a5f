//! Writes `docs/tags.md` from a manifest.

use sigtag_baselines::Side;
use sigtag_tagger::Manifest;
use sigtag_tagger::manifest::spec::{Compare, Condition, Requirement, Tag};

const INTRODUCTION: &str = "# Tags and classes

The built-in catalogue, generated from `tidb/catalogue/`, where each signal's expression stands.
[Manifests](reference/manifests.md) says how to read and extend it. After an edit, rewrite this page with
`SIGTAG_REWRITE=1 cargo test --workspace --test engine table_of_tags`.

## Classes

A class needs one of its key requirements. The class is `unknown` when none has one.
";

const TAGS: &str = "
## Tags

A tag is open while any one of its conditions holds. One marked *incident* opens an incident, unless history shows
it to be usual, or a silence or another tag excuses it. \"Usual\" is the signal's own recent, daily and weekly history.

| Tag | Meaning | Conditions |
|---|---|---|
";

fn codes(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

fn requirement_row(role: &str, requirement: &Requirement) -> String {
    format!("| `{}` | {role} | {} | {} |\n", requirement.name, requirement.weight, codes(&requirement.any))
}

fn condition(manifest: &Manifest, condition: &Condition) -> String {
    let number = |value| manifest.signal(&condition.signal).unwrap().spec.unit.format(value);
    let (factor, is_high) = (condition.ratio.unwrap_or(1.0), condition.side == Side::High);
    let times = if is_high { format!("{factor} ×") } else { format!("1/{factor} of") };
    let test = match (condition.above, condition.below, condition.compare) {
        (Some(limit), ..) => format!("> {}", number(limit)),
        (_, Some(limit), _) => format!("< {}", number(limit)),
        (.., Some(Compare::Peers)) => format!("{times} peers"),
        (.., Some(Compare::Growth)) => format!("grown {factor} ×"),
        _ => format!("{times} usual"),
    };
    let floor = condition.floor.map(|floor| format!(", from {}", number(floor)));
    let apart = condition.difference.map(|difference| format!(", {} apart", number(difference)));
    let hold = condition.hold.filter(|steps| *steps > 1).map(|steps| format!(", {steps} steps"));
    let severity = condition.severity.map(|severity| format!(" ({severity})"));
    let incident = condition.opens_incident.map(|opens| if opens { " (incident)" } else { " (no incident)" }.into());
    format!(
        "`{}` {test}{}",
        condition.signal,
        [floor, apart, hold, severity, incident].into_iter().flatten().collect::<String>()
    )
}

fn tag_row(manifest: &Manifest, id: &str, tag: &Tag) -> String {
    let listed = |words: &str, names: String| if names.is_empty() { names } else { format!(" {words} {names}.") };
    let excused = tag.excuses.iter().flat_map(|excuse| excuse.tags.iter().chain(&excuse.anywhere));
    let meaning = [
        tag.about.clone(),
        listed("Only beside", codes(&tag.with)),
        listed("Variants:", codes(tag.variants.ids())),
        listed("Excuses", codes(excused)),
    ];
    let conditions = tag.when.iter().map(|when| condition(manifest, when));
    let conditions: Vec<_> = conditions.chain(tag.fact.map(|fact| format!("the fact `{fact}`"))).collect();
    let mark = if tag.opens_incident { " *incident*" } else { "" };
    format!("| `{id}`{mark} | {} | {} |\n", meaning.concat(), conditions.join("<br>"))
}

pub fn page(manifest: &Manifest) -> String {
    let mut page = INTRODUCTION.to_owned();
    for (name, class) in &manifest.classes {
        page += &format!("\n### `{name}`\n\n{} Skill: {}.\n\n", class.about, codes(&class.skill));
        page += "| Requirement | Role | Weight | Met by any of, if not by the tag of its name |\n|---|---|--:|---|\n";
        for requirement in &class.requires {
            page += &requirement_row(if requirement.key { "key" } else { "confirms" }, requirement);
        }
        page.extend(class.supports.iter().map(|support| requirement_row("supports", support)));
        page.extend(class.against.iter().map(|id| format!("| `{id}` | against | | |\n")));
    }
    page += TAGS;
    page.extend(manifest.tags.iter().map(|(id, tag)| tag_row(manifest, id, tag)));
    page
}
