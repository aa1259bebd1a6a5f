//! Units, and numbers as a person reads them.

crate::words!(Unit { Ratio, Times, Cores, Seconds, Bytes, BytesPerSecond, PerSecond, Count, None });

impl Unit {
    /// A length of time as a person reads it.
    pub fn length(millis: crate::Millis) -> String {
        Self::Seconds.format(millis as f64 / 1000.0)
    }

    pub fn format(self, value: f64) -> String {
        let size = value.abs();
        match self {
            Self::Ratio => format!("{}%", rounded(value * 100.0)),
            Self::Times => format!("{} times", rounded(value)),
            Self::Cores => format!("{} cores", rounded(value)),
            Self::Seconds if size >= 7200.0 => format!("{} h", rounded(value / 3600.0)),
            Self::Seconds if size >= 120.0 => format!("{} min", rounded(value / 60.0)),
            Self::Seconds if size >= 1.0 || size == 0.0 => format!("{} s", rounded(value)),
            Self::Seconds => format!("{} ms", rounded(value * 1e3)),
            Self::Bytes => scaled(value, 1024.0, [" B", " KiB", " MiB", " GiB", " TiB"]),
            Self::BytesPerSecond => Self::Bytes.format(value) + "/s",
            Self::PerSecond => Self::Count.format(value) + "/s",
            Self::Count | Self::None if size < 1e5 => rounded(value),
            Self::Count | Self::None => scaled(value, 1000.0, ["", "k", "M", "G", "T"]),
        }
    }
}

fn scaled(value: f64, base: f64, suffixes: [&str; 5]) -> String {
    let power = (1..5).take_while(|&power| value.abs() >= base.powi(power)).count();
    rounded(value / base.powi(power as i32)) + suffixes[power]
}

/// Three significant digits, or the whole number where that is longer.
fn rounded(value: f64) -> String {
    if value.abs() >= 100.0 { format!("{value:.0}") } else { significant(value, 3).to_string() }
}

/// `value` rounded to so many significant digits.
pub fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::Unit;

    #[test]
    fn numbers_read_as_a_person_would_write_them() {
        assert_eq!(Unit::Ratio.format(0.9134), "91.3%");
        assert_eq!(Unit::Seconds.format(4.830411), "4.83 s");
        assert_eq!(Unit::Seconds.format(0.00025), "0.25 ms");
        assert_eq!(Unit::BytesPerSecond.format(31_457_280.0), "30 MiB/s");
        assert_eq!(Unit::Count.format(4_100_000.0), "4.1M");
        assert_eq!(Unit::PerSecond.format(12_345.6), "12346/s");
    }
}
