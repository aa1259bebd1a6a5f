//! Reads request bodies within a limit for each and a budget for all, so that overload costs no more memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use futures::StreamExt;
use serde::de::DeserializeOwned;
use sigtag_evidence::api::{ApiError, ErrorKind};
use sigtag_proto::Reason;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::telemetry;

const BUDGET_BYTES: usize = 128 << 20;
/// What a request costs besides its body.
const REQUEST_BYTES: usize = 16 << 10;
const JSON_BYTES: usize = 64 << 10;
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Budget {
    free: Arc<Semaphore>,
    body_bytes: usize,
}

/// A body, which counts against the budget for as long as it lives.
pub struct HeldBody {
    bytes: Bytes,
    _share: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for HeldBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Budget {
    pub fn new(body_bytes: usize) -> Self {
        let total = BUDGET_BYTES.max(body_bytes.saturating_mul(2)).min(Semaphore::MAX_PERMITS);
        Self { free: Arc::new(Semaphore::new(total)), body_bytes }
    }

    pub async fn telemetry(&self, body: Body) -> Result<HeldBody, ApiError> {
        self.read(body, self.body_bytes, "the limit body_bytes").await
    }

    pub async fn text(&self, body: Body) -> Result<String, ApiError> {
        let body = self.read(body, JSON_BYTES, "the limit for this path").await?;
        String::from_utf8(body.as_ref().into()).map_err(|_| ApiError::invalid("send the body as UTF-8"))
    }

    /// `example` shows the sender what was expected.
    pub async fn json<T: DeserializeOwned>(&self, body: Body, example: &str) -> Result<T, ApiError> {
        let body = self.read(body, JSON_BYTES, "the limit for this path").await?;
        serde_json::from_slice(body.as_ref())
            .map_err(|error| ApiError::invalid(format!("{error}; send JSON like {example}")))
    }

    pub async fn read(&self, body: Body, limit: usize, limit_name: &str) -> Result<HeldBody, ApiError> {
        let too_large = || {
            telemetry::dropped(Reason::OverLimit, 1);
            let message = format!("the body is over {limit_name}, {limit} bytes: send less at a time");
            ApiError::new(ErrorKind::TooLarge, message)
        };
        let announced = body.size_hint().lower() as usize;
        if announced > limit {
            return Err(too_large());
        }
        let read = async {
            // Taking an announced size at once keeps many half-read bodies from refusing each other.
            let mut share = self.take(REQUEST_BYTES + announced)?;
            let (mut chunks, mut joined) = (body.into_data_stream(), Vec::new());
            while let Some(chunk) = chunks.next().await {
                let chunk = chunk.map_err(|error| ApiError::invalid(format!("the body broke off: {error}")))?;
                if chunk.len() == announced {
                    return Ok(HeldBody { bytes: chunk, _share: share });
                }
                if joined.len() + chunk.len() > limit {
                    return Err(too_large());
                }
                if announced == 0 {
                    share.merge(self.take(chunk.len())?);
                }
                joined.reserve(announced.saturating_sub(joined.len()));
                joined.extend_from_slice(&chunk);
            }
            Ok(HeldBody { bytes: joined.into(), _share: share })
        };
        let too_slow = |_| ApiError::unavailable("the body took over 30 seconds; send it again");
        tokio::time::timeout(TIMEOUT, read).await.map_err(too_slow)?
    }

    fn take(&self, bytes: usize) -> Result<OwnedSemaphorePermit, ApiError> {
        self.free.clone().try_acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX)).map_err(|_| {
            metrics::counter!("sigtag_overloaded_total").increment(1);
            ApiError::unavailable("too much input is waiting; send it again")
        })
    }
}
