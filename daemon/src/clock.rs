//! The wall clock, and spans of time as people write them.

use jiff::{Span, SpanRelativeTo, Timestamp, Unit};
use sigtag_proto::Millis;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;

pub fn now() -> Millis {
    Timestamp::now().as_millisecond()
}

/// Reads a time that sigtag wrote itself.
pub fn millis(rfc3339: &str) -> Option<Millis> {
    rfc3339.parse().ok().map(Timestamp::as_millisecond)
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

#[cfg(test)]
mod tests {
    use super::{MINUTE, span, span_with_unit};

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
}
