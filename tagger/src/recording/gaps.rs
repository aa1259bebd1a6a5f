//! Which of a candidate manifest's signals a recording has no history for.

use serde::Serialize;
use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::Source;

use super::{Recording, definition, pattern_definition};
use crate::manifest::{Manifest, Signal};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Unjudged {
    pub signal: String,
    pub why: String,
    /// The candidate defines it anew. Otherwise the cluster never sent its data.
    pub is_changed: bool,
    /// The tags that read it.
    pub tags: Vec<String>,
}

impl Signal {
    /// Whether `other` has no signal that takes the same values from raw data as this one of `manifest` does.
    pub fn is_new_to(&self, other: &Manifest, manifest: &Manifest) -> bool {
        let wanted = definition(&self.spec);
        let mut named = self.spec.records.iter().flat_map(|own| &own.named);
        let pattern = |of: &Manifest, name: &String| of.patterns.get(name).map(pattern_definition);
        other.signals.iter().all(|own| definition(&own.spec) != wanted)
            || named.any(|name| pattern(manifest, name) != pattern(other, name))
    }
}

impl Recording {
    /// Why the recorded values are not the ones that `signal` would have had, if they are not.
    fn mismatch(&self, signal: &Signal, manifest: &Manifest) -> Option<String> {
        let (wanted, measure) = (definition(&signal.spec), signal.spec.records.as_ref());
        let is_rematched = |name: &&String| {
            manifest.patterns.get(*name).is_some_and(|own| self.patterns.get(*name) != Some(&pattern_definition(own)))
        };
        let named = measure.filter(|own| own.from == Source::Logs).into_iter().flat_map(|own| &own.named);
        if let Some(pattern) = named.into_iter().find(is_rematched) {
            let kept = if self.records.has_pattern(pattern) { "only the old one's lines" } else { "no lines for it" };
            return Some(format!("its log pattern {pattern} is new or changed, and history has {kept}"));
        }
        if self.signals.iter().any(|own| own.definition == wanted) {
            return None;
        }
        let kind = if self.signals.iter().any(|own| own.name == signal.name) { "changed" } else { "new" };
        match measure.map(|own| self.records.whole_after(own.from)) {
            None => Some(format!("its expression is {kind}, and history holds signals' values, not raw samples")),
            Some(since) if since <= self.start.max(self.sources.first_seen().unwrap_or(0)) => None,
            Some(since) => {
                Some(format!("it is {kind}, and its records are kept only from {}", rfc3339(since.min(self.end))))
            }
        }
    }

    /// The signals of `candidate` without history.
    pub fn unjudged(&self, candidate: &Manifest) -> Vec<Unjudged> {
        let recorded = self.subjects_under(candidate);
        let unjudged = candidate.signals.iter().filter(|signal| !signal.spec.every_metric).filter_map(|signal| {
            let has_data = match signal.source() {
                Source::Metrics => recorded.iter().any(|(name, own)| *name == signal.name && !own.is_empty()),
                source => self.sources.has(source),
            };
            let mismatch = self.mismatch(signal, candidate);
            let is_changed = mismatch.is_some();
            let why = mismatch.or_else(|| (!has_data).then(|| "the cluster sent no data for it".into()))?;
            let mut tags: Vec<String> = signal.uses.iter().map(|usage| usage.tag.clone()).collect();
            tags.dedup();
            Some(Unjudged { signal: signal.name.clone(), why, is_changed, tags })
        });
        unjudged.collect()
    }

    /// Lists them, and forgets the values of those that `candidate` defines anew, so that neither manifest is judged by
    /// them: their tags would seem to be removed.
    pub fn withhold_unjudged(&mut self, candidate: &Manifest) -> Vec<Unjudged> {
        let unjudged = self.unjudged(candidate);
        self.signals.retain(|own| !unjudged.iter().any(|gap| gap.is_changed && gap.signal == own.name));
        unjudged
    }
}
