//! The pack's YAML files, which come from the manifest alone.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use sigtag_tagger::manifest::spec::{Class, Requirement};
use sigtag_tagger::routes::Routes;

use super::pages::{GUARDS_PAGE, about, must_not_claim};

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).expect("JSON values are YAML")
}

/// Named entries, without their empty fields.
fn section<Name: ToString>(entries: impl Iterator<Item = (Name, Value)>) -> Map<String, Value> {
    let brief = |(name, mut entry): (Name, Value)| {
        if let Some(fields) = entry.as_object_mut() {
            fields.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()));
        }
        (name.to_string(), entry)
    };
    entries.map(brief).collect()
}

pub(super) fn nutshell(routes: Routes, class: &str, spec: Option<&Class>) -> String {
    let requirements = spec.into_iter().flat_map(|spec| &spec.requires);
    yaml(&json!({
        "id": format!("{class}_nutshell"),
        "fault_class": class,
        "summary": about(spec),
        "must_check": Vec::from_iter(requirements.map(|requirement| &requirement.name)),
        "must_not_claim": must_not_claim(routes.manifest, class),
        "read_next": [routes.page(class), "guards/metric-semantics.md"],
    }))
}

/// Each index's path and text.
pub(super) fn all(routes: Routes) -> [(String, String); 3] {
    let Routes { manifest, settings } = routes;
    let classes = manifest.classes.iter().map(|(name, spec)| {
        let by_name = |requirement: &Requirement| (requirement.name.to_string(), json!(requirement.tags()));
        let serving = manifest.specialists.iter().filter(|(_, specialist)| specialist.family == spec.family(name));
        let keys = spec.requires.iter().filter(|requirement| spec.is_key(requirement));
        let entry = json!({
            "about": spec.about,
            "family": spec.family(name),
            "skill": routes.page(name),
            "specialists": Vec::from_iter(serving.map(|(name, _)| name)),
            "key": Vec::from_iter(keys.map(|key| &key.name)),
            "requires": Map::from_iter(spec.requires.iter().map(by_name)),
            "supports": Map::from_iter(spec.supports.iter().map(by_name)),
            "against": spec.against,
        });
        (name, entry)
    });
    let specialists = manifest.specialists.iter().map(|(name, spec)| {
        let configured = settings.specialists.get(name);
        let entry = json!({
            "about": spec.about,
            "family": spec.family,
            "when": spec.when,
            "name": configured.map(|configured| &configured.name),
            "location": configured.map(|configured| &configured.location),
        });
        (name, entry)
    });
    let tags = manifest.tags.iter().map(|(id, tag)| {
        let signals = BTreeSet::from_iter(tag.when.iter().map(|condition| &condition.signal));
        let variants: Vec<_> = tag.variants.ids().collect();
        (id, json!({ "about": tag.about, "signals": signals, "variants": variants, "normal": tag.normal }))
    });
    let guards = manifest.guards.iter().map(|(id, guard)| {
        let entry = json!({
            "must_not_claim": guard.must_not_claim,
            "classes": guard.classes,
            "implied_by": guard.implied_by,
            "unless_tags": guard.unless_tags,
            "unless_holds": guard.unless_holds,
            "page": GUARDS_PAGE,
        });
        (id, entry)
    });
    [
        ("fault-classes", json!({ "classes": section(classes), "specialists": section(specialists) })),
        ("signal-tags", json!({ "tags": section(tags) })),
        ("guard-index", json!({ "guards": section(guards) })),
    ]
    .map(|(name, value)| (format!("manifest/{name}.yaml"), yaml(&value)))
}
