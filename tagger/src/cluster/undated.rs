//! Dates a crash report that has no time of its own by a start of its node.
//!
//! A shipper that reads a file of standard error from its top gives old reports the present time. So a report counts as
//! undated, and opens nothing, unless its node starts without a stop at about the time at which it was read.

use sigtag_proto::{AS_BEFORE, Level, MINUTE, Millis, Source, Timestamp, UNDATED, Window};

use super::{Cluster, Output};
use crate::records::StoredRecord;
use crate::sources::{Cause, TROUBLE_LASTS};

/// A supervisor may start the process again before a shipper has read the report.
const READ_WITHIN: Millis = 2 * MINUTE;
/// The longest that a supervisor waits before a start, as Kubernetes does in a crash loop.
const STARTS_WITHIN: Millis = 5 * MINUTE + MINUTE / 2;
const MOST_REPORTS: usize = 256;
const MOST_LINES: usize = 8;

impl Cluster {
    pub(super) fn hold_undated(&mut self, mut line: StoredRecord, output: &mut Output) {
        let goes_on = std::mem::take(&mut line.record.labels).get(UNDATED) == Some(AS_BEFORE);
        let is_its_report = |report: &&mut Vec<StoredRecord>| {
            goes_on && report[0].instance == line.instance && report.len() < MOST_LINES
        };
        if let Some(report) = self.input.undated.last_mut().filter(is_its_report) {
            return report.push(line);
        }
        let state = &mut self.judged.state;
        state.note_unjudged(Source::Logs, Cause::Undated, line.instance.as_deref(), 1, output.stats);
        state.sources.note_example(Source::Logs, Cause::Undated, &line.record.excerpt);
        if self.input.undated.len() == MOST_REPORTS {
            self.input.undated.remove(0);
        }
        self.input.undated.push(vec![line]);
    }

    /// Call once the starts of the step that ends at `end` are known.
    pub(super) fn place_crashes(&mut self, end: Timestamp) {
        // A file of crashes is only ever added to, so its last report has the first choice.
        for position in (0..self.input.undated.len()).rev() {
            if let Some(start) = self.start_after(&self.input.undated[position][0]) {
                for line in self.input.undated.remove(position) {
                    self.admit(StoredRecord { at: start - 1, ..line }, end);
                }
                self.judged.state.sources.withdraw_unjudged(Source::Logs, Cause::Undated);
            }
        }
        self.input.undated.retain(|report| end - report[0].at <= TROUBLE_LASTS);
    }

    /// The nearest start of the line's node that neither a stop nor another report explains.
    fn start_after(&self, line: &StoredRecord) -> Option<Timestamp> {
        let (nodes, records) = (&self.judged.nodes, &self.judged.records);
        let node = Some(nodes.resolve(line.instance.as_deref().unwrap_or(line.component.as_str()), line.component));
        let near = records.buffer(Source::Events).within(Window::new(line.at - READ_WITHIN, line.at + STARTS_WITHIN));
        let starts =
            near.filter(|event| event.instance == node && matches!(&*event.record.name, "crash_restart" | "restart"));
        let is_taken = |start: &Timestamp| {
            let mut before = records.buffer(Source::Logs).within(Window::at(*start - 1));
            before.any(|row| row.instance == node && row.record.level == Some(Level::Fatal))
        };
        starts.map(|event| event.at).filter(|start| !is_taken(start)).min_by_key(|start| (*start - line.at).abs())
    }
}
