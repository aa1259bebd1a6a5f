//! Rolling history and the statistics that judge a value against it. Nothing here knows TiDB or tags.
//!
//! A [`SignalDetector`] holds one series for each subject of a signal. A series stores its `recent` steps and a `history` of
//! slots, from which come its `profile` (how it usually moves) and its `outlook` (what it usually does at this hour).
//! At each step these form a `scene`, on which `judge` gives each rule's verdict; a `track` turns verdicts into an
//! episode, and `pattern` says whether that episode is what the series always does. `review` rebuilds past scenes.

mod calendar;
mod departure;
mod detector;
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
mod time;
mod track;
mod verdict;

pub use calendar::Calendar;
pub use detector::SignalDetector;
pub use recorded::RecordedSeries;
pub use rule::{Basis, Rule, Side};
pub use verdict::{Episode, Explanation, Reading, RuleExplanation, Shape};

use time::{DAY, HOUR, Seconds};
