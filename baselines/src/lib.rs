//! Rolling history and the statistics that judge a value against it. Nothing here knows TiDB or tags.

mod calendar;
mod rule;
mod verdict;
mod watch;

pub use calendar::Calendar;
pub use rule::{Basis, Rule, Side};
pub use verdict::{Baseline, Change, Comparison, Confidence, Episode, Explanation, Reading, RuleExplanation};
pub use watch::Watch;

/// Seconds since the Unix epoch, or a span of them.
pub type Seconds = i64;
