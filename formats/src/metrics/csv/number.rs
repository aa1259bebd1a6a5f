//! Numbers as spreadsheets and Grafana write them: with either decimal mark, digit groups and units.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Point,
    Comma,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Number {
    /// The cell says that there is no value.
    Absent,
    /// The value, and the decimal mark that its spelling proves.
    Known(f64, Option<Mark>),
    /// `1,234` or `1.234`: its value under each decimal mark, and the mark that it shows.
    Either { point: f64, comma: f64, shown: Mark },
}

const ABSENT: [&str; 11] = ["", "-", "–", "—", "null", "none", "na", "n/a", "#n/a", "undefined", "no data"];

pub(super) fn read(cell: &str) -> Option<Number> {
    // Most cells are plain. Only one with three decimals can be misread.
    let point = cell.bytes().position(|byte| byte == b'.');
    if point.is_none_or(|point| cell.len() - point != 4)
        && let Some(value) = crate::metrics::float(cell.as_bytes())
    {
        return Some(Number::Known(value, point.map(|_| Mark::Point)));
    }
    if ABSENT.iter().any(|word| word.eq_ignore_ascii_case(cell)) {
        return Some(Number::Absent);
    }
    let is_group_mark = |letter: char| letter.is_whitespace() || matches!(letter, '\'' | '’');
    let mut text = cell.replace(is_group_mark, "").replace('−', "-");
    if let Some(inside) = text.strip_prefix('(').and_then(|text| text.strip_suffix(')')) {
        text = format!("-{inside}");
    }
    let (digits, unit) = text.split_at(text.rfind(|letter: char| letter.is_ascii_digit())? + 1);
    let scale = scale(unit)?;
    let [point, comma] = [('.', ','), (',', '.')].map(|(mark, group)| Some(under(digits, mark, group)? * scale));
    match (point, comma) {
        (Some(point), Some(_)) if !digits.contains(['.', ',']) => Some(Number::Known(point, None)),
        (Some(point), Some(comma)) => {
            Some(Number::Either { point, comma, shown: if digits.contains('.') { Mark::Point } else { Mark::Comma } })
        }
        (Some(value), None) => Some(Number::Known(value, Some(Mark::Point))),
        (None, Some(value)) => Some(Number::Known(value, Some(Mark::Comma))),
        (None, None) => None,
    }
}

/// The value if `mark` is the decimal mark and `group` separates thousands, or lakhs.
fn under(digits: &str, mark: char, group: char) -> Option<f64> {
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    if let Some((first, rest)) = whole.trim_start_matches(['-', '+']).split_once(group) {
        let mut groups = rest.rsplit(group);
        let grouped = groups.next()?.len() == 3 && groups.all(|group| matches!(group.len(), 2 | 3));
        if !grouped || !(1..=3).contains(&first.len()) || first.starts_with('0') || rest.contains(['e', 'E']) {
            return None;
        }
    }
    let whole = whole.replace(group, "");
    if fraction.is_empty() { whole.parse().ok() } else { format!("{whole}.{fraction}").parse().ok() }
}

/// Grafana picks a unit for each cell, so that one column holds both `900 ms` and `1.2 s`.
fn scale(unit: &str) -> Option<f64> {
    let unit = unit.strip_suffix("/s").unwrap_or(unit);
    let unit = ["ops", "req", "io", "rd", "wr", "c", "p"]
        .iter()
        .find_map(|noun| unit.strip_suffix(noun).filter(|prefix| prefix.len() < 2))
        .unwrap_or(unit);
    Some(match unit {
        "" | "%" | "s" | "B" => 1.0,
        "ns" => 1e-9,
        "µs" | "μs" | "us" => 1e-6,
        "ms" => 1e-3,
        "min" | "mins" => 60.0,
        "h" | "hour" | "hours" => 3600.0,
        "day" | "days" => 86_400.0,
        "K" | "k" | "kB" | "KB" => 1e3,
        "M" | "Mil" | "MB" => 1e6,
        "G" | "Bil" | "GB" => 1e9,
        "Tri" | "TB" => 1e12,
        "KiB" => 2_f64.powi(10),
        "MiB" => 2_f64.powi(20),
        "GiB" => 2_f64.powi(30),
        "TiB" => 2_f64.powi(40),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::{Mark, Number, read};

    #[test]
    fn a_spelling_proves_its_decimal_mark_or_leaves_it_open() {
        for (cell, value, mark) in [
            ("12", 12.0, None),
            ("1 234", 1234.0, None),
            ("0.125", 0.125, Some(Mark::Point)),
            ("1,234.5", 1234.5, Some(Mark::Point)),
            ("12,34,567", 1_234_567.0, Some(Mark::Point)),
            ("−1.234,5", -1234.5, Some(Mark::Comma)),
            ("1,5E+3", 1500.0, Some(Mark::Comma)),
            ("250 ms", 0.25, None),
            ("1.5 KiB/s", 1536.0, Some(Mark::Point)),
            ("2.5K ops/s", 2500.0, Some(Mark::Point)),
            ("45,5%", 45.5, Some(Mark::Comma)),
        ] {
            assert_eq!(read(cell), Some(Number::Known(value, mark)), "{cell}");
        }
        assert_eq!(read("1,250"), Some(Number::Either { point: 1250.0, comma: 1.25, shown: Mark::Comma }));
        assert_eq!(read("N/A"), Some(Number::Absent));
        assert_eq!([read("1,2,3"), read("high"), read("12 apples")], [None; 3]);
    }
}
