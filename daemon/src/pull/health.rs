//! How pulls ended: told to the engine as tool status, written to the log, and turned into pauses.

use std::collections::BTreeMap;
use std::time::Duration;

use sigtag_proto::Millis;
use sigtag_proto::record::{Record, ToolStatus};
use sigtag_proto::sink::Origin;
use sigtag_proto::vocabulary::{Outcome, Source};

use super::client::RequestError;
use crate::ingest::{Ingest, Unavailable};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
/// Shorter than the time after which the engine forgets a trouble that is not repeated.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);

/// Why a poller could not go on.
#[derive(Debug, thiserror::Error)]
pub enum PollError {
    #[error(transparent)]
    Pull(#[from] RequestError),
    #[error(transparent)]
    Ingest(#[from] Unavailable),
}

#[derive(Debug, Clone, PartialEq)]
pub struct PollOutcome {
    pub outcome: Outcome,
    pub code: Option<u16>,
    pub detail: String,
}

impl PollOutcome {
    pub const OK: Self = Self { outcome: Outcome::Ok, code: None, detail: String::new() };

    pub fn new(outcome: Outcome, detail: impl Into<String>) -> Self {
        Self { outcome, code: None, detail: detail.into() }
    }

    pub fn of(outcome: Outcome, failure: &RequestError) -> Self {
        Self { outcome, code: failure.code, detail: failure.detail.clone() }
    }

    /// Keeps the first trouble.
    pub fn and(self, next: Self) -> Self {
        if self.outcome == Outcome::Ok { next } else { self }
    }
}

/// One tool's word on one source, for each cluster.
pub struct Health {
    tool: String,
    source: Source,
    ingest: Ingest,
    told: BTreeMap<String, (Millis, Outcome)>,
}

impl Health {
    pub fn new(tool: &str, source: Source, ingest: Ingest) -> Self {
        Self { tool: tool.into(), source, ingest, told: BTreeMap::new() }
    }

    /// Tells of a change at once, and of a lasting trouble once a step. `at` is the end of the step that is due.
    pub fn tell(&mut self, cluster: &str, at: Millis, ending: PollOutcome) -> Result<(), Unavailable> {
        let PollOutcome { outcome, code, detail } = ending;
        let before = self.told.get(cluster).copied();
        match before.filter(|(_, told)| *told == outcome) {
            Some((told_at, _)) if outcome == Outcome::Ok || told_at == at => return Ok(()),
            Some(_) => {}
            None if outcome != Outcome::Ok => tracing::warn!(tool = self.tool, cluster, "pull {outcome}: {detail}"),
            None if before.is_some() => tracing::info!(tool = self.tool, cluster, "pulling works again"),
            None => {}
        }
        let status = ToolStatus { tool: self.tool.clone(), source: self.source, outcome, code, detail };
        let origin = Origin { cluster: Some(cluster.into()), ..Origin::default() };
        let record = move |_: &mut _, sink: &mut dyn sigtag_proto::sink::Sink| {
            sink.record(&Origin::default(), at, Record::ToolStatus(status));
            Ok(())
        };
        self.ingest.decode(origin, record).wait()?;
        self.told.insert(cluster.into(), (at, outcome));
        Ok(())
    }

    /// Withdraws the troubles of all other clusters than these.
    pub fn clear_all_but(&mut self, clusters: &[String], at: Millis) -> Result<(), Unavailable> {
        let others: Vec<_> = self.told.keys().filter(|told| !clusters.contains(told)).cloned().collect();
        others.iter().try_for_each(|cluster| self.tell(cluster, at, PollOutcome::OK))
    }

    /// Withdraws a trouble, if one was told.
    pub fn clear(&mut self, cluster: &str, at: Millis) -> Result<(), Unavailable> {
        if self.told.contains_key(cluster) { self.tell(cluster, at, PollOutcome::OK) } else { Ok(()) }
    }
}

/// Pauses that double with each failure in a row.
#[derive(Default)]
pub struct Backoff(Option<Duration>);

impl Backoff {
    /// How long to wait after a round that went as `outcome` says, or `None` once sigtag is stopping.
    pub fn after(&mut self, outcome: &Result<(), PollError>, usual: Duration) -> Option<Duration> {
        let asked = match outcome {
            Err(PollError::Ingest(Unavailable::Stopping)) => return None,
            Err(PollError::Ingest(Unavailable::Journal(_))) => None,
            Err(PollError::Pull(failure)) => failure.retry_after,
            Ok(()) => {
                self.0 = None;
                return Some(usual);
            }
        };
        let pause = self.0.map_or(FIRST_PAUSE, |last| LONGEST_PAUSE.min(last * 2));
        self.0 = Some(pause);
        Some(pause.max(asked.unwrap_or_default().min(LONGEST_RETRY_AFTER)))
    }
}

/// Runs `round` until sigtag stops, `interval` apart while it succeeds.
pub fn repeat(interval: Duration, mut round: impl FnMut() -> Result<(), PollError>) {
    let mut backoff = Backoff::default();
    while let Some(pause) = backoff.after(&round(), interval) {
        std::thread::sleep(pause);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pull::client::RetryClass;

    #[test]
    fn pauses_double_to_a_limit_heed_the_server_and_end_with_a_success() {
        let failed = |seconds: Option<u64>| {
            Err(RequestError { retry_after: seconds.map(Duration::from_secs), ..RequestError::new(RetryClass::Load, "") }.into())
        };
        let mut backoff = Backoff::default();
        let mut pause = |outcome| backoff.after(&outcome, Duration::from_secs(10)).map(|pause| pause.as_secs());
        assert_eq!([(); 9].map(|()| pause(failed(None)).unwrap()), [1, 2, 4, 8, 16, 32, 64, 120, 120]);
        let rest = [Ok(()), failed(Some(30)), failed(Some(99_999)), Err(Unavailable::Stopping.into())];
        assert_eq!(rest.map(pause), [Some(10), Some(30), Some(600), None]);
    }
}
