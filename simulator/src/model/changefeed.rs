//! A TiCDC changefeed: a backlog between the resolved timestamp and a sink of limited speed.

use super::Tick;
use crate::random::Random;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ChangefeedCauses {
    pub paused: bool,
    /// The most that the sink takes, as a multiple of what arrives.
    pub sink_limit: Option<f64>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Changefeed {
    pub name: &'static str,
    /// Whether it writes files to object storage rather than rows to a database.
    pub to_storage: bool,
    pub causes: ChangefeedCauses,
    pub resolved_lag: f64,
    pub checkpoint_lag: f64,
    /// Seconds of changes that are resolved and not yet written.
    pub backlog: f64,
    /// Rows per second into the sink.
    pub rows: f64,
    pub flush_time: f64,
}

impl Changefeed {
    pub fn new(name: &'static str, to_storage: bool) -> Self {
        Self { name, to_storage, ..Self::default() }
    }

    /// TiCDC's code for stopped or normal.
    pub fn status(&self) -> f64 {
        if self.causes.paused { 3.0 } else { 0.0 }
    }

    /// `upstream_lag` is that of the store furthest behind; `arriving` is in rows per second.
    pub fn step(&mut self, tick: Tick, upstream_lag: f64, arriving: f64, random: &mut Random) {
        let resolved_lag = upstream_lag + random.between(0.2, 0.8);
        let resolved = (tick.seconds + self.resolved_lag - resolved_lag).max(0.0);
        let speed = if self.causes.paused { 0.0 } else { self.causes.sink_limit.unwrap_or(8.0) * random.factor(0.05) };
        let written = (self.backlog + resolved).min(speed * tick.seconds);
        self.backlog += resolved - written;
        self.rows = arriving * written / tick.seconds;
        self.resolved_lag = resolved_lag;
        let (flush_interval, flush_time) = if self.to_storage { (5.0, 0.08) } else { (0.5, 0.006) };
        self.checkpoint_lag = resolved_lag + self.backlog + flush_interval * random.between(0.3, 1.0);
        self.flush_time = flush_time * random.factor(0.1) * if self.backlog > 1.0 { 3.0 } else { 1.0 };
    }
}
