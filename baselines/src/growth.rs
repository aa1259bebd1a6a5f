//! Finds slow growth, such as a leak. It follows the low points, which a garbage collector's sawtooth leaves alone.

use serde::{Deserialize, Serialize};

use crate::calendar::{Calendar, SlotIndex};
use crate::history::History;
use crate::rule::Side;
use crate::stats::median;
use crate::{DAY, HOUR, Seconds};

/// The length and least number of the blocks whose low points must each be above the last. Both spans are longer than a
/// day, so that no daily cycle can pass for growth.
const SCALES: [(Seconds, i64); 2] = [(DAY, 4), (4 * HOUR, 7)];
const MOST_BLOCKS: i64 = 21;

/// The shortest history in which growth can be found.
pub(crate) const SHORTEST_SPAN: Seconds = SCALES[1].0 * SCALES[1].1;

/// Each block must add this share of the average rise, so that one step up is not growth.
const STEADINESS: f64 = 0.5;
/// The share of the rise that must lie beyond the low points of the week before it.
const PAST_USUAL: f64 = 0.8;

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
        let floors = Floors { calendar, history, side };
        let end = Self::horizon(calendar, slot);
        let trends =
            SCALES.into_iter().filter_map(|(length, blocks)| floors.trend(end, calendar.slots_in(length), blocks));
        trends.max_by(|a, b| (a.to - a.from).abs().total_cmp(&(b.to - b.from).abs()))
    }
}

/// The low points of a series or, for the low side, its high points.
struct Floors<'a> {
    calendar: &'a Calendar,
    history: &'a History,
    side: Side,
}

impl Floors<'_> {
    /// `None` if much of the block is missing.
    fn of_block(&self, end: SlotIndex, width: i64) -> Option<f64> {
        let inward = self.side.opposite();
        let edges = self.history.range(end - width..end).map(|slot| slot.edge(inward));
        let (count, edge) = edges.fold((0, f64::NAN), |(count, most), edge| (count + 1, inward.outer(most, edge)));
        (4 * count >= 3 * width).then_some(edge)
    }

    /// Follows the blocks back from `end` for as long as they fall steadily.
    fn trend(&self, end: SlotIndex, width: i64, fewest_blocks: i64) -> Option<Trend> {
        let to = self.of_block(end, width)?;
        let (mut from, mut least_rise, mut found) = (to, f64::MAX, None);
        for rises in 1..MOST_BLOCKS {
            let earlier = self.of_block(end - rises * width, width);
            let Some(earlier) = earlier.filter(|earlier| self.side.excess(from, *earlier) > 0.0) else { break };
            least_rise = least_rise.min(self.side.excess(from, earlier));
            from = earlier;
            if rises + 1 >= fewest_blocks && least_rise >= STEADINESS * self.side.excess(to, from) / rises as f64 {
                found = Some((from, rises * width));
            }
        }
        let (from, span) = found?;
        let rise = self.side.excess(to, from);
        // Low points that have not passed those of the week before are only coming back from a dip, unless that week
        // ended in a climb too: then the dip was a restart.
        let day = self.calendar.slots_in(DAY);
        let mut before: Vec<_> =
            (0..7).filter_map(|back| self.of_block(end - span - width - back * day, day)).collect();
        let restarted =
            before.len() >= 4 && before[..4].is_sorted_by(|later, earlier| self.side.excess(*later, *earlier) > 0.0);
        let usual = median(&mut before).filter(|_| !restarted);
        let like =
            |end, now: f64| self.of_block(end - 7 * day, width).is_some_and(|then| (now - then).abs() < 0.3 * rise);
        usual.is_none_or(|usual| self.side.excess(to, usual) > PAST_USUAL * rise).then(|| Trend {
            from,
            to,
            over: span * self.calendar.slot_length(),
            weekly: like(end, to) && like(end - span, from),
        })
    }
}
