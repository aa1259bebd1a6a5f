//! Lines without a dialect's header: crash reports, the kernel's log, and Go's and RocksDB's own loggers.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use sigtag_proto::{Component, Level, MINUTE, Millis, Stamp};

use crate::dialect::Stream;
use crate::options::Options;
use crate::pattern::Pattern;
use crate::{spelling, time};

pub enum BareLine<'a> {
    /// The first line of a Go, Rust or C++ runtime's crash report.
    Crash,
    /// The kernel killed one of the cluster's processes for its memory, or syslog has the crash report of one.
    Killed { time: Result<Millis, Stamp>, component: Component, message: &'a str },
    /// A line of Go's standard logger, or of RocksDB's own.
    Timed { at: Millis, level: Level, message: &'a str },
    /// Another line of the kernel's log or of a stack trace.
    Noise,
    /// It would be `Timed`, if anything said in which zone its time is.
    InUnknownZone,
    /// A log line or a crash behind a prefix that nothing reads.
    Wrapped,
    /// The rest of a log line, or one that runs into the next.
    Torn,
    /// None of these.
    Unknown,
}

static CRASH: Pattern = Pattern::new(&[
    r"^(panic: |fatal error: |runtime: (out of memory|cannot allocate memory)|SIG(SEGV|ABRT|BUS|ILL): ",
    r"|thread '.*' (panicked at|has overflowed)|memory allocation of [0-9]+ bytes failed|terminate called )",
]);
static KILL: Pattern =
    Pattern::new(&[r"(?:Memory cgroup out|Out) of memory[^:]*: Kill(?:ed)? process [0-9]+ \(([^)]*)\).*"]);
static TIMED: Pattern =
    Pattern::new(&[r"^([0-9]{4}/[0-9]{2}/[0-9]{2})(?: ([0-9:.]+)|-([0-9:.]+) [0-9a-f]+) (?:\[([A-Z]+)\] )?(.*)"]);
static SYSLOG: Pattern =
    Pattern::new(&[r"^(?:<[0-9]+>)?([A-Z][a-z]{2}) +([0-9]{1,2}) ([0-9]{2}:[0-9]{2}:[0-9.]{2,12}) "]);
/// What follows the time in syslog: the host, the program and its text.
static SYSLOG_SENDER: Pattern = Pattern::new(&[r"^[^ ]+ ([^ \[:]+)(?:\[[0-9]+\])?: (.*)"]);
static UPTIME: Pattern = Pattern::new(&[r"\[ *([0-9]{1,10}\.[0-9]+)\]"]);
static NOISE: Pattern = Pattern::new(&[
    // The kernel's log, as dmesg and syslog write it.
    r"^([a-z0-9]+ *: *[a-z]+ *: *)?\[( *[0-9]+\.[0-9]+|[A-Z][a-z]{2} [A-Z][a-z]{2} [ 0-9:]+)\]|^[^\[]{15,80} kernel: ",
    // What journalctl says between the lines.
    r"|^-- .* --$",
    // A stack trace whose first line went in another message.
    r"|^([ \t]|$|goroutine [0-9]|created by |runtime[. ]|\[signal |github\.com/)",
    r"|^([A-Za-z0-9_./%-]+(\.[^ ]+)?\(.*\)$|\.\.\.[a-z0-9 ]+elided|exit status [0-9]|PC=0x|[a-z0-9]{2,6} +0x[0-9a-f]+$)",
    r"|^(stack backtrace:|note: (run with|Some details))",
]);

static WRAPPED: Pattern =
    Pattern::new(&[r"^[^\t].*(\[[0-9]{4}/[0-9/]{5} [0-9:.+ -]{8,}\] ?\[[A-Z]{4,5}\]|[^a-z] (panic|fatal error): )"]);
/// What is left of a log line's time and its level, or an error's level alone.
static HEADLESS: Pattern =
    Pattern::new(&[r"^\x00*([0-9/:.+ -]*\] ?(\[[0-9]+\])?\[[A-Z]{4,5}\]| ?\[(ERROR|FATAL)\]) \["]);
static ROCKSDB_HEADER: Pattern = Pattern::new(&[r"[0-9]{4}/[0-9]{2}/[0-9]{2}-[0-9:]{8}\.[0-9]{6} [0-9a-f]+ \["]);
static ERROR_LEVEL: Pattern = Pattern::new(&[r"(?-u)\b(ERROR|FATAL)\b"]);
/// A program's own call of `panic` may say anything, and these are the runtime's words.
static RUNTIME_PANIC: Pattern = Pattern::new(&[
    r"^panic: (runtime error: |interface conversion: |assignment to entry in nil map|(close of|send on) (closed|nil) channel",
    r"|sync: |reflect[.:])",
]);
static GO_STACK: Pattern = Pattern::new(&[r"^goroutine [0-9]+ .*\[.*\]:$"]);

/// Whether the line would be read as a crash, a kill or a line of a standard logger.
pub fn is_output(line: &str) -> bool {
    CRASH.is_match(line.trim_start_matches(' ')) || TIMED.is_match(line) || SYSLOG.is_match(line) || KILL.is_match(line)
}

/// Whether a line in a form that nothing reads calls itself an error.
pub fn has_error_level(line: &str) -> bool {
    ERROR_LEVEL.is_match(line)
}

/// Whether only a stack, or its source, shows the line to be a crash.
pub fn needs_stack(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with("panic: ") && !RUNTIME_PANIC.is_match(line)
}

pub fn begins_stack(line: &str) -> bool {
    GO_STACK.is_match(line)
}

pub fn classify<'a>(line: &'a str, options: &Options) -> BareLine<'a> {
    let Options { zone, components, .. } = options;
    if CRASH.is_match(line) {
        BareLine::Crash
    } else if let Some(kill) = KILL.captures(line) {
        let Some(component) = components.named_in(&kill[1]) else { return BareLine::Noise };
        let (prefix, message) = line.split_at(kill.get_match().start());
        BareLine::Killed { time: kernel_time(prefix), component, message }
    } else if HEADLESS.is_match(line) {
        // A line that has lost only its first bracket would pass for one of Go's logger, without its level.
        BareLine::Torn
    } else if let Some(timed) = timed(line, zone) {
        timed
    } else if let Some(stamp) = SYSLOG.find(line) {
        let of_node = || {
            let (_, [program, message]) = SYSLOG_SENDER.captures(&line[stamp.end()..])?.extract();
            let component = components.named_in(program)?;
            if CRASH.is_match(message) {
                return Some(BareLine::Killed { time: kernel_time(stamp.as_str()), component, message });
            }
            WRAPPED.is_match(line).then_some(BareLine::Wrapped)
        };
        of_node().unwrap_or(BareLine::Noise)
    } else if CRASH.is_match(line.trim_start_matches(' ')) {
        BareLine::Crash
    } else if WRAPPED.is_match(line) && !line.contains(" kernel: ") {
        BareLine::Wrapped
    } else if NOISE.is_match(line) {
        BareLine::Noise
    } else {
        BareLine::Unknown
    }
}

fn timed<'a>(line: &'a str, zone: &TimeZone) -> Option<BareLine<'a>> {
    let parts = TIMED.captures(line)?;
    if zone.is_unknown() {
        return Some(BareLine::InUnknownZone);
    }
    if ROCKSDB_HEADER.find_at(line, 1).is_some() {
        return Some(BareLine::Torn);
    }
    let time = format!("{} {}", &parts[1], parts.get(2).or(parts.get(3))?.as_str());
    let at = time::in_zone(DateTime::strptime("%Y/%m/%d %H:%M:%S%.f", time).ok()?, zone)?;
    let level = parts.get(4).and_then(|word| spelling::level(word.as_str())).unwrap_or(Level::Info);
    Some(BareLine::Timed { at, level, message: parts.get(5)?.as_str() })
}

/// The time that `dmesg --time-format iso` or a modern syslog puts first, or else what stands for it.
fn kernel_time(prefix: &str) -> Result<Millis, Stamp> {
    let full = || Some(prefix.split(' ').next()?.parse::<jiff::Timestamp>().ok()?.as_millisecond());
    let zoneless = || {
        let (time, _) = prefix.split_once('[')?.1.split_once(']')?;
        DateTime::strptime("%a %b %e %H:%M:%S %Y", time).ok().map(Stamp::Zoneless)
    };
    let yearless = || {
        let (_, [month, day, time]) = SYSLOG.captures(prefix)?.extract();
        // Any leap year has every day that the line can name.
        DateTime::strptime("%Y %b %d %H:%M:%S%.f", format!("2000 {month} {day} {time}")).ok().map(Stamp::Yearless)
    };
    let uptime = || Some(Stamp::Uptime((UPTIME.captures(prefix)?[1].parse::<f64>().ok()? * 1e3) as Millis));
    full().ok_or_else(|| zoneless().or_else(yearless).or_else(uptime).unwrap_or(Stamp::Absent))
}

/// The time of a syslog line that a shipper read at `shipped_at`, unless another zone would make it another time. That
/// is so if the two agree, and if the line is older than any difference of zones explains.
pub fn when_shipped(stamp: Stamp, shipped_at: Millis, zone: &TimeZone) -> Option<Millis> {
    let Stamp::Yearless(written) = stamp else { return None };
    let stated = time::in_latest_year(written, zone, shipped_at + time::ZONES_SPAN);
    stated.filter(|at| (shipped_at - at).abs() <= 5 * MINUTE || shipped_at - at > time::ZONES_SPAN)
}

/// Splits off the time that a container runtime, or `kubectl logs --timestamps`, puts before a line.
#[inline]
pub fn container_prefix(line: &str, stream: Stream) -> Option<(Millis, &str, Stream)> {
    if line.as_bytes().get(10) != Some(&b'T') {
        return None;
    }
    let (time, rest) = line.split_once(' ').unwrap_or((line, ""));
    let at = time.parse::<jiff::Timestamp>().ok()?.as_millisecond();
    let marks = ["stdout F ", "stderr F ", "stdout P ", "stderr P "];
    let text = marks.iter().find_map(|mark| rest.strip_prefix(mark));
    let stream = if text.is_some() && rest.starts_with("stderr") { Stream::Lines } else { stream };
    Some((at, text.unwrap_or(rest), stream))
}
