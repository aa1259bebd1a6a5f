//! Explains one step with the code that judged it.

use serde::Serialize;
use sigtag_proto::{Comparison, Timestamp};

use crate::calendar::Calendar;
use crate::detector::SignalDetector;
use crate::judge::judge;
use crate::past_steps::PastStepEvaluator;
use crate::rule::{Rule, first_limit};
use crate::sentence;
use crate::time::Seconds;

/// Why each rule did or did not hold for one subject at one step.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Explanation {
    /// The step that was judged.
    pub at: Timestamp,
    /// `None` if the subject was absent, NaN if it was present and undefined.
    pub value: Option<f64>,
    pub comparisons: [Comparison; 5],
    /// One for each rule, in the rules' order.
    pub rules: Vec<RuleExplanation>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RuleExplanation {
    /// Whether an episode of this rule was open at the step.
    pub open: bool,
    pub sentence: String,
}

impl SignalDetector {
    /// Why each rule did or did not hold at the step that contains `at`, or at the latest step if `at` is later.
    /// `None` for an unknown subject, or a time before its history.
    pub fn explain(&self, calendar: &Calendar, rules: &[Rule], subject: &str, at: Timestamp) -> Option<Explanation> {
        let series = self.series_of(subject)?;
        let (oldest, _) = *series.points(calendar, Seconds::MIN, Seconds::MAX).first()?;
        let at = at.seconds().min(self.latest.max(series.recent.end())?);
        if at <= oldest - calendar.slot_length() {
            return None;
        }
        let at = calendar.step_end(at);
        let value = series.value_at(calendar, at);
        let mut evaluator = PastStepEvaluator::new(self, calendar, series, rules);
        Some(evaluator.visit(at, value.unwrap_or(f64::NAN), series.deltas_at(calendar, at), |context| {
            let explain_rule = |(index, rule): (usize, &Rule)| {
                let episode = series.summaries().find(|summary| summary.rule == index && summary.is_open_at(at));
                let sentence = match (episode, value) {
                    (Some(episode), _) => sentence::open(episode, at),
                    (None, None) => "not checked: there was no reading".into(),
                    (None, Some(value)) if value.is_nan() => "not checked: the reading was undefined".into(),
                    (None, Some(_)) => {
                        let verdict = judge(context, rule, series.level_to_regain(context, rules, rule));
                        sentence::not_open(context, rule, verdict, series.is_summarised(calendar, at))
                    }
                };
                RuleExplanation { open: episode.is_some(), sentence }
            };
            Explanation {
                at: Timestamp::from_seconds(at),
                value,
                comparisons: context.comparisons(first_limit(rules), series.is_usual_at(at)),
                rules: rules.iter().enumerate().map(explain_rule).collect(),
            }
        }))
    }
}
