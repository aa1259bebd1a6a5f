//! The tests behind a history rule: a jump or ramp, a record, a level wrong for the hour, and a missing peak.

use sigtag_proto::vocabulary::Baseline;

use crate::DAY;
use crate::finding::{Finding, LEAST_COUNT, Lack, Verdict};
use crate::profile::{Profile, STRETCH};
use crate::pulse::{PROBES, RAMP, WINDOW};
use crate::rule::{Rule, Side, ratio_margin};
use crate::scene::Scene;
use crate::stats::median;
use crate::verdict::Shape;

/// How many times its usual move a series must move, for each probe.
const SPIKE_FACTOR: f64 = 3.2;
const BURST_FACTOR: f64 = 5.5;
const RAMP_FACTOR: f64 = 5.0;
/// How many times its frequent move.
const FREQUENT_FACTOR: f64 = 1.1;
/// The least move, as a share of the level, unless the rule states a distance.
const LEAST_SHARE: f64 = 0.15;

/// A series is bursty if its usual move is this share of its median. It must then move this many times further.
const BURSTY_SHARE: f64 = 0.5;
const BURSTY_FACTOR: f64 = 8.0;
/// Below this drift, even a bursty series repeats from day to day.
const PREDICTABLE_DRIFT: f64 = 0.1;

/// A level is wrong if for this many steps it is this many times the mean for the hour, or the mean it...
const LEVEL_STEPS: u32 = 5;
const LEVEL_RATIO_HIGH: f64 = 1.8;
const LEVEL_RATIO_LOW: f64 = 2.2;
/// ...and passes the extreme for the hour by this share, and by this many times its drift.
const LEVEL_ROOM: f64 = 0.5;
const DRIFT_FACTOR: f64 = 8.0;
/// How many times the usual move a missing peak must be.
const PEAK_FACTOR: f64 = 4.0;

/// By what share of its distance from the median a record must be beaten; less if it comes with a sudden move,
/// and more within a day of an incident.
const RECORD_LEAD: f64 = 0.5;
const SUDDEN_RECORD_LEAD: f64 = 0.2;
const REPEATED_RECORD_LEAD: f64 = 1.0;
const SUDDEN_FACTOR: f64 = 2.5;
/// With this many steps of history, the lead is a whole distance more.
const YOUNG_RECORD_STEPS: f64 = 100.0;

/// The verdict of the first test that holds, otherwise of the one that came nearest.
pub(crate) fn judge(scene: &Scene, rule: &Rule, origin: Option<f64>) -> Verdict {
    let bursty = !rule.has_floors() && scene.profile().is_some_and(is_bursty);
    let tests = Tests { scene, rule, side: rule.side, origin, bursty };
    let mut verdict = Verdict::Unchecked(Lack::History);
    let mut nearest = f64::MIN;
    let mut holds = |finding: Option<Finding>| {
        let Some(finding) = finding else { return false };
        let nearness = finding.excess(rule.side) / finding.margin.max(f64::MIN_POSITIVE);
        if nearness > 1.0 || nearness > nearest || matches!(verdict, Verdict::Unchecked(_)) {
            (verdict, nearest) = (finding.verdict(rule), nearness);
        }
        matches!(verdict, Verdict::Holds(_))
    };
    let _ = (0..PROBES.len()).any(|probe| holds(tests.moved(probe)))
        || holds(tests.fall_to_zero())
        || holds(tests.level())
        || holds(tests.record(false))
        || holds(tests.record(true))
        || holds(tests.missing_peak());
    verdict
}

/// Whether bursts as large as the series' own level are its daily life. Their sizes have a long tail.
fn is_bursty(profile: &Profile) -> bool {
    let burst = if profile.usual_move[0] > 0.0 { profile.usual_move[0] } else { profile.frequent_move[0] };
    burst > BURSTY_SHARE * profile.median.abs()
}

struct Tests<'a> {
    scene: &'a Scene<'a>,
    rule: &'a Rule,
    side: Side,
    origin: Option<f64>,
    bursty: bool,
}

impl Tests<'_> {
    fn finding(&self, shape: Shape, baseline: Baseline, expected: f64, margin: f64) -> Finding {
        Finding { shape, baseline, value: self.scene.value, expected, margin }
    }

    fn inner(&self, a: f64, b: f64) -> f64 {
        self.side.opposite().outer(a, b)
    }

    fn least_count(&self) -> f64 {
        if !self.rule.has_floors() && self.scene.is_whole() { LEAST_COUNT } else { 0.0 }
    }

    /// How far the series must move, as the probe sees it, by its own standards.
    fn move_margin(&self, probe: usize) -> Option<f64> {
        let frequent = self.scene.profile().map_or(0.0, |profile| profile.frequent_move[probe]);
        let usual = [SPIKE_FACTOR, BURST_FACTOR, RAMP_FACTOR][probe] * self.scene.usual_move(probe)?;
        Some(usual.max(FREQUENT_FACTOR * frequent) * if self.bursty { BURSTY_FACTOR } else { 1.0 })
    }

    fn moved(&self, probe: usize) -> Option<Finding> {
        let scene = self.scene;
        let moved = scene.moves[probe]?;
        let over = (PROBES[probe].lag + WINDOW / 2) as i64 * scene.step();
        let shape = if probe == RAMP { Shape::Ramp { over } } else { Shape::Jump };
        let baseline = if scene.profile().is_some() { Baseline::HistoricalP95 } else { Baseline::Unknown };
        // Even a rule with a distance of its own gets a little, so that rounding cannot move a flat series.
        let share = if self.rule.states_distance() { 1e-6 } else { LEAST_SHARE };
        let mut finding = self.finding(shape, baseline, moved.from, share * moved.from.abs());
        // The step itself must be out too, or one spike would hold for as long as the probe is wide.
        finding.value = self.inner(moved.to, scene.value);
        if scene.profile().is_none() && !matches!(finding.verdict(self.rule), Verdict::Holds(_)) {
            return Some(finding);
        }
        finding.margin = finding.margin.max(self.move_margin(probe)?);
        if finding.excess(self.side) > finding.margin {
            finding.value = scene.value;
            finding.margin = finding.margin.max(self.least_count());
            finding.expected = self.side.outer(moved.from, self.level_to_return_to(moved.from, finding.margin));
        }
        Some(finding)
    }

    /// Coming back from the other side is no jump, so a move from there counts only past the normal level.
    fn level_to_return_to(&self, from: f64, margin: f64) -> f64 {
        let scene = self.scene;
        let normal = match (scene.outlook.typical, scene.profile()) {
            (Some(band), _) => Some((band.mean, band.edge(self.side.opposite()))),
            (None, Some(profile)) => Some((profile.median, self.side.pick(profile.high, profile.low))),
            (None, None) => median(&mut scene.earlier_values(i64::MAX).collect::<Vec<_>>()).map(|level| (level, level)),
        };
        let left = normal.filter(|(_, edge)| self.side.excess(*edge, from) > 0.5 * margin).map(|(level, _)| level);
        self.origin.or(left).unwrap_or(from)
    }

    /// Zero, in a series that stays clear of it, however small or noisy the series is.
    fn fall_to_zero(&self) -> Option<Finding> {
        if self.side != Side::Low || self.scene.value != 0.0 {
            return None;
        }
        let profile = self.scene.profile()?;
        let from = self.scene.moves[0]?.from;
        let low = self.scene.outlook.typical.map_or(profile.low, |band| band.low);
        (low > profile.usual_move[0] && from > 0.5 * low && profile.frequent_move[0] < 0.5 * from)
            .then(|| self.finding(Shape::Jump, Baseline::HistoricalP95, from, 0.5 * from))
    }

    /// The profile, unless chance bursts make one day no guide to another.
    fn daily_profile(&self) -> Option<&Profile> {
        self.scene.profile().filter(|profile| !self.bursty || (profile.low > 0.0 && profile.drift < PREDICTABLE_DRIFT))
    }

    /// How far a value must be past the usual extreme for the hour. Series whose days differ get more room.
    fn room_past(&self, edge: f64, profile: &Profile) -> f64 {
        let least = if self.rule.states_distance() { LEAST_SHARE } else { LEVEL_ROOM };
        ratio_margin(edge, 1.0 + least.max(DRIFT_FACTOR * profile.drift), self.side)
    }

    /// How far a value must be from the usual mean for the hour.
    fn least_from(&self, mean: f64) -> f64 {
        let ratio = if self.rule.states_distance() { 1.0 } else { self.side.pick(LEVEL_RATIO_LOW, LEVEL_RATIO_HIGH) };
        ratio_margin(mean, ratio, self.side)
    }

    fn level(&self) -> Option<Finding> {
        let scene = self.scene;
        let (band, profile) = (scene.outlook.typical?, self.daily_profile()?);
        let edge = band.edge(self.side);
        let reach = self.side.excess(edge, band.mean);
        let room = if edge == 0.0 { self.move_margin(0)? } else { self.room_past(edge, profile) };
        let margin = (reach + room.max(0.5 * reach)).max(self.least_from(band.mean));
        let mut finding = self.finding(Shape::Level, Baseline::PreviousDay, band.mean, margin);
        if finding.excess(self.side) > finding.margin {
            finding.margin = finding.margin.max(reach + self.least_count());
            let earlier = scene.earlier_values(LEVEL_STEPS as i64 - 1);
            let (count, nearest) = earlier.fold((0, scene.value), |(count, a), b| (count + 1, self.inner(a, b)));
            if count < 2 {
                return None;
            }
            if self.side.excess(nearest, band.mean) <= finding.margin {
                finding.value = nearest;
            }
        }
        Some(finding)
    }

    /// A value, or the mean of the last [`STRETCH`] slots, beyond any in history.
    fn record(&self, stretch: bool) -> Option<Finding> {
        let (scene, side) = (self.scene, self.side);
        let profile = scene.profile()?;
        let extremes = if stretch { profile.stretch_extremes } else { profile.extremes };
        let previous = side.pick(extremes.0, extremes.1);
        // A bursty series' lows crowd against zero, where a record means nothing.
        if side.excess(scene.value, previous) <= 0.0 || (self.bursty && side == Side::Low) {
            return None;
        }
        let (calendar, history) = (scene.past.calendar, scene.past.history);
        let age = (scene.outlook.slot - history.since()?.max(scene.past.level_since)) * calendar.slot_length();
        if age < DAY {
            return None;
        }
        let slot_steps = calendar.slot_length() / scene.step();
        // Most values that pass the hourly record are single steps of noise.
        if stretch && side.excess(scene.value, previous) <= RECORD_LEAD * side.excess(previous, profile.median) {
            return None;
        }
        let value = if stretch { self.stretch_value(slot_steps)? } else { scene.value };
        let newer = scene.earlier_values(slot_steps).chain(scene.outlook.edge_since_profile(history, side));
        if !stretch && newer.into_iter().any(|other| side.excess(value, other) <= 0.0) {
            return None;
        }
        let sudden = scene.moves[0]
            .is_some_and(|moved| side.excess(moved.to, moved.from) > SUDDEN_FACTOR * profile.usual_move[0]);
        let lead = if !stretch && (self.bursty || sudden) { SUDDEN_RECORD_LEAD } else { RECORD_LEAD };
        // Records fall often while there are few values to beat.
        let lead = lead + YOUNG_RECORD_STEPS * (scene.step() as f64 / age as f64);
        // On a climb every peak is a record, and only the first is news.
        let slot = scene.outlook.slot;
        let follows_incident = || history.range(slot - calendar.slots_in(DAY)..slot).any(|slot| slot.incident);
        let reach = side.excess(previous, profile.median);
        let is_out = side.excess(value, previous) > lead * reach;
        let margin = reach * (1.0 + lead + if is_out && follows_incident() { REPEATED_RECORD_LEAD } else { 0.0 });
        let margin = margin.max(LEAST_SHARE * profile.median.abs()).max(self.least_count());
        let over = if stretch { STRETCH * calendar.slot_length() } else { 0 };
        Some(Finding {
            value,
            ..self.finding(Shape::Record { previous, over }, Baseline::HistoricalP95, profile.median, margin)
        })
    }

    /// The mean of the last [`STRETCH`] slots, or the newest steps if they have come back from it. An incident stays
    /// in that mean after it has ended, and must not be found a second time.
    fn stretch_value(&self, slot_steps: i64) -> Option<f64> {
        let scene = self.scene;
        let slot = scene.outlook.slot;
        if scene.past.history.range(slot - STRETCH..slot).any(|slot| slot.incident) {
            return None;
        }
        let newest = scene.earlier_values(slot_steps.min(LEVEL_STEPS.into()) - 1).chain([scene.value]);
        Some(newest.fold(scene.mean_of_last(STRETCH * slot_steps), |a, b| self.inner(a, b)))
    }

    fn missing_peak(&self) -> Option<Finding> {
        let scene = self.scene;
        let peak = scene.outlook.due_peak.filter(|peak| self.side == Side::Low && peak.expected > peak.reached)?;
        let profile = self.daily_profile()?;
        let by_ratio = self.room_past(peak.expected, profile).max(self.least_from(peak.expected));
        let margin = by_ratio.max(PEAK_FACTOR * profile.usual_move[0]).max(self.least_count());
        if peak.expected - peak.reached <= margin {
            return None;
        }
        let this_slot = scene.earlier_values(scene.past.calendar.slot_length() / scene.step());
        let value = this_slot.fold(peak.reached.max(scene.value), f64::max);
        Some(Finding { value, ..self.finding(Shape::MissingPeak, Baseline::PreviousDay, peak.expected, margin) })
    }
}
