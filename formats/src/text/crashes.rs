//! Holds back the crashes that a shipper sent line by line, until the lines after them have shown what they are.

use sigtag_proto::{Level, LogLine, Millis, Origin, Sink, Source, Stamp};

use super::stderr;
use crate::dialect::{Stream, report_partial};

const MAX_HELD: usize = 64;
const IN_DOUBT: &str =
    "a line looks like a crash but may be part of a statement: have the shipper name its file or container";

pub struct Crash {
    pub origin: Origin,
    pub stream: Stream,
    pub at: Millis,
    /// It has one if `at` is only when a shipper read it.
    pub stamp: Option<Stamp>,
    pub message: String,
    /// Whether its wording, its source or its stack speaks for it.
    pub is_credible: bool,
}

#[derive(Default)]
pub struct HeldCrashes(Vec<Crash>);

impl HeldCrashes {
    pub fn hold(&mut self, crash: Crash, sink: &mut dyn Sink) {
        if self.0.len() == MAX_HELD {
            self.0.remove(0).release(sink);
        }
        self.0.push(crash);
    }

    /// Takes note of a line that is part of no entry. The end of a statement shows that the lines before it were part of one.
    pub fn follow(&mut self, line: &str, origin: &Origin, stream: Stream, sink: &mut dyn Sink) {
        // A kill is of the component that the kernel names, whatever the envelope says.
        let is_before = |crash: &&mut Crash| {
            crash.stream == stream
                && (&crash.origin.cluster, &crash.origin.instance) == (&origin.cluster, &origin.instance)
        };
        if line.ends_with(';') {
            for crash in self.0.extract_if(.., |crash| is_before(&crash)) {
                Crash { is_credible: false, ..crash }.release(sink);
            }
        } else if !self.0.is_empty() && stderr::begins_stack(line) {
            self.0.iter_mut().filter(is_before).for_each(|crash| crash.is_credible = true);
        }
    }

    pub fn finish(&mut self, sink: &mut dyn Sink) {
        self.0.drain(..).for_each(|crash| crash.release(sink));
    }
}

impl Crash {
    fn release(self, sink: &mut dyn Sink) {
        let Self { origin, at, stamp, message, is_credible, .. } = self;
        let line = LogLine { at, level: Level::Fatal, message: message.into(), fields: "".into() };
        match stamp {
            _ if !is_credible => report_partial(Source::Logs, "log", IN_DOUBT, &origin, Some(at), sink),
            None => sink.log(&origin, &line),
            Some(stamp) => {
                if let Err(rejection) = sink.undated(&origin, &line, stamp) {
                    sink.reject(rejection.of(Source::Logs).sent_by(&origin));
                }
            }
        }
    }
}
