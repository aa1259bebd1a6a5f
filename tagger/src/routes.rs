//! Routes a class to its page, its family and that family's specialists.

use sigtag_proto::{Confidence, FaultClass, FaultClassification, Specialist, SpecialistState};

use crate::manifest::Manifest;
use crate::settings::Settings;

#[derive(Clone, Copy)]
pub struct Routes<'a> {
    pub manifest: &'a Manifest,
    pub settings: &'a Settings,
}

impl<'a> Routes<'a> {
    pub fn new(manifest: &'a Manifest, settings: &'a Settings) -> Self {
        Self { manifest, settings }
    }

    /// The path of the class's page in the pack. Every class has one.
    pub fn page(&self, class: &str) -> String {
        let by_default = || format!("diagnoses/{}.md", class.replace(|letter: char| !letter.is_alphanumeric(), "-"));
        self.manifest.classes.get(class).and_then(|spec| spec.skill.clone()).unwrap_or_else(by_default)
    }

    /// The specialists that `class` calls for while `tags` are in the window.
    pub fn specialists(&self, class: &str, required: bool, tags: &[&str]) -> Vec<Specialist> {
        let Some(family) = self.manifest.classes.get(class).map(|spec| spec.family(class)) else { return Vec::new() };
        let serving = self.manifest.specialists.iter().filter(|(_, spec)| spec.family == family);
        let called_for = serving.filter_map(|(name, spec)| {
            let because: Vec<_> = spec.when.iter().filter(|tag| tags.contains(&tag.as_str())).cloned().collect();
            let configured = self.settings.specialists.get(name);
            (spec.when.is_empty() || !because.is_empty()).then(|| Specialist {
                name: configured.and_then(|settings| settings.name.as_ref()).unwrap_or(name).clone(),
                class: class.into(),
                family: family.into(),
                required,
                state: if configured.is_some() { SpecialistState::Available } else { SpecialistState::Absent },
                location: configured.map(|settings| settings.location.clone()),
                because,
            })
        });
        called_for.collect()
    }

    /// Ranked classes, with what to read for them.
    pub(crate) fn classification(
        &self,
        primary: Option<FaultClass>,
        secondary: Vec<FaultClass>,
        tags: &[&str],
    ) -> FaultClassification {
        let mut routed = FaultClassification::default();
        for (rank, class) in primary.iter().chain(&secondary).enumerate() {
            routed.next_skill.push(self.page(&class.class));
            // A class of low confidence is a hint, such as one statement's rank, and no reason to load a handbook.
            let required = rank == 0 || class.confidence != Confidence::Low;
            for specialist in self.specialists(&class.class, required, tags) {
                match routed.specialists.iter_mut().find(|listed| listed.name == specialist.name) {
                    Some(listed) => listed.required |= required,
                    None => routed.specialists.push(specialist),
                }
            }
        }
        let gaps =
            routed.specialists.iter().filter(|listed| listed.required && listed.state == SpecialistState::Absent);
        routed.loading_gaps = gaps.map(|listed| listed.name.clone()).collect();
        FaultClassification { primary, secondary, ..routed }
    }
}
