//! Finds the rest of a slow-log entry at the start of a text, whose literals would pass for a log.

use sigtag_formats::pattern::Pattern;
use sigtag_formats::text::is_output;
use sigtag_formats::utf8::utf8;

use super::quoting::Quoting;
use super::unified;

/// Where a text may begin, if it begins within an entry.
const STARTS: [Quoting; 5] =
    [Quoting::Outside, Quoting::Quoted(b'\''), Quoting::Quoted(b'"'), Quoting::Comment, Quoting::Arguments];

static ENTRY_LINE: Pattern =
    Pattern::new(&[r"^(# [A-Z][A-Za-z_@]*: |(?i-u:use|insert|replace|update|delete|select) )"]);

/// Whether the line would be read as a log's, were it not within an entry.
pub fn looks_logged(line: &str) -> bool {
    unified::has_header(line) || line.starts_with("{\"") || is_output(line)
}

/// The length of the lines before the first entry that read as the rest of a statement, if one of them [`looks_logged`].
#[inline]
pub fn length(text: &[u8]) -> usize {
    // Nearly every text is whole log lines, JSON or entries, which its ends show.
    if matches!(text.trim_ascii(), [b'[' | b'{', .., b']' | b'}']) || text.starts_with(b"# Time: ") {
        return 0;
    }
    let head = utf8(&text[..memchr::memmem::find(text, b"\n# Time: ").map_or(text.len(), |feed| feed + 1)]);
    let is_entry = ENTRY_LINE.is_match(&head);
    if !is_entry && !head.contains(';') {
        return 0;
    }
    let lines = STARTS.into_iter().map(|start| lines_from(start, &head, is_entry)).max().unwrap_or_default();
    // Stray bytes change the length of a text, and not its lines.
    text.split_inclusive(|byte| *byte == b'\n').take(lines).map(<[u8]>::len).sum()
}

/// Follows the quotes from `start` for as long as they make sense. A text that `is_entry` may be cut at its end too.
fn lines_from(start: Quoting, text: &str, is_entry: bool) -> usize {
    let (mut quoting, mut hides_output, mut is_previous, mut ended, mut count) = (start, false, false, 0, 0);
    for mut line in text.lines().map(str::trim_ascii_end) {
        let (is_logged, is_outside) = (looks_logged(line), quoting == Quoting::Outside);
        if is_outside {
            is_previous = line.starts_with("# Prev_stmt: ");
            line = line.strip_prefix("# Prev_stmt: ").unwrap_or(line);
        }
        if (is_logged && is_outside) || !quoting.read(line, is_previous) {
            return ended;
        }
        (hides_output, count) = (hides_output || is_logged, count + 1);
        if hides_output && quoting == Quoting::Outside && line.ends_with(';') {
            ended = count;
        }
    }
    if is_entry && hides_output && start == Quoting::Outside { count } else { ended }
}
