//! Builds a cluster's report: its present state, or what is known about a requested window.

mod budget;
mod drill_downs;
mod parts;

use std::cmp::Reverse;
use std::hash::{Hash, Hasher};

use sigtag_proto::Millis;
use sigtag_proto::report::{self, FaultClass, FaultClassification, Omitted, Report, TagChange};
use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::TimeScope;
use xxhash_rust::xxh3::Xxh3Default;

use crate::classes::Evidence;
use crate::cluster::sources::DATA_SOURCES;
use crate::cluster::{UNJUDGED_STEPS, View};
use crate::incident::Incident;
use crate::publisher;
use crate::tags::Tag;
use crate::time::BACKGROUND;
use crate::time::Window;

const REPEAT_EVERY: Millis = 5 * 60_000;
/// Without an incident, a report covers this many steps.
const QUIET_STEPS: Millis = 5;
/// A history variant is listed this many places after its base tag: behind a class's main tags, ahead of its lesser.
const VARIANT_LAG: usize = 4;

/// What a report is about.
struct Scope<'a> {
    window: Window,
    incident: Option<&'a Incident>,
    is_classified: bool,
    /// Rates lag their cause, so what happened this long before the first abnormal step is still inside.
    lead: Millis,
}

impl Scope<'_> {
    /// Whether the window holds the latest step.
    fn reaches(&self, now: Millis, step: Millis) -> bool {
        self.window.end >= now - step && self.window.start <= now + UNJUDGED_STEPS * step
    }

    fn looked_at(&self) -> Window {
        Window { start: self.window.start - self.lead, ..self.window }
    }

    fn of_event(&self, at: Millis) -> TimeScope {
        if at >= self.window.start - self.lead { TimeScope::CanonicalWindow } else { TimeScope::Background }
    }

    fn of_tag(&self, tag: &Tag) -> TimeScope {
        if self.is_classified { self.of_event(tag.last_seen) } else { TimeScope::CanonicalWindow }
    }
}

impl<'a> View<'a> {
    fn present_scope(&self) -> Scope<'a> {
        let (incident, end) = (self.cluster.incidents.current.as_ref(), self.now());
        let start = incident.map_or(end - QUIET_STEPS * self.step(), |incident| incident.started_at);
        Scope { window: Window { start, end }, incident, is_classified: incident.is_some(), lead: 2 * self.step() }
    }

    pub(crate) fn present_report(&self) -> Option<Report> {
        self.cluster.now?;
        Some(publisher::identified(self.fitted(self.build(&self.present_scope())), self.cluster.publisher.sequence))
    }

    pub(crate) fn present_window(&self) -> Window {
        self.present_scope().window
    }

    fn window_scope(&self, Window { start, end }: Window) -> Scope<'a> {
        let overlaps = |own: &&Incident| {
            own.started_at <= end && own.ended_at.unwrap_or(self.now() + UNJUDGED_STEPS * self.step()) >= start
        };
        let incident = self.cluster.incidents.iter().filter(overlaps).max_by_key(|incident| incident.severity);
        // An incident's own window must be judged as its live reports were.
        let lead = if incident.is_some_and(|own| own.started_at == start) { 2 * self.step() } else { 0 };
        Scope { window: Window { start, end }, incident, is_classified: true, lead }
    }

    /// The time whose records the drill-downs of the report on a window read.
    pub(crate) fn looked_at(&self, window: Window) -> Window {
        self.window_scope(window).looked_at()
    }

    /// The tags of the report on a window, before its budget.
    pub(crate) fn window_tags(&self, window: Window) -> Vec<&'a Tag> {
        self.shown_tags(&self.window_scope(window))
    }

    /// Those that the budget kept out of `report`, which is on this window.
    pub(crate) fn omitted_tags(&self, report: &Report, window: Window) -> Vec<report::SignalTag> {
        let scope = self.window_scope(window);
        let omitted =
            self.shown_tags(&scope).into_iter().filter(|tag| report.signal_tags.iter().all(|own| own.id != tag.id));
        omitted.map(|tag| parts::signal_tag(tag, scope.of_tag(tag), self.step())).collect()
    }

    pub(crate) fn window_report(&self, start: Millis, end: Millis) -> Report {
        let scope = self.window_scope(Window { start, end });
        let view = View { requested: Some(scope.window), ..*self };
        let report = Report { changes: Vec::new(), ..view.build(&scope) };
        publisher::identified(self.fitted(report), 0)
    }

    /// The present report, unnumbered, and its fingerprint, if it differs materially from the last one published.
    pub(crate) fn report_if_changed(&self) -> Option<(Report, u64)> {
        let scope = self.present_scope();
        let mut hasher = Xxh3Default::new();
        DATA_SOURCES.map(|source| self.source_state(source)).hash(&mut hasher);
        self.cluster.records.event_count().hash(&mut hasher);
        // Outside an incident the rest cannot change, and most steps are outside one.
        let report = scope.incident.map(|_| self.build(&scope));
        report.iter().for_each(|report| hash_verdict(report, &mut hasher));
        let (fingerprint, publisher) = (hasher.finish(), &self.cluster.publisher);
        let has_changed = fingerprint != publisher.fingerprint || !self.cluster.tags.changes.is_empty();
        has_changed.then(|| (self.fitted(report.unwrap_or_else(|| self.build(&scope))), fingerprint))
    }

    pub(crate) fn repeat_when_due(&self) -> Option<Report> {
        let waited = self.cluster.clock().saturating_sub(self.cluster.publisher.published_at);
        let is_due = self.setup.settings.repeat_reports && self.cluster.now.is_some() && waited >= REPEAT_EVERY;
        is_due.then(|| self.fitted(self.build(&self.present_scope())))
    }

    fn fitted(&self, mut report: Report) -> Report {
        budget::fit(&mut report, self.setup.settings.report_budget_bytes);
        report
    }

    /// The latest episode of each tag that the scope shows.
    fn shown_tags(&self, scope: &Scope) -> Vec<&'a Tag> {
        if scope.window.start > self.now() + UNJUDGED_STEPS * self.step() {
            return Vec::new();
        }
        let board = &self.cluster.tags;
        let since = if scope.is_classified { scope.window.start - BACKGROUND } else { scope.window.end };
        let mut seen = hashbrown::HashSet::new();
        let is_shown = |tag: &Tag| scope.is_classified || tag.ended_at.is_none() || board.changes.contains_key(&tag.id);
        board
            .since(since)
            .filter(|tag| tag.started_at <= scope.window.end && is_shown(tag) && seen.insert(&tag.id))
            .collect()
    }

    fn build(&self, scope: &Scope) -> Report {
        let mut tags = self.shown_tags(scope);
        let is_inside = |tag: &&Tag| scope.of_tag(tag) == TimeScope::CanonicalWindow && !tag.is_variant;
        let evidence =
            Evidence { view: *self, tags: tags.iter().copied().filter(is_inside).collect(), incident: scope.incident };
        let has_alarm = scope.incident.is_some() || evidence.tags.iter().any(|tag| tag.raises_alarm());
        let classification =
            if scope.is_classified && has_alarm { evidence.classify() } else { FaultClassification::default() };

        let classes = || classification.primary.iter().chain(&classification.secondary);
        let changes = &self.cluster.tags.changes;
        tags.sort_by_cached_key(|tag| {
            let base = if tag.is_variant { &tag.definition } else { &tag.id };
            let in_class = |(rank, class): (usize, &FaultClass)| {
                Some((rank, class.matched_tags.iter().position(|matched| matched == base)? + 1))
            };
            let is_felt = tag.severity.is_some() && tag.is_news();
            let place = if is_felt { Some((0, 0)) } else { classes().enumerate().find_map(in_class) };
            let place = place.map(|(rank, position)| (rank, position + usize::from(tag.is_variant) * VARIANT_LAG));
            let standing = (scope.of_tag(tag), !tag.is_news(), place.is_none(), place, tag.is_variant);
            (
                standing,
                !changes.contains_key(&tag.id),
                tag.ended_at.is_some(),
                Reverse((tag.opens_incident, tag.confidence)),
            )
        });
        let inside: Vec<&Tag> = tags.iter().copied().filter(is_inside).collect();
        let changed = tags.iter().filter_map(|tag| changes.get_key_value(&tag.id));
        let (timeline, skipped_events) = self.timeline(scope, &inside);
        Report {
            schema: "sigtag.v1".into(),
            id: self.cluster.id.clone(),
            sequence: 0,
            at: rfc3339(self.cluster.now.unwrap_or(scope.window.end)),
            manifest: self.setup.manifest.hash().into(),
            data_through: rfc3339(self.cluster.data_through().unwrap_or(scope.window.start)),
            incident: scope.incident.map(|incident| report::Incident {
                id: incident.id.clone(),
                state: if incident.ended_at.is_some() { "closed" } else { "open" }.into(),
                severity: incident.severity.to_string(),
            }),
            changes: changed.map(|(tag, change)| TagChange { tag: tag.clone(), change: change.to_string() }).collect(),
            evidence_inventory: Some(self.inventory(scope, &inside)),
            signal_tags: tags.iter().map(|tag| parts::signal_tag(tag, scope.of_tag(tag), self.step())).collect(),
            timeline,
            drill_downs: if scope.is_classified {
                evidence.drill_downs(scope.looked_at(), &classification)
            } else {
                Vec::new()
            },
            fault_classification: Some(classification),
            omitted: Some(Omitted { timeline: skipped_events, ..Omitted::default() }),
        }
    }
}

fn hash_verdict(report: &Report, hasher: &mut impl Hasher) {
    report.incident.hash(hasher);
    for classification in report.fault_classification.iter() {
        let classes = classification.primary.iter().chain(&classification.secondary);
        classes.for_each(|class| (&class.class, &class.confidence).hash(hasher));
    }
    for drill_down in &report.drill_downs {
        let lead = drill_down.findings.first().map(|finding| (&finding.subject, finding.plan.is_empty()));
        (&drill_down.name, &drill_down.status, lead).hash(hasher);
    }
}
