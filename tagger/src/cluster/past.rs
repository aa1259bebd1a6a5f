//! What data there was, and what could be checked, during a window that may lie anywhere.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::{Source, SourceState};

use super::signals::SignalState;
use super::sources::{DATA_SOURCES, patience};
use super::{Check, View};
use crate::runs::{Extent, Runs};
use crate::time::{QUARTER_HOUR, Window};

/// Steps are judged a little after they end, so a window that ends this soon after the latest is the present.
pub(crate) const UNJUDGED_STEPS: Millis = 3;
/// A source of rare records is taken to be connected for this long around each.
const RARE_RECORD_REACH: Millis = 4 * QUARTER_HOUR;

/// When each source brought data, and when it was in trouble for another reason than silence.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Attendance {
    heard: BTreeMap<Source, Runs>,
    troubled: BTreeMap<(Source, SourceState), Runs>,
}

impl Attendance {
    /// For metrics `at` is a step that was judged, and otherwise a record's time.
    pub fn hear(&mut self, source: Source, at: Millis, step: Millis) {
        let reach = if source == Source::Metrics { step } else { patience(source, step).unwrap_or(RARE_RECORD_REACH) };
        self.heard.entry(source).or_default().note(at, reach);
    }

    pub fn note_trouble(&mut self, source: Source, state: SourceState, at: Millis, step: Millis) {
        self.troubled.entry((source, state)).or_default().note(at, step);
    }

    fn runs(&self, source: Source) -> impl DoubleEndedIterator<Item = Window> {
        self.heard.get(&source).into_iter().flat_map(Runs::iter)
    }
}

impl View<'_> {
    /// The window without the steps that are not judged yet, if it ends among them.
    fn judged_part(&self, window: Window) -> Window {
        let slack = UNJUDGED_STEPS * self.step();
        let through = self.cluster.data_through().unwrap_or_default().max(self.now() - slack);
        if window.end > self.now() + slack {
            return window;
        }
        Window { start: window.start.min(through), end: window.end.min(through) }
    }

    fn heard(&self, source: Source, window: Window) -> Extent {
        let (attendance, sources, step) = (&self.cluster.attendance, &self.cluster.sources, self.step());
        let window = self.judged_part(window);
        let widened = |lead, tail| {
            let last = attendance.runs(source).next_back().filter(|_| !sources.is_silent(source, step));
            attendance.runs(source).map(move |run| {
                let is_live =
                    Some(run) == last && patience(source, step).is_some_and(|own| self.now() - run.end <= own);
                Window {
                    start: run.start - lead,
                    end: if is_live { self.now() } else { self.now().min(run.end + tail) },
                }
            })
        };
        match source {
            Source::Metrics => attendance.heard.get(&source).map_or(Extent::Nothing, |runs| runs.extent(window, step)),
            Source::Logs | Source::TopSql => Extent::of(widened(2 * step, 2 * step), window),
            // Its quiet says nothing, so once it has begun it counts as heard while a steady source is.
            _ => {
                let Some(oldest) = sources.flow(source).map(|flow| flow.oldest).filter(|at| *at <= window.end) else {
                    return Extent::Nothing;
                };
                let steady = self.heard(Source::Metrics, window).max(self.heard(Source::Logs, window));
                let own = Extent::of(widened(RARE_RECORD_REACH, RARE_RECORD_REACH), window);
                let has_steady = [Source::Metrics, Source::Logs].iter().any(|own| sources.flow(*own).is_some());
                let has_own = Extent::of(widened(0, 0), window).min(Extent::Part);
                let most = if window.start < oldest - RARE_RECORD_REACH { Extent::Part } else { Extent::Whole };
                if has_steady { steady.max(has_own) } else { own }.min(most)
            }
        }
    }

    pub(crate) fn source_state_in(&self, source: Source, window: Window) -> SourceState {
        if !self.cluster.sources.is_configured(source) {
            return SourceState::NotConfigured;
        }
        let trouble = |state| {
            let runs = self.cluster.attendance.troubled.get(&(source, state));
            runs.map_or(Extent::Nothing, |runs| runs.extent(self.judged_part(window), self.step()))
        };
        let is_troubled = SourceState::ALL.iter().any(|state| trouble(*state) > Extent::Nothing);
        match (self.heard(source, window), trouble(SourceState::Failed)) {
            (_, Extent::Whole) | (Extent::Nothing, Extent::Part) => SourceState::Failed,
            (Extent::Nothing, _) => SourceState::Missing,
            (Extent::Whole, _) if !is_troubled => SourceState::Available,
            _ => SourceState::Partial,
        }
    }

    /// Whether the tag's rule on this signal had a verdict throughout the window.
    pub(crate) fn was_checked(&self, state: &SignalState, tag: &str, node: Option<&str>, window: Window) -> bool {
        let (signal, judged) = (self.definition(state), self.judged_part(window));
        let covers = |node| {
            let calendar = &self.setup.profile.calendar;
            state.watch.values(calendar, node, judged.start / 1000, (judged.end + QUARTER_HOUR) / 1000).num_rows() > 0
        };
        let has_data = match signal.source() {
            Source::Metrics => {
                self.heard(Source::Metrics, window) == Extent::Whole
                    && node.is_none_or(|node| !signal.is_about_nodes() || covers(node))
            }
            Source::TopSql => false,
            source => self.source_state_in(source, window) == SourceState::Available,
        };
        has_data
            && !self.cluster.tags.has_forgotten(window.start)
            && state.checked(tag).is_some_and(|runs| runs.extent(judged, self.step()) == Extent::Whole)
    }

    /// What it means that no tag tells of trouble with the input during the window.
    pub(crate) fn check_fact_in(&self, window: Window) -> Check {
        let was_watched = DATA_SOURCES.into_iter().any(|source| self.heard(source, window) == Extent::Whole);
        if was_watched && !self.cluster.tags.has_forgotten(window.start) { Check::Normal } else { Check::NotCheckable }
    }

    /// Says how the window lies to the data of these sources, unless one of them was heard throughout.
    pub(crate) fn outside_the_data(&self, sources: &[Source], window: Window) -> Option<String> {
        let runs = sources.iter().flat_map(|source| self.cluster.attendance.runs(*source));
        let Some(all) = runs.reduce(Window::hull) else { return Some("no data has been judged yet".into()) };
        let (first, last) = (rfc3339(all.start), rfc3339(all.end));
        let begins_before = window.start < all.start - self.step();
        Some(match sources.iter().map(|source| self.heard(*source, window)).max()? {
            Extent::Whole => return None,
            Extent::Nothing if window.end < all.start => {
                format!("the window is before the data, which begins at {first}")
            }
            Extent::Nothing if window.start > all.end => format!("the window is after the data, which ends at {last}"),
            Extent::Nothing => "the window lies in a gap in the data".into(),
            Extent::Part if begins_before => {
                format!("the window begins before the data, which runs from {first} to {last}")
            }
            Extent::Part if window.end > all.end => format!("the window ends after the data, which ends at {last}"),
            Extent::Part => "part of the window lies in a gap in the data".into(),
        })
    }
}
