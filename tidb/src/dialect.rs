//! Joins TiDB's formats to the general decoders.

use jiff::tz::TimeZone;
use sigtag_formats::decode::{Decoder, Options};
use sigtag_formats::dialect::{Conventions, Dialect, LineKind, Stream};
use sigtag_formats::log_time::LogTimeReader;
use sigtag_formats::pattern::Pattern;
use sigtag_formats::rejection::malformed;
use sigtag_proto::{Millis, Origin, Reason, Rejection, Sink, Source};

use crate::logs::slow_log::{Released, SlowLogs};
use crate::logs::torn::{self, Tear};
use crate::logs::{piece, unified};
use crate::{SLOW_QUERY, json, nodes};

/// What to tell someone whose files yielded nothing.
pub const EXPECTED_FILES: &str = "expected TiDB logs or slow logs, CSV with a header and a time column, Prometheus query results, \
    exposition text with timestamps, or JSON lines of metrics, logs or events";

const ENCRYPTED: &str = "a .diag package is encrypted, and only the Clinic server has the key; replay the directory \
    that `tiup diag collect` wrote, from which this package was made";

static CONVENTIONS: Conventions = Conventions {
    json_kinds: json::KINDS,
    list_keys: json::LIST_KEYS,
    cluster_key: "tidb_cluster",
    pod_origin: nodes::pod_origin,
    file_origin: nodes::file_origin,
    stream: nodes::stream,
    is_log_file,
    expected_line: "expected a line of a TiDB log, which starts like [2026/05/21 10:00:00.000 +00:00] [INFO], \
        or of a slow log",
    expected_object: "expected a JSON object that is a metric, a log line, a shipper's envelope, a slow query, TopSQL, \
        an event, a tool status or an Alertmanager notification",
    expected_files: EXPECTED_FILES,
};

/// What the start scripts of TiUP and the Operator print.
static START_SCRIPT: Pattern = Pattern::new(&[
    r"^(?i-u:start(ing)? |waiting |nslookup |domain resolve |entering |server:|name:|address( [0-9]+)?:)",
    r"|^(\*\* server can|\++ |(/[a-z/-]*)?/(tidb-server|tikv-server|pd-server|tiflash|cdc) |--[a-z-]+[= ])",
]);

/// A decoder of every general format and all of TiDB's.
pub fn decoder(options: Options) -> Decoder {
    let dialect =
        TidbDialect { zone: options.zone.clone(), times: LogTimeReader::default(), slow_logs: SlowLogs::default() };
    Decoder::new(options, Box::new(dialect))
}

struct TidbDialect {
    zone: TimeZone,
    times: LogTimeReader,
    slow_logs: SlowLogs,
}

impl TidbDialect {
    /// Reads the lines that were held as part of a literal which never ended.
    #[cold]
    fn reread(&mut self, near: Option<Millis>, sink: &mut dyn Sink) {
        for Released { origin, stream, lines, is_in_doubt } in self.slow_logs.take_released() {
            self.slow_logs.is_rereading = true;
            for line in lines.lines().filter(|line| !line.is_empty()) {
                if let Err(rejection) = self.read(line, &origin, stream, is_in_doubt, near, sink) {
                    sink.reject(rejection.sent_by(&origin));
                }
            }
            self.slow_logs.is_rereading = false;
        }
    }

    #[inline(always)]
    fn log_line(&mut self, line: &str, origin: &Origin, sink: &mut dyn Sink) -> Result<LineKind, Rejection> {
        let (line, continues) =
            unified::parse(line, &mut self.times, &self.zone).map_err(|bad| bad.of(Source::Logs))?;
        sink.log(origin, &line);
        Ok(LineKind::Log { at: line.at, continues })
    }

    /// Reads what there is of both lines, and counts one loss.
    #[cold]
    fn torn_line(&mut self, tear: Tear<'_>, origin: &Origin, sink: &mut dyn Sink) -> Result<LineKind, Rejection> {
        let loss = malformed("a log line breaks off, and another follows it on the same line").of(Source::Logs);
        let first = self.log_line(tear.before, origin, sink).ok();
        let second = tear.next.and_then(|next| self.log_line(next, origin, sink).ok());
        let Some(kind) = second.or(first) else { return Err(loss) };
        sink.reject(loss.sent_by(origin));
        Ok(kind)
    }

    /// A line that `is_in_doubt` may lie within a literal, and is never a log line.
    #[inline]
    fn read(
        &mut self,
        line: &str,
        origin: &Origin,
        stream: Stream,
        is_in_doubt: bool,
        near: Option<Millis>,
        sink: &mut dyn Sink,
    ) -> Result<LineKind, Rejection> {
        if self.slow_logs.continues_literal(line, origin, stream, sink) {
            self.reread(near, sink);
            Ok(LineKind::PartOfEntry { at: None })
        } else if !is_in_doubt && stream != Stream::Entries && unified::has_header(line) {
            match torn::find(line) {
                None => self.log_line(line, origin, sink),
                Some(tear) => self.torn_line(tear, origin, sink),
            }
        } else {
            let kind = self.slow_logs.line(line, origin, stream, near, &self.zone, sink);
            Ok(match kind.map_err(|bad| bad.of(SLOW_QUERY))? {
                None | Some(LineKind::Unread { .. }) if is_in_doubt => LineKind::PartOfEntry { at: None },
                Some(kind) => kind,
                None => LineKind::Unread { is_noise: START_SCRIPT.is_match(line) },
            })
        }
    }
}

impl Dialect for TidbDialect {
    fn conventions(&self) -> &'static Conventions {
        &CONVENTIONS
    }

    fn set_zone(&mut self, zone: &TimeZone) {
        self.zone = zone.clone();
    }

    fn has_header(&self, line: &str) -> bool {
        unified::has_header(line)
    }

    fn read_line(
        &mut self,
        line: &str,
        origin: &Origin,
        stream: Stream,
        near: Option<Millis>,
        sink: &mut dyn Sink,
    ) -> Result<LineKind, Rejection> {
        let is_in_doubt = self.slow_logs.continues_long_literal(line, origin, stream, sink);
        self.read(line, origin, stream, is_in_doubt, near, sink)
    }

    fn skip_piece(&mut self, text: &[u8], origin: &Origin, stream: Stream, near: Option<Millis>) -> usize {
        let length =
            if stream == Stream::Lines || self.slow_logs.is_open(origin, stream) { 0 } else { piece::length(text) };
        if length > 0 {
            self.slow_logs.note_fragment(origin, near, stream != Stream::Entries);
        }
        length
    }

    fn is_within_entry(&self) -> bool {
        self.slow_logs.has_open()
    }

    fn is_within_literal(&self, origin: &Origin, stream: Stream) -> bool {
        self.slow_logs.is_within_literal(origin, stream)
    }

    fn finish(&mut self, last: Option<Millis>, sink: &mut dyn Sink) {
        self.slow_logs.abandon_literals(sink);
        self.reread(last, sink);
        self.slow_logs.finish(last, sink);
    }
}

fn is_log_file(head: &[u8]) -> Result<bool, Rejection> {
    if head.starts_with(b"D1ag") {
        return Err(Rejection::new(Reason::Unsupported, ENCRYPTED));
    }
    let is_log_line =
        |line: &[u8]| matches!(line, [b'[', b'1' | b'2', _, _, _, b'/', ..]) || line.starts_with(b"# Time: ");
    Ok(is_log_line(head) || memchr::memchr_iter(b'\n', head).any(|end| is_log_line(&head[end + 1..])))
}
