//! TopSQL, as ng-monitoring's summary answers and as the events of TiDB Cloud's Vector source.
//!
//! A record holds what one statement used on one instance since its previous point. Some senders give one amount in each
//! record and the text in another, so records of one digest and time add up. An empty digest stands for all statements
//! outside the top N.

use jiff::tz::TimeZone;
use sigtag_formats::dialect::Context;
use sigtag_formats::json::{self, Json, each};
use sigtag_formats::origin;
use sigtag_formats::rejection::malformed;
use sigtag_proto::{Millis, Numbers, Origin, Payload, Reason, Record, Rejection, Sink, SmolStr};

use crate::TOP_SQL;

/// An event's one-second points are added up over this long, which divides the usual steps.
const SUMMED_OVER: Millis = 15_000;

/// Reads a summary. The server names neither the instance nor the range that its rates are averaged over, so a
/// sender may add `instance`, `instance_type` and `range_seconds` beside `data`.
pub fn summary(answer: Json<'_>, context: &Context, sink: &mut dyn Sink) -> Option<Result<(), Rejection>> {
    let statements = answer.get("data").filter(|data| data.is_array())?;
    if statements.items().next().is_some_and(|first| first.get("sql_digest").is_none()) {
        return Some(Err(Rejection::new(Reason::Unsupported, "expected TopSQL statements or slow queries in `data`")));
    }
    let origin = origin::of_fields(answer, context);
    let seconds = answer.get("range_seconds").and_then(Json::number).unwrap_or_else(|| covered_seconds(statements));
    let mut points = Vec::new();
    each(statements, sink, |statement, sink| {
        let [digest, text, plans] = statement.pick(["sql_digest", "sql_text", "plans"]);
        let (digest, mut text): (SmolStr, String) = (json::string(digest), json::string(text));
        for plan in plans.into_iter().flat_map(Json::items) {
            let [plan_digest, times, cpu, executions, rows, index_rows] = plan.pick([
                "plan_digest",
                "timestamp_sec",
                "cpu_time_ms",
                "exec_count_per_sec",
                "scan_records_per_sec",
                "scan_indexes_per_sec",
            ]);
            let (Some(times), Some(cpu)) = (times, cpu) else { continue };
            busy_points(times, cpu, &mut points)?;
            let plan_digest: SmolStr = json::string(plan_digest);
            let total = |rate: Option<Json<'_>>| rate.and_then(Json::number).unwrap_or(0.0).max(0.0) * seconds;
            let (executions, read_keys) = (total(executions), total(rows) + total(index_rows));
            let all_cpu: f64 = points.iter().map(|&(_, cpu_ms)| cpu_ms).sum();
            for &(at, cpu_ms) in &points {
                // Only CPU time comes point by point. The other amounts are taken to follow it.
                let share = if all_cpu > 0.0 { cpu_ms / all_cpu } else { 1.0 };
                let amounts =
                    [("cpu_ms", cpu_ms), ("read_keys", read_keys * share), ("executions", executions * share)];
                sink.record(&origin, at, point(&digest, &plan_digest, std::mem::take(&mut text), &amounts));
            }
        }
        Ok(())
    });
    Some(Ok(()))
}

#[inline]
fn point(digest: &SmolStr, plan_digest: &SmolStr, statement: String, amounts: &[(&'static str, f64)]) -> Payload {
    let mut numbers = Numbers::with_capacity(amounts.len());
    for &(name, amount) in amounts.iter().filter(|(_, amount)| *amount != 0.0) {
        numbers.push(name, amount);
    }
    let (subject, variant) = (digest.clone(), plan_digest.clone());
    Record { subject, variant, numbers, excerpt: statement, ..Record::new(TOP_SQL) }.into()
}

fn epoch_seconds(time: Json<'_>) -> Option<Millis> {
    u32::try_from(time.integer()?).ok().map(|seconds| Millis::from(seconds) * 1000)
}

/// The points that used CPU or, if none did, the last one.
fn busy_points(times: Json<'_>, cpu: Json<'_>, points: &mut Vec<(Millis, f64)>) -> Result<(), Rejection> {
    points.clear();
    let bad = || malformed("`timestamp_sec` and `cpu_time_ms` must be lists of as many numbers, none negative");
    let mut amounts = cpu.items();
    let mut last = None;
    for time in times.items() {
        let amount = amounts.next().ok_or_else(bad)?;
        if amount.unquoted() != b"0" {
            points.push(epoch_seconds(time).zip(amount.number().filter(|amount| *amount >= 0.0)).ok_or_else(bad)?);
        }
        last = Some(time);
    }
    if points.is_empty() {
        points.extend(last.and_then(epoch_seconds).map(|at| (at, 0.0)));
    }
    amounts.next().map_or(Ok(()), |_| Err(bad()))
}

/// From the first point of any statement to the last, plus the window that the first one sums.
fn covered_seconds(statements: Json<'_>) -> f64 {
    let plans = statements.items().filter_map(|statement| statement.get("plans")).flat_map(Json::items);
    let (mut first, mut last, mut window) = (Millis::MAX, 0, Millis::MAX);
    for times in plans.filter_map(|plan| plan.get("timestamp_sec")) {
        let mut leading = times.items().filter_map(epoch_seconds);
        let Some(start) = leading.next() else { continue };
        window = window.min(leading.next().map_or(Millis::MAX, |second| (second - start).abs()));
        (first, last) = (first.min(start), last.max(times.items().last().and_then(epoch_seconds).unwrap_or(start)));
    }
    ((last - first).max(0) + if window == Millis::MAX { 1000 } else { window }) as f64 / 1000.0
}

/// Reads `{"labels": ..., "timestamps": [...], "values": [...]}`: one amount of one statement, or its text.
pub fn vector_event(object: Json<'_>, context: &Context, sink: &mut dyn Sink) -> Option<Result<(), Rejection>> {
    let [Some(labels), Some(times), values] = object.pick(["labels", "timestamps", "values"]) else { return None };
    let origin = origin::either(origin::of_fields(object, context), || origin::of_fields(labels, context));
    Some(sum_points(labels, times, values, &origin, &context.options.zone, sink))
}

fn sum_points(
    labels: Json<'_>,
    times: Json<'_>,
    values: Option<Json<'_>>,
    origin: &Origin,
    zone: &TimeZone,
    sink: &mut dyn Sink,
) -> Result<(), Rejection> {
    let [name, digest, plan_digest, text] = labels.pick(["__name__", "sql_digest", "plan_digest", "normalized_sql"]);
    let name = name.map(Json::text).unwrap_or_default();
    let number = match name.strip_prefix("topsql_") {
        Some("cpu_time_ms") => Some("cpu_ms"),
        Some("read_keys") => Some("read_keys"),
        Some("write_keys") => Some("write_keys"),
        Some("stmt_exec_count") => Some("executions"),
        Some("sql_meta") => None,
        Some(_) => return Ok(()),
        None => return Err(Rejection::new(Reason::Unsupported, "expected a `__name__` that starts with topsql_")),
    };
    let values = values.ok_or_else(|| malformed("a TopSQL event needs `timestamps` and `values`"))?;
    // An item that holds others is refused below.
    if times.nested_items() != values.nested_items() {
        return Err(malformed("`timestamps` and `values` differ in length"));
    }
    let (digest, plan_digest) = (json::string(digest), json::string(plan_digest));
    let mut emit = |sum: Option<(Millis, f64)>| {
        if let Some((at, amount)) = sum {
            let amount = number.map(|name| (name, amount));
            sink.record(origin, at, point(&digest, &plan_digest, json::string(text), amount.as_slice()));
        }
    };
    let (mut minute, mut sum, mut group) = (MinuteCache::default(), None, 0..0);
    for (time, value) in times.items().zip(values.items()) {
        let at = minute.read(time, zone)?;
        let amount = value.number().filter(|amount| *amount >= 0.0);
        let amount =
            amount.ok_or_else(|| Rejection::new(Reason::BadValue, "`values` must be numbers, none negative"))?;
        if !group.contains(&at) {
            let start = at - (at - 1).rem_euclid(SUMMED_OVER);
            group = start..start + SUMMED_OVER;
            emit(sum.take());
        }
        sum = Some((at, amount + sum.map_or(0.0, |(_, earlier)| earlier)));
    }
    emit(sum);
    Ok(())
}

/// The last minute that was read. An event's times are consecutive seconds, so most share it.
#[derive(Default)]
struct MinuteCache(Option<([u8; 17], Millis)>);

impl MinuteCache {
    #[inline(always)]
    fn read(&mut self, time: Json<'_>, zone: &TimeZone) -> Result<Millis, Rejection> {
        let Some((minute, &[tens @ b'0'..=b'5', ones @ b'0'..=b'9', b'Z'])) = time.unquoted().split_first_chunk()
        else {
            return json::time(Some(time), "timestamps", zone);
        };
        let into_minute = Millis::from((tens - b'0') * 10 + ones - b'0') * 1000;
        let start = match &self.0 {
            Some((known, start)) if known == minute => *start,
            _ => self.0.insert((*minute, json::time(Some(time), "timestamps", zone)? - into_minute)).1,
        };
        Ok(start + into_minute)
    }
}
