//! Rebuilds the scene of a past step from what is stored, to show and explain it with the code that judged it.

use sigtag_proto::Timestamp;

use crate::Seconds;
use crate::calendar::{Calendar, Lookback};
use crate::detector::SignalDetector;
use crate::judge::judge;
use crate::outlook::Outlook;
use crate::peers::Peers;
use crate::pulse::{Moves, Pulse};
use crate::rule::{Basis, Rule};
use crate::scene::Scene;
use crate::sentence;
use crate::series::{Series, Step, first_limit};
use crate::stats::tidy;
use crate::track::hold;
use crate::verdict::{Explanation, RuleExplanation};

impl Series {
    /// Whether the step is older than those kept exactly, so that only its slot's mean is left.
    fn is_summarised(&self, calendar: &Calendar, at: Seconds) -> bool {
        self.recent.start(calendar.step()).is_none_or(|start| at < start)
    }

    fn value_at(&self, calendar: &Calendar, at: Seconds) -> Option<f64> {
        if !self.is_summarised(calendar, at) {
            return self.recent.get(calendar.step(), at);
        }
        let slot = calendar.slot_of(at);
        self.history.get(slot).filter(|_| slot >= self.own_since).map(|slot| tidy(slot.mean))
    }

    /// What is held from `from` to `to` inclusive: slot means at the slots' ends, then the recent steps.
    pub(crate) fn points(&self, calendar: &Calendar, from: Seconds, to: Seconds) -> Vec<(Seconds, f64)> {
        let held = self.history.extent();
        let [first, last] = [from, to].map(|at| calendar.slot_of(at.max(Seconds::MIN + 1)));
        let ends = (held.start.max(first)..held.end.min(last + 1)).map(|slot| calendar.slot_end(slot));
        let old = ends.filter(|at| (from..=to).contains(at) && self.is_summarised(calendar, *at));
        let recent = self.recent.since(calendar.step(), from).take_while(|(at, _)| *at <= to);
        old.filter_map(|at| Some((at, self.value_at(calendar, at)?))).chain(recent).collect()
    }

    fn moves_at(&self, calendar: &Calendar, at: Seconds) -> Moves {
        let mut pulse = Pulse::default();
        let points = self.recent.points(calendar.step()).filter(|point| point.0 <= at && !point.1.is_nan());
        points.fold(Moves::default(), |_, (at, value)| pulse.push(calendar.step(), at, value))
    }

    /// Whether something is open at the step, and all of it is usual for that time.
    pub(crate) fn is_usual_at(&self, at: Seconds) -> bool {
        let open = || self.outlines().filter(|outline| outline.is_open_at(at));
        open().next().is_some() && open().all(|outline| outline.change.is_usual())
    }
}

/// Visits past steps of one series. Steps in rising order share most of the work.
pub(crate) struct Review<'a> {
    watch: &'a SignalDetector,
    calendar: &'a Calendar,
    pub series: &'a Series,
    rules: &'a [Rule],
    /// Those that may be its peers.
    pub others: &'a [Series],
    last: Option<(Lookback, Outlook)>,
}

impl<'a> Review<'a> {
    pub fn new(watch: &'a SignalDetector, calendar: &'a Calendar, subject: &str) -> Option<Self> {
        let series = &watch.series[watch.position(subject).ok()?];
        Some(Self { watch, calendar, series, rules: &[], others: &watch.series, last: None })
    }

    /// Starts from the outlook that judges the present, which saves measuring the history again for recent steps.
    pub fn resumed(self) -> Self {
        let live = self.series.outlook.clone();
        Self { last: live.map(|outlook| (self.watch.lookback(self.calendar, outlook.slot), outlook)), ..self }
    }

    pub fn visit<T>(&mut self, at: Seconds, value: f64, moves: Moves, look: impl FnOnce(&Scene) -> T) -> T {
        let (calendar, series) = (self.calendar, self.series);
        let slot = calendar.slot_of(at);
        let current = match self.last.take() {
            Some(last) if last.0.slot == slot => last,
            last => {
                let lookback = self.watch.lookback(calendar, slot);
                let outlook = Outlook::new(series.past(calendar, &lookback), last.map(|last| last.1), self.rules);
                (lookback, outlook)
            }
        };
        let (lookback, outlook) = &*self.last.insert(current);
        let others = self.others.iter().filter(|other| {
            other.group.is_some()
                && other.group == series.group
                && other.subject != series.subject
                && !other.is_filling(at)
        });
        let mut values: Vec<f64> =
            others.filter_map(|other| other.value_at(calendar, at)).filter(|value| !value.is_nan()).collect();
        values.sort_by(f64::total_cmp);
        let (peers, past) = (Peers::new(&values, None), series.past(calendar, lookback));
        look(&Scene { at, value, moves, peers, filling: series.is_filling(at), outlook, past, recent: &series.recent })
    }
}

impl SignalDetector {
    /// Why each rule did or did not hold at the step that contains `at`, or at the latest step if `at` is later.
    /// `None` for an unknown subject, or a time before its history.
    pub fn explain(&self, calendar: &Calendar, rules: &[Rule], subject: &str, at: Timestamp) -> Option<Explanation> {
        let mut review = Review { rules, ..Review::new(self, calendar, subject)? };
        let series = review.series;
        let oldest = series.points(calendar, Seconds::MIN, Seconds::MAX).first()?.0;
        let at = Some(at.seconds().min(self.latest.max(series.recent.end())?))
            .filter(|at| *at > oldest - calendar.slot_length())?;
        let at = at + (-at).rem_euclid(calendar.step());
        let value = series.value_at(calendar, at);
        let summarised = series.is_summarised(calendar, at);
        Some(review.visit(at, value.unwrap_or(f64::NAN), series.moves_at(calendar, at), |scene| {
            let step = Step { calendar, lookback: scene.past.lookback, rules, at };
            let explain_rule = |(index, rule): (usize, &Rule)| {
                let episode = series.outlines().find(|outline| outline.rule == index && outline.is_open_at(at));
                let sentence = match (episode, value) {
                    (Some(episode), _) => sentence::open(episode, at),
                    (None, None) => "not checked: there was no reading".into(),
                    (None, Some(value)) if value.is_nan() => "not checked: the reading was undefined".into(),
                    (None, Some(_)) => {
                        let origin = if rule.basis == Basis::History { series.origin(&step, rule) } else { None };
                        let reason = sentence::not_open(scene, rule, judge(scene, rule, origin), hold(scene, rule));
                        if summarised { sentence::from_summary(&reason) } else { format!("not open: {reason}") }
                    }
                };
                RuleExplanation { open: episode.is_some(), sentence }
            };
            let comparisons = scene.comparisons(first_limit(rules), series.is_usual_at(at));
            Explanation {
                at: Timestamp::from_seconds(at),
                value,
                comparisons,
                rules: rules.iter().enumerate().map(explain_rule).collect(),
            }
        }))
    }
}
