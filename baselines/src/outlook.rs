//! What history expects of a series during one slot. It is worked out once a slot, so a step costs little.

use serde::{Deserialize, Serialize};

use crate::calendar::{Calendar, EarlierDay, Lookback, SlotIndex};
use crate::growth::Trend;
use crate::history::History;
use crate::profile::Profile;
use crate::rule::{Basis, Rule, Side};
use crate::stats::{median, quantile};

/// A series around one time of day.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Band {
    /// The mean at that time.
    pub mean: f64,
    /// The extremes of the half hour on either side.
    pub low: f64,
    pub high: f64,
}

impl Band {
    pub fn edge(&self, side: Side) -> f64 {
        side.pick(self.low, self.high)
    }
}

/// One earlier day around this time.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Window {
    pub band: Band,
    /// The lowest and highest slot mean, unless the slots are too coarse to tell how long anything lasted.
    pub sustained: Option<(f64, f64)>,
    pub incident: bool,
}

impl Window {
    pub fn of(calendar: &Calendar, history: &History, centre: SlotIndex) -> Option<Self> {
        let reach = calendar.tolerance();
        let mut window: Option<Self> = None;
        // From the rim inwards, so that the slot nearest the centre gives the mean.
        let offsets = (1..=reach).rev().flat_map(|offset| [-offset, offset]).chain([0]);
        for slot in offsets.filter_map(|offset| history.get(centre + offset)) {
            let band = Band { mean: slot.mean, low: slot.low, high: slot.high };
            let window = window.get_or_insert(Self { band, sustained: Some((slot.mean, slot.mean)), incident: false });
            window.band =
                Band { mean: slot.mean, low: window.band.low.min(slot.low), high: window.band.high.max(slot.high) };
            let sustained = window.sustained.filter(|_| !slot.is_coarse());
            window.sustained = sustained.map(|(low, high)| (low.min(slot.mean), high.max(slot.mean)));
            window.incident |= slot.incident;
        }
        window
    }
}

/// A peak that is overdue: what comparable days reached, and the most that today has since half an hour before.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct DuePeak {
    pub expected: f64,
    pub reached: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Outlook {
    pub slot: SlotIndex,
    horizon: SlotIndex,
    pub profile: Option<Profile>,
    /// The median of comparable days, leaving out their incidents.
    pub typical: Option<Band>,
    pub due_peak: Option<DuePeak>,
    /// The steady fall of its high points and the steady rise of its low points, if there is one.
    pub trends: [Option<Trend>; 2],
}

/// What an outlook is made from.
#[derive(Clone, Copy)]
pub(crate) struct Past<'a> {
    pub calendar: &'a Calendar,
    pub lookback: &'a Lookback,
    pub history: &'a History,
    /// Slots before this one show a level that no longer applies.
    pub level_since: SlotIndex,
}

impl Outlook {
    /// `previous` only saves work: the result is the same without it.
    pub fn new(past: Past, previous: Option<Self>, rules: &[Rule]) -> Self {
        let Past { calendar, history, lookback, .. } = past;
        let slot = lookback.slot;
        let horizon = Profile::horizon(history, slot);
        let same_hour =
            previous.as_ref().filter(|old| Trend::horizon(calendar, old.slot) == Trend::horizon(calendar, slot));
        let trends = match same_hour {
            Some(previous) => previous.trends,
            None => [Side::Low, Side::High].map(|side| {
                let wanted = rules.iter().any(|rule| rule.basis == Basis::Growth && rule.side == side);
                wanted.then(|| Trend::of(calendar, history, slot, side))?
            }),
        };
        let profile = match previous {
            Some(previous) if previous.horizon == horizon => previous.profile,
            _ => Profile::of(calendar, history, horizon),
        };
        Self { slot, horizon, profile, typical: past.typical(), due_peak: past.due_peak(), trends }
    }

    /// The furthest value in the slots that the profile does not cover yet.
    pub fn edge_since_profile(&self, history: &History, side: Side) -> Option<f64> {
        history.range(self.horizon..self.slot).map(|slot| slot.edge(side)).reduce(|a, b| side.outer(a, b))
    }
}

impl Past<'_> {
    pub fn window(&self, day: &EarlierDay) -> Option<Window> {
        let is_past = day.slot + self.calendar.tolerance() < self.lookback.slot;
        is_past.then(|| Window::of(self.calendar, self.history, day.slot))?
    }

    fn comparable_days(&self) -> impl Iterator<Item = &EarlierDay> {
        self.lookback.days.iter().filter(|day| day.same_kind && day.slot >= self.level_since)
    }

    fn typical(&self) -> Option<Band> {
        let mut columns = [[0.0; crate::calendar::DAYS_BACK.len()]; 3];
        let mut count = 0;
        for Window { band, .. } in self.comparable_days().filter_map(|day| self.window(day)).filter(|day| !day.incident)
        {
            (columns[0][count], columns[1][count], columns[2][count]) = (band.mean, band.low, band.high);
            count += 1;
        }
        let [means, lows, highs] = columns.each_mut().map(|column| &mut column[..count]);
        // Of two middle days, the one that makes the band wider.
        Some(Band { mean: median(means)?, low: quantile(lows, 0.49)?, high: median(highs)? })
    }

    /// A peak is due if nearly all comparable days had it, last week among them, or if the last two weeks had it.
    fn due_peak(&self) -> Option<DuePeak> {
        let wait = self.calendar.tolerance() + 1;
        let now = self.lookback.slot;
        let (mut daily, mut count) = ([0.0; crate::calendar::DAYS_BACK.len()], 0);
        let (mut last_week, mut week_before) = (None, None);
        for day in self.comparable_days() {
            let Some(slot) = self.history.get(day.slot - wait).filter(|slot| !slot.incident) else { continue };
            match day.back {
                7 => last_week = Some(slot.high),
                14 => week_before = Some(slot.high),
                _ => {}
            }
            if !slot.is_coarse() {
                daily[count] = slot.high;
                count += 1;
            }
        }
        let most_days = quantile(&mut daily[..count], 0.2).filter(|_| count >= 3);
        let agreed = most_days.into_iter().chain(last_week.and(week_before)).reduce(f64::max)?;
        let expected = last_week.map_or(agreed, |last_week| agreed.min(last_week));
        // A peak may have come while the series was absent.
        let reached = (now + 1 - 2 * wait..now)
            .try_fold(f64::MIN, |high, index| Some(high.max(self.history.get(index)?.high)))?;
        Some(DuePeak { expected, reached })
    }
}
