//! Times as a request gives them. Only the daemon knows the zone of one that names none, so it reads them.

use serde::{Deserialize, Serialize};
use sigtag_proto::{Timestamp, Window};
use sigtag_tagger::report::ReportScope;
use sigtag_tagger::{Settings, Snapshot};

use super::ApiError;
use crate::query::Time;

/// `name` is the field that held the time.
pub fn read_time(name: &str, given: Option<Time>, settings: &Settings) -> Result<Option<Timestamp>, ApiError> {
    let advice = "write it like 2026-05-21T10:04:00Z, and in a URL write + as %2B";
    let read = given.map(|time| time.read(settings)).transpose();
    read.map_err(|error| ApiError::invalid(format!("{name}: {error}; {advice}")))
}

/// A window of which either end may be left out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Span {
    #[serde(alias = "from")]
    pub start: Option<Time>,
    #[serde(alias = "to")]
    pub end: Option<Time>,
}

impl From<Window> for Span {
    fn from(window: Window) -> Self {
        Self::between(Some(window.start), Some(window.end))
    }
}

impl Span {
    pub fn between(start: Option<impl Into<Time>>, end: Option<impl Into<Time>>) -> Self {
        Self { start: start.map(Into::into), end: end.map(Into::into) }
    }

    pub fn is_empty(&self) -> bool {
        self.start.is_none() && self.end.is_none()
    }

    /// Gives a span that has only a start the end `now`.
    pub fn or_until(mut self, now: Timestamp) -> Self {
        if self.start.is_some() {
            self.end.get_or_insert(now.into());
        }
        self
    }

    pub(super) fn read(self, settings: &Settings) -> Result<(Option<Timestamp>, Option<Timestamp>), ApiError> {
        Ok((read_time("start", self.start, settings)?, read_time("end", self.end, settings)?))
    }

    /// Fills in what is left out from the window of the cluster's present report.
    pub fn window(self, cluster: &Snapshot) -> Result<Window, ApiError> {
        let present = ReportScope::present(cluster).window;
        match self.read(cluster.settings())? {
            (None, None) => Ok(present),
            (Some(start), end) => Ok(Window::new(start, end.unwrap_or(present.end.max(start)))),
            (None, Some(_)) => Err(ApiError::invalid("give a start that is before the end")),
        }
    }
}
