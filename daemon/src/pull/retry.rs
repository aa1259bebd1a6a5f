//! Why a poll fails, and how long to pause before the next.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use super::client::RequestError;
use crate::ingest::Unavailable;

/// From one second to one minute. Jitter lengthens each pause by up to as much again, so that the pollers of a server
/// that comes back do not all ask at once.
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(1))
    .with_max_delay(Duration::from_secs(60))
    .with_jitter()
    .without_max_times();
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

/// Pauses that double with each failure in a row.
#[derive(Default)]
pub struct Backoff(Option<ExponentialBackoff>);

impl Backoff {
    /// How long to wait after a round that went as `result` says, or `None` once sigtag is stopping.
    pub fn after(&mut self, result: &Result<(), PollError>, usual: Duration) -> Option<Duration> {
        let asked = match result {
            Err(PollError::Ingest(Unavailable::Stopping)) => return None,
            Err(PollError::Ingest(Unavailable::Journal(_))) => None,
            Err(PollError::Pull(failure)) => failure.retry_after,
            Ok(()) => {
                self.0 = None;
                return Some(usual);
            }
        };
        let pause = self.0.get_or_insert_with(|| PAUSES.build()).next()?;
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
            let retry_after = seconds.map(Duration::from_secs);
            Err(RequestError { retry_after, ..RequestError::new(RetryClass::Load, "") }.into())
        };
        let mut backoff = Backoff::default();
        let mut pause = |result| backoff.after(&result, Duration::from_secs(10)).map(|pause| pause.as_secs());
        for least in [1, 2, 4, 8, 16, 32, 60, 60, 60] {
            assert!((least..=2 * least).contains(&pause(failed(None)).unwrap()), "{least}");
        }
        let rest = [Ok(()), failed(Some(30)), failed(Some(99_999)), Err(Unavailable::Stopping.into())];
        assert_eq!(rest.map(pause), [Some(10), Some(30), Some(600), None]);
    }
}
