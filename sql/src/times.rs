//! Times and intervals as people write them for PostgreSQL, where Arrow reads less.

/// PostgreSQL's patterns for `to_char`, longer ones first, and strftime's.
const TIME_PATTERNS: [(&str, &str); 22] = [
    ("YYYY", "%Y"),
    ("IYYY", "%G"),
    ("DDD", "%j"),
    ("HH24", "%H"),
    ("HH12", "%I"),
    ("Month", "%B"),
    ("Mon", "%b"),
    ("Day", "%A"),
    ("Dy", "%a"),
    ("YY", "%y"),
    ("MM", "%m"),
    ("DD", "%d"),
    ("HH", "%I"),
    ("MI", "%M"),
    ("SS", "%S"),
    ("MS", "%3f"),
    ("US", "%6f"),
    ("AM", "%p"),
    ("PM", "%p"),
    ("IW", "%V"),
    ("TZ", "%Z"),
    ("FM", ""),
];

/// `1 day 2:30:00` becomes `1 day 2 hours 30 minutes 00 seconds`.
pub fn spell_out_clock(interval: &mut String) {
    let spell = |word: &str| {
        let (sign, clock) = word.strip_prefix('-').map_or(("", word), |rest| ("-", rest));
        let parts =
            clock.split(':').zip(["hours", "minutes", "seconds"]).map(|(count, unit)| format!("{sign}{count} {unit}"));
        if (1..=2).contains(&word.matches(':').count()) { parts.collect::<Vec<_>>().join(" ") } else { word.to_owned() }
    };
    *interval = interval.split(' ').map(spell).collect::<Vec<_>>().join(" ");
}

pub fn to_strftime(format: &mut String) {
    if format.contains('%') {
        return;
    }
    let (mut rest, mut translated, mut is_quoted) = (format.as_str(), String::new(), false);
    while let Some(letter) = rest.chars().next() {
        let starts = |pattern: &str| rest.get(..pattern.len()).is_some_and(|head| head.eq_ignore_ascii_case(pattern));
        let (read, written) = match TIME_PATTERNS.iter().find(|(pattern, _)| !is_quoted && starts(pattern)) {
            Some((pattern, strftime)) => (pattern.len(), *strftime),
            None if letter == '"' => (1, ""),
            None => (letter.len_utf8(), &rest[..letter.len_utf8()]),
        };
        is_quoted ^= letter == '"';
        translated.push_str(written);
        rest = &rest[read..];
    }
    *format = translated;
}

/// Arrow takes no time without seconds, such as `2026-05-21 14:00` or `2026-05-21 14:00+08`.
pub fn with_seconds(time: &str) -> Option<String> {
    let (start, rest) = time.split_at_checked(16)?;
    (start.as_bytes()[13] == b':' && !rest.starts_with(':')).then(|| format!("{start}:00{rest}"))
}
