//! What the engine makes of a case's input.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use sigtag_proto::Millis;
use sigtag_proto::report::{FaultClass, Report, SignalTag};
use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::TimeScope;
use sigtag_simulator::Injected;
use sigtag_tagger::evidence::Workspace;
use sigtag_tagger::recording::{Played, Recording};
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
        window.start.0 <= window.end.0 && window.start.0 <= recording.end && window.end.0 > recording.start,
        "time_window: give a window that reaches into the fixture, which runs from {first} to {last}"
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
        Ok(Self { cluster: recording.cluster, start, end, engine, report, reports, injected: Vec::new() })
    }

    pub fn manifest(&self) -> &Manifest {
        self.engine.manifest()
    }

    /// The verdict's tags, without those that are only background.
    pub fn tags(&self) -> impl Iterator<Item = &SignalTag> {
        tags_inside(&self.report)
    }

    /// The evidence that an agent gets for this case, and that its conclusion is verified against.
    pub fn workspace(&self) -> Result<Workspace> {
        let window = self.report.evidence_inventory.as_ref().and_then(|own| own.time_window.as_ref());
        let start = window.and_then(|own| sigtag_proto::time::parse(&own.start, &jiff::tz::TimeZone::UTC).ok());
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

pub fn tags_inside(report: &Report) -> impl Iterator<Item = &SignalTag> {
    report.signal_tags.iter().filter(|tag| tag.time_scope == TimeScope::CanonicalWindow.as_str())
}

/// The primary class, then the secondary ones.
pub fn classes(report: &Report) -> Vec<&FaultClass> {
    report.fault_classification.iter().flat_map(|own| own.primary.iter().chain(&own.secondary)).collect()
}
