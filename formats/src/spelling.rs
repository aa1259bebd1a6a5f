//! Numbers, levels and names as logs spell them.

use sigtag_proto::Level;

const DURATIONS: [(&str, f64); 8] =
    [("ns", 1e-9), ("us", 1e-6), ("µs", 1e-6), ("μs", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];

/// A plain number, a Go or Rust duration in seconds (`1m15s`), or a size in bytes (`2.34 GB`, `512MiB`).
///
/// A remark in parentheses may follow, as in `2514229289 Bytes (2.34 GB)`.
pub fn number(text: &str) -> Option<f64> {
    let text = text.split_once(" (").map_or(text, |(before, _)| before).trim();
    let (sign, unsigned) = text.strip_prefix('-').map_or((1.0, text), |rest| (-1.0, rest));
    let value = text.parse().ok().or_else(|| Some(sign * duration(unsigned).or_else(|| size(unsigned))?));
    value.filter(|value: &f64| value.is_finite())
}

fn leading_number(text: &str) -> Option<(f64, &str)> {
    let end = text.find(|letter: char| !letter.is_ascii_digit() && letter != '.')?;
    Some((text[..end].parse().ok()?, &text[end..]))
}

fn duration(mut text: &str) -> Option<f64> {
    let mut seconds = 0.0;
    loop {
        let (amount, rest) = leading_number(text)?;
        let (unit, scale) = DURATIONS.iter().find(|(unit, _)| rest.starts_with(unit))?;
        seconds += amount * scale;
        text = &rest[unit.len()..];
        if text.is_empty() {
            return Some(seconds);
        }
    }
}

/// Servers mean powers of 1024 by `KB` and `MB`.
fn size(text: &str) -> Option<f64> {
    let (amount, unit) = leading_number(text)?;
    let unit = unit.trim_start().to_ascii_lowercase();
    let prefix = ["bytes", "ib", "b"].iter().find_map(|suffix| unit.strip_suffix(suffix))?;
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|known| *known == prefix)?;
    Some(amount * 1024f64.powi(power as i32))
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

/// `text` in lower snake case, of at most 64 ASCII characters: `BackupCluster` is `backup_cluster`.
pub fn snake_case(text: &str) -> String {
    const MAX_LENGTH: usize = 64;
    // The products' own capitals mark no word boundary.
    const PRODUCTS: [&str; 5] = ["TiDB", "TiKV", "TiFlash", "TiCDC", "TiProxy"];
    let bytes = text.as_bytes();
    let is_inner_start = |index: usize| {
        let before = bytes[index - 1];
        let ends_acronym = before.is_ascii_uppercase() && bytes.get(index + 1).is_some_and(u8::is_ascii_lowercase);
        let in_product =
            index >= 2 && PRODUCTS.iter().any(|product| bytes[index - 2..].starts_with(product.as_bytes()));
        (before.is_ascii_lowercase() || before.is_ascii_digit() || ends_acronym) && !in_product
    };
    let (mut name, mut after_gap) = (String::with_capacity(MAX_LENGTH.min(bytes.len() * 2)), false);
    for (index, &byte) in bytes.iter().enumerate() {
        if !byte.is_ascii_alphanumeric() {
            after_gap = true;
            continue;
        }
        let starts_word = !name.is_empty() && (after_gap || (byte.is_ascii_uppercase() && is_inner_start(index)));
        if name.len() + usize::from(starts_word) >= MAX_LENGTH {
            break;
        }
        if starts_word {
            name.push('_');
        }
        name.push(char::from(byte.to_ascii_lowercase()));
        after_gap = false;
    }
    name
}

/// The words of a list with spaces between them.
pub(crate) fn words(list: &'static str) -> Words {
    list.split(' ').collect()
}

pub(crate) type Words = hashbrown::HashSet<&'static str>;
