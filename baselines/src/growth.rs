//! Finds slow growth, such as a leak. It follows the low points, which a garbage collector's sawtooth leaves alone.

use serde::{Deserialize, Serialize};

use crate::calendar::{Calendar, SlotIndex};
use crate::history::History;
use crate::rule::Side;
use crate::{DAY, HOUR, Seconds};

/// The length and number of the blocks whose low points must each be above the last. Both spans are longer than a
/// day, so that no daily cycle can pass for growth.
const SCALES: [(Seconds, i64); 2] = [(DAY, 4), (4 * HOUR, 7)];

/// The shortest history in which growth can be found.
pub(crate) const SHORTEST_SPAN: Seconds = SCALES[1].0 * SCALES[1].1;

/// Each block must add this share of the average rise, so that one step up is not growth.
const STEADINESS: f64 = 0.45;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Trend {
    pub from: f64,
    pub to: f64,
    pub over: Seconds,
    /// The series made the same climb a week earlier.
    pub weekly: bool,
}

impl Trend {
    /// Trends are measured once an hour, up to this slot.
    pub fn horizon(calendar: &Calendar, slot: SlotIndex) -> SlotIndex {
        slot - slot.rem_euclid(calendar.slots_in(HOUR))
    }

    /// The steady trend that has gone furthest.
    pub fn of(calendar: &Calendar, history: &History, slot: SlotIndex, side: Side) -> Option<Self> {
        let end = Self::horizon(calendar, slot);
        let trends = SCALES.into_iter().filter_map(|(length, blocks)| {
            let width = calendar.slots_in(length);
            let floor = |end: SlotIndex| {
                let inward = side.opposite();
                let edges = history.range(end - width..end).map(|slot| slot.edge(inward));
                let (count, edge) =
                    edges.fold((0, f64::NAN), |(count, most), edge| (count + 1, inward.outer(most, edge)));
                (4 * count >= 3 * width).then_some(edge)
            };
            let to = floor(end)?;
            let (mut from, mut least_rise) = (to, f64::MAX);
            for block in 1..blocks {
                let earlier = floor(end - block * width).filter(|earlier| side.excess(from, *earlier) > 0.0)?;
                least_rise = least_rise.min(side.excess(from, earlier));
                from = earlier;
            }
            let rise = side.excess(to, from);
            let week_ago = end - calendar.slots_in(7 * DAY);
            let like = |then: Option<f64>, now: f64| then.is_some_and(|then| (now - then).abs() < 0.3 * rise);
            (least_rise >= STEADINESS * rise / (blocks - 1) as f64).then(|| Self {
                from,
                to,
                over: (blocks - 1) * width * calendar.slot_length(),
                weekly: like(floor(week_ago), to) && like(floor(week_ago - (blocks - 1) * width), from),
            })
        });
        trends.max_by(|a, b| (a.to - a.from).abs().total_cmp(&(b.to - b.from).abs()))
    }
}
