//! What the engine makes of a case's input.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use sigtag_evidence::archive::NoArchive;
use sigtag_evidence::workspace::{self, Workspace};
use sigtag_proto::{Report, SignalTag, TimeScope, Timestamp, Window};
use sigtag_simulator::Injected;
use sigtag_tagger::lookup::Archived;
use sigtag_tagger::manifest::spec;
use sigtag_tagger::recording::{Played, Recording, Unjudged};
use sigtag_tagger::{Engine, Manifest, Mode, Settings, Snapshot, report};

use crate::case::{Case, INJECTED_NODE, INJECTED_SUBJECT, Input, TimeWindow};
use crate::folder::Folder;
use crate::{names, scenario};

#[derive(Clone)]
pub struct Run {
    pub cluster: Snapshot,
    /// The engine that a scenario was sent to. A fixture has none.
    pub engine: Option<Engine>,
    /// The case's window.
    pub window: Window,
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
    Settings { report_budget_bytes: 1 << 30, mode: Mode::Replay, ..settings.clone() }
}

/// The case's fixture and window, if its input is a fixture.
pub fn recording(case: &Case, folder: &Folder) -> Result<Option<(Recording, Window)>> {
    let (Some(name), Some(TimeWindow { start, end })) = (&case.input.fixture, case.time_window) else {
        return Ok(None);
    };
    let decoded = Recording::decode(&folder.read(name)?, sigtag_upgrade::recording);
    let mut recording = decoded.with_context(|| format!("cannot use {folder}/{name}"))?;
    let (first, last) = (recording.start, recording.end);
    ensure!(
        first <= start && start < end && end <= last,
        "time_window: give a start and a later end within the fixture, which runs from {first} to {last}"
    );
    recording.end = last.min(end + recording.step() - 1);
    Ok(Some((recording, Window::new(start, end))))
}

impl Run {
    pub fn of(case: &Case, folder: &Folder, manifest: &Arc<Manifest>, settings: &Settings) -> Result<Self> {
        let mistakes = names::mistakes(case, manifest);
        ensure!(mistakes.is_empty(), "{}", mistakes.join("\n"));
        let settings = without_budget(settings);
        let Some((recording, window)) = recording(case, folder)? else {
            return Self::simulated(&case.input, manifest, &settings);
        };
        let Played { cluster, report, reports } = recording.judge(manifest.clone(), &settings, window.start);
        // The built-in definitions change with releases, and the simulated cases test those.
        let is_custom = |name| manifest.signal(name).is_some_and(|signal| signal.is_new_to(&names::BUILT_IN, manifest));
        let gaps = recording.unjudged(manifest);
        let untested = gaps.iter().filter(|gap| gap.is_changed && is_custom(&gap.signal)).cloned().collect();
        Ok(Self { cluster, engine: None, window, report, reports, injected: Vec::new(), untested })
    }

    fn simulated(input: &Input, manifest: &Arc<Manifest>, settings: &Settings) -> Result<Self> {
        let (run, window, injected) = scenario::simulate(input, manifest, settings)?;
        let cluster = run.engine.cluster(scenario::CLUSTER).cloned();
        let cluster = cluster.context("input: the cluster sent nothing: give it a source and some time")?;
        let present = report::present(&cluster).filter(|report| report.incident.is_some());
        let report = present.unwrap_or_else(|| report::on_window(&cluster, window, &Archived::default()));
        let sent = run.reports.into_iter().filter(|(sent_at, _)| *sent_at > window.start.millis());
        let reports = sent.map(|(_, report)| report).collect();
        Ok(Self { cluster, engine: Some(run.engine), window, report, reports, injected, untested: Vec::new() })
    }

    pub fn manifest(&self) -> &Manifest {
        self.cluster.manifest()
    }

    pub fn tags(&self) -> impl Iterator<Item = &SignalTag> {
        window_tags(&self.report, &self.reports, self.window.start).into_iter()
    }

    /// The evidence that an agent gets for this case, and that its conclusion is verified against.
    pub fn workspace(&self) -> Result<Workspace> {
        Ok(workspace::collect(&self.cluster, &NoArchive, Window::new(self.report.window().start, self.window.end))?)
    }

    /// All that a daemon would store about the cluster.
    pub(crate) fn stored_state(&self) -> Vec<u8> {
        match &self.engine {
            Some(engine) => engine.checkpoint(),
            None => rmp_serde::to_vec(&*self.cluster).expect("memory takes any write"),
        }
    }

    /// The names that `name` stands for: itself, unless it stands for what the scenario chose.
    pub(crate) fn names<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        let chosen = match (name, self.injected.first()) {
            (INJECTED_NODE, Some(injected)) => &injected.instances[..],
            (INJECTED_SUBJECT, Some(injected)) => injected.subject.as_slice(),
            _ => &[],
        };
        if chosen.is_empty() { vec![name] } else { chosen.iter().map(String::as_str).collect() }
    }

    pub(crate) fn name<'a>(&'a self, name: &'a str) -> &'a str {
        self.names(name)[0]
    }
}

/// The verdict's tags without its background, and those that came and went in the window before its incident.
pub fn window_tags<'a>(verdict: &'a Report, reports: &'a [Report], start: Timestamp) -> Vec<&'a SignalTag> {
    let earlier = reports.iter().rev().flat_map(|report| &report.signal_tags).filter(|tag| tag.started_at >= start);
    let earlier = earlier.filter(|tag| tags_inside(verdict).all(|inside| inside.id != tag.id));
    tags_inside(verdict).chain(earlier.unique_by(|tag| &tag.id)).collect()
}

pub fn tags_inside(report: &Report) -> impl Iterator<Item = &SignalTag> {
    report.signal_tags.iter().filter(|tag| tag.time_scope == TimeScope::CanonicalWindow)
}

/// The report's tags that may have opened its incident. A report does not say which of a tag's conditions held.
pub fn alarm_tags<'a>(report: &'a Report, manifest: &Manifest) -> impl Iterator<Item = &'a SignalTag> {
    let may_open = |(_, spec): (_, &spec::Tag)| {
        spec.opens_incident || spec.when.iter().any(|condition| condition.opens_incident == Some(true))
    };
    tags_inside(report)
        .filter(move |tag| tag.is_actionable() && names::definition(&tag.id, manifest).is_none_or(may_open))
}
