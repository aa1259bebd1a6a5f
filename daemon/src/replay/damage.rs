//! Tells which source and which times the bad items of a file were about, by the good items on either side of them.

use std::ops::Range;

use sigtag_proto::{DAY, MINUTE, Millis, Origin, RejectedItem, Rejection, Source, Unread};
use sigtag_tagger::{Manifest, labelled_cluster};

/// Past this many kinds of bad item, further ones name no metric and no node.
const MOST_KINDS: usize = 64;
/// Items of one scrape, or of threads that share a log, are out of order by less than this.
const JUMP: Millis = 5 * MINUTE;
/// A file is in no order if at least one item in this many jumps back, and as many jump ahead.
const SHUFFLED_ONE_IN: u64 = 8;
const YEAR: Millis = 365 * DAY;
/// A Unix time of these years lies outside them once it has lost digits, in whichever unit it is then read.
const USUAL_TIMES: Range<Millis> = 30 * YEAR..230 * YEAR;

/// What is known of a bad item.
#[derive(Clone, PartialEq)]
struct Kind {
    source: Option<Source>,
    is_plain_line: bool,
    metric: Option<String>,
    origin: Origin,
}

/// Bad items of one kind that lie close together.
struct Stretch {
    kind: Kind,
    cause: String,
    /// The source of a good item beside them.
    beside: Option<Source>,
    /// The earliest and the latest time of the good items around them.
    times: Option<(Millis, Millis)>,
    /// They are at the start or the end of the file.
    is_at_edge: bool,
}

/// The damage of one file.
#[derive(Default)]
pub struct Damage {
    /// The source and the time of the last good item.
    last: Option<(Source, Millis)>,
    /// The earliest and the latest time of all good items.
    times: Option<(Millis, Millis)>,
    good_items: u64,
    jumps_back: u64,
    jumps_ahead: u64,
    has_log_lines: bool,
    /// The bad items since the last good one: one of each kind, with its cause.
    waiting: Vec<(Kind, String)>,
    stretches: Vec<Stretch>,
    /// Each kind, with the position of its last stretch.
    latest: Vec<(Kind, usize)>,
}

impl Damage {
    #[inline]
    pub fn note_good(&mut self, source: Source, at: Millis) {
        if !self.waiting.is_empty() {
            self.settle(Some((source, at)));
        }
        if let Some((_, before)) = self.last.replace((source, at)) {
            self.jumps_back += u64::from(before - at > JUMP);
            self.jumps_ahead += u64::from(at - before > JUMP);
        }
        self.times = Some(widened(self.times, at));
        self.good_items += 1;
    }

    /// Whether the time is what remains of one near the last, on a line that was cut within it.
    #[inline]
    pub fn is_cut_time(&self, at: Millis) -> bool {
        let is_near = |whole: Millis| self.last.is_some_and(|(_, last)| whole.abs_diff(last) < YEAR as u64);
        !USUAL_TIMES.contains(&at) && [at.saturating_mul(10), at / 10, at / 100].into_iter().any(is_near)
    }

    #[inline]
    pub fn note_log_line(&mut self) {
        self.has_log_lines = true;
    }

    /// An item that nothing would have read is no loss.
    pub fn note_bad(&mut self, rejection: &Rejection, manifest: &Manifest, cluster_labels: &[String]) {
        let RejectedItem { source, mut origin, labels, is_plain_line } =
            rejection.item.as_deref().cloned().unwrap_or_default();
        let labels = labels.unwrap_or_default();
        let metric = Some(labels.metric()).filter(|metric| !metric.is_empty());
        if metric.is_some_and(|metric| !manifest.reads_metric(metric.as_bytes())) {
            return;
        }
        origin.cluster = labelled_cluster(&labels, cluster_labels).map(String::from).or(origin.cluster);
        origin.instance = labels.get("instance").map(String::from).or(origin.instance);
        // The signals of the generic catalogue name no metric.
        let metric = metric.filter(|_| !manifest.is_generic()).map(String::from);
        let mut kind = Kind { source, is_plain_line, metric, origin };
        if self.latest.len() + self.waiting.len() >= MOST_KINDS {
            (kind.metric, kind.origin.instance) = (None, None);
        }
        if self.waiting.iter().all(|(waiting, _)| *waiting != kind) {
            self.waiting.push((kind, rejection.cause.clone()));
        }
    }

    /// Puts the waiting items between the last good one and the `next`.
    #[cold]
    fn settle(&mut self, next: Option<(Source, Millis)>) {
        let around = [self.last, next].into_iter().flatten();
        let times = around.fold(None, |times, (_, at)| Some(widened(times, at)));
        let (beside, is_at_edge) = (self.last.or(next).map(|(source, _)| source), self.last.and(next).is_none());
        for (kind, cause) in std::mem::take(&mut self.waiting) {
            let known = self.latest.iter().position(|(known, _)| *known == kind);
            if let Some(stretch) = known.map(|known| &mut self.stretches[self.latest[known].1])
                && let Some(((from, until), (first, last))) = times.zip(stretch.times)
                && (kind.source.is_some() || stretch.beside == beside)
                && from <= last + MINUTE
                && first <= until + MINUTE
            {
                stretch.times = Some((from.min(first), until.max(last)));
                stretch.is_at_edge |= is_at_edge;
                continue;
            }
            match known {
                Some(known) => self.latest[known].1 = self.stretches.len(),
                None => self.latest.push((kind.clone(), self.stretches.len())),
            }
            self.stretches.push(Stretch { kind, cause, beside, times, is_at_edge });
        }
    }

    /// What the reports must list, each with its sender and its first time. `file` is the file's name.
    pub fn finish(mut self, file: &str) -> impl Iterator<Item = (Origin, Millis, Unread)> {
        self.settle(None);
        let is_shuffled = self.jumps_back.min(self.jumps_ahead) * SHUFFLED_ONE_IN >= self.good_items;
        self.stretches.into_iter().filter_map(move |Stretch { kind, cause, beside, times, is_at_edge }| {
            let of_lines = (kind.is_plain_line && self.has_log_lines).then_some(Source::Logs);
            let source = kind.source.or(of_lines).or(beside)?;
            // A file that lists series by series may have lost the whole of one at its edge.
            let may_be_of_any_time = is_shuffled || (is_at_edge && self.jumps_back > 0);
            let (from, until) =
                if may_be_of_any_time { self.times } else { times }.unwrap_or((Millis::MIN, Millis::MAX));
            let detail = format!("{file}, {cause}");
            Some((kind.origin, from, Unread { source, is_undated: false, metric: kind.metric, until, detail }))
        })
    }
}

#[inline]
fn widened(times: Option<(Millis, Millis)>, at: Millis) -> (Millis, Millis) {
    times.map_or((at, at), |(first, last)| (first.min(at), last.max(at)))
}
