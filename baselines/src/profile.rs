//! How a series usually behaves, whatever the hour: the yardsticks that make every threshold its own.

use serde::{Deserialize, Serialize};

use crate::DAY;
use crate::calendar::{Calendar, SlotIndex};
use crate::history::{History, RETENTION, Slot};
use crate::pulse::PROBES;
use crate::stats::{largest, median, quantile};

/// A week, at steps of up to 15 minutes.
const CALIBRATION_SLOTS: i64 = 672;
const FEWEST_SLOTS: usize = 12;

const USUAL_MOVE_RARITY: f64 = 0.1;
const SLOTS_PER_FREQUENT_MOVE: usize = 24;
const FEWEST_FREQUENT_MOVES: usize = 5;

/// An hour, at steps of up to 15 minutes.
pub(crate) const STRETCH: i64 = 4;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Profile {
    /// For each probe, the move that one slot in ten reaches, incidents aside.
    pub usual_move: [f64; PROBES.len()],
    /// For each probe, the move that comes about four times a day at no fixed hour, incidents included.
    pub frequent_move: [f64; PROBES.len()],
    pub median: f64,
    pub p95: f64,
    /// What one slot in twenty falls below and rises above.
    pub low: f64,
    pub high: f64,
    /// The lowest and highest value of all history, incidents included.
    pub extremes: (f64, f64),
    /// The same for the mean of [`STRETCH`] slots.
    pub stretch_extremes: (f64, f64),
    /// The median share by which a slot differs from the day or the week before, whichever is closer.
    pub drift: f64,
    pub whole: bool,
}

impl Profile {
    /// The slot up to which the profile that serves `slot` is taken. A young series is measured again more often.
    pub fn horizon(history: &History, slot: SlotIndex) -> SlotIndex {
        let period = match history.since().map_or(0, |since| slot - since) {
            ..24 => 1,
            24..192 => 4,
            _ => 24,
        };
        slot - slot.rem_euclid(period)
    }

    pub fn of(calendar: &Calendar, history: &History, horizon: SlotIndex) -> Option<Self> {
        let start = (horizon - CALIBRATION_SLOTS).max(history.since()?);
        let slots: Vec<_> = (start..horizon).map(|index| history.get(index)).collect();
        let calm: Vec<_> = slots.iter().flatten().filter(|slot| !slot.incident).collect();
        if calm.len() < FEWEST_SLOTS {
            return None;
        }
        let mut scratch = Vec::with_capacity(calm.len());
        let mut of_calm = |pick: &dyn Fn(&Slot) -> f64, share| {
            scratch.clear();
            scratch.extend(calm.iter().map(|slot| pick(slot)).filter(|value| !value.is_nan()));
            quantile(&mut scratch, share)
        };
        // A slot of few steps has had few chances to move, so a higher quantile stands for the same rarity.
        let steps = (calendar.slot_length() / calendar.step()).min(15) as f64;
        let share = 1.0 - USUAL_MOVE_RARITY * steps / 15.0;
        let mut usual_move = [0.0; PROBES.len()];
        for probe in 0..PROBES.len() {
            // A series that comes in short stretches never has a ramp measured.
            let measured = of_calm(&|slot| slot.moves[probe].into(), share);
            usual_move[probe] = measured.or((probe > 0).then_some(usual_move[0]))?;
        }
        let mut extremes = (f64::MAX, f64::MIN);
        let mut stretch_extremes = extremes;
        let mut means = [0.0; STRETCH as usize];
        for (index, slot) in history.range(horizon - calendar.slots_in(RETENTION)..horizon).enumerate() {
            extremes = (extremes.0.min(slot.low), extremes.1.max(slot.high));
            means[index % means.len()] = slot.mean;
            if index + 1 >= means.len() {
                let mean = means.iter().sum::<f64>() / STRETCH as f64;
                stretch_extremes = (stretch_extremes.0.min(mean), stretch_extremes.1.max(mean));
            }
        }
        Some(Self {
            usual_move,
            frequent_move: std::array::from_fn(|probe| frequent_move(calendar, &slots, probe, usual_move[probe])),
            median: of_calm(&|slot| slot.mean, 0.5)?,
            p95: of_calm(&|slot| slot.mean, 0.95)?,
            low: of_calm(&|slot| slot.low, 0.05)?,
            high: of_calm(&|slot| slot.high, 0.95)?,
            extremes,
            stretch_extremes,
            drift: drift(calendar, history, start, &slots),
            whole: calm.iter().all(|slot| slot.whole),
        })
    }
}

/// An incident counts once however long it lasts. A move that comes at the same time on the day before or after is
/// left out, so that a nightly job does not hide a fault of its size at noon.
fn frequent_move(calendar: &Calendar, slots: &[Option<Slot>], probe: usize, usual: f64) -> f64 {
    let size_at = |index: i64| Some(f64::from(slots.get(usize::try_from(index).ok()?)?.as_ref()?.moves[probe]));
    let (day, tolerance) = (calendar.slots_in(DAY), calendar.tolerance());
    let mut sizes: Vec<f64> = Vec::new();
    let mut counted_incident = false;
    for (index, slot) in (0..).zip(slots) {
        let Some(slot) = slot else { continue };
        counted_incident &= slot.incident;
        let size = f64::from(slot.moves[probe]);
        let repeats =
            |centre: i64| (centre - tolerance..=centre + tolerance).filter_map(size_at).any(|other| other > 0.6 * size);
        if size > 2.0 * usual && !repeats(index - day) && !repeats(index + day) {
            match sizes.last_mut() {
                Some(last) if counted_incident => *last = last.max(size),
                _ => sizes.push(size),
            }
            counted_incident = slot.incident;
        }
    }
    largest(&mut sizes, (slots.len() / SLOTS_PER_FREQUENT_MOVE).max(FEWEST_FREQUENT_MOVES)).unwrap_or(0.0)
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
