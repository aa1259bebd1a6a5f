//! Which of a candidate manifest's signals a recording has no history for.

use itertools::Itertools;
use serde::Serialize;
use sigtag_proto::{SignalId, Source, TagId};

use super::{Recording, pattern_meaning};
use crate::manifest::{Manifest, Signal};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Unjudged {
    pub signal: SignalId,
    pub why: String,
    /// The candidate defines it anew. Otherwise the cluster never sent its data.
    pub is_changed: bool,
    /// The tags that read it.
    pub tags: Vec<TagId>,
}

impl Signal {
    /// Whether `other` has no signal that takes the same values from raw data as this one of `manifest` does.
    pub fn is_new_to(&self, other: &Manifest, manifest: &Manifest) -> bool {
        let pattern = |of: &Manifest, name: &String| of.patterns.get(name).map(pattern_meaning);
        other.signals.iter().all(|known| known.meaning != self.meaning)
            || self.patterns().any(|name| pattern(manifest, name) != pattern(other, name))
    }

    /// The log patterns whose lines it counts.
    fn patterns(&self) -> impl Iterator<Item = &String> {
        self.spec.records.iter().filter(|measure| measure.from == Source::Logs).flat_map(|measure| &measure.named)
    }
}

impl Recording {
    /// Why the recorded values are not the ones that `signal` would have had, if they are not.
    fn mismatch(&self, signal: &Signal, manifest: &Manifest) -> Option<String> {
        let is_changed =
            |name: &&String| self.patterns.get(*name) != manifest.patterns.get(*name).map(pattern_meaning).as_ref();
        if let Some(pattern) = signal.patterns().find(is_changed) {
            let kept = if self.records.has_pattern(pattern) { "only the old one's lines" } else { "no lines for it" };
            return Some(format!("its log pattern {pattern} is new or changed, and history has {kept}"));
        }
        if self.signals.iter().any(|recorded| recorded.meaning == signal.meaning) {
            return None;
        }
        let kind = if self.signals.iter().any(|recorded| recorded.name == signal.name) { "changed" } else { "new" };
        match signal.spec.records.as_ref().map(|measure| self.records.whole_after(measure.from)) {
            None => Some(format!("its expression is {kind}, and history holds signals' values, not raw samples")),
            Some(since) if since <= self.start.max(self.sources.first_seen().unwrap_or_default()) => None,
            Some(since) => Some(format!("it is {kind}, and its records are kept only from {}", since.min(self.end))),
        }
    }

    /// The signals of `candidate` without history.
    pub fn unjudged(&self, candidate: &Manifest) -> Vec<Unjudged> {
        let recorded = self.series_under(candidate);
        let unjudged = candidate.signals.iter().filter(|signal| !signal.spec.every_metric).filter_map(|signal| {
            let has_data = match signal.source() {
                Source::Metrics => recorded.iter().any(|(name, series)| signal.name == *name && !series.is_empty()),
                source => self.sources.has(source),
            };
            let mismatch = self.mismatch(signal, candidate);
            let is_changed = mismatch.is_some();
            let why = mismatch.or_else(|| (!has_data).then(|| "the cluster sent no data for it".into()))?;
            let tags = signal.conditions.iter().map(|condition| condition.tag.clone()).dedup().collect();
            Some(Unjudged { signal: signal.name.clone(), why, is_changed, tags })
        });
        unjudged.collect()
    }

    /// Lists them, and forgets the values of those that `candidate` defines anew, so that neither manifest is judged by
    /// them: their tags would seem to be removed.
    pub fn withhold_unjudged(&mut self, candidate: &Manifest) -> Vec<Unjudged> {
        let unjudged = self.unjudged(candidate);
        self.signals.retain(|recorded| !unjudged.iter().any(|gap| gap.is_changed && gap.signal == recorded.name));
        unjudged
    }
}
