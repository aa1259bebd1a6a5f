//! How a series usually behaves, whatever the hour. Thresholds are multiples of these numbers.

use serde::{Deserialize, Serialize};

use crate::calendar::{Calendar, SlotIndex};
use crate::delta::{CHANGE_WINDOWS, SPIKE};
use crate::history::{HISTORY_LENGTH, History, Slot};
use crate::math::{largest, median, quantile};
use crate::rule::Side;
use crate::time::DAY;

/// A week, at steps of up to 15 minutes.
const CALIBRATION_SLOTS: i64 = 672;
const FEWEST_SLOTS: usize = 12;

/// The share of slots whose delta is above the noise scale.
const NOISE_RARITY: f64 = 0.1;
const SLOTS_PER_FREQUENT_DELTA: usize = 24;
const FEWEST_FREQUENT_DELTAS: usize = 5;

/// How many slots a sustained record is the mean of: an hour, at steps of up to 15 minutes.
pub(crate) const SUSTAINED_SLOTS: i64 = 4;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SeriesStats {
    /// For each change window, the delta that one slot in ten reaches, incidents aside.
    pub noise_scale: [f64; CHANGE_WINDOWS.len()],
    /// For each change window, the delta that comes about four times a day at no fixed hour, incidents included.
    pub frequent_delta: [f64; CHANGE_WINDOWS.len()],
    pub median: f64,
    pub p95: f64,
    /// What one slot in twenty falls below and rises above.
    pub low: f64,
    pub high: f64,
    /// The lowest and highest value of all history, incidents included.
    pub extremes: (f64, f64),
    /// The same for the mean of [`SUSTAINED_SLOTS`] slots.
    pub sustained_extremes: (f64, f64),
    /// The median share by which a slot differs from the day or the week before, whichever is closer.
    pub drift: f64,
    /// Every value was an integer, incidents aside.
    pub is_integer: bool,
}

impl SeriesStats {
    /// The noise scale of a single step.
    pub fn step_noise(&self) -> f64 {
        self.noise_scale[SPIKE]
    }

    pub fn edge(&self, side: Side) -> f64 {
        side.pick(self.low, self.high)
    }

    /// The slot at which the stats that judge `slot` end. A young series is measured again more often.
    pub fn horizon(history: &History, slot: SlotIndex) -> SlotIndex {
        let period = match history.since.map_or(0, |since| slot - since) {
            ..24 => 1,
            24..192 => 4,
            _ => 24,
        };
        slot - slot.rem_euclid(period)
    }

    pub fn of(calendar: &Calendar, history: &History, horizon: SlotIndex) -> Option<Self> {
        let start = (horizon - CALIBRATION_SLOTS).max(history.since?);
        let slots: Vec<_> = (start..horizon).map(|index| history.get(index)).collect();
        let normal: Vec<_> = slots.iter().flatten().filter(|slot| !slot.is_incident).collect();
        if normal.len() < FEWEST_SLOTS {
            return None;
        }
        let mut scratch = Vec::with_capacity(normal.len());
        let mut quantile_of = |pick: &dyn Fn(&Slot) -> f64, share| {
            scratch.clear();
            scratch.extend(normal.iter().map(|slot| pick(slot)).filter(|value| !value.is_nan()));
            quantile(&mut scratch, share)
        };
        // A slot of few steps has had few chances to move, so a higher quantile stands for the same rarity.
        let steps = calendar.steps_per_slot().min(15) as f64;
        let share = 1.0 - NOISE_RARITY * steps / 15.0;
        let mut noise_scale = [0.0; CHANGE_WINDOWS.len()];
        for window in 0..CHANGE_WINDOWS.len() {
            noise_scale[window] = match quantile_of(&|slot| slot.deltas[window].into(), share) {
                Some(measured) => measured,
                None if window == SPIKE => return None,
                // A series that is only ever present for a few steps has no deltas in the longer windows.
                None => noise_scale[SPIKE],
            };
        }
        let mut extremes = (f64::MAX, f64::MIN);
        let mut sustained_extremes = extremes;
        let mut means = [0.0; SUSTAINED_SLOTS as usize];
        for (index, slot) in history.range(horizon - calendar.slots_in(HISTORY_LENGTH)..horizon).enumerate() {
            extremes = (extremes.0.min(slot.low), extremes.1.max(slot.high));
            means[index % means.len()] = slot.mean;
            if index + 1 >= means.len() {
                let mean = means.iter().sum::<f64>() / SUSTAINED_SLOTS as f64;
                sustained_extremes = (sustained_extremes.0.min(mean), sustained_extremes.1.max(mean));
            }
        }
        Some(Self {
            noise_scale,
            frequent_delta: std::array::from_fn(|window| frequent_delta(calendar, &slots, window, noise_scale[window])),
            median: quantile_of(&|slot| slot.mean, 0.5)?,
            p95: quantile_of(&|slot| slot.mean, 0.95)?,
            low: quantile_of(&|slot| slot.low, 0.05)?,
            high: quantile_of(&|slot| slot.high, 0.95)?,
            extremes,
            sustained_extremes,
            drift: drift(calendar, history, start, &slots),
            is_integer: normal.iter().all(|slot| slot.is_integer),
        })
    }
}

/// An incident counts once however long it lasts. A delta that comes at the same time on the day before or after is
/// left out, so that a nightly job does not hide a fault of its size at noon.
fn frequent_delta(calendar: &Calendar, slots: &[Option<Slot>], window: usize, noise: f64) -> f64 {
    let size_at = |index: i64| Some(f64::from(slots.get(usize::try_from(index).ok()?)?.as_ref()?.deltas[window]));
    let (day, tolerance) = (calendar.slots_in(DAY), calendar.tolerance());
    let mut sizes: Vec<f64> = Vec::new();
    let mut counted_incident = false;
    for (index, slot) in (0..).zip(slots) {
        let Some(slot) = slot else { continue };
        counted_incident &= slot.is_incident;
        let size = f64::from(slot.deltas[window]);
        let repeats =
            |centre: i64| (centre - tolerance..=centre + tolerance).filter_map(size_at).any(|other| other > 0.6 * size);
        if size > 2.0 * noise && !repeats(index - day) && !repeats(index + day) {
            match sizes.last_mut() {
                Some(last) if counted_incident => *last = last.max(size),
                _ => sizes.push(size),
            }
            counted_incident = slot.is_incident;
        }
    }
    largest(&mut sizes, (slots.len() / SLOTS_PER_FREQUENT_DELTA).max(FEWEST_FREQUENT_DELTAS)).unwrap_or(0.0)
}

fn drift(calendar: &Calendar, history: &History, start: SlotIndex, slots: &[Option<Slot>]) -> f64 {
    let day = calendar.slots_in(DAY);
    let share = |a: f64, b: f64| if a == b { 0.0 } else { (a - b).abs() / a.abs().max(b.abs()) };
    let differences = (start..).zip(slots).filter_map(|(index, slot)| {
        let mean = slot.as_ref()?.mean;
        let earlier = [day, 7 * day].into_iter().filter_map(|back| history.get(index - back));
        earlier.map(|then| share(mean, then.mean)).reduce(f64::min)
    });
    median(&mut differences.collect::<Vec<_>>()).unwrap_or(0.0)
}
