//! Rolling history and the statistics that judge a value against it. Nothing here knows TiDB or tags.
//!
//! A [`Watch`] holds one series for each subject of a signal. A series stores its `recent` steps and a `history` of
//! slots, from which come its `profile` (how it usually moves) and its `outlook` (what it usually does at this hour).
//! At each step these form a `scene`, on which `judge` gives each rule's verdict; a `track` turns verdicts into an
//! episode, and `pattern` says whether that episode is what the series always does. `review` rebuilds past scenes.

mod calendar;
mod departure;
mod finding;
mod growth;
mod history;
mod judge;
mod outlook;
mod pattern;
mod peers;
mod profile;
mod pulse;
mod recent;
mod recorded;
mod review;
mod rule;
mod scene;
mod sentence;
mod series;
mod stats;
mod tables;
mod track;
mod verdict;
mod watch;

pub use calendar::Calendar;
pub use recorded::Recorded;
pub use rule::{Basis, Rule, Side};
pub use verdict::{Baseline, Change, Comparison, Confidence, Episode, Explanation, Reading, RuleExplanation, Shape};
pub use watch::Watch;

/// Seconds since the Unix epoch, or a span of them.
pub type Seconds = i64;

const HOUR: Seconds = 3600;
const DAY: Seconds = 24 * HOUR;
