//! The times of log lines, which come in order and are mostly spelt `2024/07/29 22:09:42.443 +00:00`.

use jiff::tz::TimeZone;
use sigtag_proto::{Millis, Reason, Rejection};

use crate::time;

/// Remembers the last minute that it read, so that most lines cost no calendar arithmetic.
#[derive(Default)]
pub struct LogTimeReader {
    minute: [u8; 17],
    offset: [u8; 7],
    start: Option<Millis>,
}

impl LogTimeReader {
    #[inline]
    pub fn read(&mut self, text: &str, zone: &TimeZone) -> Result<Millis, Rejection> {
        let Some((minute, into_minute, offset)) = split_time(text.as_bytes()) else {
            return time::field(text, "time", zone);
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
