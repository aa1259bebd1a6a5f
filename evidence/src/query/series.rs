//! A signal's values: series, ranks, and either beside the same time of an earlier day.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, TimestampSecondType};
use serde_json::{Value, json};
use sigtag_proto::Millis;
use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::{Component, Source};

use super::answer::{Found, Row, rounded, row, timed};
use super::asked::{Asked, scope_of};
use super::contract::{Channel, Operator, Scope};
use super::request::{Aggregate, Compare, Order, advice};
use super::statements::is_same_digest;
use super::{QueryError, invalid};
use crate::cluster::View;
use crate::cluster::signals::SignalState;
use crate::records::Gap;
use crate::records::Points;
use crate::tables::Table;
use crate::time::step_end;
use crate::time::{QUARTER_HOUR, Window};

/// An answer's series share this many points, and none has more than the second number.
const MAX_POINTS: (usize, usize) = (2_400, 360);
const DAY: Millis = 24 * 3_600_000;
/// How long the engine's own summaries last.
const SUMMARISED_FOR: Millis = 28 * DAY;

pub(super) fn span(points: &Points) -> Window {
    Window { start: points[0].0, end: points[points.len() - 1].0 }
}

pub(super) fn aggregate(points: &Points, aggregate: Aggregate) -> f64 {
    let values = points.iter().map(|(_, value)| *value);
    match aggregate {
        Aggregate::Mean => values.sum::<f64>() / points.len() as f64,
        Aggregate::Max => values.fold(f64::MIN, f64::max),
        Aggregate::Min => values.fold(f64::MAX, f64::min),
        Aggregate::Last => points[points.len() - 1].1,
    }
}

/// At most `most` of the points: of each stretch the one furthest from the mean, so that no spike is lost.
fn thinned(points: &Points, most: usize) -> Vec<Value> {
    let mean = aggregate(points, Aggregate::Mean);
    let distance = |point: &(Millis, f64)| (point.1 - mean).abs();
    let stretches = points.chunks(points.len().div_ceil(most));
    let kept = stretches.filter_map(|own| own.iter().max_by(|left, right| distance(left).total_cmp(&distance(right))));
    kept.map(|(at, value)| json!([rfc3339(*at), rounded(*value)])).collect()
}

/// A changefeed is `default/orders` in some places and `orders` in others.
pub(super) fn is_same_subject(left: &str, right: &str) -> bool {
    left == right || left.rsplit('/').next() == Some(right) || right.rsplit('/').next() == Some(left)
}

impl View<'_> {
    /// The same local time on an earlier day.
    pub(super) fn earlier(&self, window: Window, compare: Compare) -> Window {
        let days = if compare == Compare::Yesterday { 1 } else { 7 };
        let local = |at| {
            let time = jiff::Timestamp::from_millisecond(at).ok()?;
            let time = time.to_zoned_datetime(self.setup.profile.calendar.zone().clone());
            Some(time.checked_sub(jiff::Span::new().days(days)).ok()?.timestamp().as_millisecond())
        };
        let start = local(window.start).unwrap_or(window.start - days * DAY);
        Window { start, end: start + window.end - window.start }
    }

    fn live_since(&self) -> Millis {
        self.cluster.sources.flow(Source::Metrics).map_or(Millis::MAX, |flow| flow.oldest)
    }

    fn is_coarse(&self, window: Window) -> bool {
        window.start < self.exact_since().max(self.live_since().min(self.now()))
    }

    /// Each subject's defined values in the window, oldest first. Where the window lies between two of the values that
    /// are kept, the one that ends its step or its quarter of an hour stands for it.
    pub(super) fn points(&self, state: &SignalState, window: Window) -> BTreeMap<Arc<str>, Points> {
        let grain = if self.is_coarse(window) { QUARTER_HOUR.max(self.step()) } else { self.step() };
        let (reach, files) = (Window { end: step_end(window.end, grain), ..window }, self.stored.spans(Table::Signals));
        let mut all: BTreeMap<Arc<str>, Points> = BTreeMap::new();
        for subject in state.watch.subjects() {
            let (from, to) = ((reach.start + 999).div_euclid(1000), reach.end / 1000);
            let held = state.watch.values(&self.setup.profile.calendar, subject, from, to);
            let times = held.column(0).as_primitive::<TimestampSecondType>().values().iter().map(|at| at * 1000);
            let points = times.zip(held.column(1).as_primitive::<Float64Type>().values().iter().copied());
            let is_held = |at: Millis| at >= self.exact_since() || !files.iter().any(|file| file.holds(at));
            all.insert(subject.clone(), points.filter(|(at, _)| is_held(*at)).collect());
        }
        for (subject, points) in self.stored.points(&state.name) {
            let older = points.iter().filter(|(at, _)| reach.holds(*at) && *at < self.exact_since());
            all.entry(subject.clone()).or_default().extend(older);
        }
        all.retain(|_, points| {
            points.retain(|(_, value)| value.is_finite());
            points.sort_by_key(|(at, _)| *at);
            points.truncate(points.partition_point(|(at, _)| *at <= window.end).max(1));
            !points.is_empty()
        });
        all
    }

    /// `oldest` is the first value that was found.
    pub(super) fn signal_gap(&self, source: Source, window: Window, oldest: Option<Millis>) -> Option<Gap> {
        if let Some(gap) = self.stored.unread(Table::Signals) {
            return Some(gap.clone());
        }
        let is_backfilled = oldest.is_some_and(|at| at < self.live_since() && at <= window.start + QUARTER_HOUR);
        match source {
            Source::Metrics if is_backfilled && window.end < self.live_since() => None,
            Source::Metrics if is_backfilled => self.source_gap(source, Window { start: self.live_since(), ..window }),
            _ => self.source_gap(source, window).or_else(|| {
                let is_gone =
                    window.start < self.now() - SUMMARISED_FOR && self.stored.spans(Table::Signals).is_empty();
                is_gone.then(|| Gap::new(true, "not_kept", "values from that long ago are no longer kept"))
            }),
        }
    }
}

impl Asked {
    fn signal<'a>(&self, view: View<'a>) -> Result<&'a SignalState, QueryError> {
        let is_task = self.contract.channel == Channel::TaskState;
        let fits = |state: &SignalState| !is_task || scope_of(view.definition(state)) == Scope::Changefeed;
        match self.query.signal.as_deref().map(|name| view.signal_named(name)).transpose()? {
            Some(state) if fits(state) => Ok(state),
            _ => {
                let with_values = |state: &&SignalState| is_task || state.watch.subjects().next().is_some();
                let mut states: Vec<_> =
                    view.cluster.signals.iter().filter(|own| fits(own)).filter(with_values).collect();
                states.sort_by_key(|state| !view.definition(state).spec.vital);
                invalid(format!("name a `signal`{}", advice("", states.iter().map(|state| &state.name))))
            }
        }
    }

    pub(super) fn series(&self, view: View) -> Result<Found, QueryError> {
        let (state, window) = (self.signal(view)?, self.window);
        let signal = view.definition(state);
        let key = match scope_of(signal) {
            Scope::SqlDigest => "sql_digest",
            Scope::Changefeed => "changefeed_id",
            _ => "instance_id",
        };
        let given = self.query.fields();
        let mut filters =
            ["instance_id", "sql_digest", "changefeed_id"].into_iter().filter(|own| given.contains_key(*own));
        if let Some(other) = filters.find(|own| *own != key || signal.spec.by == "cluster") {
            return invalid(format!("{} has one series for each {}: leave out `{other}`", state.name, signal.spec.by));
        }
        let mut all = view.points(state, window);
        let gap = view.signal_gap(signal.source(), window, all.values().map(|points| points[0].0).min());
        let gap = gap.or_else(|| {
            let component = signal.spec.component;
            let is_absent = Component::SERVERS.contains(&component) && !view.cluster.nodes.has(component);
            let message = || format!("no metrics come from {component}: that is no proof that it is well");
            (is_absent && all.is_empty()).then(|| Gap::new(false, "not_configured", message()))
        });
        if let Some(name) = self.node.as_deref().or(self.selection(view).subject) {
            let is_named = |own: &str| is_same_subject(own, name) || (key == "sql_digest" && is_same_digest(own, name));
            let known: Vec<_> = state.watch.subjects().chain(all.keys()).cloned().collect();
            if !known.is_empty() && !known.iter().any(|own| is_named(own)) {
                let known: std::collections::BTreeSet<_> = known.into_iter().collect();
                return invalid(format!("{} has no series of `{name}`{}", state.name, advice(name, known)));
            }
            all.retain(|subject, _| is_named(subject));
        }

        let is_series = self.contract.operator == Operator::SeriesWindow;
        let by = self.query.aggregate.unwrap_or(Aggregate::Mean);
        let sign = if self.query.order == Some(Order::Lowest) { 1.0 } else { -1.0 };
        let mut ranked: Vec<_> = all.iter().map(|(subject, points)| (subject, points, aggregate(points, by))).collect();
        ranked.sort_by(|left, right| (sign * left.2).total_cmp(&(sign * right.2)));
        if is_series && self.query.order.is_none() {
            // What a tag is about must not fall past the limit, whichever way it differs from the rest.
            let tags = view.tags_in(window).filter(|tag| *tag.signal == *state.name);
            let tagged: Vec<_> = tags.flat_map(|tag| tag.all_instances.iter().chain(&tag.subjects)).collect();
            ranked.sort_by_cached_key(|own| tagged.iter().position(|name| *name == own.0).unwrap_or(usize::MAX));
        }

        let limit = self.limit(if is_series { 20 } else { 10 });
        let compared = self.query.compare.map(|own| (own, view.points(state, view.earlier(window, own))));
        let shown = ranked.len().clamp(1, limit) * (1 + usize::from(compared.is_some()));
        let most = (MAX_POINTS.0 / shown).clamp(1, MAX_POINTS.1);
        let values = |prefix: &str, points: &Points| {
            let mut cells = Row::new();
            if is_series {
                let kept = thinned(points, most);
                cells.insert(format!("{prefix}omitted_points"), json!(points.len() - kept.len()));
                cells.insert(format!("{prefix}points"), kept.into());
            }
            cells
        };
        let mut uncompared = 0;
        let mut found = Found::of(ranked, limit, gap, |(subject, points, value)| {
            let mut cells = Row::from_iter([(key.to_owned(), json!(Some(subject).filter(|name| !name.is_empty())))]);
            cells.extend(row! {
                "metric_name": state.name, "value": rounded(value), "unit": signal.spec.unit,
                "min": rounded(aggregate(points, Aggregate::Min)), "max": rounded(aggregate(points, Aggregate::Max));
                timed(span(points)),
            });
            if let Some((compare, earlier)) = &compared {
                let before = earlier.get(subject);
                let expected = before.map(|points| aggregate(points, by));
                uncompared += usize::from(before.is_none());
                cells.extend(row! {
                    "baseline": compare, "baseline_value": expected.map(rounded),
                    "ratio": expected.map(|expected| rounded(value / expected)),
                    "baseline_start": before.map(|points| rfc3339(span(points).start)),
                    "baseline_end": before.map(|points| rfc3339(span(points).end));
                    before.map(|points| values("baseline_", points)).unwrap_or_default(),
                });
            }
            cells.extend(values("", points));
            cells
        });
        if let Some(compare) = self.query.compare.filter(|_| uncompared > 0 && found.gap.is_none()) {
            let message = format!("{uncompared} of {} series have no values from {compare}", found.rows.len());
            found.gap = Some(Gap::new(false, "no_history", message));
        }
        let is_coarse = view.is_coarse(window) || compared.is_some();
        let (has_rows, expr) = (!found.rows.is_empty(), signal.query.as_ref().map(|(_, query)| query.text()));
        Ok(found
            .noting(has_rows && is_coarse, "older values are kept for every 15 minutes, and every step around a tag")
            .noting(!has_rows, "the signal has no value in the window, which does not show that it was normal")
            .noting(is_series && expr.is_some(), format!("PromQL: {}", expr.unwrap_or_default())))
    }
}
