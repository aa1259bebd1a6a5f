//! Where telemetry goes.

mod sink;
mod wire;

use sigtag_proto::{Labels, Millis, Origin};

pub use self::sink::SinkOutput;
pub use self::wire::{OwnedText, WireOutput};

pub trait Output {
    fn scrape(&mut self, scrape: &Scrape<'_>);
    fn text(&mut self, text: &Text<'_>);
}

/// Discards everything.
impl Output for () {
    fn scrape(&mut self, _: &Scrape<'_>) {}
    fn text(&mut self, _: &Text<'_>) {}
}

#[derive(Debug, Clone)]
pub struct Series {
    /// A hash of the labels, which name the cluster.
    pub key: u64,
    pub metric: Box<str>,
    pub labels: Labels,
}

/// One scrape of one target.
#[derive(Debug, Clone, Copy)]
pub struct Scrape<'a> {
    pub at: Millis,
    /// Every series that the target may show.
    pub series: &'a [Series],
    /// Equal for scrapes with equal `series`.
    pub layout: u64,
    /// An index into `series` and a value for those that it does show. The staleness marker ends a series.
    pub values: &'a [(u32, f64)],
}

impl<'a> Scrape<'a> {
    pub fn samples(&self) -> impl Iterator<Item = (&'a Series, f64)> + use<'a> {
        let series = self.series;
        self.values.iter().map(move |&(index, value)| (&series[index as usize], value))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stream {
    Log,
    /// RocksDB's own log.
    RocksDb,
    Stderr,
    SlowLog,
    TopSql,
    Events,
    ToolStatus,
}

impl Stream {
    /// JSON names its own cluster and instance. For the other streams only the origin does.
    pub fn is_json(self) -> bool {
        matches!(self, Self::TopSql | Self::Events | Self::ToolStatus)
    }
}

/// A log line, a whole slow-log entry or crash report, or a JSON object, without a final line break.
#[derive(Debug, Clone, Copy)]
pub struct Text<'a> {
    pub at: Millis,
    pub origin: &'a Origin,
    pub stream: Stream,
    pub text: &'a str,
}
