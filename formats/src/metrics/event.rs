//! JSON objects that hold one metric each: prometheus-kafka-adapter's and Vector's.

use std::borrow::Cow;

use jiff::tz::TimeZone;
use sigtag_proto::{DELTA_LABEL, Millis, NAME_LABEL, Reason, Rejection, Sink};

use super::histogram::{Distribution, Wanted};
use super::{Identity, Pairs, bad_time, bad_value, float, nameless, series};
use crate::json::{self, Cursor};
use crate::limits::Limits;
use crate::options::Options;
use crate::time;

/// The previous event's time, as written and as read. All samples of a scrape share it.
pub(crate) type LastTime = Option<(Vec<u8>, Millis)>;

/// The members of such an object, not yet read.
#[derive(Default)]
pub(crate) struct MetricEvent<'a> {
    name: &'a [u8],
    namespace: &'a [u8],
    timestamp: &'a [u8],
    labels: Option<Cursor<'a>>,
    incremental: bool,
    /// The key that says what kind of metric this is, and its value.
    measurement: Option<(&'a [u8], Cursor<'a>)>,
}

impl<'a> MetricEvent<'a> {
    /// Keeps a member if it belongs to these formats, and skips it otherwise.
    #[inline]
    pub fn member(&mut self, key: &'a [u8], value: &mut Cursor<'a>) -> Result<(), Rejection> {
        if value.null() {
            return Ok(());
        }
        match (key, matches!(value.peek(), Some(b'{' | b'['))) {
            (b"name", false) => self.name = value.scalar()?,
            (b"namespace", false) => self.namespace = value.scalar()?,
            (b"timestamp", false) => self.timestamp = value.scalar()?,
            (b"kind", false) => self.incremental = value.scalar()? == b"incremental",
            (b"labels" | b"tags", true) => self.labels = Some(value.take()?),
            (_, is_nested) if Self::is_measurement(key) && is_nested == (key != b"value") => {
                self.measurement = Some((key, value.take()?))
            }
            _ => value.skip()?,
        }
        Ok(())
    }

    #[inline(always)]
    pub fn is_measurement(key: &[u8]) -> bool {
        matches!(key, b"value" | b"counter" | b"gauge" | b"aggregated_histogram" | b"aggregated_summary")
            || matches!(key, b"set" | b"distribution" | b"sketch")
    }

    pub fn is_complete(&self) -> bool {
        self.measurement.is_some() && (!self.name.is_empty() || self.labels.is_some())
    }

    pub fn emit(&self, options: &Options, last: &mut LastTime, sink: &mut dyn Sink) -> Result<(), Rejection> {
        self.samples(options, last, sink).map_err(|rejection| {
            // The name is left out, since it was wanted under that of a histogram's series or its own.
            let pairs = Pairs::of_json(self.labels, "".into(), &options.limits);
            rejection.of_series(pairs.ok().map(Pairs::into_labels))
        })
    }

    #[inline]
    fn samples(&self, options: &Options, last: &mut LastTime, sink: &mut dyn Sink) -> Result<(), Rejection> {
        let Options { zone, limits, .. } = options;
        let (kind, mut measurement) = self.measurement.ok_or_else(bad_value)?;
        let name = self.full_name()?;
        let pairs = || {
            let mut pairs = Pairs::of_json(self.labels, json::unescape(&name), limits)?;
            if self.incremental {
                pairs.push(DELTA_LABEL, "1")?;
            }
            Ok(pairs)
        };
        let identity = || {
            let labels = self.labels.map_or(&[][..], |labels| labels.rest());
            Identity::new(if self.incremental { b'i' } else { b'e' }).with(&name).with(labels)
        };
        match kind {
            b"aggregated_histogram" | b"aggregated_summary" => {
                let Some(wanted) = Wanted::ask(sink, &name) else { return Ok(()) };
                distribution(measurement, limits)?.emit(sink, wanted, identity(), self.time(zone, last)?, pairs)
            }
            _ if !sink.wants(&name) => Ok(()),
            b"value" | b"counter" | b"gauge" => {
                if kind != b"value" {
                    measurement = measurement.member(b"value").ok_or_else(bad_value)?;
                }
                let (at, value) = (self.time(zone, last)?, number(&mut measurement)?);
                let slot = series(sink, &identity().key(), pairs)?;
                sink.sample(slot, at, value);
                Ok(())
            }
            _ => Err(Rejection::new(Reason::Unsupported, "Vector's sets, distributions and sketches are not read")),
        }
    }

    fn full_name(&self) -> Result<Cow<'a, [u8]>, Rejection> {
        let in_labels = || self.labels?.member(NAME_LABEL.as_bytes());
        Ok(match (self.namespace, self.name) {
            (_, []) => in_labels().ok_or_else(nameless)?.scalar()?.into(),
            ([], name) => name.into(),
            (namespace, name) => [namespace, name].join(&b'_').into(),
        })
    }

    fn time(&self, zone: &TimeZone, last: &mut LastTime) -> Result<Millis, Rejection> {
        if let Some((_, at)) = last.as_ref().filter(|(text, _)| text == self.timestamp) {
            return Ok(*at);
        }
        let at =
            str::from_utf8(self.timestamp).ok().and_then(|text| time::parse(text, zone).ok()).ok_or_else(bad_time)?;
        let (text, last_at) = last.get_or_insert_default();
        self.timestamp.clone_into(text);
        *last_at = at;
        Ok(at)
    }
}

/// JSON has no NaN, so Vector writes `null` for it.
fn number(value: &mut Cursor<'_>) -> Result<f64, Rejection> {
    if value.null() { Ok(f64::NAN) } else { float(value.scalar()?).ok_or_else(bad_value) }
}

fn distribution(mut object: Cursor<'_>, limits: &Limits) -> Result<Distribution, Rejection> {
    let read_points = |list: &mut Cursor<'_>, points: &mut Vec<(f64, f64)>| {
        points.clear();
        list.array(|point| {
            let (mut position, mut amount) = (f64::NAN, f64::NAN);
            point.object(|key, value| match key {
                b"upper_limit" | b"quantile" => number(value).map(|number| position = number),
                b"count" | b"value" => number(value).map(|number| amount = number),
                _ => value.skip(),
            })?;
            points.push((position, amount));
            limits.check_buckets(points.len())
        })
    };
    let mut distribution = Distribution::default();
    object.object(|key, value| match key {
        b"buckets" => read_points(value, &mut distribution.buckets),
        b"quantiles" => read_points(value, distribution.quantiles.get_or_insert_default()),
        b"count" => number(value).map(|count| distribution.count = count),
        b"sum" => number(value).map(|sum| distribution.sum = Some(sum)),
        _ => value.skip(),
    })?;
    Ok(distribution)
}
