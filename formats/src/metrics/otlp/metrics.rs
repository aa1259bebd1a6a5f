//! OTLP metrics as Prometheus series.

use std::borrow::Cow;

use sigtag_proto::{DELTA_LABEL, Millis, NAME_LABEL, Rejection, STALE_BITS, Sink};

use super::attributes::{Resource, prometheus_name, push_attribute};
use super::reader::{Reader, Schema};
use crate::limits::Limits;
use crate::metrics::histogram::{Distribution, PowersOfTwo, Wanted};
use crate::metrics::{Identity, Output, Pairs, bad_time, bad_value, nameless, series};
use crate::protobuf::Packing;
use crate::rejection::malformed;

const GAUGE: u64 = 5;
const SUM: u64 = 7;
const HISTOGRAM: u64 = 9;
const EXPONENTIAL: u64 = 10;
const SUMMARY: u64 = 11;

const METRIC: Schema = &[
    ("name", 1),
    ("gauge", GAUGE),
    ("sum", SUM),
    ("histogram", HISTOGRAM),
    ("exponentialHistogram", EXPONENTIAL),
    ("summary", SUMMARY),
];

// Each kind of point lists its attributes first and its flags second.
const NUMBER_POINT: Schema = &[("attributes", 7), ("flags", 8), ("timeUnixNano", 3), ("asDouble", 4), ("asInt", 6)];
const HISTOGRAM_POINT: Schema = &[
    ("attributes", 9),
    ("flags", 10),
    ("timeUnixNano", 3),
    ("count", 4),
    ("sum", 5),
    ("bucketCounts", 6),
    ("explicitBounds", 7),
];
const EXPONENTIAL_POINT: Schema = &[
    ("attributes", 1),
    ("flags", 10),
    ("timeUnixNano", 3),
    ("count", 4),
    ("sum", 5),
    ("scale", 6),
    ("zeroCount", 7),
    ("positive", 8),
    ("negative", 9),
    ("zeroThreshold", 14),
];
const SUMMARY_POINT: Schema =
    &[("attributes", 7), ("flags", 8), ("timeUnixNano", 3), ("count", 4), ("sum", 5), ("quantileValues", 6)];

/// The flag of a point that ends its series.
const NO_RECORDED_VALUE: i64 = 1;

pub(crate) fn request<'a, R: Reader<'a>>(body: &mut R, output: &mut Output<'_>) -> Result<(), Rejection> {
    body.fields(&[("resourceMetrics", 1)], |_, holder| {
        let resource = match Resource::of(*holder, output.limits) {
            Ok(resource) => resource,
            Err(rejection) => return holder.take().map(|_| output.sink.reject(rejection)),
        };
        holder.fields(&[("scopeMetrics", 2)], |_, scope| {
            scope.fields(&[("metrics", 2)], |_, metric| one_metric(metric, &resource, output))
        })
    })
}

/// What the points of one metric share.
struct Metric<'a, 'r> {
    name: Cow<'a, str>,
    delta: bool,
    resource: &'r Resource<'a>,
    identity: Identity,
    limits: &'r Limits,
}

fn one_metric<'a, R: Reader<'a>>(
    message: &mut R,
    resource: &Resource<'a>,
    output: &mut Output<'_>,
) -> Result<(), Rejection> {
    let (sink, counts, limits) = (&mut *output.sink, &mut *output.counts, output.limits);
    // The temporality follows the points, so they are passed over here and read below.
    let (mut name, mut delta, mut data) = (Cow::Borrowed(""), false, None);
    message.fields(METRIC, |number, value| {
        if number == 1 {
            return value.text().map(|text| name = prometheus_name(text));
        }
        data = Some((number, *value));
        let count = if matches!(number, GAUGE | SUM) { &mut counts.samples } else { &mut counts.histograms };
        value.fields(&[("dataPoints", 1), ("aggregationTemporality", 2)], |field, value| match field {
            1 => value.take().map(|_| *count += 1),
            _ => value.integer().map(|temporality| delta = temporality == 1),
        })
    })?;
    let Some((kind, mut data)) = data else { return Ok(()) };
    if name.is_empty() {
        sink.reject(nameless());
        return Ok(());
    }
    let wanted = match kind {
        GAUGE | SUM => sink.wants(name.as_bytes()).then_some(None),
        _ => Wanted::ask(sink, name.as_bytes()).map(Some),
    };
    let Some(wanted) = wanted else { return Ok(()) };
    let identity = resource.identity.with(name.as_bytes()).with(&[delta.into()]);
    let metric = Metric { name, delta, resource, identity, limits };
    data.fields(&[("dataPoints", 1)], |_, point| {
        let start = *point;
        let outcome = match wanted {
            None => metric.number_point(point, sink),
            Some(wanted) => metric.distribution_point(kind, wanted, point, sink),
        };
        outcome.or_else(|rejection| {
            *point = start;
            let labels = resource.pairs.clone().into_labels();
            point.take().map(|_| sink.reject(rejection.of_series(Some(labels))))
        })
    })
}

impl<'a> Metric<'a, '_> {
    fn pairs<R: Reader<'a>>(&self, mut point: R, attributes: Schema) -> Result<Pairs<'a>, Rejection> {
        let mut pairs = self.resource.pairs.clone();
        point.fields(attributes, |_, attribute| push_attribute(&mut pairs, attribute.take()?))?;
        pairs.push(NAME_LABEL, self.name.clone())?;
        if self.delta {
            pairs.push(DELTA_LABEL, "1")?;
        }
        Ok(pairs)
    }

    fn number_point<R: Reader<'a>>(&self, point: &mut R, sink: &mut dyn Sink) -> Result<(), Rejection> {
        let (start, mut identity, mut nanos, mut number, mut flags) = (*point, self.identity, 0, None, 0);
        point.fields(NUMBER_POINT, |field, value| match field {
            7 => value.take().map(|attribute| identity = identity.with(attribute.raw())),
            3 => value.integer().map(|found| nanos = found),
            4 => value.double().map(|found| number = Some(found)),
            6 => value.integer().map(|found| number = Some(found as f64)),
            _ => value.integer().map(|found| flags = found),
        })?;
        let number = if flags & NO_RECORDED_VALUE != 0 { Some(f64::from_bits(STALE_BITS)) } else { number };
        let (at, number) = (millis(nanos)?, number.ok_or_else(bad_value)?);
        let slot = series(sink, &identity.key(), || self.pairs(start, &NUMBER_POINT[..1]))?;
        sink.sample(slot, at, number);
        Ok(())
    }

    fn distribution_point<R: Reader<'a>>(
        &self,
        kind: u64,
        wanted: Wanted,
        point: &mut R,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        let schema = match kind {
            HISTOGRAM => HISTOGRAM_POINT,
            EXPONENTIAL => EXPONENTIAL_POINT,
            _ => SUMMARY_POINT,
        };
        let (start, mut identity, mut nanos) = (*point, self.identity, 0);
        let (mut distribution, mut shape) = (Distribution::default(), Shape::default());
        let (mut positive, mut negative) = (None, None);
        point.fields(schema, |field, value| match field {
            _ if field == schema[0].1 => value.take().map(|attribute| identity = identity.with(attribute.raw())),
            _ if field == schema[1].1 => {
                value.integer().map(|flags| distribution.stale = flags & NO_RECORDED_VALUE != 0)
            }
            3 => value.integer().map(|found| nanos = found),
            4 => value.integer().map(|count| distribution.count = count as f64),
            5 => value.double().map(|sum| distribution.sum = Some(sum)),
            8 if kind == EXPONENTIAL => value.take().map(|buckets| positive = Some(buckets)),
            9 if kind == EXPONENTIAL => value.take().map(|buckets| negative = Some(buckets)),
            _ => shape.field(kind, field, value, self.limits),
        })?;
        shape.finish(kind, [negative, positive], &mut distribution)?;
        distribution.emit(sink, wanted, identity, millis(nanos)?, || self.pairs(start, &schema[..1]))
    }
}

/// The fields in which the three kinds of distribution differ.
#[derive(Default)]
struct Shape {
    counts: Vec<f64>,
    bounds: Vec<f64>,
    quantiles: Vec<(f64, f64)>,
    scale: i64,
    zero_count: f64,
    zero_threshold: f64,
}

impl Shape {
    fn field<'a, R: Reader<'a>>(
        &mut self,
        kind: u64,
        field: u64,
        value: &mut R,
        limits: &Limits,
    ) -> Result<(), Rejection> {
        match (kind, field) {
            (HISTOGRAM, 6) => value.packed(Packing::Fixed64, |count| {
                self.counts.push(count.integer()? as f64);
                limits.check_buckets(self.counts.len())
            }),
            (HISTOGRAM, _) => value.packed(Packing::Fixed64, |bound| {
                self.bounds.push(bound.double()?);
                limits.check_buckets(self.bounds.len())
            }),
            (EXPONENTIAL, 6) => value.sint().map(|scale| self.scale = scale),
            (EXPONENTIAL, 7) => value.integer().map(|count| self.zero_count = count as f64),
            (EXPONENTIAL, _) => value.double().map(|threshold| self.zero_threshold = threshold),
            _ => {
                let mut pair = [0.0; 2];
                value.fields(&[("quantile", 1), ("value", 2)], |field, number| {
                    number.double().map(|number| pair[field as usize - 1] = number)
                })?;
                self.quantiles.push(pair.into());
                limits.check_buckets(self.quantiles.len())
            }
        }
    }

    fn finish<'a, R: Reader<'a>>(
        self,
        kind: u64,
        [negative, positive]: [Option<R>; 2],
        distribution: &mut Distribution,
    ) -> Result<(), Rejection> {
        match kind {
            HISTOGRAM if !self.counts.is_empty() && self.counts.len() != self.bounds.len() + 1 => {
                return Err(malformed("a histogram needs one more bucket count than bounds"));
            }
            HISTOGRAM => distribution.buckets = self.bounds.into_iter().zip(self.counts).collect(),
            EXPONENTIAL => {
                let mut powers = PowersOfTwo::new();
                powers.add_up_to(self.zero_threshold, self.zero_count);
                each_bucket(negative, |_, count| powers.add_up_to(0.0, count))?;
                // OTLP numbers a bucket by its lower bound.
                each_bucket(positive, |index, count| powers.add(self.scale, index.saturating_add(1), count))?;
                distribution.buckets = powers.buckets;
            }
            _ => {
                distribution.quantiles = Some(self.quantiles);
                // Here the sum is no optional field, so a zero is left out.
                distribution.sum.get_or_insert(0.0);
            }
        }
        Ok(())
    }
}

fn each_bucket<'a, R: Reader<'a>>(buckets: Option<R>, mut visit: impl FnMut(i64, f64)) -> Result<(), Rejection> {
    let Some(mut buckets) = buckets else { return Ok(()) };
    let mut index = buckets.first("offset", 1).map_or(Ok(0), |mut offset| offset.sint())?;
    buckets.fields(&[("bucketCounts", 2)], |_, counts| {
        counts.packed(Packing::Varint, |count| {
            visit(index, count.integer()? as f64);
            index = index.saturating_add(1);
            Ok(())
        })
    })
}

fn millis(nanos: i64) -> Result<Millis, Rejection> {
    if nanos > 0 { Ok(nanos / 1_000_000) } else { Err(bad_time()) }
}
