//! TiDB's slow log: entries of `# Key: value` lines that end with the statement.

use jiff::tz::TimeZone;

use super::{malformed, moment, plan};
use crate::Millis;
use crate::record::{Record, SlowQuery, ToolStatus};
use crate::scan;
use crate::sink::{Origin, Reason, Rejection, Sink};
use crate::vocabulary::{Component, Outcome, Source};

/// How many nodes' entries may be under way at once, when a shipper interleaves their lines.
const MAX_OPEN: usize = 256;
/// More than redaction keeps of a statement.
const MAX_STATEMENT: usize = 16 << 10;
const MAX_NUMBERS: usize = 128;

/// Whether the key's value takes the rest of the line, whatever it looks like.
fn takes_whole_line(key: &str) -> bool {
    matches!(key, "User@Host" | "User" | "DB" | "Session_alias" | "Session_connect_attrs" | "Warnings" | "Prev_stmt")
        || matches!(key, "Resource_group" | "Keyspace_name" | "Index_names" | "Stats")
}

/// One slow query, gathered field by field from a log or from a row of an API.
#[derive(Default)]
pub struct Fields {
    query: SlowQuery,
    previous_statement: String,
}

impl Fields {
    /// `key` is in lower case. Returns an error for a plan that cannot be read, which costs only the plan.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Rejection> {
        let query = &mut self.query;
        match key {
            _ if value.is_empty() || (value == "0" && key != "succ") => {}
            "digest" => query.digest = value.into(),
            "plan_digest" => query.plan_digest = value.into(),
            "db" => query.database = value.into(),
            "query" => self.add_statement(value),
            "prev_stmt" => self.previous_statement = value.into(),
            "is_internal" => query.internal = matches!(value, "true" | "1"),
            "succ" => query.failed = matches!(value, "false" | "0"),
            "stats" => query.pseudo_statistics |= value.contains(":pseudo"),
            "cop_proc_addr" => query.slowest_store = Some(value.into()),
            "plan" | "binary_plan" if !query.plan.is_empty() => {}
            "plan" | "binary_plan" => query.plan = plan::decode(value)?,
            _ if key.ends_with("backoff_types") => {
                value.split([' ', ',', '[', ']']).for_each(|kind| self.add_backoff(kind));
            }
            _ if value != "false" && is_measurement(key) && query.numbers.len() < MAX_NUMBERS => {
                if let Some(number) = value.parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0) {
                    query.numbers.insert(key, number);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add_backoff(&mut self, kind: &str) {
        let kinds = &mut self.query.backoff_types;
        if !kind.is_empty() && kinds.len() < MAX_NUMBERS && !kinds.iter().any(|known| known == kind) {
            kinds.push(kind.into());
        }
    }

    fn add_statement(&mut self, line: &str) {
        let statement = &mut self.query.statement;
        if !statement.is_empty() && statement.len() < MAX_STATEMENT {
            statement.push('\n');
        }
        // Once a line has been cut, a later one must not join it: its quotes would pair up wrongly.
        if statement.len() < MAX_STATEMENT {
            statement.push_str(&line[..line.ceil_char_boundary(MAX_STATEMENT)]);
        }
    }

    pub fn emit(mut self, origin: &Origin, at: Millis, sink: &mut dyn Sink) {
        let query = &mut self.query;
        query.pseudo_statistics |= query.plan.iter().any(|operator| operator.info.ends_with("stats:pseudo"));
        let commits = query.statement.trim_end_matches([';', ' ']).eq_ignore_ascii_case("commit");
        if commits && !self.previous_statement.is_empty() {
            query.statement = self.previous_statement;
        }
        sink.record(&on_tidb(origin), at, Record::SlowQuery(Box::new(self.query)));
    }
}

fn on_tidb(origin: &Origin) -> Origin {
    Origin { component: Some(Component::Tidb), ..origin.clone() }
}

/// Whether a number under this key is an amount. Names, ids and flags can be all digits too.
fn is_measurement(key: &str) -> bool {
    let is_name = matches!(key, "user" | "host" | "session_alias" | "resource_group" | "keyspace_name" | "instance");
    let is_flag = ["is", "has_", "plan_from_", "storage_from_"].iter().any(|prefix| key.starts_with(prefix));
    !(is_name || is_flag || key.ends_with("_id") || matches!(key, "txn_start_ts" | "prepared" | "date"))
}

struct Entry {
    origin: Origin,
    at: Millis,
    fields: Fields,
    saw_use: bool,
}

/// The entries that have begun and not ended, and the nodes from which only pieces came.
#[derive(Default)]
pub struct SlowLogs {
    open: Vec<Entry>,
    fragments: Vec<(Origin, Option<Millis>)>,
    key: String,
}

impl SlowLogs {
    pub fn has_open(&self) -> bool {
        !self.open.is_empty()
    }

    /// Whether `line` belongs to a slow log.
    pub fn takes(&self, line: &str, origin: &Origin) -> bool {
        let statement = || line.ends_with(';') && self.fragments.iter().any(|(known, _)| known == origin);
        self.open.iter().any(|entry| entry.origin == *origin) || header(line).is_some() || statement()
    }

    /// Returns the time of the entry that `line` begins. `near` is the best guess at the line's own time.
    pub fn line(
        &mut self,
        line: &str,
        origin: &Origin,
        near: Option<Millis>,
        zone: &TimeZone,
        sink: &mut dyn Sink,
    ) -> Result<Option<Millis>, Rejection> {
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
            self.open.push(Entry { origin: origin.clone(), at, fields: Fields::default(), saw_use: false });
            return Ok(Some(at));
        }
        let Some(index) = index else {
            self.note_fragment(origin, near);
            return Ok(None);
        };
        let entry = &mut self.open[index];
        let before_statement = entry.fields.query.statement.is_empty();
        if let Some(pairs) = line.strip_prefix("# ").filter(|_| before_statement) {
            read_pairs(pairs, &mut self.key, &mut entry.fields)?;
        } else if before_statement && !entry.saw_use && line.starts_with("use ") {
            entry.saw_use = true;
        } else {
            entry.fields.add_statement(line);
            if line.ends_with(';') {
                let entry = self.open.swap_remove(index);
                if entry.fields.query.numbers.get("query_time").is_some() {
                    entry.fields.emit(origin, entry.at, sink);
                } else {
                    self.note_fragment(origin, Some(entry.at));
                }
            }
        }
        Ok(None)
    }

    fn note_fragment(&mut self, origin: &Origin, at: Option<Millis>) {
        if self.fragments.len() < MAX_OPEN && !self.fragments.iter().any(|(known, _)| known == origin) {
            self.fragments.push((origin.clone(), at));
        }
    }

    /// Reports each node whose entries came in pieces, once. `last` is the time of the last line that had one.
    pub fn finish(&mut self, last: Option<Millis>, sink: &mut dyn Sink) {
        const DETAIL: &str = "slow-log entries arrive in pieces: have the shipper join the lines of each entry";
        while let Some(entry) = self.open.pop() {
            self.note_fragment(&entry.origin, Some(entry.at));
        }
        for (origin, at) in self.fragments.drain(..) {
            let Some(at) = at.or(last) else {
                sink.reject(malformed(DETAIL));
                continue;
            };
            let status = ToolStatus {
                tool: "slow_log".into(),
                source: Source::SlowQuery,
                outcome: Outcome::Partial,
                code: None,
                detail: DETAIL.into(),
            };
            sink.record(&on_tidb(&origin), at, Record::ToolStatus(status));
        }
    }
}

/// The key of a line like `# Query_time: 2.5`.
fn header(line: &str) -> Option<&str> {
    let (key, _) = line.strip_prefix("# ")?.split_once(':')?;
    let plain = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'@');
    (plain && key.starts_with(|first: char| first.is_ascii_uppercase())).then_some(key)
}

fn entry_time(text: &str, zone: &TimeZone) -> Result<Millis, Rejection> {
    // Before v3, TiDB wrote 2019-04-28-15:24:04.309074 +0800.
    moment(text, "Time", zone).or_else(|error| {
        jiff::Timestamp::strptime("%Y-%m-%d-%H:%M:%S%.f %z", text).map(|time| time.as_millisecond()).map_err(|_| error)
    })
}

fn read_pairs(mut rest: &str, lower_key: &mut String, fields: &mut Fields) -> Result<(), Rejection> {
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
            fields.add_backoff(kind);
        }
        lower_key.clear();
        lower_key.push_str(key);
        lower_key.make_ascii_lowercase();
        fields.set(lower_key, value)?;
    }
    Ok(())
}
