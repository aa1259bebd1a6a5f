//! TiDB's slow log: entries of `# Key: value` lines that end with the statement.

use jiff::tz::TimeZone;
use sigtag_formats::dialect::{LineKind, Stream, report_partial};
use sigtag_formats::{scan, time};
use sigtag_proto::{Millis, Origin, Reason, Rejection, Sink, Source};

use super::piece::looks_logged;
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
    stream: Stream,
    at: Millis,
    query: SlowQuery,
    saw_use: bool,
    quoting: Quoting,
    /// The open literal is one of `Prev_stmt`.
    is_in_previous: bool,
    /// The lines from the first one within a literal that could also begin something else. They are the statement's if
    /// it comes to an end. If not, something cut the entry, and they are read again.
    held: String,
    /// It took a line that looks like a log's and is not held. That line is lost if the entry turns out to be cut.
    hides_output: bool,
}

impl OpenEntry {
    fn new(origin: Origin, stream: Stream, at: Millis) -> Self {
        let (query, quoting, held) = (SlowQuery::new(), Quoting::Outside, String::new());
        Self { origin, stream, at, query, saw_use: false, quoting, is_in_previous: false, held, hides_output: false }
    }

    fn is_from(&self, origin: &Origin, stream: Stream) -> bool {
        self.stream == stream && self.origin == *origin
    }

    fn is_within_literal(&self) -> bool {
        self.quoting != Quoting::Outside || !self.held.is_empty()
    }

    /// Gives up the held lines to be read again.
    fn release(&mut self, is_in_doubt: bool) -> Released {
        let lines = std::mem::take(&mut self.held);
        self.hides_output |=
            lines.lines().any(|line| looks_logged(line) && (is_in_doubt || !unified::has_header(line)));
        Released { origin: self.origin.clone(), stream: self.stream, lines, is_in_doubt }
    }
}

/// The held lines of an entry that did not end in time.
pub struct Released {
    pub origin: Origin,
    pub stream: Stream,
    pub lines: String,
    /// Nothing shows that the entry was cut before them, so its literal may end in the next message.
    pub is_in_doubt: bool,
}

/// A node from which a piece of an entry came.
struct Fragment {
    origin: Origin,
    at: Option<Millis>,
    hides_output: bool,
}

/// The entries that have begun and not ended, and the nodes from which only pieces came.
#[derive(Default)]
pub struct SlowLogs {
    open: Vec<OpenEntry>,
    /// The entries whose literal is too long to hold. In case they were cut, entries among its lines are read at once.
    long: Vec<OpenEntry>,
    fragments: Vec<Fragment>,
    /// There were more than are remembered.
    has_more_fragments: bool,
    key: String,
    released: Vec<Released>,
    /// No line is held a second time, which keeps the work linear.
    pub is_rereading: bool,
}

impl SlowLogs {
    pub fn has_open(&self) -> bool {
        !self.open.is_empty() || !self.long.is_empty()
    }

    pub fn is_open(&self, origin: &Origin, stream: Stream) -> bool {
        self.open.iter().chain(&self.long).any(|entry| entry.is_from(origin, stream))
    }

    #[inline]
    fn within_literal(&self, origin: &Origin, stream: Stream) -> Option<usize> {
        self.open.iter().position(|entry| entry.is_within_literal() && entry.is_from(origin, stream))
    }

    pub fn is_within_literal(&self, origin: &Origin, stream: Stream) -> bool {
        self.within_literal(origin, stream).is_some() || self.long.iter().any(|entry| entry.is_from(origin, stream))
    }

    /// Takes `line` if it goes on with a literal or a comment. That may release lines to be read again.
    #[inline]
    pub fn continues_literal(&mut self, line: &str, origin: &Origin, stream: Stream, sink: &mut dyn Sink) -> bool {
        self.within_literal(origin, stream).is_some_and(|index| self.literal_line(index, line, sink))
    }

    fn literal_line(&mut self, index: usize, line: &str, sink: &mut dyn Sink) -> bool {
        let entry = &mut self.open[index];
        let begins_other = line.starts_with("# Time: ") || line.starts_with("{\"") || unified::has_header(line);
        if begins_other && self.is_rereading {
            self.abandon(index, true, sink);
            return false;
        }
        let was_outside = entry.quoting == Quoting::Outside;
        let is_plausible = entry.quoting.read(line, entry.is_in_previous);
        let is_outside = entry.quoting == Quoting::Outside;
        let is_held = begins_other || !entry.held.is_empty();
        if is_held {
            entry.held.extend([line, "\n"]);
            // Quotes that pair up wrongly show a cut. The server's own mark of one may be a later entry's.
            let is_proven = !is_plausible || (begins_other && was_outside);
            if is_proven || (is_cut(line) && entry.held.contains("# Time: ")) {
                self.abandon(index, !is_proven, sink);
                return true;
            }
        } else {
            entry.hides_output |= looks_logged(line);
        }
        if entry.is_in_previous {
            entry.is_in_previous = !is_outside;
            entry.held.truncate(if is_outside { 0 } else { entry.held.len() });
        } else if is_outside && line.ends_with(';') {
            entry.query.add_statement(if is_held { entry.held.trim_end() } else { line });
            let entry = self.open.swap_remove(index);
            self.end(entry, sink);
            return true;
        } else if !is_held {
            entry.query.add_statement(line);
        }
        if entry.held.len() > MAX_HELD {
            let mut entry = self.open.swap_remove(index);
            self.released.push(entry.release(true));
            if self.long.len() < MAX_OPEN && !self.is_within_literal(&entry.origin, entry.stream) {
                self.long.push(entry);
            } else {
                self.note_cut(&entry);
            }
        }
        true
    }

    /// Whether `line` may lie within a literal that was too long to hold.
    #[inline]
    pub fn continues_long_literal(&mut self, line: &str, origin: &Origin, stream: Stream, sink: &mut dyn Sink) -> bool {
        let index = self.long.iter().position(|entry| entry.is_from(origin, stream));
        index.is_some_and(|index| self.long_line(index, line, sink))
    }

    #[cold]
    fn long_line(&mut self, index: usize, line: &str, sink: &mut dyn Sink) -> bool {
        let entry = &mut self.long[index];
        let is_logged = looks_logged(line);
        let is_misplaced = entry.quoting == Quoting::Outside && (is_logged || line.starts_with("# Time: "));
        if is_misplaced || !entry.quoting.read(line, entry.is_in_previous) {
            let entry = self.long.swap_remove(index);
            self.note_cut(&entry);
            return false;
        }
        entry.hides_output |= is_logged;
        if entry.quoting == Quoting::Outside && line.ends_with(';') {
            let mut entry = self.long.swap_remove(index);
            // The statement is kept up to the middle of the literal, where redaction cuts it.
            entry.query.add_statement(";");
            self.end(entry, sink);
        }
        true
    }

    fn end(&mut self, entry: OpenEntry, sink: &mut dyn Sink) {
        if entry.query.has_query_time() && entry.query.seems_whole() {
            entry.query.emit(&entry.origin, entry.at, sink);
        } else {
            self.note_cut(&entry);
        }
    }

    /// A statement that ends with `;` may be whole all the same: in some SQL modes a backslash escapes no quote.
    fn abandon(&mut self, index: usize, is_in_doubt: bool, sink: &mut dyn Sink) {
        let mut entry = self.open.swap_remove(index);
        if !entry.held.is_empty() {
            self.released.push(entry.release(is_in_doubt));
        }
        if entry.hides_output {
            self.note_cut(&entry);
        }
        self.end(entry, sink);
    }

    /// Gives up on every entry that is within a literal.
    pub fn abandon_literals(&mut self, sink: &mut dyn Sink) {
        while let Some(index) = self.open.iter().position(OpenEntry::is_within_literal) {
            self.abandon(index, true, sink);
        }
    }

    pub fn take_released(&mut self) -> Vec<Released> {
        std::mem::take(&mut self.released)
    }

    /// Gives `None` unless `line` belongs to a slow log. `near` is the best guess at the line's own time.
    #[inline]
    pub fn line(
        &mut self,
        line: &str,
        origin: &Origin,
        stream: Stream,
        near: Option<Millis>,
        zone: &TimeZone,
        sink: &mut dyn Sink,
    ) -> Result<Option<LineKind>, Rejection> {
        let index = self.open.iter().position(|entry| entry.is_from(origin, stream));
        if let Some(time) = line.strip_prefix("# Time: ") {
            if let Some(index) = index {
                let cut = self.open.swap_remove(index);
                self.note_cut(&cut);
            }
            if self.open.len() == MAX_OPEN {
                let cause = format_args!("more than the limit of {MAX_OPEN} slow logs are interleaved");
                return Err(Rejection::new(Reason::OverLimit, cause));
            }
            let at = entry_time(time, zone)?;
            self.open.push(OpenEntry::new(origin.clone(), stream, at));
            return Ok(Some(LineKind::PartOfEntry { at: Some(at) }));
        }
        let Some(index) = index else { return Ok(self.stray_line(line, origin, stream, near)) };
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
                let entry = self.open.swap_remove(index);
                self.end(entry, sink);
            } else {
                entry.hides_output |= looks_logged(line);
            }
        }
        Ok(Some(LineKind::PartOfEntry { at: None }))
    }

    /// Reads a line that no `# Time:` came before.
    fn stray_line(&mut self, line: &str, origin: &Origin, stream: Stream, near: Option<Millis>) -> Option<LineKind> {
        let is_piece = if self.long.iter().any(|entry| entry.is_from(origin, stream)) {
            false
        } else if stream == Stream::Entries {
            is_header(line) || line.ends_with(';') || looks_logged(line)
        } else {
            is_header(line) || (line.ends_with(';') && self.fragments.iter().any(|known| known.origin == *origin))
        };
        is_piece.then(|| {
            self.note_fragment(origin, near, false);
            LineKind::Unread { is_noise: true }
        })
    }

    fn note_cut(&mut self, entry: &OpenEntry) {
        self.note_fragment(&entry.origin, Some(entry.at), entry.hides_output && entry.stream != Stream::Entries);
    }

    /// A piece `hides_output` if some of its lines may have been a log's.
    pub fn note_fragment(&mut self, origin: &Origin, at: Option<Millis>, hides_output: bool) {
        if let Some(known) = self.fragments.iter_mut().find(|known| known.origin == *origin) {
            known.hides_output |= hides_output;
        } else if self.fragments.len() < MAX_OPEN {
            self.fragments.push(Fragment { origin: origin.clone(), at, hides_output });
        } else {
            self.has_more_fragments = true;
        }
    }

    /// Reports each node whose entries came in pieces, once. `last` is the time of the last line that had one.
    pub fn finish(&mut self, last: Option<Millis>, sink: &mut dyn Sink) {
        const PIECES: &str = "slow-log entries arrive in pieces: have the shipper join the lines of each entry";
        const IN_DOUBT: &str =
            "lines that look like a log were passed over, because they may be part of a cut statement";
        self.abandon_literals(sink);
        while let Some(entry) = self.open.pop().or_else(|| self.long.pop()) {
            self.note_cut(&entry);
        }
        if std::mem::take(&mut self.has_more_fragments) {
            sink.reject(Rejection::new(Reason::OverLimit, PIECES).of(SLOW_QUERY));
        }
        for Fragment { origin, at, hides_output } in self.fragments.drain(..) {
            let (origin, at) = (on_tidb(&origin), at.or(last));
            report_partial(SLOW_QUERY, "slow_log", PIECES, &origin, at, sink);
            if hides_output {
                report_partial(Source::Logs, "log", IN_DOUBT, &origin, at, sink);
            }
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
