//! Decides whether something abnormal is what the series does at this hour: the `change` of an episode.

use sigtag_proto::vocabulary::{Baseline, Change};

use crate::calendar::DAYS_BACK;
use crate::finding::Finding;
use crate::outlook::Window;
use crate::rule::{Rule, Side};
use crate::scene::Scene;
use crate::verdict::Shape;

/// By what share of today's excess an earlier day may fall short and still have had the like.
const SHORTFALL: f64 = 0.25;
/// The share of its extreme that a slot's mean must reach for it to be more than a spike.
const PLATEAU: f64 = 0.7;

/// What history says of a finding and, if it is usual, which baseline says so. `lenient` is for an episode that has
/// been usual so far, which noise should not turn into an incident.
pub(crate) fn change(scene: &Scene, rule: &Rule, finding: &Finding, lenient: bool) -> (Change, Option<Baseline>) {
    let side = rule.side;
    let unusual = match scene.profile() {
        Some(profile) if side == Side::High && profile.low == 0.0 && profile.high == 0.0 => Change::New,
        _ => side.pick(Change::Lower, Change::Higher),
    };
    match finding.shape {
        Shape::MissingPeak => return (unusual, None),
        Shape::Growth { .. } if scene.outlook.trends[side.pick(0, 1)].is_some_and(|trend| trend.weekly) => {
            return (Change::Periodic, Some(Baseline::PreviousWeek));
        }
        Shape::Growth { .. } => return (unusual, None),
        _ => {}
    }
    let likeness = Likeness::new(scene, side, finding, lenient);
    let windows = scene.past.lookback.days.map(|day| scene.past.window(&day));
    let days = Days(windows.map(|window| window.map(|window| likeness.matches(&window))));
    let lasted = windows.iter().flatten().any(|window| likeness.matches(window) && likeness.is_plateau(window));
    if let Some(baseline) = days.pattern(repeats(rule, lasted)) {
        return (if scene.is_everyday(finding.value) { Change::Same } else { Change::Periodic }, Some(baseline));
    }
    let differs = if days.0.iter().any(Option::is_some) {
        days.0.contains(&Some(false))
    } else {
        let edge = scene.profile().map(|profile| side.pick(profile.low, profile.high));
        edge.is_some_and(|edge| side.excess(finding.value, edge) > likeness.slack)
    };
    (if differs { unusual } else { Change::Unknown }, None)
}

/// On how many earlier days the like must have come. A rule without floors says nothing of harm, so it stands between,
/// unless the like only ever came as a spike: spikes meet at one time of day by chance.
fn repeats(rule: &Rule, lasted: bool) -> usize {
    match (rule.harmful, rule.has_floors()) {
        (true, _) => 3,
        (false, false) if lasted => 2,
        (false, false) => 4,
        (false, true) => 1,
    }
}

/// What an earlier day must show to have had the like.
struct Likeness {
    side: Side,
    value: f64,
    expected: f64,
    /// How far short of today's value its extreme may be.
    slack: f64,
    /// What one of its slot means must reach, once today's has lasted: a spike is no precedent for a plateau.
    sustained: Option<f64>,
}

impl Likeness {
    fn new(scene: &Scene, side: Side, finding: &Finding, lenient: bool) -> Self {
        let excess = finding.excess(side).max(0.0);
        let noise = scene.profile().map_or(0.0, |profile| profile.usual_move[0]);
        let slack = match finding.shape {
            // That day must have been past the limit too, give or take noise: a disk that creeps over it is news.
            Shape::Limit => (0.2 * finding.value.abs()).min(excess + noise),
            _ if lenient => (SHORTFALL * excess).max(finding.margin.min(0.5 * excess)),
            _ => SHORTFALL * excess,
        };
        let steps = scene.past.calendar.slot_length() / scene.step();
        let lasting = side.excess(scene.mean_of_last(steps), finding.expected).min(excess);
        let has_lasted = finding.shape != Shape::Limit && lasting > 0.8 * excess && steps > 1;
        // A short peak that straddles two slots leaves half of itself in each.
        let sustained = has_lasted.then(|| finding.expected + side.sign() * 0.25 * lasting);
        // History is stored in 32 bits.
        Self {
            side,
            value: finding.value,
            expected: finding.expected,
            slack: slack.max(1e-6 * finding.value.abs()),
            sustained,
        }
    }

    /// Whether that day stayed near its extreme for most of a slot.
    fn is_plateau(&self, window: &Window) -> bool {
        let excess = |level| self.side.excess(level, self.expected);
        let reached = excess(window.band.edge(self.side));
        window.sustained.is_some_and(|(low, high)| excess(self.side.pick(low, high)) >= PLATEAU * reached)
    }

    fn matches(&self, window: &Window) -> bool {
        let lasted = |(needed, (low, high))| self.side.excess(self.side.pick(low, high), needed) >= 0.0;
        self.side.excess(self.value, window.band.edge(self.side)) <= self.slack
            && self.sustained.zip(window.sustained).is_none_or(lasted)
    }
}

/// For each of [`DAYS_BACK`], whether it had the like, if it is known.
struct Days([Option<bool>; DAYS_BACK.len()]);

impl Days {
    fn known(&self, wanted: impl Fn(i64) -> bool) -> impl Iterator<Item = bool> {
        DAYS_BACK.into_iter().zip(self.0).filter(move |(back, _)| wanted(*back)).filter_map(|(_, like)| like)
    }

    fn on(&self, back: i64) -> Option<bool> {
        self.known(move |day| day == back).next()
    }

    /// How many of the chosen days are known, and how many of those had the like.
    fn count(&self, wanted: impl Fn(i64) -> bool) -> (usize, usize) {
        self.known(wanted).fold((0, 0), |(known, alike), like| (known + 1, alike + usize::from(like)))
    }

    fn pattern(&self, repeats: usize) -> Option<Baseline> {
        // One repeat fewer will do if history is too short to hold more.
        let needed = |known: usize| repeats.min(known.max(repeats - 1)).max(1);
        let (days, alike_days) = self.count(|back| back <= 7);
        let (weeks, alike_weeks) = self.count(|back| back % 7 == 0);
        let run = self.known(|back| back <= 7).take_while(|like| *like).count();
        // What yesterday's weekday does and today's does not is no precedent: Monday is not judged by Sunday.
        let other_weekday = self.on(8) == Some(true) && self.on(7) == Some(false) && run < 3;
        // One week without it may have been a holiday; two or more, and this weekday is different.
        let most_days = (weeks < 2 || alike_weeks > 0) && 2 * alike_days > days && alike_days >= repeats;
        if (run >= needed(days) && !other_weekday) || most_days {
            Some(Baseline::PreviousDay)
        } else {
            let weekly = alike_weeks >= needed(weeks) && (self.on(7) != Some(false) || 2 * alike_weeks >= weeks);
            weekly.then_some(Baseline::PreviousWeek)
        }
    }
}
