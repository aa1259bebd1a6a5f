//! Finds how far apart a server's scrapes are, so that ranges and patience can follow them.

use std::collections::BTreeMap;

use itertools::Itertools;
use sigtag_proto::{
    Batch, InstanceId, Located, MINUTE, Millis, Payload, RefusedFor, SECOND, Source, Timestamp, Window,
};
use sigtag_tagger::promql::{LONGEST_INTERVAL, Query};

use super::{Prometheus, Target};
use crate::pull::client::RequestError;
use crate::pull::progress::TimeRange;

/// Enough for three scrapes, even of a target that is scraped too rarely.
const LEAD: Millis = 30 * MINUTE;
/// Up to this interval, the ranges of a catalogue hold enough samples as they are written.
const FREQUENT: Millis = MINUTE + 2 * SECOND;
/// A node whose scrape is this much overdue leaves too few samples in a range.
const OVERDUE_AFTER: Millis = 30 * SECOND;

/// The interval of each instance that had two scrapes. One of a minute or less is known only to be so.
#[derive(Default)]
pub struct ScrapeIntervals(BTreeMap<InstanceId, Millis>);

impl ScrapeIntervals {
    fn rare(&self) -> impl Iterator<Item = Millis> {
        self.0.values().copied().filter(|interval| (FREQUENT..=LONGEST_INTERVAL).contains(interval))
    }

    /// Whether no instance had two scrapes, as when the server has just begun.
    pub fn are_unknown(&self) -> bool {
        self.0.is_empty()
    }

    /// The interval that ranges must follow, if any.
    pub fn longest_rare(&self) -> Option<Millis> {
        self.rare().max()
    }

    /// How often the server gets anything new, or 0 if that is at least once a minute.
    pub fn shortest_rare(&self) -> Millis {
        if self.are_unknown() {
            return LONGEST_INTERVAL;
        }
        self.rare().min().filter(|_| self.0.values().all(|interval| *interval >= FREQUENT)).unwrap_or(0)
    }

    /// Tells the engine how long to wait for values, which instances are scraped too rarely for rates, and which have
    /// no scrape for the step that ends `at`. A server repeats their gauges for five minutes, so they would pass for well.
    pub fn notice(&self, target: &Target, at: Timestamp) -> Batch {
        let too_rare = self.0.iter().filter(|(_, interval)| **interval > LONGEST_INTERVAL);
        let intervals =
            too_rare.map(|(name, interval)| (Some(name.clone()), *interval)).chain([(None, self.shortest_rare())]);
        let located = |(instance, interval)| Located {
            at: at.millis(),
            component: Default::default(),
            instance,
            payload: Payload::ScrapeInterval(interval),
            id: None,
        };
        let mut batch =
            Batch { cluster: target.cluster.clone(), records: intervals.map(located).collect(), ..Batch::default() };
        for (node, newest) in &target.scraped_at {
            if self.0.get(node).is_some_and(|interval| at - *newest > MINUTE.max(*interval) + OVERDUE_AFTER) {
                batch.note_refused(Source::Metrics, RefusedFor::NotScraped, Some(node));
            }
        }
        batch
    }
}

/// The longest gap that came twice running, since a single one may be a break.
fn interval(scrapes: impl Iterator<Item = Millis>) -> Option<Millis> {
    let gaps: Vec<_> = scrapes.dedup().tuple_windows().map(|(earlier, later)| later - earlier).collect();
    gaps.windows(2).map(|pair| pair[0].min(pair[1])).max().or(gaps.first().copied())
}

impl Prometheus {
    /// The intervals during `span` and just around it.
    pub(super) fn scrape_intervals(&self, target: &Target, span: TimeRange) -> Result<ScrapeIntervals, RequestError> {
        let (mut found, step) = (ScrapeIntervals::default(), MINUTE);
        let times = Window::new((span.from - LEAD).floor(step), (span.to + step).floor(step));
        for metric in target.scraped.values().unique().filter_map(|metric| Query::parse(metric).ok()) {
            // `timestamp` gives a sample's own time only for a plain selector.
            let selectors = target.scopes.iter().map(|scope| metric.for_server(&[scope], None));
            let query = selectors.map(|selector| format!("max by (instance) (timestamp({selector}))")).join(" or ");
            for (labels, points) in self.ask(&query, times, step)?.0.series {
                let scrapes = points.iter().map(|(_, seconds)| (seconds * 1e3) as Millis);
                let node = target.nodes.iter().find(|node| labels.get("instance") == Some(&node.instance));
                found.0.extend(node.map(|node| node.instance.clone()).zip(interval(scrapes)));
            }
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_wait_is_allowed_until_a_second_scrape_shows_the_interval() {
        let of = |intervals: &[(&str, Millis)]| {
            let found = ScrapeIntervals(intervals.iter().map(|(name, interval)| ((*name).into(), *interval)).collect());
            (found.shortest_rare(), found.longest_rare())
        };
        assert_eq!(of(&[]), (LONGEST_INTERVAL, None));
        assert_eq!(of(&[("a", MINUTE), ("b", 2 * MINUTE)]), (0, Some(2 * MINUTE)));
        assert_eq!(of(&[("a", 5 * MINUTE), ("b", 2 * MINUTE)]), (2 * MINUTE, Some(5 * MINUTE)));
    }

    #[test]
    fn a_break_is_no_interval() {
        assert_eq!(interval([0, 60, 60, 60, 600, 660].into_iter()), Some(60));
        assert_eq!(interval([0, 60, 120, 120, 240, 240, 360].into_iter()), Some(120));
        assert_eq!([interval([0, 0, 300].into_iter()), interval([7, 7].into_iter())], [Some(300), None]);
    }
}
