//! Loki's `query_range`, read oldest first.
//!
//! Loki pages by time alone, and a full page may end among lines of one timestamp. So the lines of a full page's last
//! timestamp are left to the next page, which begins there.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sigtag_proto::Outcome;

use super::client::{Client, RequestError, RetryClass};
use super::records::{Nanos, Page, Protocol};
use super::status::PollOutcome;

const PAGE: usize = 2000;
/// What is asked for when one timestamp fills a page. The first is Loki's default limit.
const LARGER_PAGES: [usize; 2] = [5000, 50_000];

pub struct Loki {
    pub path: String,
    pub query: String,
}

#[derive(Deserialize)]
struct LokiResponse {
    data: Data,
    #[serde(default)]
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Data {
    #[serde(alias = "result")]
    streams: Option<Vec<Stream>>,
}

#[derive(Deserialize, Serialize)]
struct Stream {
    stream: Box<RawValue>,
    values: Vec<Box<RawValue>>,
}

/// A page of lines, and the time of each, stream by stream.
struct Lines {
    streams: Vec<Stream>,
    times: Vec<Nanos>,
    outcome: PollOutcome,
}

fn time_of(entry: &RawValue) -> Option<Nanos> {
    entry.get().split('"').nth(1)?.parse().ok()
}

impl Loki {
    fn ask(&self, client: &Client, from: Nanos, to: Nanos, limit: usize) -> Result<Lines, RequestError> {
        let (start, end, limit) = (from.to_string(), to.to_string(), limit.to_string());
        let parameters =
            [("query", &*self.query), ("start", &start), ("end", &end), ("limit", &limit), ("direction", "forward")];
        let answer: LokiResponse =
            serde_json::from_slice(&client.get(&self.path, &parameters)?).map_err(|error| client.unreadable(error))?;
        let streams = answer.data.streams.unwrap_or_default();
        let times = streams.iter().flat_map(|stream| &stream.values).map(|entry| time_of(entry)).collect::<Option<_>>();
        let warning = answer.warnings.and_then(|warnings| warnings.into_iter().next());
        Ok(Lines {
            times: times.ok_or_else(|| client.unreadable("a line has no time in nanoseconds"))?,
            streams,
            outcome: warning
                .map_or(PollOutcome::OK, |warning| PollOutcome::new(Outcome::Partial, client.quote(&warning))),
        })
    }

    /// The lines of the one timestamp that filled `lines`.
    fn lines_at(&self, client: &Client, at: Nanos, mut lines: Lines) -> Result<Lines, RequestError> {
        for limit in LARGER_PAGES {
            match self.ask(client, at, at + 1, limit) {
                Ok(all) if all.times.len() < limit => return Ok(all),
                Ok(more) => lines = more,
                Err(failure) if failure.retry == RetryClass::Request => break,
                Err(failure) => return Err(failure),
            }
        }
        let detail = format!("over {} lines share one timestamp, and Loki gives no more at once", lines.times.len());
        Ok(Lines { outcome: PollOutcome::new(Outcome::Partial, detail), ..lines })
    }
}

impl Protocol for Loki {
    fn read(&self, client: &Client, from: Nanos, to: Nanos) -> Result<Page, RequestError> {
        let mut lines = self.ask(client, from, to, PAGE)?;
        let next = match lines.times.iter().max() {
            _ if lines.times.len() < PAGE => to,
            Some(&last) if last > from => last.min(to),
            _ => {
                lines = self.lines_at(client, from, lines)?;
                from + 1
            }
        };
        for stream in &mut lines.streams {
            stream.values.retain(|entry| time_of(entry).is_some_and(|at| (from..next).contains(&at)));
        }
        let streams = serde_json::to_string(&lines.streams).map_err(|error| client.unreadable(error))?;
        Ok(Page { documents: vec![format!("{{\"streams\":{streams}}}").into()], next, outcome: lines.outcome })
    }
}
