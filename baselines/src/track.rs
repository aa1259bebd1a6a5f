//! The life of an episode: pending, open with hysteresis, and closed or accepted.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_proto::tag::Comparison;
use sigtag_proto::vocabulary::{Baseline, Change, Confidence};

use crate::finding::{Finding, Verdict};
use crate::judge::GROWTH_SHARE;
use crate::rule::{Basis, Rule, Side};
use crate::scene::Scene;
use crate::stats::tidy;
use crate::verdict::{Episode, Shape};
use crate::{DAY, Seconds, pattern};

/// After this long, a new level is the normal one.
pub(crate) const ACCEPT_AFTER: Seconds = DAY;

/// The share of its opening margin that keeps an episode open.
const STAY_OPEN_SHARE: f64 = 0.6;
/// The share of its threshold above which a value is hovering rather than back to normal.
const HOVERING_SHARE: f64 = 0.4;
/// The same two for a limit, as the share by which the value may be short of it.
const STAY_OPEN_NEAR_LIMIT: f64 = 0.02;
const HOVERING_NEAR_LIMIT: f64 = 0.25;
/// How many steps in a row a usual episode must be unlike its pattern to stop being usual.
const UNLIKE_STEPS: u32 = 2;

/// An episode closes after this many steps back at normal or without a value...
const CLOSE_AFTER: i64 = 5;
/// ...and after this many if the value stays just short of the threshold.
const CLOSE_HOVERING_AFTER: i64 = 20;
/// Trends are measured hourly and waver, so growth outlasts a pause this long.
const GROWTH_PAUSE: Seconds = DAY;

/// How many steps in a row the rule must hold before an episode opens.
pub(crate) fn hold(scene: &Scene, rule: &Rule) -> u32 {
    let by_default = || match rule.basis {
        Basis::Limit(_) => 3,
        Basis::Peers => (240 / scene.step()).clamp(4, 16) as u32,
        // A series that never moves gives no measure of a blip.
        Basis::History if rule.side == Side::High && scene.usual_move(0) == Some(0.0) => 3,
        Basis::History | Basis::Growth => 1,
    };
    rule.hold.unwrap_or_else(by_default).max(1)
}

/// What is remembered of an episode, also after it has closed.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Outline {
    pub rule: usize,
    pub started_at: Seconds,
    pub opened_at: Option<Seconds>,
    pub last_held_at: Seconds,
    /// The newest step at which it was pending or open.
    pub until: Seconds,
    /// The step that was furthest from normal.
    pub worst: Finding,
    pub change: Change,
    pub accepted: bool,
}

impl Outline {
    pub fn is_open_at(&self, at: Seconds) -> bool {
        self.opened_at.is_some_and(|opened| (opened..=self.until).contains(&at))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Track {
    pub outline: Outline,
    first: Finding,
    /// How far the level before the episode was from the typical one, if that was known.
    offset: Option<f64>,
    last_value_at: Seconds,
    held_steps: u32,
    /// Steps in a row that were clearly normal.
    clear_steps: i64,
    /// Steps in a row in which a usual episode was unlike its pattern.
    unlike_steps: u32,
    /// The baseline that shows the episode to be usual.
    precedent: Option<Baseline>,
    confidence: Confidence,
    comparisons: [Comparison; 5],
    days_back: i64,
}

/// One rule on one scene.
pub(crate) struct Turn<'a> {
    pub scene: &'a Scene<'a>,
    pub rule: &'a Rule,
    pub verdict: Verdict,
    /// The rule that the absolute comparison shows.
    pub limit: Option<&'a Rule>,
}

impl Track {
    pub fn start(index: usize, turn: &Turn, finding: Finding) -> Option<Self> {
        let Turn { scene, rule, .. } = turn;
        let (change, precedent) = pattern::change(scene, rule, &finding, false);
        if rule.basis == Basis::History && change == Change::Same {
            return None;
        }
        let at = scene.at;
        let from_before = matches!(finding.shape, Shape::Jump | Shape::Ramp { .. });
        let mut track = Self {
            outline: Outline {
                rule: index,
                started_at: at,
                opened_at: None,
                last_held_at: at,
                until: at,
                worst: finding,
                change,
                accepted: false,
            },
            first: finding,
            offset: scene.outlook.typical.map(|band| if from_before { finding.expected - band.mean } else { 0.0 }),
            last_value_at: at,
            held_steps: 0,
            clear_steps: 0,
            unlike_steps: 0,
            precedent,
            confidence: Confidence::Low,
            comparisons: [crate::scene::unknown(Baseline::Unknown); 5],
            days_back: 1,
        };
        track.note_worst(turn, finding);
        track.count_held(turn, &finding);
        Some(track)
    }

    /// Takes the next step, and says whether the track goes on.
    pub fn advance(&mut self, turn: &Turn) -> bool {
        let Turn { scene, rule, .. } = turn;
        let is_open = self.outline.opened_at.is_some();
        self.last_value_at = scene.at;
        let finding = self.measure(turn);
        let relaxed = rule.relaxed();
        let held = finding.filter(|finding| match (is_open, finding.shape) {
            (true, Shape::Limit) => finding.excess(rule.side) > -STAY_OPEN_NEAR_LIMIT * finding.expected.abs(),
            (true, _) => matches!(
                Finding { margin: STAY_OPEN_SHARE * finding.margin, ..*finding }.verdict(&relaxed),
                Verdict::Holds(_)
            ),
            (false, _) => matches!(finding.verdict(rule), Verdict::Holds(_)),
        });
        let Some(finding) = held else { return is_open && self.outlasts(turn, finding) };
        self.revise(turn, finding);
        self.count_held(turn, &finding);
        // A level that is still growing is no new normal.
        let trend = scene.outlook.trends[rule.side.pick(0, 1)];
        let grows = trend.is_some_and(|trend| rule.side.excess(trend.to, trend.from) > GROWTH_SHARE * trend.from.abs());
        let is_level = rule.basis == Basis::History && !grows;
        self.outline.accepted = is_level && scene.at - self.outline.started_at >= ACCEPT_AFTER;
        true
    }

    /// Takes a step at which the subject has no value, and says whether the track goes on.
    pub fn wait(&mut self, step: Seconds, at: Seconds) -> bool {
        // A pending episode survives one missed scrape.
        let patience = if self.outline.opened_at.is_some() { CLOSE_AFTER } else { 2 };

        let goes_on = !self.outline.accepted && at - self.last_value_at < patience * step;
        if goes_on {
            self.outline.until = at;
        }
        goes_on
    }

    /// The step as this episode sees it. A jump soon becomes the recent level, so a history episode is measured from
    /// the level before it, moved along with the daily cycle: it never enters its own baseline.
    fn measure(&self, turn: &Turn) -> Option<Finding> {
        let Turn { scene, rule, verdict, .. } = turn;
        let fresh = match *verdict {
            Verdict::Within(finding) | Verdict::Slight(finding) | Verdict::Holds(finding) => Some(finding),
            Verdict::Unchecked(_) | Verdict::NoTrend => None,
        };
        if rule.basis != Basis::History {
            return fresh;
        }
        let holds = fresh.filter(|_| matches!(verdict, Verdict::Holds(_)));
        if self.first.shape == Shape::MissingPeak {
            return holds;
        }
        let mut own = Finding { value: scene.value, ..self.first };
        if let Some((band, offset)) = scene.outlook.typical.zip(self.offset)
            && !self.outline.change.is_usual()
            && !matches!(own.shape, Shape::Record { .. })
        {
            own.expected = band.mean + rule.side.outer(offset, 0.0);
            // A fall to a fraction of the usual is a smaller distance at night.
            if own.expected.abs() < self.first.expected.abs() {
                own.margin *= (own.expected / self.first.expected).abs().max(0.25);
            }
        }
        Some(own).filter(|own| own.excess(rule.side) > own.margin).or(holds).or(Some(own))
    }

    fn outlasts(&mut self, turn: &Turn, finding: Option<Finding>) -> bool {
        let Turn { scene, rule, .. } = turn;
        let hovering = match finding {
            Some(finding) if finding.shape == Shape::Limit => {
                finding.excess(rule.side) > -HOVERING_NEAR_LIMIT * finding.expected.abs()
            }
            Some(finding) => {
                // The threshold may be one of the rule's floors, so the step that first held stands in for it, within reason.
                let threshold = self.first.excess(rule.side).min(finding.margin.max(0.5 * finding.expected.abs()));
                finding.excess(rule.side) > HOVERING_SHARE * threshold
            }
            None => false,
        };
        let paused = rule.basis == Basis::Growth && rule.side.excess(scene.value, self.first.value) >= 0.0;
        self.clear_steps = if hovering || paused { 0 } else { self.clear_steps + 1 };
        let longest = if paused { GROWTH_PAUSE } else { CLOSE_HOVERING_AFTER * scene.step() };
        let goes_on = self.clear_steps < CLOSE_AFTER && scene.at - self.outline.last_held_at < longest;
        if goes_on {
            self.outline.until = scene.at;
        }
        goes_on
    }

    /// Brings the change, and the worst step, up to date.
    fn revise(&mut self, turn: &Turn, mut finding: Finding) {
        let Turn { scene, rule, .. } = turn;
        let before = self.outline.change;
        let is_open = self.outline.opened_at.is_some();
        // An incident stays one while it fades, until it has lasted long enough to be the pattern.
        let settled = is_open && !before.is_usual() && before != Change::Unknown;
        if !settled || scene.at - self.outline.started_at >= ACCEPT_AFTER && rule.basis != Basis::History {
            let (change, precedent) = pattern::change(scene, rule, &finding, before.is_usual());
            let turns = before.is_usual() && !change.is_usual();
            self.unlike_steps = if turns { self.unlike_steps + 1 } else { 0 };
            let keeps_word = before.is_usual() && change.is_usual();
            if !keeps_word && (!turns || !is_open || self.unlike_steps >= UNLIKE_STEPS) {
                (self.outline.change, self.precedent) = (change, precedent);
            }
        }
        let changed = self.outline.change.is_usual() != before.is_usual();
        if changed
            && before.is_usual()
            && rule.basis == Basis::History
            && let Some(band) = scene.outlook.typical
        {
            // It has outgrown or outlasted its pattern, which is now what it must be compared with.
            let expected = if rule.side.excess(finding.value, band.mean) > 0.0 { band.mean } else { finding.expected };
            finding = Finding { shape: Shape::Level, baseline: Baseline::PreviousDay, expected, ..finding };
            (self.first, self.offset) = (finding, Some(0.0));
        }
        if changed || finding.excess(rule.side) > self.outline.worst.excess(rule.side) {
            self.note_worst(turn, finding);
        }
    }

    fn note_worst(&mut self, turn: &Turn, finding: Finding) {
        let usual = self.outline.change.is_usual();
        self.outline.worst = finding;
        self.comparisons = turn.scene.comparisons(turn.limit, usual);
        self.days_back = turn.scene.previous(1, usual).map_or(1, |(back, _)| back);
    }

    fn count_held(&mut self, turn: &Turn, finding: &Finding) {
        let at = turn.scene.at;
        self.held_steps = self.held_steps.saturating_add(1);
        (self.outline.last_held_at, self.outline.until, self.clear_steps) = (at, at, 0);
        if self.outline.opened_at.is_none() && self.held_steps >= hold(turn.scene, turn.rule) {
            self.outline.opened_at = Some(at);
        }
        let known = self.outline.change != Change::Unknown;
        let confidence = match finding.shape {
            Shape::Limit => Confidence::High,
            Shape::Peers { others: 1 } => Confidence::Low,
            Shape::Peers { others } if others > 2 || known => Confidence::High,
            _ if finding.baseline == Baseline::Unknown => Confidence::Low,
            _ if known && self.held_steps >= 3 && turn.scene.outlook.typical.is_some() => Confidence::High,
            _ => Confidence::Medium,
        };
        self.confidence = self.confidence.max(confidence);
    }

    /// Whether this step should be kept out of the baselines.
    pub fn is_incident(&self, rule: &Rule, at: Seconds) -> bool {
        let Outline { change, opened_at, started_at, last_held_at, .. } = self.outline;
        let unusual = match rule.basis {
            Basis::History => !change.is_usual(),
            // Without history, a value past a limit or apart from its peers may always have been so.
            Basis::Limit(_) | Basis::Peers => !change.is_usual() && change != Change::Unknown,
            Basis::Growth => false,
        };
        unusual && opened_at.is_some() && last_held_at == at && at - started_at < ACCEPT_AFTER
    }

    pub fn episode(&self, subject: &Arc<str>) -> Option<Episode> {
        let Outline { rule, started_at, opened_at, last_held_at, worst, change, accepted, .. } = self.outline;
        let against_history = !matches!(worst.shape, Shape::Limit | Shape::Peers { .. });
        Some(Episode {
            rule,
            opened_at: opened_at?,
            subject: subject.clone(),
            started_at,
            last_held_at,
            baseline: self.precedent.filter(|_| against_history).unwrap_or(worst.baseline),
            expected: if against_history { tidy(worst.expected) } else { worst.expected },
            shape: worst.shape,
            change,
            confidence: self.confidence,
            value: worst.value,
            comparisons: self.comparisons,
            days_back: self.days_back,
            accepted,
        })
    }
}
