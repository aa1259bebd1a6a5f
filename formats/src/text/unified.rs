//! The log format that TiDB, TiKV, PD, TiFlash and TiCDC share, in text and JSON, and RocksDB's variant of it.

use jiff::tz::TimeZone;

use super::fields::token;
use super::{malformed, moment};
use crate::Millis;
use crate::json::Json;
use crate::scan;
use crate::sink::{LogLine, Reason, Rejection};
use crate::vocabulary::Level;

/// The length of `2024/07/29 22:09:42.443 +00:00`.
const TIME_LENGTH: usize = 30;

/// Remembers the last minute that it read, so that most lines cost no calendar arithmetic.
#[derive(Default)]
pub struct Clock {
    minute: [u8; 17],
    offset: [u8; 7],
    start: Option<Millis>,
}

impl Clock {
    #[inline]
    fn read(&mut self, text: &str, zone: &TimeZone) -> Result<Millis, Rejection> {
        let Some((minute, into_minute, offset)) = split_time(text.as_bytes()) else {
            return moment(text, "time", zone);
        };
        match self.start {
            Some(start) if self.minute == *minute && self.offset == *offset => Ok(start + into_minute),
            _ => {
                let at = jiff::Timestamp::strptime("%Y/%m/%d %H:%M:%S%.f %:z", text)
                    .map_err(|_| Rejection::new(Reason::BadTime, "a log line's time does not exist"))?
                    .as_millisecond();
                *self = Self { minute: *minute, offset: *offset, start: Some(at - into_minute) };
                Ok(at)
            }
        }
    }
}

/// The minute, the milliseconds into it and the offset of a time in the usual spelling.
#[inline]
fn split_time(time: &[u8]) -> Option<(&[u8; 17], Millis, &[u8; 7])> {
    let (minute, rest) = time.split_first_chunk::<17>().filter(|(minute, _)| minute[4] == b'/')?;
    let (&[tens @ b'0'..=b'5', ones, b'.', tenths, hundredths, thousandths], offset) = rest.split_first_chunk()? else {
        return None;
    };
    let digits = [tens, ones, tenths, hundredths, thousandths];
    let value = digits.iter().fold(0, |sum, digit| sum * 10 + Millis::from(digit & 15));
    digits.iter().all(u8::is_ascii_digit).then_some((minute, value, offset.try_into().ok()?))
}

#[inline]
pub fn has_header(line: &str) -> bool {
    matches!(line.as_bytes(), [b'[', b'1'..=b'2', _, _, _, b'/' | b'-', ..])
}

/// Whether `text` is a single line with its own time.
#[inline]
pub fn is_one_line(text: &str) -> bool {
    has_header(text) && memchr::memchr(b'\n', text.trim_ascii_end().as_bytes()).is_none()
}

/// Reads a line that [`has_header`], and says whether lines without a header may follow it.
#[inline]
pub fn parse<'a>(line: &'a str, clock: &mut Clock, zone: &TimeZone) -> Result<(LogLine<'a>, bool), Rejection> {
    let lacks = |part: &str| malformed(format_args!("a log line lacks its [{part}]"));
    let (time, rest) = match line.as_bytes().get(TIME_LENGTH + 1) {
        Some(b']') if line.as_bytes()[TIME_LENGTH - 2] == b':' => (&line[1..=TIME_LENGTH], &line[TIME_LENGTH + 2..]),
        _ => bracketed(line).ok_or_else(|| lacks("time"))?,
    };
    let at = clock.read(time, zone)?;
    let (second, rest) = bracketed(rest).ok_or_else(|| lacks("level"))?;
    let (third, rest) = bracketed(rest).ok_or_else(|| lacks("source file"))?;
    if let Some(level) = level(second) {
        let (message, fields) = open(rest).map(|rest| token(rest, b']')).ok_or_else(|| lacks("message"))?;
        let fields = fields.strip_prefix(']').unwrap_or(fields).trim_ascii_start();
        return Ok((LogLine { at, level, message, fields: fields.into() }, false));
    }
    // RocksDB writes [time][thread][level] and then free text.
    let level = level(third).ok_or_else(|| lacks("level"))?;
    Ok((LogLine { at, level, message: rest.trim_ascii_start().into(), fields: "".into() }, true))
}

#[inline(always)]
fn open(text: &str) -> Option<&str> {
    text.strip_prefix(" [").or_else(|| text.trim_ascii_start().strip_prefix('['))
}

#[inline(always)]
fn bracketed(text: &str) -> Option<(&str, &str)> {
    scan::split_near(b']', open(text)?)
}

#[inline]
pub fn level(word: &str) -> Option<Level> {
    const OTHER_SPELLINGS: [(&str, Level); 8] = [
        ("trace", Level::Debug),
        ("information", Level::Info),
        ("header", Level::Info),
        ("warning", Level::Warn),
        ("dpanic", Level::Error),
        ("panic", Level::Fatal),
        ("crit", Level::Fatal),
        ("critical", Level::Fatal),
    ];
    match word {
        "INFO" => return Some(Level::Info),
        "WARN" => return Some(Level::Warn),
        _ => {}
    }
    let other = || OTHER_SPELLINGS.iter().find(|(spelling, _)| spelling.eq_ignore_ascii_case(word));
    Level::parse(word).or_else(|| other().map(|&(_, level)| level))
}

/// Reads a line of the JSON variant. Its fields are written to `fields` as the text format has them.
pub fn from_json<'a>(
    object: Json<'a>,
    clock: &mut Clock,
    zone: &TimeZone,
    fields: &'a mut String,
) -> Result<LogLine<'a>, Rejection> {
    let (mut time, mut word, mut message) = (None, None, None);
    fields.clear();
    for value in object.values() {
        match value.key() {
            b"time" => time = Some(value),
            b"level" => word = Some(value),
            b"message" => message = Some(value),
            b"caller" | b"kubernetes" => {}
            _ => {
                fields.push_str(" [\"");
                fields.push_str(value.key_text());
                fields.push_str("\"=");
                if value.is_object() || value.is_array() {
                    fields.push_str(&serde_json::Value::from(value.raw()).to_string());
                } else {
                    fields.push_str(value.raw());
                }
                fields.push(']');
            }
        }
    }
    let (Some(time), Some(word), Some(message)) = (time, word, message) else {
        return Err(malformed("a JSON log line needs `time`, `level` and `message`"));
    };
    Ok(LogLine {
        at: clock.read(&time.text(), zone)?,
        level: level(&word.text()).ok_or_else(|| malformed("`level` is not a log level"))?,
        message: message.text(),
        fields: fields.trim_ascii_start().into(),
    })
}
