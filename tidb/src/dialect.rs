//! Joins TiDB's formats to the general decoders.

use jiff::tz::TimeZone;
use sigtag_formats::decode::{Decoder, Options};
use sigtag_formats::dialect::{Conventions, Dialect, LineKind};
use sigtag_formats::log_time::LogTimeReader;
use sigtag_formats::pattern::Pattern;
use sigtag_formats::rejection::malformed;
use sigtag_proto::{Millis, Origin, Reason, Rejection, Sink, Source};

use crate::logs::slow_log::SlowLogs;
use crate::logs::unified;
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
        const IN_DOUBT: &str = "a line may be part of a literal, since the slow-log entry before it is cut within one";
        for (origin, lines) in self.slow_logs.take_released() {
            self.slow_logs.is_rereading = true;
            for line in lines.lines().filter(|line| !line.is_empty()) {
                match self.read_line(line, &origin, near, sink) {
                    Ok(LineKind::Unread { is_noise: false }) => {
                        sink.reject(malformed(IN_DOUBT).of(Source::Logs).sent_by(&origin))
                    }
                    Ok(_) => {}
                    Err(rejection) => sink.reject(rejection.sent_by(&origin)),
                }
            }
            self.slow_logs.is_rereading = false;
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
        near: Option<Millis>,
        sink: &mut dyn Sink,
    ) -> Result<LineKind, Rejection> {
        if self.slow_logs.continues_literal(line, origin, sink) {
            self.reread(near, sink);
            Ok(LineKind::PartOfEntry { at: None })
        } else if unified::has_header(line) {
            let (line, continues) =
                unified::parse(line, &mut self.times, &self.zone).map_err(|bad| bad.of(Source::Logs))?;
            sink.log(origin, &line);
            Ok(LineKind::Log { at: line.at, continues })
        } else if let Some(kind) =
            self.slow_logs.line(line, origin, near, &self.zone, sink).map_err(|bad| bad.of(SLOW_QUERY))?
        {
            Ok(kind)
        } else {
            Ok(LineKind::Unread { is_noise: START_SCRIPT.is_match(line) })
        }
    }

    fn is_within_entry(&self) -> bool {
        self.slow_logs.has_open()
    }

    fn is_within_literal(&self, origin: &Origin) -> bool {
        self.slow_logs.is_within_literal(origin)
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
