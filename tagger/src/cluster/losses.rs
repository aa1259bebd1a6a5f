//! Tells a cluster of input that never reached it.

use sigtag_proto::{Feed, Gap, MINUTE, Millis, Refused, RefusedFor, Timestamp};

use super::{Cluster, Output};
use crate::sources::Cause;
use crate::stats::Stats;

const GOOD_INPUT_FOLLOWS_WITHIN: Millis = MINUTE;

impl Cluster {
    pub(super) fn note_refused(&mut self, Refused { source, cause, instance, count, example }: Refused) {
        let cause = match cause {
            RefusedFor::ImpossibleTime => Cause::ImpossibleTime,
            RefusedFor::SeriesLimit => Cause::SeriesLimit,
            RefusedFor::Size => Cause::TooLarge,
            RefusedFor::Unreadable => Cause::Unreadable,
            RefusedFor::ReplicaLimit => Cause::ReplicaLimit,
            RefusedFor::NotScraped => Cause::NotScraped,
        };
        // Whoever refused them has counted them for the daemon's metrics.
        self.judged.state.note_unjudged(source, cause, instance.as_deref(), count, &mut Stats::default());
        if let Some(text) = example {
            self.judged.state.sources.note_example(source, cause, &text);
        }
    }

    /// No step will come to tell of a cluster none of whose input can be used. Good input may follow a bad first
    /// message, though, and be older than the present, so this waits a little.
    pub(super) fn tell_if_all_is_refused(&mut self, output: &mut Output) {
        let clock = self.judged.clock();
        if self.judged.judged_at.is_none()
            && self.judged.sources.has_only_unjudged()
            && clock - *self.input.refused_since.get_or_insert(clock) >= GOOD_INPUT_FOLLOWS_WITHIN
        {
            self.judge(clock, output.reports);
        }
    }

    pub fn note_gap(&mut self, gap: &Gap, output: &mut Output) {
        let found_at = Timestamp::from_millis(gap.found_at);
        self.judged.state.sources.note_gap(found_at, &gap.detail);
        if self.input.feeds.is_empty() {
            // All that it ever had is lost, so no step will come to say so.
            self.input.feeds.entry(Feed::Direct).or_default().last_arrival = found_at;
            self.set_clock(found_at);
            self.judge(found_at, output.reports);
        }
    }

    /// Stops waiting for the feeds that are gone. The daemon's ticks keep the cluster's clock in their place.
    pub fn forget_feeds(&mut self, is_gone: impl Fn(&Feed) -> bool) {
        let gone = self.input.feeds.extract_if(.., |feed, _| is_gone(feed));
        if let Some(last_arrival) = gone.map(|(_, state)| state.last_arrival).max() {
            let direct = self.input.feeds.entry(Feed::Direct).or_default();
            direct.last_arrival = direct.last_arrival.max(last_arrival);
        }
    }
}
