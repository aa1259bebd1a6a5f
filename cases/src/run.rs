//! What the engine makes of a case's input.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::tz::TimeZone;
use sigtag_proto::Millis;
use sigtag_proto::report::{FaultClass, Report, SignalTag};
use sigtag_proto::time::{self, rfc3339};
use sigtag_proto::vocabulary::TimeScope;
use sigtag_simulator::Injected;
use sigtag_tagger::evidence::Workspace;
use sigtag_tagger::recording::{Played, Recording, Unjudged};
use sigtag_tagger::{Engine, Manifest, Settings};

use crate::case::{INJECTED_NODE, INJECTED_SUBJECT};
use crate::{Case, Folder, names, scenario};

#[derive(Clone)]
pub struct Run {
    pub cluster: String,
    /// The case's window.
    pub start: Millis,
    pub end: Millis,
    pub engine: Engine,
    /// The verdict: the report on the incident, or on the window if it has none.
    pub report: Report,
    /// Those sent during the window.
    pub reports: Vec<Report>,
    pub injected: Vec<Injected>,
    /// Signals that the manifest defines in a way of its own, which the fixture's values did not come from.
    pub untested: Vec<Unjudged>,
}

/// A tag that the size budget left out was still found, so cases are scored on whole reports.
pub fn without_budget(settings: &Settings) -> Settings {
    Settings { report_budget_bytes: 1 << 30, repeat_reports: false, ..settings.clone() }
}

/// The case's fixture, if its input is one.
pub fn recording(case: &Case, folder: &Folder) -> Result<Option<Recording>> {
    let Some((name, window)) = case.input.fixture.as_ref().zip(case.time_window) else { return Ok(None) };
    let mut recording =
        Recording::decode(&folder.read(name)?).with_context(|| format!("cannot use {folder}/{name}"))?;
    let (first, last) = (rfc3339(recording.start), rfc3339(recording.end));
    ensure!(
        recording.start <= window.start.0 && window.start.0 < window.end.0 && window.end.0 <= recording.end,
        "time_window: give a start and a later end within the fixture, which runs from {first} to {last}"
    );
    recording.end = recording.end.min(window.end.0 + recording.step() - 1);
    Ok(Some(recording))
}

impl Run {
    pub fn of(case: &Case, folder: &Folder, manifest: &Arc<Manifest>, settings: &Settings) -> Result<Self> {
        let mistakes = names::mistakes(case, manifest);
        ensure!(mistakes.is_empty(), "{}", mistakes.join("\n"));
        let settings = without_budget(settings);
        let Some((recording, window)) = recording(case, folder)?.zip(case.time_window) else {
            return scenario::run(&case.input, manifest, &settings);
        };
        let (start, end) = (window.start.0, window.end.0);
        let Played { engine, report, reports } = recording.judge(manifest.clone(), &settings, start);
        // The built-in definitions change with releases, and the simulated cases test those.
        let is_own = |name: &str| manifest.signal(name).is_some_and(|own| own.is_new_to(&names::BUILT_IN, manifest));
        let mut untested = recording.unjudged(manifest);
        untested.retain(|gap| gap.is_changed && is_own(&gap.signal));
        Ok(Self { cluster: recording.cluster, start, end, engine, report, reports, injected: Vec::new(), untested })
    }

    pub fn manifest(&self) -> &Manifest {
        self.engine.manifest()
    }

    pub fn tags(&self) -> impl Iterator<Item = &SignalTag> {
        window_tags(&self.report, &self.reports, self.start).into_iter()
    }

    /// The evidence that an agent gets for this case, and that its conclusion is verified against.
    pub fn workspace(&self) -> Result<Workspace> {
        let window = self.report.evidence_inventory.as_ref().and_then(|own| own.time_window.as_ref());
        let start = window.and_then(|own| instant(&own.start));
        Ok(self.engine.evidence(&self.cluster, start.unwrap_or(self.start), self.end)?)
    }

    /// The names that `name` stands for: itself, unless it stands for what the scenario chose.
    pub(crate) fn names<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        let chosen = self.injected.first().map(|own| match name {
            INJECTED_NODE => &own.instances[..],
            INJECTED_SUBJECT => own.subject.as_slice(),
            _ => &[],
        });
        chosen.filter(|own| !own.is_empty()).map_or(vec![name], |own| own.iter().map(String::as_str).collect())
    }

    pub(crate) fn name<'a>(&'a self, name: &'a str) -> &'a str {
        self.names(name)[0]
    }
}

/// A time in a report.
pub fn instant(text: &str) -> Option<Millis> {
    time::parse(text, &TimeZone::UTC).ok()
}

/// The verdict's tags without its background, and those that came and went in the window before its incident.
pub fn window_tags<'a>(verdict: &'a Report, reports: &'a [Report], start: Millis) -> Vec<&'a SignalTag> {
    let mut tags: Vec<_> = tags_inside(verdict).collect();
    for tag in reports.iter().rev().flat_map(|report| &report.signal_tags) {
        if tags.iter().all(|own| own.id != tag.id) && instant(&tag.started_at) >= Some(start) {
            tags.push(tag);
        }
    }
    tags
}

pub fn tags_inside(report: &Report) -> impl Iterator<Item = &SignalTag> {
    report.signal_tags.iter().filter(|tag| tag.time_scope == TimeScope::CanonicalWindow.as_str())
}

/// The primary class, then the secondary ones.
pub fn classes(report: &Report) -> Vec<&FaultClass> {
    report.fault_classification.iter().flat_map(|own| own.primary.iter().chain(&own.secondary)).collect()
}
