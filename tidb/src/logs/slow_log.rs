//! TiDB's slow log: entries of `# Key: value` lines that end with the statement.

use jiff::tz::TimeZone;
use sigtag_formats::dialect::LineKind;
use sigtag_formats::rejection::malformed;
use sigtag_formats::{scan, time};
use sigtag_proto::{Millis, Origin, Outcome, Payload, Reason, Rejection, Sink, ToolStatus};

use super::quoting::{Quoting, is_cut};
use super::unified;
use crate::SLOW_QUERY;
use crate::slow_query::{SlowQuery, on_tidb};

/// How many nodes' entries may be under way at once, when a shipper interleaves their lines.
const MAX_OPEN: usize = 256;
/// How many bytes of lines may wait for a literal to end.
const MAX_HELD: usize = 256 << 10;

/// Whether the key's value takes the rest of the line, whatever it looks like.
fn takes_whole_line(key: &str) -> bool {
    matches!(key, "User@Host" | "User" | "DB" | "Session_alias" | "Session_connect_attrs" | "Warnings" | "Prev_stmt")
        || matches!(key, "Resource_group" | "Keyspace_name" | "Index_names" | "Stats")
}

struct OpenEntry {
    origin: Origin,
    at: Millis,
    query: SlowQuery,
    saw_use: bool,
    quoting: Quoting,
    /// The open literal is one of `Prev_stmt`.
    is_in_previous: bool,
    /// The lines from the first one within a literal that could also begin something else. They are the statement's if
    /// it comes to an end. If not, something cut the entry, and they are read again.
    held: String,
}

impl OpenEntry {
    fn new(origin: Origin, at: Millis) -> Self {
        let (query, quoting, held) = (SlowQuery::new(), Quoting::Outside, String::new());
        Self { origin, at, query, saw_use: false, quoting, is_in_previous: false, held }
    }

    fn is_within_literal(&self) -> bool {
        self.quoting != Quoting::Outside || !self.held.is_empty()
    }
}

/// The entries that have begun and not ended, and the nodes from which only pieces came.
#[derive(Default)]
pub struct SlowLogs {
    open: Vec<OpenEntry>,
    fragments: Vec<(Origin, Option<Millis>)>,
    key: String,
    /// The held lines of entries that never ended.
    released: Vec<(Origin, String)>,
    /// No line is held a second time, which keeps the work linear.
    pub is_rereading: bool,
}

impl SlowLogs {
    pub fn has_open(&self) -> bool {
        !self.open.is_empty()
    }

    #[inline]
    fn within_literal(&self, origin: &Origin) -> Option<usize> {
        self.open.iter().position(|entry| entry.is_within_literal() && entry.origin == *origin)
    }

    pub fn is_within_literal(&self, origin: &Origin) -> bool {
        self.within_literal(origin).is_some()
    }

    /// Takes `line` if it goes on with a literal or a comment. That may release lines to be read again.
    #[inline]
    pub fn continues_literal(&mut self, line: &str, origin: &Origin, sink: &mut dyn Sink) -> bool {
        self.within_literal(origin).is_some_and(|index| self.literal_line(index, line, sink))
    }

    fn literal_line(&mut self, index: usize, line: &str, sink: &mut dyn Sink) -> bool {
        let entry = &mut self.open[index];
        let begins_other = line.starts_with("# Time: ") || line.starts_with("{\"") || unified::has_header(line);
        if begins_other && self.is_rereading {
            self.abandon(index, sink);
            return false;
        }
        let was_outside = entry.quoting == Quoting::Outside;
        let is_plausible = entry.quoting.read(line, entry.is_in_previous);
        let is_outside = entry.quoting == Quoting::Outside;
        let is_held = begins_other || !entry.held.is_empty();
        if is_held {
            entry.held.extend([line, "\n"]);
            if !is_plausible || is_cut(line) || (begins_other && was_outside) || entry.held.len() > MAX_HELD {
                self.abandon(index, sink);
                return true;
            }
        }
        if entry.is_in_previous {
            entry.is_in_previous = !is_outside;
            entry.held.truncate(if is_outside { 0 } else { entry.held.len() });
        } else if is_outside && line.ends_with(';') {
            entry.query.add_statement(if is_held { entry.held.trim_end() } else { line });
            self.end(index, sink);
        } else if !is_held {
            entry.query.add_statement(line);
        }
        true
    }

    fn end(&mut self, index: usize, sink: &mut dyn Sink) {
        let entry = self.open.swap_remove(index);
        if entry.query.has_query_time() && entry.query.seems_whole() {
            entry.query.emit(&entry.origin, entry.at, sink);
        } else {
            self.note_fragment(&entry.origin, Some(entry.at));
        }
    }

    /// A statement that ends with `;` may be whole all the same: in some SQL modes a backslash escapes no quote.
    fn abandon(&mut self, index: usize, sink: &mut dyn Sink) {
        let entry = &mut self.open[index];
        if !entry.held.is_empty() {
            self.released.push((entry.origin.clone(), std::mem::take(&mut entry.held)));
        }
        self.end(index, sink);
    }

    /// Gives up on every entry that is within a literal.
    pub fn abandon_literals(&mut self, sink: &mut dyn Sink) {
        while let Some(index) = self.open.iter().position(OpenEntry::is_within_literal) {
            self.abandon(index, sink);
        }
    }

    pub fn take_released(&mut self) -> Vec<(Origin, String)> {
        std::mem::take(&mut self.released)
    }

    /// Gives `None` unless `line` belongs to a slow log. `near` is the best guess at the line's own time.
    #[inline]
    pub fn line(
        &mut self,
        line: &str,
        origin: &Origin,
        near: Option<Millis>,
        zone: &TimeZone,
        sink: &mut dyn Sink,
    ) -> Result<Option<LineKind>, Rejection> {
        let index = self.open.iter().position(|entry| entry.origin == *origin);
        if let Some(time) = line.strip_prefix("# Time: ") {
            if let Some(index) = index {
                let cut = self.open.swap_remove(index);
                self.note_fragment(origin, Some(cut.at));
            }
            if self.open.len() == MAX_OPEN {
                let cause = format_args!("more than the limit of {MAX_OPEN} slow logs are interleaved");
                return Err(Rejection::new(Reason::OverLimit, cause));
            }
            let at = entry_time(time, zone)?;
            self.open.push(OpenEntry::new(origin.clone(), at));
            return Ok(Some(LineKind::PartOfEntry { at: Some(at) }));
        }
        let Some(index) = index else {
            let is_statement = || line.ends_with(';') && self.fragments.iter().any(|(known, _)| known == origin);
            if !is_header(line) && !is_statement() {
                return Ok(None);
            }
            self.note_fragment(origin, near);
            return Ok(Some(LineKind::PartOfEntry { at: None }));
        };
        let entry = &mut self.open[index];
        let before_statement = !entry.query.has_statement();
        if before_statement && let Some(pairs) = line.strip_prefix("# ") {
            if let Some(previous) = pairs.strip_prefix("Prev_stmt: ") {
                entry.quoting.read(previous, true);
                entry.is_in_previous = entry.is_within_literal();
            }
            read_pairs(pairs, &mut self.key, &mut entry.query)?;
        } else if before_statement && !entry.saw_use && line.starts_with("use ") {
            entry.saw_use = true;
        } else {
            entry.query.add_statement(line);
            entry.quoting.read(line, false);
            if line.ends_with(';') && !entry.is_within_literal() {
                self.end(index, sink);
            }
        }
        Ok(Some(LineKind::PartOfEntry { at: None }))
    }

    fn note_fragment(&mut self, origin: &Origin, at: Option<Millis>) {
        if self.fragments.len() < MAX_OPEN && !self.fragments.iter().any(|(known, _)| known == origin) {
            self.fragments.push((origin.clone(), at));
        }
    }

    /// Reports each node whose entries came in pieces, once. `last` is the time of the last line that had one.
    pub fn finish(&mut self, last: Option<Millis>, sink: &mut dyn Sink) {
        const DETAIL: &str = "slow-log entries arrive in pieces: have the shipper join the lines of each entry";
        self.abandon_literals(sink);
        while let Some(entry) = self.open.pop() {
            self.note_fragment(&entry.origin, Some(entry.at));
        }
        for (origin, at) in self.fragments.drain(..) {
            let Some(at) = at.or(last) else {
                sink.reject(malformed(DETAIL).of(SLOW_QUERY).sent_by(&origin));
                continue;
            };
            let status = ToolStatus {
                tool: "slow_log".into(),
                source: SLOW_QUERY,
                outcome: Outcome::Partial,
                code: None,
                detail: DETAIL.into(),
            };
            sink.record(&on_tidb(&origin), at, Payload::ToolStatus(status));
        }
    }
}

/// Whether the line is like `# Query_time: 2.5`.
fn is_header(line: &str) -> bool {
    let Some((key, _)) = line.strip_prefix("# ").and_then(|pair| pair.split_once(':')) else { return false };
    let plain = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'@');
    plain && key.starts_with(|first: char| first.is_ascii_uppercase())
}

fn entry_time(text: &str, zone: &TimeZone) -> Result<Millis, Rejection> {
    // Before v3, TiDB wrote 2019-04-28-15:24:04.309074 +0800.
    time::field(text, "Time", zone).or_else(|error| {
        jiff::Timestamp::strptime("%Y-%m-%d-%H:%M:%S%.f %z", text).map(|time| time.as_millisecond()).map_err(|_| error)
    })
}

fn read_pairs(mut rest: &str, lower_key: &mut String, query: &mut SlowQuery) -> Result<(), Rejection> {
    while let Some((key, after)) = scan::split_near(b':', rest) {
        let (key, after) = (key.trim_ascii(), after.trim_ascii_start());
        let end = match after.as_bytes().first() {
            _ if takes_whole_line(key) => None,
            Some(b'[') => after.find(']').map(|close| close + 1),
            _ => scan::find_near(b' ', after.as_bytes()),
        };
        let value;
        (value, rest) = after.split_at(end.unwrap_or(after.len()));
        if let Some(kind) = key.strip_prefix("Cop_backoff_").and_then(|rest| rest.strip_suffix("_total_times")) {
            query.add_backoff(kind);
        }
        key.clone_into(lower_key);
        lower_key.make_ascii_lowercase();
        query.set(lower_key, value)?;
    }
    Ok(())
}
