//! Reads request bodies within a limit for each and a budget for all, so that overload costs no more memory.

use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, HttpBody};
use futures::StreamExt;
use serde::de::DeserializeOwned;
use sigtag_evidence::api::{ApiError, ErrorKind};
use sigtag_proto::Reason;

use super::room::{Room, Share};
use crate::telemetry;

const BUDGET_BYTES: usize = 128 << 20;
/// What a request costs besides its body.
const REQUEST_BYTES: usize = 16 << 10;
const JSON_BYTES: usize = 64 << 10;
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Budget {
    room: Room,
    body_bytes: usize,
}

/// A body, which counts against the budget for as long as it lives.
pub struct HeldBody {
    bytes: Bytes,
    _share: Share,
}

impl AsRef<[u8]> for HeldBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Budget {
    pub fn new(body_bytes: usize) -> Self {
        Self { room: Room::new(BUDGET_BYTES.max(body_bytes.saturating_mul(2))), body_bytes }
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
        let no_room = || {
            metrics::counter!("sigtag_overloaded_total").increment(1);
            ApiError::unavailable("too much input is waiting; send it again")
        };
        let (share, displaced) = self.room.begin(REQUEST_BYTES + announced, Instant::now());
        let take = |bytes| share.grow(bytes, Instant::now()).ok_or_else(no_room);
        let read = async {
            take(REQUEST_BYTES)?;
            let (mut chunks, mut joined) = (body.into_data_stream(), Vec::new());
            while let Some(chunk) = chunks.next().await {
                let chunk = chunk.map_err(|error| ApiError::invalid(format!("the body broke off: {error}")))?;
                if joined.len() + chunk.len() > limit {
                    return Err(too_large());
                }
                take(chunk.len())?;
                if announced > 0 && chunk.len() == announced {
                    return Ok(chunk);
                }
                joined.extend_from_slice(&chunk);
            }
            Ok(joined.into())
        };
        let bytes = tokio::select! {
            biased;
            bytes = read => bytes?,
            _ = displaced => return Err(no_room()),
            () = tokio::time::sleep(TIMEOUT) => return Err(ApiError::unavailable("the body took over 30 seconds; send it again")),
        };
        Ok(HeldBody { bytes, _share: share.finish().ok_or_else(no_room)? })
    }
}
