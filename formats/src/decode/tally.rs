//! Watches what a text yields, to tell a file with some bad lines from one that is something else entirely.

use sigtag_proto::{Labels, LogLine, Millis, Origin, Payload, Reason, Rejection, SeriesSlot, Sink, Stamp};

/// How many faults before the first good item keep their own words.
const HELD_IN_FULL: usize = 100;

/// Passes everything on, with line numbers on the faults. Faults wait until something was understood.
pub(super) struct Tally<'a> {
    sink: &'a mut dyn Sink,
    /// The line being read, from 1. At 0, faults say for themselves where they are.
    pub line: u64,
    /// A document that holds many series broke off, so that more than one item is lost.
    pub has_broken_document: bool,
    /// A bad line was the start of a web page, which may stand for any number of items.
    pub has_web_page: bool,
    understood: bool,
    held: Vec<Rejection>,
    held_unworded: u64,
}

impl<'a> Tally<'a> {
    pub fn new(sink: &'a mut dyn Sink) -> Self {
        Self {
            sink,
            line: 0,
            has_broken_document: false,
            has_web_page: false,
            understood: false,
            held: Vec::new(),
            held_unworded: 0,
        }
    }

    #[inline]
    fn mark_understood(&mut self) {
        if !self.understood {
            self.understood = true;
            self.held.drain(..).for_each(|rejection| self.sink.reject(rejection));
            for _ in 0..self.held_unworded {
                self.sink.reject(Rejection::new(Reason::Malformed, "another bad line before the first good one"));
            }
        }
    }

    /// An error if nothing was understood, with the first fault where there was one.
    pub fn finish(self) -> Result<(), Option<Rejection>> {
        if self.understood { Ok(()) } else { Err(self.held.into_iter().next()) }
    }
}

impl Sink for Tally<'_> {
    fn wants(&mut self, metric: &[u8]) -> bool {
        let wanted = self.sink.wants(metric);
        if !wanted {
            self.mark_understood();
        }
        wanted
    }

    fn known(&mut self, key: &[u8]) -> Option<SeriesSlot> {
        self.sink.known(key)
    }

    fn declare(&mut self, key: &[u8], labels: Labels) -> SeriesSlot {
        self.sink.declare(key, labels)
    }

    fn sample(&mut self, series: SeriesSlot, at: Millis, value: f64) {
        self.mark_understood();
        self.sink.sample(series, at, value);
    }

    fn log(&mut self, origin: &Origin, line: &LogLine<'_>) {
        self.mark_understood();
        self.sink.log(origin, line);
    }

    fn undated(&mut self, origin: &Origin, line: &LogLine<'_>, stamp: Stamp) -> Result<(), Rejection> {
        self.sink.undated(origin, line, stamp).map(|()| self.mark_understood())
    }

    fn envelope(&mut self, offset: Option<i64>, time: &[u8]) {
        self.sink.envelope(offset, time);
    }

    fn record(&mut self, origin: &Origin, at: Millis, payload: Payload) {
        self.mark_understood();
        self.sink.record(origin, at, payload);
    }

    fn reject(&mut self, mut rejection: Rejection) {
        if self.line > 0 {
            rejection.cause = format!("line {}: {}", self.line, rejection.cause);
        }
        match self.understood {
            true => self.sink.reject(rejection),
            false if self.held.len() < HELD_IN_FULL => self.held.push(rejection),
            false => self.held_unworded += 1,
        }
    }
}
