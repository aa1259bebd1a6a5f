//! Prometheus's text exposition format and OpenMetrics.

use std::borrow::Cow;

use sigtag_proto::{Labels, Millis, NAME_LABEL, Reason, Rejection, Timestamp, Window};

use super::{Output, Pairs, bad_time, bad_value, float, series};
use crate::limits::Limits;
use crate::time;
use crate::utf8::utf8;

/// Reads one line. A sample without a timestamp takes `default_time`.
pub(crate) fn line(line: &[u8], default_time: Option<Millis>, output: &mut Output<'_>) -> Result<(), Rejection> {
    let line = line.trim_ascii();
    sample(line, default_time, output).map_err(|rejection| rejection.of_series(readable_labels(line, output.limits)))
}

/// The labels of a bad sample, as far as they are whole.
#[cold]
fn readable_labels(line: &[u8], limits: &Limits) -> Option<Labels> {
    metric_name(line)?;
    let labels = |selector: &[u8]| pairs(selector, limits).ok().map(Pairs::into_labels);
    let whole = split_selector(line).filter(|(_, rest)| !rest.contains(&b'{'));
    whole.and_then(|(selector, _)| labels(selector)).or_else(|| {
        // A second brace may be that of another sample, which ran into this one and is lost with it.
        let mut braces = memchr::memchr_iter(b'{', line);
        let brace = braces.next().filter(|_| braces.next().is_none())?;
        let end = memchr::memmem::rfind(line, b"\",").map_or(brace, |quote| quote.max(brace));
        labels(&[&line[..=end], b"}"].concat()).or_else(|| labels(&line[..brace]))
    })
}

/// Whether the line begins with a metric's name and its first label, whatever became of the rest.
pub(crate) fn begins_sample(line: &[u8]) -> bool {
    let (name, rest) = line.split_at(name_length(line));
    !name.is_empty() && rest.strip_prefix(b"{").is_some_and(|inside| inside[name_length(inside)..].starts_with(b"=\""))
}

#[inline]
fn sample(line: &[u8], default_time: Option<Millis>, output: &mut Output<'_>) -> Result<(), Rejection> {
    if matches!(line, [] | [b'#', ..]) {
        return Ok(());
    }
    let name = metric_name(line).ok_or_else(bad_syntax)?;
    output.counts.samples += 1;
    // Without a default time even an unwanted line is read first: a plain scrape must be refused for what it lacks.
    if default_time.is_some() && !output.sink.wants(name) {
        return Ok(());
    }
    let (selector, rest) = split_selector(line).ok_or_else(bad_syntax)?;
    let mut words = words(rest);
    let value = words.next().and_then(float).ok_or_else(bad_value)?;
    let at = match words.next() {
        Some(word) => time::unix(word).ok_or_else(bad_time)?,
        None => default_time.ok_or_else(|| {
            Rejection::new(Reason::BadTime, "the sample has no timestamp; expected `name{labels} value timestamp`")
        })?,
    };
    if default_time.is_some() || output.sink.wants(name) {
        let slot = series(output.sink, selector, || pairs(selector, output.limits))?;
        output.sink.sample(slot, at, value);
    }
    Ok(())
}

/// Whether only this format would have such a line.
pub(crate) fn recognises(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    let is_sample = |(selector, rest): (&[u8], &[u8])| {
        let numbers = words(rest).try_fold(0, |count, word| float(word).map(|_| count + 1));
        // A bare word and a number could as well be a title.
        let least = if selector.iter().any(|byte| matches!(byte, b'{' | b'_')) { 1 } else { 2 };
        numbers.is_some_and(|count| (least..=2).contains(&count))
    };
    line.starts_with(b"# HELP ")
        || line.starts_with(b"# TYPE ")
        || (metric_name(line).is_some() && split_selector(line).is_some_and(is_sample))
}

/// Whether the line is a sample whose last word can hardly be anything but a time.
pub(crate) fn is_timed_sample(line: &[u8]) -> bool {
    let at = split_selector(line.trim_ascii()).and_then(|(_, rest)| time::unix(words(rest).nth(1)?));
    recognises(line) && at.is_some_and(|at| Window::PLAUSIBLE_FOR_DATA.holds(Timestamp::from_millis(at)))
}

/// The value and the timestamp, without an exemplar.
fn words(rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    rest.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).take_while(|word| word[0] != b'#')
}

fn name_length(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':' | b'.')).count()
}

fn metric_name(line: &[u8]) -> Option<&[u8]> {
    match line {
        // A name outside the classic alphabet is quoted inside the braces.
        [b'{', b'"', rest @ ..] => rest.split(|byte| *byte == b'"').next(),
        [b'0'..=b'9', ..] => None,
        _ => {
            let (name, rest) = line.split_at(name_length(line));
            (!name.is_empty() && matches!(rest, [b'{' | b' ' | b'\t', ..])).then_some(name)
        }
    }
}

/// Splits a line after its name and labels.
fn split_selector(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let (name, rest) = line.split_at(name_length(line));
    let Some(mut inside) = rest.trim_ascii_start().strip_prefix(b"{") else { return Some((name, rest)) };
    loop {
        inside = &inside[memchr::memchr2(b'"', b'}', inside)?..];
        if inside[0] == b'}' {
            return Some(line.split_at(line.len() - inside.len() + 1));
        }
        inside = quoted(inside)?.1;
    }
}

/// The inside of the quoted text that `text` begins with, and what follows it.
fn quoted(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = text.strip_prefix(b"\"")?;
    let (end, _) = crate::scan::closing_quote(text, 0)?;
    Some((&text[..end], &text[end + 1..]))
}

/// The labels of `name{label="value"}`, where either part may be absent.
pub(super) fn pairs<'a>(selector: &'a [u8], limits: &Limits) -> Result<Pairs<'a>, Rejection> {
    let mut pairs = Pairs::new(limits);
    let (name, rest) = selector.split_at(name_length(selector));
    pairs.push(NAME_LABEL, utf8(name))?;
    let mut rest = match rest.trim_ascii() {
        [] => return Ok(pairs),
        [b'{', inside @ .., b'}'] => inside.trim_ascii(),
        _ => return Err(bad_syntax()),
    };
    while !rest.is_empty() {
        let (label, after) = quoted(rest).unwrap_or_else(|| rest.split_at(name_length(rest)));
        rest = match after.trim_ascii_start() {
            [b'=', value @ ..] if !label.is_empty() => {
                let (value, after) = quoted(value.trim_ascii_start()).ok_or_else(bad_syntax)?;
                pairs.push(unescape(label), unescape(value))?;
                after
            }
            _ if rest[0] == b'"' && name.is_empty() => pairs.push(NAME_LABEL, unescape(label)).map(|()| after)?,
            _ => return Err(bad_syntax()),
        };
        rest = match rest.trim_ascii_start() {
            [] => &[],
            [b',', next @ ..] => next.trim_ascii_start(),
            _ => return Err(bad_syntax()),
        };
    }
    Ok(pairs)
}

fn unescape(inside: &[u8]) -> Cow<'_, str> {
    let text = utf8(inside);
    if !text.contains('\\') {
        return text;
    }
    let pieces: Vec<_> = text.split(r"\\").map(|piece| piece.replace(r"\n", "\n").replace("\\\"", "\"")).collect();
    pieces.join("\\").into()
}

#[cold]
fn bad_syntax() -> Rejection {
    Rejection::new(Reason::Malformed, "expected `name{label=\"value\"} value timestamp`")
}
