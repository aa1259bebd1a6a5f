//! Loki's `query_range`, read oldest first.
//!
//! Loki pages by time alone, and a full page may end among lines of one timestamp. So the lines of a full page's last
//! timestamp are left to the next page, which begins there.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::client::{Client, RequestError, RetryClass};
use super::records::{Nanos, Page, Protocol};
use super::status::PollOutcome;

const PAGE: usize = 2000;
/// What is asked for when one timestamp fills a page. The first is Loki's default limit.
const LARGER_PAGES: [usize; 2] = [5000, 50_000];

#[derive(Deserialize)]
struct LokiResponse {
    data: Data,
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

pub fn protocol(path: String, query: String) -> Protocol {
    Box::new(move |client, span| {
        let ask = |from, to, limit| ask(client, &path, &query, from..to, limit);
        let mut lines = ask(span.start, span.end, PAGE)?;
        let next = match lines.times.iter().max() {
            _ if lines.times.len() < PAGE => span.end,
            Some(&last) if last > span.start => last.min(span.end),
            _ => {
                lines = whole_instant(lines, |limit| ask(span.start, span.start + 1, limit))?;
                span.start + 1
            }
        };
        for stream in &mut lines.streams {
            stream.values.retain(|entry| time_of(entry).is_some_and(|at| (span.start..next).contains(&at)));
        }
        let streams = serde_json::to_string(&lines.streams).map_err(|error| client.unreadable(error))?;
        let documents = vec![format!(r#"{{"streams":{streams}}}"#).into()];
        Ok(Page { documents, next, outcome: lines.outcome, overlaps: false })
    })
}

fn ask(client: &Client, path: &str, query: &str, span: Range<Nanos>, limit: usize) -> Result<Lines, RequestError> {
    let (start, end, limit) = (span.start.to_string(), span.end.to_string(), limit.to_string());
    let parameters = [("query", query), ("start", &start), ("end", &end), ("limit", &limit), ("direction", "forward")];
    let answer: LokiResponse = client.get_json(path, &parameters)?;
    let streams = answer.data.streams.unwrap_or_default();
    let times = streams.iter().flat_map(|stream| &stream.values).map(|entry| time_of(entry)).collect::<Option<_>>();
    let times = times.ok_or_else(|| client.unreadable("a line has no time in nanoseconds"))?;
    let warning = answer.warnings.iter().flatten().next();
    let outcome = warning.map_or(PollOutcome::OK, |warning| PollOutcome::partial(client.quote(warning)));
    Ok(Lines { streams, times, outcome })
}

/// Asks with ever higher limits for the lines of the one timestamp that filled `lines`.
fn whole_instant(mut lines: Lines, ask: impl Fn(usize) -> Result<Lines, RequestError>) -> Result<Lines, RequestError> {
    for limit in LARGER_PAGES {
        match ask(limit) {
            Ok(all) if all.times.len() < limit => return Ok(all),
            Ok(more) => lines = more,
            Err(failure) if failure.retry == RetryClass::Request => break,
            Err(failure) => return Err(failure),
        }
    }
    let detail = format!("over {} lines share one timestamp, and Loki gives no more at once", lines.times.len());
    Ok(Lines { outcome: PollOutcome::partial(detail), ..lines })
}
