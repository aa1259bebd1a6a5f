//! Reads the times and lengths of time that people and programs write.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, SpanRelativeTo, Timestamp, Unit};
use sigtag_proto::{HOUR, Millis, Reason, Rejection};

use crate::digits;
use crate::pattern::Pattern;

/// No zone is further than this from UTC.
pub const ZONES_SPAN: Millis = 14 * HOUR;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    #[error("expected a time such as 2026-05-21T10:00:00Z, or Unix seconds")]
    Unreadable,
    #[error("the day and the month could be either way round; write dates as YYYY-MM-DD")]
    DayOrMonthFirst,
    /// The zone is [`TimeZone::unknown`].
    #[error("a time names no zone, and the logs beside it are in several; give --timezone")]
    UnknownZone,
}

/// Reads RFC 3339, Unix time in any unit from seconds to nanoseconds, and the usual spellings of a date with or
/// without a clock time. `zone` applies where the text names none.
pub fn parse(text: &str, zone: &TimeZone) -> Result<Millis, TimeError> {
    match WrittenTime::read(text).ok_or(TimeError::Unreadable)? {
        WrittenTime::Instant(at) => Ok(at),
        civil => civil.resolve(zone, None, None),
    }
}

/// As [`parse`], for the field called `name`. The error leaves the value out, because it may be anything.
pub fn field(text: &str, name: &str, zone: &TimeZone) -> Result<Millis, Rejection> {
    parse(text, zone).map_err(|error| match error {
        TimeError::UnknownZone => Rejection::new(Reason::BadTime, error),
        _ => Rejection::new(Reason::BadTime, format_args!("`{name}` is not a time")),
    })
}

/// `None` in the unknown zone.
pub fn in_zone(written: DateTime, zone: &TimeZone) -> Option<Millis> {
    Some(zone.to_timestamp(written).ok().filter(|_| !zone.is_unknown())?.as_millisecond())
}

/// The latest time through `limit` that has the month, day and time of day of `written`.
pub fn in_latest_year(written: DateTime, zone: &TimeZone, limit: Millis) -> Option<Millis> {
    let year = zone.to_datetime(Timestamp::from_millisecond(limit).ok()?).year();
    let in_year = |year| Some(zone.to_timestamp(written.with().year(year).build().ok()?).ok()?.as_millisecond());
    (year - 4..=year).rev().filter_map(in_year).find(|at| *at <= limit)
}

/// The time with which a log's line begins, if it states its offset. Runtimes write `Z` whatever the host's zone is.
pub fn with_offset(line: &str) -> Option<(Timestamp, Offset)> {
    static LEADING: Pattern =
        Pattern::new(&[r"^[^0-9]{0,40}([0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[ T][0-9:.,]+ ?[-+][0-9]{2}:?[0-9]{2})"]);
    let written = WrittenTime::read(&LEADING.captures(line)?[1])?;
    let WrittenTime::Civil { offset, .. } = written else { return None };
    Timestamp::from_millisecond(written.resolve(&TimeZone::UTC, None, None).ok()?).ok().zip(offset)
}

/// The time with which a log's line begins, read as UTC, if it names no zone.
pub fn without_zone(line: &str) -> Option<Millis> {
    static LEADING: Pattern =
        Pattern::new(&[r"^\[?([0-9]{4}/[0-9]{2}/[0-9]{2})[ -]([0-9]{2}:[0-9]{2}:[0-9]{2})(?:\.[0-9]+)?(?:\]| [^-+])"]);
    let (_, [date, time]) = LEADING.captures(line)?.extract();
    in_zone(DateTime::strptime("%Y/%m/%d %H:%M:%S", [date, time].join(" ")).ok()?, &TimeZone::UTC)
}

/// Reads a positive span such as `90s`, `2h 30m` or `7d`. A bare number counts seconds.
pub fn span(text: &str) -> Result<Millis, String> {
    let millis = match text.parse::<u32>() {
        Ok(seconds) => Ok(f64::from(seconds) * 1e3),
        Err(_) => {
            text.parse::<Span>().and_then(|span| span.total((Unit::Millisecond, SpanRelativeTo::days_are_24_hours())))
        }
    };
    match millis {
        Ok(millis) if millis >= 1.0 => Ok(millis as Millis),
        _ => Err(format!("{text:?} is no length of time: write it like 30s, 15m, 2h or 7d")),
    }
}

/// As [`span`], where seconds would be an unlikely reading of a bare number.
pub fn span_with_unit(text: &str) -> Result<Millis, String> {
    if text.parse::<u32>().is_ok() {
        return Err(format!("{text:?} has no unit: write it like {text}m or {text}h"));
    }
    span(text)
}

/// Reads `2026-05-21T10:00:00.123Z`, the spelling of nearly every program, without a general parser's cost.
#[inline]
fn utc(text: &[u8]) -> Option<Millis> {
    let (head @ [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', _, _], rest) =
        text.split_first_chunk()?
    else {
        return None;
    };
    let fraction = match rest {
        [b'Z'] => 0,
        [b'.', fraction @ .., b'Z'] if fraction.iter().all(u8::is_ascii_digit) => thousandths(fraction),
        _ => return None,
    };
    let pair = |at: usize| {
        let [tens, ones] = [head[at], head[at + 1]].map(|digit| digit.wrapping_sub(b'0'));
        (tens < 10 && ones < 10).then(|| (tens * 10 + ones) as i8)
    };
    let year = i16::from(pair(0)?) * 100 + i16::from(pair(2)?);
    let civil = DateTime::new(year, pair(5)?, pair(8)?, pair(11)?, pair(14)?, pair(17)?, 0).ok()?;
    Some(Offset::UTC.to_timestamp(civil).ok()?.as_second() * 1000 + fraction)
}

/// Reads Unix time. Its size tells the unit, which is right for any time after March 1973.
#[inline]
pub(crate) fn unix(text: &[u8]) -> Option<Millis> {
    match leading_unix(text, *b".,")? {
        (at, []) => Some(at),
        (_, [b'e' | b'E', ..]) => scientific(text),
        _ => None,
    }
}

/// The Unix time that `text` begins with, and what follows it. A fraction may follow any of `points`.
#[inline(always)]
pub(crate) fn leading_unix<const N: usize>(text: &[u8], points: [u8; N]) -> Option<(Millis, &[u8])> {
    let (whole, rest) = digits::leading(text)?;
    let (fraction, rest) = match rest {
        [point, rest @ ..] if points.into_iter().any(|mark| mark == *point) => {
            rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count())
        }
        _ => (&[][..], rest),
    };
    let at = match whole {
        ..100_000_000_000 => whole * 1000 + thousandths(fraction),
        100_000_000_000..100_000_000_000_000 => whole,
        100_000_000_000_000..100_000_000_000_000_000 => whole / 1000,
        _ => whole / 1_000_000,
    };
    Some((at, rest))
}

/// Go writes `1.7793216e+09` without loss. A spreadsheet's `1.78E+09` has lost the time of day, and is refused.
#[cold]
fn scientific(text: &[u8]) -> Option<Millis> {
    let text = str::from_utf8(text).ok()?;
    let (mantissa, _) = text.split_once(['e', 'E'])?;
    let number: f64 = text.parse().ok()?;
    let exact = mantissa.len() > 10 || text.contains('e');
    (exact && number < 1e19).then(|| unix(format!("{number:.3}").as_bytes()))?
}

/// The first three digits of a decimal fraction.
#[inline]
fn thousandths(digits: &[u8]) -> i64 {
    digits.iter().zip([100, 10, 1]).map(|(digit, weight)| i64::from(digit - b'0') * weight).sum()
}

/// Which of `01/02/2026` is the day.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// A time as far as its own text settles it.
#[derive(Debug, Clone, Copy)]
pub(crate) enum WrittenTime {
    Instant(Millis),
    Civil { date: WrittenDate, time: Time, offset: Option<Offset> },
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum WrittenDate {
    Known(Date),
    YearLast { first: i8, second: i8, year: i16 },
}

impl WrittenTime {
    pub fn read(text: &str) -> Option<Self> {
        if let Some(at) = utc(text.as_bytes()) {
            return Some(Self::Instant(at));
        }
        let text = text.trim();
        let compact = matches!(text.len(), 8 | 14) && text.starts_with("20");
        if !compact && let Some(at) = unix(text.as_bytes()) {
            return Some(Self::Instant(at));
        }
        if (text.ends_with(['Z', ']']) || matches!(text.as_bytes().get(8), Some(b'T')))
            && let Ok(instant) = text.parse::<Timestamp>()
        {
            return Some(Self::Instant(instant.as_millisecond()));
        }
        if let Some(colon) = text.find(':') {
            return spelled(text, colon);
        }
        let civil = match text.len() {
            14 if compact => DateTime::strptime("%Y%m%d%H%M%S", text).ok(),
            _ => text.parse().ok(),
        };
        Some(match civil {
            Some(civil) => Self::local(civil),
            None => Self::Civil { date: date(words(text))?, time: Time::midnight(), offset: None },
        })
    }

    pub fn local(civil: DateTime) -> Self {
        Self::Civil { date: WrittenDate::Known(civil.date()), time: civil.time(), offset: None }
    }

    /// A Unix time before 1973 is more likely some other number.
    pub fn is_date(self) -> bool {
        !matches!(self, Self::Instant(..100_000_000_000))
    }

    /// The order that this date proves, by a number too large for a month.
    pub fn order(&self) -> Option<DateOrder> {
        match self {
            Self::Civil { date: WrittenDate::YearLast { first: 13.., .. }, .. } => Some(DateOrder::DayFirst),
            Self::Civil { date: WrittenDate::YearLast { second: 13.., .. }, .. } => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }

    /// Of the two instants that a clock shows alike when summer time ends, this takes the one nearer to `near`.
    pub fn resolve(self, zone: &TimeZone, order: Option<DateOrder>, near: Option<Millis>) -> Result<Millis, TimeError> {
        let (date, time, offset) = match self {
            Self::Instant(at) => return Ok(at),
            Self::Civil { date, time, offset } => (date, time, offset),
        };
        let date = match date {
            WrittenDate::Known(date) => Ok(date),
            WrittenDate::YearLast { first, second, year } => match order.or(self.order()) {
                Some(DateOrder::DayFirst) => Date::new(year, second, first),
                None if first != second => return Err(TimeError::DayOrMonthFirst),
                _ => Date::new(year, first, second),
            },
        };
        let millis =
            |instant: Result<Timestamp, _>| instant.map(Timestamp::as_millisecond).or(Err(TimeError::Unreadable));
        let civil = date.or(Err(TimeError::Unreadable))?.to_datetime(time);
        if let Some(offset) = offset {
            return millis(offset.to_timestamp(civil));
        }
        if zone.is_unknown() {
            return Err(TimeError::UnknownZone);
        }
        let candidates = zone.to_ambiguous_timestamp(civil);
        let usual = millis(candidates.compatible())?;
        match near {
            Some(near) if candidates.is_ambiguous() => {
                let later = millis(candidates.later())?;
                Ok(if later.abs_diff(near) < usual.abs_diff(near) { later } else { usual })
            }
            _ => Ok(usual),
        }
    }
}

/// Reads a date and a clock time in either order. `colon` is the one after the hour.
fn spelled(text: &str, colon: usize) -> Option<WrittenTime> {
    let before = text[..colon].trim_end_matches(|letter: char| letter.is_ascii_digit());
    let mut rest = &text[before.len()..];
    let mut hour: i8 = digits(&mut rest).parse().ok()?;
    let minute = after(&mut rest, &[':'])?.parse().ok()?;
    let second = after(&mut rest, &[':']).map_or(Some(0), |second| second.parse().ok())?;
    let fraction = after(&mut rest, &['.', ',']).map_or(0, |fraction| thousandths(fraction.as_bytes()));

    let mut offset = None;
    for (mark, afternoon) in [("am", false), ("pm", true), ("a.m.", false), ("p.m.", true)] {
        if eat_word(&mut rest, mark) {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * i8::from(afternoon))?;
        }
    }
    if ["utc", "gmt", "z"].iter().any(|name| eat_word(&mut rest, name)) {
        offset = Some(Offset::UTC);
    }
    rest = rest.trim_start();
    if let Some(sign) = rest.chars().next().filter(|sign| matches!(sign, '+' | '-')) {
        let number = after(&mut rest, &[sign])?;
        let (hours, minutes) = match number.len() {
            4 => number.split_at(2),
            _ => (number, after(&mut rest, &[':']).unwrap_or("0")),
        };
        let seconds = i32::from(hours.parse::<u8>().ok()?) * 3600 + i32::from(minutes.parse::<u8>().ok()?) * 60;
        offset = Some(Offset::from_seconds(if sign == '-' { -seconds } else { seconds }).ok()?);
        // Go and JavaScript name the zone after its offset.
        if !rest.contains(|letter: char| letter.is_ascii_digit()) {
            rest = "";
        }
    }
    let time = Time::new(hour, minute, second, fraction as i32 * 1_000_000).ok()?;
    let before = before.strip_suffix('T').unwrap_or(before);
    Some(WrittenTime::Civil { date: date(words(before).chain(words(rest)))?, time, offset })
}

fn digits<'a>(rest: &mut &'a str) -> &'a str {
    let found;
    (found, *rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    found
}

/// The digits that follow one of `marks`.
fn after<'a>(rest: &mut &'a str, marks: &[char]) -> Option<&'a str> {
    *rest = rest.strip_prefix(marks)?;
    Some(digits(rest))
}

fn eat_word(rest: &mut &str, word: &str) -> bool {
    match rest.trim_start().split_at_checked(word.len()) {
        Some((start, after)) if start.eq_ignore_ascii_case(word) => {
            *rest = after;
            true
        }
        _ => false,
    }
}

/// Each run of ASCII letters and digits, and whether a dot follows it.
fn words(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let is_separator = |letter: char| !letter.is_ascii_alphanumeric();
    let pieces = text.split_inclusive(is_separator);
    pieces
        .map(move |piece| (piece.trim_end_matches(is_separator), piece.ends_with('.')))
        .filter(|(word, _)| !word.is_empty())
}

fn date<'a>(words: impl Iterator<Item = (&'a str, bool)>) -> Option<WrittenDate> {
    const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    const FILLERS: [&str; 9] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun", "at", "of"];
    let (mut numbers, mut count, mut month, mut dotted) = ([0_i16; 3], 0, None, false);
    for (word, dot) in words {
        let begins = |name: &&str| word.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
        if word.starts_with(|letter: char| letter.is_ascii_digit()) {
            let number = ["st", "nd", "rd", "th"].iter().find_map(|ordinal| word.strip_suffix(ordinal));
            *numbers.get_mut(count)? = number.unwrap_or(word).parse().ok()?;
            dotted |= dot && count == 0;
            count += 1;
        } else if let Some(index) = MONTHS.iter().position(begins) {
            month = Some(index as i16 + 1);
        } else if !FILLERS.iter().any(begins) {
            return None;
        }
    }
    let full = |year: i16| if year < 100 { year + if year < 70 { 2000 } else { 1900 } } else { year };
    let known = |year, month: i16, day: i16| {
        Date::new(full(year), month.try_into().ok()?, day.try_into().ok()?).ok().map(WrittenDate::Known)
    };
    match (month, &numbers[..count]) {
        (Some(month), &[year @ (1000..), day] | &[day, year]) => known(year, month, day),
        (None, &[year @ (1000..), month, day]) => known(year, month, day),
        // No country writes the month first between dots.
        (None, &[day, month, year]) if dotted => known(year, month, day),
        (None, &[first @ 1..=31, second @ 1..=31, year]) if first.min(second) <= 12 => {
            Some(WrittenDate::YearLast { first: first as i8, second: second as i8, year: full(year) })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use sigtag_proto::MINUTE;

    use super::*;

    const TEN: Millis = 1_779_357_600_000;

    #[test]
    fn the_usual_spellings_give_one_instant() {
        for text in [
            "2026-05-21T10:00:00Z",
            "2026-05-21T18:00:00+08:00",
            "2026-05-21T18:00:00+08:00[Asia/Shanghai]",
            "2026-05-21 10:00",
            " 2026/5/21 10:00:00.000 ",
            "2026/05/21 05:00:00.000 -05:00",
            "2026-05-21 18:00:00 +0800 CST",
            "2026-05-21 10:00:00+00",
            "2026-05-21 10:00:00 UTC",
            "2026年5月21日 10:00:00",
            "21.05.2026 10:00",
            "21/05/2026, 10:00:00",
            "5/21/26 10:00 AM",
            "21-May-26 10:00",
            "May 21st, 2026 at 10:00 a.m.",
            "Thu, 21 May 2026 10:00:00 GMT",
            "Thu May 21 10:00:00 UTC 2026",
            "Thu May 21 2026 12:00:00 GMT+0200 (Central European Summer Time)",
            "20260521T100000Z",
            "20260521100000",
            "1779357600",
            "1779357600.000",
            "1779357600000",
            "1779357600000000",
            "1779357600000000000",
            "1.7793576e+09",
        ] {
            assert_eq!(parse(text, &TimeZone::UTC), Ok(TEN), "{text}");
        }
        assert_eq!(parse("5/21/2026 12:00:00.25 AM", &TimeZone::UTC), Ok(TEN - 36_000_000 + 250));
        assert_eq!(parse("2026-05-21", &TimeZone::UTC), Ok(TEN - 36_000_000));
        assert_eq!(parse("2026-05-21T10:00:00.123999Z", &TimeZone::UTC), Ok(TEN + 123));
    }

    #[test]
    fn the_zone_applies_only_where_the_text_has_none() {
        let zone = TimeZone::fixed(Offset::constant(8));
        assert_eq!(parse("2026-05-21 18:00:00", &zone), Ok(TEN));
        assert_eq!(parse("2026-05-21T10:00:00Z", &zone), Ok(TEN));
    }

    #[test]
    fn spans_are_read_with_or_without_units() {
        assert_eq!(span("60"), Ok(MINUTE));
        assert_eq!(span("1h 30m"), Ok(90 * MINUTE));
        assert_eq!(span("2d"), Ok(2 * 24 * 60 * MINUTE));
        assert_eq!((span_with_unit("2").is_err(), span_with_unit("2m")), (true, Ok(2 * MINUTE)));
        for bad in ["0", "-5m", "soon", "1 month", ""] {
            assert!(span(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn nothing_is_guessed() {
        assert_eq!(parse("01/02/2026 10:00", &TimeZone::UTC), Err(TimeError::DayOrMonthFirst));
        for text in [
            "",
            "10:00",
            "2026-02-30 10:00",
            "2026-02-30T10:00:00Z",
            "2026-05-21 10:00 CST",
            "1.78E+09",
            "13/13/2026",
            "-4h",
        ] {
            assert_eq!(parse(text, &TimeZone::UTC), Err(TimeError::Unreadable), "{text}");
        }
    }
}
