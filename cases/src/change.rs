//! What a candidate manifest would have changed about the past.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Serialize;
use sigtag_proto::Millis;
use sigtag_proto::time::rfc3339;
use sigtag_tagger::recording::{IncidentVerdict, Recording, TagVerdict, Unjudged, Verdicts};
use sigtag_tagger::{Engine, Manifest, Settings};

use crate::results::in_parallel;

/// An incident that begins or ends this close to another may be the same one.
const NEAR: Millis = 15 * 60_000;

sigtag_proto::words!(Kind { Added = "added", Removed = "removed", Reclassified = "reclassified", Moved = "moved" });

#[derive(Debug, Clone, Serialize)]
pub struct Difference {
    pub change: Kind,
    /// The incident's or the tag's.
    pub id: String,
    pub started_at: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Trial {
    pub cluster: String,
    pub start: String,
    pub end: String,
    /// Up to here most values are quarter-hour means, in which a short spike does not show.
    pub summarised_until: Option<String>,
    pub incidents: Vec<Difference>,
    pub tags: Vec<Difference>,
    pub unchanged_incidents: usize,
    /// Stored incidents that the present manifest does not find again in this history, so that no change to them shows.
    pub not_reproduced: Vec<String>,
    pub no_history: Vec<Unjudged>,
}

trait Episode {
    fn id(&self) -> &str;
    fn span(&self) -> (Millis, Option<Millis>);
    /// Episodes of one kind that overlap are one episode.
    fn kind(&self) -> &str;
    /// What a reader would act on.
    fn verdict(&self) -> String;
    fn detail(&self) -> &str;
}

impl Episode for IncidentVerdict {
    fn id(&self) -> &str {
        &self.id
    }

    fn span(&self) -> (Millis, Option<Millis>) {
        (self.started_at, self.ended_at)
    }

    fn kind(&self) -> &str {
        ""
    }

    fn verdict(&self) -> String {
        let confidence = self.confidence.as_ref().map(|own| format!(" ({own} confidence)")).unwrap_or_default();
        format!("{}{confidence}, {}", self.class.as_deref().unwrap_or("no class"), self.severity)
    }

    fn detail(&self) -> &str {
        ""
    }
}

impl Episode for TagVerdict {
    fn id(&self) -> &str {
        &self.id
    }

    fn span(&self) -> (Millis, Option<Millis>) {
        (self.started_at, self.ended_at)
    }

    fn kind(&self) -> &str {
        &self.id
    }

    fn verdict(&self) -> String {
        let role = match (self.is_news, self.opens_incident) {
            (true, true) => "opens an incident",
            (true, false) => "opens no incident",
            (false, _) => "usual or silenced",
        };
        let instances: BTreeSet<&str> = self.instances.iter().map(String::as_str).collect();
        let place =
            if instances.is_empty() { String::new() } else { format!("on {}, ", Vec::from_iter(instances).join(", ")) };
        format!("{place}{role}")
    }

    fn detail(&self) -> &str {
        &self.notes
    }
}

fn overlaps<T: Episode>(left: &T, right: &T, slack: Millis) -> bool {
    let reaches = |one: &T, other: &T| one.span().1.is_none_or(|end| end + slack >= other.span().0);
    left.kind() == right.kind() && reaches(left, right) && reaches(right, left)
}

fn differences<T: Episode>(before: &[T], after: &[T]) -> Vec<Difference> {
    let described = |own: &T| [own.verdict(), own.detail().into()].join(": ").trim_end_matches(": ").to_owned();
    let timed = |own: &T| format!("{} to {}", rfc3339(own.span().0), own.span().1.map_or("now".into(), rfc3339));
    let difference = |change, own: &T, before, after| Difference {
        change,
        id: own.id().into(),
        started_at: rfc3339(own.span().0),
        before,
        after,
    };
    let (mut unmatched, mut all): (Vec<&T>, _) = (after.iter().collect(), Vec::new());
    for old in before {
        let nearest = unmatched
            .iter()
            .enumerate()
            .filter(|(_, new)| overlaps(old, new, -1) || old.span() == new.span() && old.kind() == new.kind());
        let nearest = nearest.min_by_key(|(_, new)| new.span().0.abs_diff(old.span().0)).map(|(position, _)| position);
        all.extend(match nearest.map(|position| unmatched.remove(position)) {
            None => Some(difference(Kind::Removed, old, Some(described(old)), None)),
            Some(new) if new.verdict() != old.verdict() => {
                Some(difference(Kind::Reclassified, old, Some(old.verdict()), Some(new.verdict())))
            }
            Some(new) => {
                (new.span() != old.span()).then(|| difference(Kind::Moved, old, Some(timed(old)), Some(timed(new))))
            }
        });
    }
    all.extend(unmatched.into_iter().map(|new| difference(Kind::Added, new, None, Some(described(new)))));
    all.sort_by(|left, right| left.started_at.cmp(&right.started_at));
    all
}

impl Trial {
    fn between(cluster: &str, (start, end): (Millis, Millis), before: &Verdicts, after: &Verdicts) -> Self {
        let incidents = differences(&before.incidents, &after.incidents);
        Self {
            cluster: cluster.into(),
            start: rfc3339(start),
            end: rfc3339(end),
            summarised_until: None,
            unchanged_incidents: before.incidents.len() - incidents.iter().filter(|own| own.before.is_some()).count(),
            incidents,
            tags: differences(&before.tags, &after.tags),
            not_reproduced: Vec::new(),
            no_history: Vec::new(),
        }
    }

    /// Compares two engines that were given the same files.
    pub fn between_replays(
        cluster: &str,
        (start, end): (Millis, Millis),
        present: &Engine,
        changed: &Engine,
    ) -> Result<Self> {
        let recording = changed.recording(cluster, start, end).or_else(|| present.recording(cluster, start, end));
        let recording =
            recording.with_context(|| format!("{cluster} had sent nothing by then: choose a later time"))?;
        let [before, after] = [present, changed].map(|engine| engine.verdicts(cluster, start, end));
        let trial = Self::between(cluster, (recording.start, recording.end), &before, &after);
        let (candidate, mut no_history) = (changed.manifest(), recording.unjudged(changed.manifest()));
        for gap in &mut no_history {
            if candidate.signal(&gap.signal).is_some_and(|own| own.is_new_to(present.manifest(), candidate)) {
                (gap.is_changed, gap.why) = (true, "it is new or changed, and finds no data in the files".into());
            }
        }
        Ok(Self { no_history, ..trial })
    }

    /// Both manifests judge the same recording, so what storing has blurred is no difference between them.
    pub fn over(
        mut recording: Recording,
        present: &Arc<Manifest>,
        candidate: &Arc<Manifest>,
        settings: &Settings,
    ) -> Self {
        let no_history = recording.withhold_unjudged(candidate);
        let Recording { cluster, start, end, original, .. } = &recording;
        let judge = |manifest: &&Arc<Manifest>| {
            recording.play(Arc::clone(manifest), settings, &mut drop).verdicts(cluster, *start, *end)
        };
        let verdicts = in_parallel(&[present, candidate], judge);
        let is_found = |stored: &IncidentVerdict| {
            verdicts[0].incidents.iter().any(|own| overlaps(own, stored, NEAR) && own.class == stored.class)
        };
        Self {
            summarised_until: recording.summarised_until().map(rfc3339),
            not_reproduced: original.incidents.iter().filter(|own| !is_found(own)).map(|own| own.id.clone()).collect(),
            no_history,
            ..Self::between(cluster, (*start, *end), &verdicts[0], &verdicts[1])
        }
    }

    pub fn has_changes(&self) -> bool {
        !(self.incidents.is_empty() && self.tags.is_empty())
    }
}

impl Display for Trial {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}, {} to {}", self.cluster, self.start, self.end)?;
        for (noun, differences) in [("incidents", &self.incidents), ("tags", &self.tags)] {
            let count =
                |kind: &Kind| format!("{} {kind}", differences.iter().filter(|own| own.change == *kind).count());
            let counts: Vec<_> = Kind::ALL.iter().map(count).collect();
            writeln!(out, "  {noun}: {}", if differences.is_empty() { "no change".into() } else { counts.join(", ") })?;
            for own in differences {
                let sides: Vec<&str> = own.before.iter().chain(&own.after).map(String::as_str).collect();
                writeln!(out, "    {:12} {} {}: {}", own.change, own.started_at, own.id, sides.join(" -> "))?;
            }
        }
        let (changed, unsent): (Vec<_>, Vec<_>) = self.no_history.iter().partition(|own| own.is_changed);
        for Unjudged { signal, why, tags, .. } in changed {
            writeln!(out, "  no history for {signal}: {why}. Not judged by it: {}", tags.join(", "))?;
        }
        if !unsent.is_empty() {
            let names: Vec<&str> = unsent.iter().map(|own| own.signal.as_str()).collect();
            writeln!(out, "  no history for {} signals whose data never came: {}", names.len(), names.join(", "))?;
        }
        if let Some(until) = &self.summarised_until {
            writeln!(out, "  up to {until}, values away from incidents are 15-minute means, which hide short spikes")?;
        }
        let mut lost = self.not_reproduced.iter();
        lost.try_for_each(|id| {
            writeln!(out, "  not judged: the present manifest does not find {id} again in this history")
        })
    }
}
