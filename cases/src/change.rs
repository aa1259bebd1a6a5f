//! What a candidate manifest would have changed about the past.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::Serialize;
use sigtag_proto::{ClusterId, IncidentId, MINUTE, Millis, Timestamp, Window};
use sigtag_tagger::recording::{IncidentVerdict, Recording, TagVerdict, Unjudged, Verdicts};
use sigtag_tagger::{Engine, Manifest, Settings};

use crate::parallel::in_parallel;

/// An incident that begins or ends this close to another may be the same one.
const NEAR: Millis = 15 * MINUTE;

sigtag_proto::words!(DifferenceKind { Added, Removed, Reclassified, Moved });

#[derive(Debug, Clone, Serialize)]
pub struct Difference {
    pub change: DifferenceKind,
    /// The incident's or the tag's.
    pub id: String,
    pub started_at: Timestamp,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// How two manifests' verdicts on one cluster differ.
#[derive(Debug, Clone, Serialize)]
pub struct ManifestDiff {
    pub cluster: ClusterId,
    #[serde(flatten)]
    pub window: Window,
    /// Up to here most values are quarter-hour means, in which a short spike does not show.
    pub summarised_until: Option<Timestamp>,
    pub incidents: Vec<Difference>,
    pub tags: Vec<Difference>,
    pub unchanged_incidents: usize,
    /// Stored incidents that the present manifest does not find again in this history, so that no change to them shows.
    pub not_reproduced: Vec<IncidentId>,
    pub no_history: Vec<Unjudged>,
}

/// An incident or a tag's episode, as far as a comparison needs it.
struct Episode<'a> {
    id: &'a str,
    /// Episodes of one kind that overlap are the same episode. All incidents are of one kind.
    kind: &'a str,
    span: (Millis, Option<Millis>),
    /// What a reader would act on.
    verdict: String,
    notes: &'a str,
}

impl<'a> Episode<'a> {
    fn of_incident(incident: &'a IncidentVerdict) -> Self {
        let class = incident.class.as_deref().unwrap_or("no class");
        let confidence = incident.confidence.map(|level| format!(" ({level} confidence)")).unwrap_or_default();
        let verdict = format!("{class}{confidence}, {}", incident.severity);
        Self { id: &incident.id, kind: "", span: (incident.started_at, incident.ended_at), verdict, notes: "" }
    }

    fn of_tag(tag: &'a TagVerdict) -> Self {
        let role = match (tag.was_actionable, tag.opens_incident) {
            (true, true) => "opens an incident",
            (true, false) => "opens no incident",
            (false, _) => "usual or silenced",
        };
        let instances = tag.instances.iter().sorted().dedup().join(", ");
        let verdict = if tag.instances.is_empty() { role.into() } else { format!("on {instances}, {role}") };
        Self { id: &tag.id, kind: &tag.id, span: (tag.started_at, tag.ended_at), verdict, notes: &tag.notes }
    }

    fn overlaps(&self, other: &Self, slack: Millis) -> bool {
        let reaches = |one: &Self, other: &Self| one.span.1.is_none_or(|end| end + slack >= other.span.0);
        reaches(self, other) && reaches(other, self)
    }

    fn described(&self) -> Option<String> {
        Some(if self.notes.is_empty() { self.verdict.clone() } else { format!("{}: {}", self.verdict, self.notes) })
    }

    fn timed(&self) -> Option<String> {
        let time = |at| Timestamp::from_millis(at).to_string();
        Some(format!("{} to {}", time(self.span.0), self.span.1.map_or("now".into(), time)))
    }

    fn difference(&self, change: DifferenceKind, before: Option<String>, after: Option<String>) -> Difference {
        Difference { change, id: self.id.into(), started_at: Timestamp::from_millis(self.span.0), before, after }
    }
}

fn differences<'a, T>(before: &'a [T], after: &'a [T], episode: fn(&'a T) -> Episode<'a>) -> Vec<Difference> {
    use DifferenceKind::{Added, Moved, Reclassified, Removed};
    let (mut unmatched, mut all) = (Vec::from_iter(after.iter().map(episode)), Vec::new());
    for old in before.iter().map(episode) {
        let is_same = |new: &Episode| old.kind == new.kind && (old.overlaps(new, -1) || old.span == new.span);
        let candidates = unmatched.iter().enumerate().filter(|(_, new)| is_same(new));
        let nearest = candidates.min_by_key(|(_, new)| new.span.0.abs_diff(old.span.0)).map(|(position, _)| position);
        all.push(match nearest.map(|position| unmatched.remove(position)) {
            None => old.difference(Removed, old.described(), None),
            Some(new) if new.verdict != old.verdict => {
                old.difference(Reclassified, Some(old.verdict.clone()), Some(new.verdict))
            }
            Some(new) if new.span != old.span => old.difference(Moved, old.timed(), new.timed()),
            Some(_) => continue,
        });
    }
    all.extend(unmatched.iter().map(|new| new.difference(Added, None, new.described())));
    all.sort_by_key(|difference| difference.started_at);
    all
}

impl ManifestDiff {
    fn between(recording: &Recording, before: &Verdicts, after: &Verdicts, no_history: Vec<Unjudged>) -> Self {
        let incidents = differences(&before.incidents, &after.incidents, Episode::of_incident);
        let changed = incidents.iter().filter(|difference| difference.change != DifferenceKind::Added).count();
        Self {
            cluster: recording.cluster.clone(),
            window: Window::new(recording.start, recording.end),
            summarised_until: None,
            unchanged_incidents: before.incidents.len() - changed,
            incidents,
            tags: differences(&before.tags, &after.tags, Episode::of_tag),
            not_reproduced: Vec::new(),
            no_history,
        }
    }

    /// Compares two engines that were given the same files.
    pub fn between_replays(cluster: &str, window: Window, present: &Engine, changed: &Engine) -> Result<Self> {
        let recording =
            [changed, present].into_iter().find_map(|engine| Recording::of(engine.cluster(cluster)?, window));
        let recording =
            recording.with_context(|| format!("{cluster} had sent nothing by then: choose a later time"))?;
        let verdicts = |engine: &Engine| engine.cluster(cluster).map(|cluster| Verdicts::of(cluster, window));
        let [before, after] = [present, changed].map(|engine| verdicts(engine).unwrap_or_default());
        let (candidate, mut no_history) = (changed.manifest(), recording.unjudged(changed.manifest()));
        for gap in &mut no_history {
            if candidate.signal(&gap.signal).is_some_and(|signal| signal.is_new_to(present.manifest(), candidate)) {
                (gap.is_changed, gap.why) = (true, "it is new or changed, and finds no data in the files".into());
            }
        }
        Ok(Self::between(&recording, &before, &after, no_history))
    }

    /// Both manifests judge the same recording, so detail that history has lost causes no difference between them.
    pub fn over(
        mut recording: Recording,
        present: &Arc<Manifest>,
        candidate: &Arc<Manifest>,
        settings: &Settings,
    ) -> Self {
        let no_history = recording.withhold_unjudged(candidate);
        let verdicts = in_parallel(&[present, candidate], |&manifest| {
            let cluster = recording.play(manifest.clone(), settings, &mut drop);
            Verdicts::of(&cluster, Window::new(recording.start, recording.end))
        });
        let is_found = |stored: &IncidentVerdict| {
            let mut same_class = verdicts[0].incidents.iter().filter(|found| found.class == stored.class);
            same_class.any(|found| Episode::of_incident(found).overlaps(&Episode::of_incident(stored), NEAR))
        };
        let lost = recording.original.incidents.iter().filter(|stored| !is_found(stored));
        Self {
            summarised_until: recording.summarised_until(),
            not_reproduced: lost.map(|stored| stored.id.clone()).collect(),
            ..Self::between(&recording, &verdicts[0], &verdicts[1], no_history)
        }
    }

    pub fn has_changes(&self) -> bool {
        !(self.incidents.is_empty() && self.tags.is_empty())
    }
}

impl Display for ManifestDiff {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}, {} to {}", self.cluster, self.window.start, self.window.end)?;
        for (noun, differences) in [("incidents", &self.incidents), ("tags", &self.tags)] {
            let count = |kind| differences.iter().filter(|difference| difference.change == kind).count();
            let counts = DifferenceKind::ALL.iter().map(|&kind| format!("{} {kind}", count(kind))).join(", ");
            writeln!(out, "  {noun}: {}", if differences.is_empty() { "no change" } else { &counts })?;
            for Difference { change, id, started_at, before, after } in differences {
                writeln!(out, "    {change:12} {started_at} {id}: {}", before.iter().chain(after).join(" -> "))?;
            }
        }
        let (changed, unsent): (Vec<_>, Vec<_>) = self.no_history.iter().partition(|gap| gap.is_changed);
        for Unjudged { signal, why, tags, .. } in changed {
            writeln!(out, "  no history for {signal}: {why}. Not judged by it: {}", tags.join(", "))?;
        }
        if !unsent.is_empty() {
            let names = unsent.iter().map(|gap| &gap.signal).join(", ");
            writeln!(out, "  no history for {} signals whose data never came: {names}", unsent.len())?;
        }
        if let Some(until) = &self.summarised_until {
            writeln!(out, "  up to {until}, values away from incidents are 15-minute means, which hide short spikes")?;
        }
        for id in &self.not_reproduced {
            writeln!(out, "  not judged: the present manifest does not find {id} again in this history")?;
        }
        Ok(())
    }
}
