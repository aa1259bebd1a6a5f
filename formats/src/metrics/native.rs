//! Prometheus's native histogram, which both versions of remote write encode alike.

use sigtag_proto::{Millis, Reason, Rejection, STALE_BITS};

use super::histogram::{Distribution, PowersOfTwo};
use crate::limits::Limits;
use crate::protobuf::{Damaged, Fields, Packing, Value};

/// The schema whose bounds are listed instead of computed.
const CUSTOM_BOUNDS: i64 = -53;

pub(super) fn read(message: &[u8], limits: &Limits) -> Result<(Millis, Distribution), Rejection> {
    let mut distribution = Distribution { sum: Some(0.0), ..Distribution::default() };
    let (mut at, mut schema, mut zero_threshold, mut zero_count) = (0, 0, 0.0, 0.0);
    let mut fields = Fields(message);
    while let Some((number, value)) = fields.read()? {
        match number {
            1 => distribution.count = value.integer()? as f64,
            2 => distribution.count = value.double()?,
            3 => distribution.sum = Some(value.double()?),
            4 => schema = value.zigzag()?,
            5 => zero_threshold = value.double()?,
            6 => zero_count = value.integer()? as f64,
            7 => zero_count = value.double()?,
            15 => at = value.integer()? as Millis,
            16 => value.elements(Packing::Fixed64, |bound| {
                distribution.buckets.push((bound.double()?, 0.0));
                limits.check_buckets(distribution.buckets.len())
            })?,
            _ => {}
        }
    }
    distribution.stale = distribution.sum.is_some_and(|sum| sum.to_bits() == STALE_BITS);
    match schema {
        CUSTOM_BOUNDS => each_bucket(message, POSITIVE, |index, count| {
            if let Some(bucket) = usize::try_from(index).ok().and_then(|index| distribution.buckets.get_mut(index)) {
                bucket.1 = count;
            }
        })?,
        -4..=8 => {
            let mut powers = PowersOfTwo::new();
            powers.add_up_to(zero_threshold, zero_count);
            each_bucket(message, NEGATIVE, |_, count| powers.add_up_to(0.0, count))?;
            each_bucket(message, POSITIVE, |index, count| powers.add(schema, index, count))?;
            distribution.buckets = powers.buckets;
        }
        _ => return Err(Rejection::new(Reason::Unsupported, format_args!("a native histogram has schema {schema}"))),
    }
    Ok((at, distribution))
}

/// The number of each side's field of spans. Its deltas and its float counts are the next two.
const NEGATIVE: u64 = 8;
const POSITIVE: u64 = 11;

/// Visits the index and count of each bucket on one side of zero.
fn each_bucket(message: &[u8], side: u64, mut visit: impl FnMut(i64, f64)) -> Result<(), Damaged> {
    let (mut spans, mut index, mut left_in_span) = (Fields(message), 0_i64, 0);
    let mut bucket = |count: f64| {
        while left_in_span == 0 {
            let (number, span) = spans.read()?.ok_or(Damaged)?;
            if number == side {
                let span = Fields(span.bytes()?);
                index = index.saturating_add(span.find(1).map_or(Ok(0), Value::zigzag)?);
                left_in_span = span.find(2).map_or(Ok(0), Value::integer)?;
            }
        }
        visit(index, count);
        (index, left_in_span) = (index.saturating_add(1), left_in_span - 1);
        Ok(())
    };
    let (mut fields, mut count) = (Fields(message), 0.0);
    while let Some((number, value)) = fields.read()? {
        if number == side + 1 {
            value.elements(Packing::Varint, |delta| {
                count += delta.zigzag()? as f64;
                bucket(count)
            })?;
        } else if number == side + 2 {
            value.elements(Packing::Fixed64, |count| bucket(count.double()?))?;
        }
    }
    Ok(())
}
