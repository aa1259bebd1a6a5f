//! Answers of Prometheus's query API, from a server or saved in a file.

use sigtag_proto::{
    Collected, Labels, LogLine, Millis, NAME_LABEL, Origin, Outcome, Payload, Reason, Rejection, SeriesSlot, Sink,
    Source, ToolStatus,
};

use super::{Counts, Identity, Output, Pairs, bad_time, bad_value, float, series};
use crate::json::Cursor;
use crate::limits::Limits;
use crate::time;

/// A server may warn once per series. The first few say what is wrong.
const KEPT_WARNINGS: usize = 8;

/// What an answer says about itself.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Status {
    /// The kind and text of the error, where the query failed.
    pub error: Option<String>,
    pub warnings: Vec<String>,
    /// The server set `isPartial`: some of its storage did not answer.
    pub partial: bool,
}

impl Status {
    /// How to report the query, unless it succeeded in full.
    pub fn trouble(&self, tool: &str) -> Option<ToolStatus> {
        let (outcome, detail) = match &self.error {
            Some(error) => (Outcome::Failed, error.clone()),
            None if !self.warnings.is_empty() => (Outcome::Partial, self.warnings.join("; ")),
            None if self.partial => (Outcome::Partial, "the server marked its answer as partial".into()),
            None => return None,
        };
        Some(ToolStatus { tool: tool.into(), source: Source::Metrics, outcome, code: None, detail })
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Answer {
    pub status: Status,
    pub series: Vec<(Labels, Vec<(Millis, f64)>)>,
    /// Series and points that could not be read.
    pub rejections: Vec<Rejection>,
}

/// Reads a matrix, a vector or an error body whole. Results of an expression keep their lack of a name.
pub fn parse(body: &[u8], limits: &Limits) -> Result<Answer, Rejection> {
    let mut sink = BySeries::default();
    let mut output = Output { sink: &mut sink, counts: &mut Counts::default(), limits };
    let (status, _) = read(&mut Cursor::new(body, limits.nesting), "", &mut output)?;
    let series = sink.rest.series.into_iter().zip(sink.points).collect();
    Ok(Answer { status, series, rejections: sink.rest.rejections })
}

/// Puts each sample straight into its series' list.
#[derive(Default)]
struct BySeries {
    points: Vec<Vec<(Millis, f64)>>,
    rest: Collected,
}

impl Sink for BySeries {
    fn wants(&mut self, metric: &[u8]) -> bool {
        self.rest.wants(metric)
    }

    fn known(&mut self, key: &[u8]) -> Option<SeriesSlot> {
        self.rest.known(key)
    }

    fn declare(&mut self, key: &[u8], labels: Labels) -> SeriesSlot {
        // The series of one answer mostly have the same steps.
        self.points.push(Vec::with_capacity(self.points.last().map_or(0, Vec::len)));
        self.rest.declare(key, labels)
    }

    fn sample(&mut self, series: SeriesSlot, at: Millis, value: f64) {
        self.points[series.0 as usize].push((at, value));
    }

    // An answer holds no log lines and no records.
    fn log(&mut self, _: &Origin, _: &LogLine<'_>) {}

    fn record(&mut self, _: &Origin, _: Millis, _: Payload) {}

    fn reject(&mut self, rejection: Rejection) {
        self.rest.reject(rejection);
    }
}

/// Whether the value of a `data` member is that of a metric query. Loki's has the same shape around log lines.
pub(crate) fn holds_samples(data: Cursor<'_>) -> bool {
    let kind = data.member(b"resultType").and_then(|mut kind| kind.scalar().ok());
    matches!(kind, Some(b"matrix" | b"vector"))
}

/// Passes the samples to `sink`, under the name `unnamed` where they have none. Also gives the newest time.
pub(crate) fn read(
    body: &mut Cursor<'_>,
    unnamed: &str,
    output: &mut Output<'_>,
) -> Result<(Status, Option<Millis>), Rejection> {
    let (mut status, mut newest, mut has_data, mut errors) = (Status::default(), None, false, Vec::new());
    body.object(|key, value| match key {
        b"data" if holds_samples(*value) => {
            has_data = true;
            value.object(|key, value| match key {
                b"result" => value.array(|result| one_series(result, unnamed, &mut newest, output)),
                _ => value.skip(),
            })
        }
        b"errorType" | b"error" if errors.len() < 2 => value.text().map(|text| errors.push(text)),
        b"isPartial" => value.scalar().map(|word| status.partial = word == b"true"),
        b"warnings" => value.array(|warning| {
            let text = warning.text()?;
            if status.warnings.len() < KEPT_WARNINGS {
                status.warnings.push(text.into_owned());
            }
            Ok(())
        }),
        _ => value.skip(),
    })?;
    errors.retain(|text| !text.is_empty());
    status.error = (!errors.is_empty()).then(|| errors.join(": "));
    if !has_data && status.error.is_none() {
        return Err(Rejection::new(Reason::Unsupported, "expected a Prometheus answer with a matrix or a vector"));
    }
    Ok((status, newest))
}

fn one_series(
    result: &mut Cursor<'_>,
    unnamed: &str,
    newest: &mut Option<Millis>,
    output: &mut Output<'_>,
) -> Result<(), Rejection> {
    let Output { sink, counts, limits } = output;
    let labels = result.member(b"metric").ok_or_else(|| result.expected("a result with `metric`"))?.take()?;
    let slot = slot(labels, unnamed, limits, *sink).unwrap_or_else(|rejection| {
        sink.reject(rejection);
        None
    });
    let mut point = |pair: &mut Cursor<'_>, sink: &mut dyn Sink| {
        counts.samples += 1;
        let Some(slot) = slot else { return pair.skip() };
        pair.expect(b'[')?;
        let mut at = pair.through_comma(|text| time::leading_unix(text, [b'.']));
        if at.is_none() {
            at = time::unix(pair.scalar()?);
            pair.expect(b',')?;
        }
        match (at, float(pair.scalar()?)) {
            (Some(at), Some(value)) => {
                *newest = (*newest).max(Some(at));
                sink.sample(slot, at, value);
            }
            (None, _) => sink.reject(bad_time()),
            (_, None) => sink.reject(bad_value()),
        }
        pair.expect(b']')
    };
    result.object(|key, value| match key {
        b"values" => value.array(|pair| point(pair, *sink)),
        b"value" => point(value, *sink),
        b"histograms" | b"histogram" if slot.is_some() => {
            sink.reject(Rejection::new(Reason::Unsupported, "native histograms are read from remote write only"));
            value.skip()
        }
        _ => value.skip(),
    })
}

/// `None` for an unwanted metric.
fn slot(
    labels: Cursor<'_>,
    unnamed: &str,
    limits: &Limits,
    sink: &mut dyn Sink,
) -> Result<Option<SeriesSlot>, Rejection> {
    let name = labels.member(NAME_LABEL.as_bytes()).map_or(Ok(unnamed.into()), |mut name| name.text())?;
    if !sink.wants(name.as_bytes()) {
        return Ok(None);
    }
    let identity = Identity::new(b'a').with(name.as_bytes()).with(labels.rest());
    series(sink, &identity.key(), || Pairs::of_json(Some(labels), name, limits)).map(Some)
}
