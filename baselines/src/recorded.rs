//! One subject's history and steps in a form that outlives the detector's own, so that they can be judged again.
//!
//! Fixtures store these types as JSON: a field may be added with a default, and none may change its meaning.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_proto::{Timestamp, Window};

use crate::calendar::{Calendar, SlotIndex};
use crate::detector::SignalDetector;
use crate::history::Slot;
use crate::pulse::PROBES;
use crate::series::Series;
use crate::time::{DAY, Seconds, seconds_in};

const INCIDENT: u8 = 1;
const WHOLE: u8 = 2;
/// A move is only ever compared with a multiple of another.
const MOVE_DIGITS: i32 = 2;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordedSeries {
    pub subject: Arc<str>,
    /// Subjects of one group are peers.
    pub group: Option<u64>,
    /// From here on, a step that no run holds was absent. Before it, its slot's mean stands in.
    exact_from: Seconds,
    filling: Option<(Seconds, Seconds)>,
    slots: Vec<Stretch>,
    steps: Vec<Run>,
}

/// Slots in a row, by column.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Stretch {
    first_end: Seconds,
    mean: Vec<f32>,
    low: Vec<f32>,
    high: Vec<f32>,
    moves: [Vec<Option<f32>>; PROBES.len()],
    flags: Vec<u8>,
}

/// Steps in a row. `None` is an undefined value.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Run {
    first_end: Seconds,
    values: Vec<Option<f64>>,
}

impl Stretch {
    fn get(&self, row: usize) -> Option<Slot> {
        let flags = *self.flags.get(row)?;
        Some(Slot {
            mean: f64::from(*self.mean.get(row)?),
            low: f64::from(*self.low.get(row)?),
            high: f64::from(*self.high.get(row)?),
            moves: self.moves.each_ref().map(|column| column.get(row).copied().flatten().unwrap_or(f32::NAN)),
            incident: flags & INCIDENT != 0,
            whole: flags & WHOLE != 0,
        })
    }
}

fn stretches(calendar: &Calendar, slots: impl Iterator<Item = (SlotIndex, Slot)>) -> Vec<Stretch> {
    let (mut all, mut next) = (Vec::new(), None);
    for (index, slot) in slots {
        if next.replace(index + 1) != Some(index) {
            all.push(Stretch { first_end: calendar.slot_end(index), ..Stretch::default() });
        }
        let stretch = all.last_mut().expect("pushed above");
        stretch.mean.push(slot.mean as f32);
        stretch.low.push(slot.low as f32);
        stretch.high.push(slot.high as f32);
        for (column, size) in stretch.moves.iter_mut().zip(slot.moves) {
            column.push(Some(size).filter(|size| size.is_finite()));
        }
        stretch.flags.push(u8::from(slot.incident) * INCIDENT + u8::from(slot.whole) * WHOLE);
    }
    all
}

/// `points` are in rising order.
fn runs(step: Seconds, points: impl Iterator<Item = (Seconds, f64)>) -> Vec<Run> {
    let (mut all, mut next) = (Vec::new(), None);
    for (at, value) in points {
        if next.replace(at + step) != Some(at) {
            all.push(Run { first_end: at, values: Vec::new() });
        }
        all.last_mut().expect("pushed above").values.push(Some(value).filter(|value| value.is_finite()));
    }
    all
}

fn rounded(value: f64, digits: i32) -> f64 {
    let shift = digits - 1 - value.abs().log10().floor() as i32;
    // Dividing by an exact power of ten gives the double nearest to the short decimal.
    match shift {
        _ if value == 0.0 => 0.0,
        0..=22 => (value * 10f64.powi(shift)).round() / 10f64.powi(shift),
        ..0 => (value / 10f64.powi(-shift)).round() * 10f64.powi(-shift),
        _ => value,
    }
}

impl RecordedSeries {
    fn slot(&self, calendar: &Calendar, index: SlotIndex) -> Option<Slot> {
        let end = calendar.slot_end(index);
        let stretch = self.slots[..self.slots.partition_point(|own| own.first_end <= end)].last()?;
        stretch.get(usize::try_from(end.checked_sub(stretch.first_end)? / calendar.slot_length()).ok()?)
    }

    fn each_slot<'a>(&'a self, calendar: &'a Calendar) -> impl Iterator<Item = (SlotIndex, Slot)> + 'a {
        self.slots.iter().flat_map(|stretch| {
            let first = calendar.slot_of(stretch.first_end);
            (0..).map_while(move |row| Some((first + row as i64, stretch.get(row)?)))
        })
    }

    fn step(&self, calendar: &Calendar, at: Seconds) -> Option<f64> {
        let run = self.steps[..self.steps.partition_point(|own| own.first_end <= at)].last()?;
        let value = run.values.get(usize::try_from(at.checked_sub(run.first_end)? / calendar.step()).ok()?)?;
        Some(value.unwrap_or(f64::NAN))
    }

    /// The step's own value or, where that is no longer known, its slot's mean.
    pub fn value(&self, calendar: &Calendar, at: Timestamp) -> Option<f64> {
        let at = at.seconds();
        let mean = || self.slot(calendar, calendar.slot_of(at)).map(|slot| slot.mean);
        self.step(calendar, at).or_else(|| (at < self.exact_from).then(mean)?)
    }

    /// The last step up to `until` for which a mean may stand in.
    pub fn summarised_until(&self, calendar: &Calendar, until: Timestamp) -> Option<Timestamp> {
        let before = until.seconds().min(self.exact_from - calendar.step());
        let first_slot = calendar.slot_of(self.slots.first()?.first_end);
        (first_slot <= calendar.slot_of(before)).then_some(Timestamp::from_seconds(before))
    }

    /// The start of its first slot or step.
    pub fn start(&self, calendar: &Calendar) -> Option<Timestamp> {
        let slot = self.slots.first().map(|first| first.first_end - calendar.slot_length());
        let step = self.steps.first().map(|first| first.first_end - calendar.step());
        slot.into_iter().chain(step).min().map(Timestamp::from_seconds)
    }

    pub fn slot_count(&self) -> usize {
        self.slots.iter().map(|stretch| stretch.mean.len()).sum()
    }

    /// Adds steps that were stored elsewhere. One that stands alone says less than its slot's mean, and is left out.
    pub fn add_steps(&mut self, calendar: &Calendar, points: Vec<(Timestamp, f64)>) {
        let mut points: Vec<_> = points.into_iter().map(|(at, value)| (at.seconds(), value)).collect();
        points.retain(|(at, _)| *at < self.exact_from);
        points.sort_by_key(|(at, _)| *at);
        points.dedup_by_key(|(at, _)| *at);
        let earlier = runs(calendar.step(), points.into_iter());
        self.steps.splice(..0, earlier.into_iter().filter(|run| run.values.len() > 1));
    }

    /// Keeps the day before the window, and of earlier days the hours that the window's steps are compared with.
    pub fn thin(&mut self, calendar: &Calendar, window: Window) {
        let (from, to) = seconds_in(window).into_inner();
        let (first, last) = (calendar.slot_of(from), calendar.slot_of(to));
        let (reach, days) = (calendar.tolerance() + 1, calendar.lookback(first).days);
        let is_needed = |index: SlotIndex| {
            index >= first - calendar.slots_in(DAY)
                || days.iter().any(|day| (day.slot - reach..=day.slot + (last - first) + reach).contains(&index))
        };
        self.slots = stretches(calendar, self.each_slot(calendar).filter(|(index, _)| is_needed(*index)));
    }

    /// Shortens the slots' numbers to so many significant digits, and the steps' to one more.
    pub fn round(&mut self, digits: i32) {
        let shorten = |value: &mut f32, digits| *value = rounded(f64::from(*value), digits) as f32;
        for stretch in &mut self.slots {
            let levels = stretch.mean.iter_mut().chain(&mut stretch.low).chain(&mut stretch.high);
            levels.for_each(|level| shorten(level, digits));
            stretch.moves.iter_mut().flatten().flatten().for_each(|size| shorten(size, MOVE_DIGITS));
        }
        let values = self.steps.iter_mut().flat_map(|run| &mut run.values).flatten();
        values.for_each(|value| *value = rounded(*value, digits + 1));
    }
}

impl Series {
    fn recorded(&self, calendar: &Calendar, after: Seconds, to: Seconds) -> RecordedSeries {
        let (step, extent) = (calendar.step(), self.history.extent());
        // A subject that begins later will borrow again when it is played.
        let first = if self.own_since > calendar.slot_of(after) { self.own_since } else { extent.start };
        let slots =
            (first..extent.end.min(calendar.slot_of(to) + 1)).filter_map(|own| Some((own, self.history.get(own)?)));
        let oldest = self.recent.start(step).unwrap_or(to);
        // Unless steps have been dropped, the subject was absent for the earlier part of its first slot.
        let slot_start = calendar.slot_end(calendar.slot_of(oldest) - 1) + step;
        RecordedSeries {
            subject: self.subject.clone(),
            group: self.group,
            exact_from: if self.recent.is_full() { oldest } else { slot_start },
            filling: self.filling,
            slots: stretches(calendar, slots),
            steps: runs(step, self.recent.points(step).filter(|(at, _)| (after + 1..=to).contains(at))),
        }
    }
}

impl SignalDetector {
    /// Each subject's history up to the end of the window, and its steps inside the window.
    pub fn recorded(&self, calendar: &Calendar, window: Window) -> Vec<RecordedSeries> {
        let (from, to) = seconds_in(window).into_inner();
        let all = self.series.iter().map(|series| series.recorded(calendar, from - 1, to));
        all.filter(|own| own.start(calendar).is_some()).collect()
    }

    /// Gives a new subject the slots that end by `until`.
    pub fn load_history(&mut self, calendar: &Calendar, recorded: &RecordedSeries, until: Timestamp) {
        let until = until.seconds();
        let (mut series, mut newest) = (Series::new(recorded.subject.clone()), None);
        for (index, slot) in recorded.each_slot(calendar).take_while(|(index, _)| *index < calendar.slot_of(until + 1))
        {
            series.history.set(calendar, index, &slot);
            newest = Some((calendar.slot_end(index), slot.mean));
        }
        if let (Some((at, mean)), Err(position)) = (newest, self.position(&recorded.subject)) {
            // A subject without any step counts as retired.
            series.recent.push(calendar.step(), at, mean);
            series.filling = recorded.filling;
            self.series.insert(position, series);
        }
    }

    /// Call after the step that ends at `at`. Where means stood in for the steps of the slot that it completed, this
    /// puts the real slot back: a flat one would teach the detector that the series never moves.
    pub fn load_slot(&mut self, calendar: &Calendar, recorded: &RecordedSeries, at: Timestamp) {
        let at = at.seconds();
        let index = calendar.slot_of(at - calendar.step());
        let was_summarised = calendar.slot_end(index - 1) + calendar.step() < recorded.exact_from;
        if index != calendar.slot_of(at)
            && was_summarised
            && let (Some(slot), Ok(position)) = (recorded.slot(calendar, index), self.position(&recorded.subject))
        {
            self.series[position].history.set(calendar, index, &slot);
        }
    }
}
