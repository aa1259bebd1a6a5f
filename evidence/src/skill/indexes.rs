//! The pack's YAML files, which come from the manifest alone.

use serde_json::{Map, Value, json};

use super::Routes;
use super::pages::ABOUT_UNKNOWN;
use crate::manifest::spec::{Class, Requirement};

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).expect("JSON values are YAML")
}

/// Named entries, without their empty fields.
fn section<'a>(entries: impl Iterator<Item = (&'a String, Value)>) -> Map<String, Value> {
    let brief = |(name, mut entry): (&String, Value)| {
        if let Some(fields) = entry.as_object_mut() {
            fields.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()));
        }
        (name.clone(), entry)
    };
    entries.map(brief).collect()
}

impl Routes<'_> {
    pub(super) fn nutshell(&self, class: &str, spec: Option<&Class>) -> String {
        let requirements = spec.into_iter().flat_map(|spec| &spec.requires);
        yaml(&json!({
            "id": format!("{class}_nutshell"),
            "fault_class": class,
            "summary": spec.map_or(ABOUT_UNKNOWN, |spec| &spec.about),
            "must_check": requirements.map(|own| &own.name).collect::<Vec<_>>(),
            "must_not_claim": self.guards_of(class).map(|guard| &guard.must_not_claim).collect::<Vec<_>>(),
            "read_next": [self.page(class), "guards/metric-semantics.md"],
        }))
    }

    pub(super) fn indexes(&self) -> [(String, String); 3] {
        let manifest = self.manifest;
        let classes = manifest.classes.iter().map(|(name, spec)| {
            let by_name = |own: &Requirement| (own.name.clone(), json!(own.tags()));
            let serving = manifest.specialists.iter().filter(|(_, own)| own.family == spec.family(name));
            let entry = json!({
                "about": spec.about,
                "family": spec.family(name),
                "skill": self.page(name),
                "specialists": serving.map(|(name, _)| name).collect::<Vec<_>>(),
                "key": spec.requires.iter().filter(|own| spec.is_key(own)).map(|own| &own.name).collect::<Vec<_>>(),
                "requires": spec.requires.iter().map(by_name).collect::<Map<_, _>>(),
                "supports": spec.supports.iter().map(by_name).collect::<Map<_, _>>(),
                "against": spec.against,
            });
            (name, entry)
        });
        let specialists = manifest.specialists.iter().map(|(name, spec)| {
            let configured = self.settings.specialists.get(name);
            let (known_as, location) = (configured.and_then(|own| own.name.as_ref()), configured.map(|own| &own.location));
            (name, json!({ "about": spec.about, "family": spec.family, "when": spec.when, "name": known_as, "location": location }))
        });
        let tags = manifest.tags.iter().map(|(id, tag)| {
            let mut signals: Vec<_> = tag.when.iter().map(|condition| &condition.signal).collect();
            signals.sort_unstable();
            signals.dedup();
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
                "page": "guards/claim-requirements.md",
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
}
