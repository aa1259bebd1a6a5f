//! Input that is lost or refused shows in its cluster's report, and costs no other input.

use sigtag_proto::{
    Batch, ClusterId, Entry, Feed, Gap, Labels, Millis, Origin, Reason, SeriesId, SignalValues, Source, SourceState,
};
use sigtag_tagger::{Engine, Holdings, Router, Settings};

use sigtag_tests::*;

fn errors(rig: &Rig) -> Vec<String> {
    rig.present().evidence_inventory.collection_errors.into_iter().filter_map(|error| error.excerpt).collect()
}

/// The polled values of these nodes for the step that ends now. Only `tikv-3` is hot.
fn polled(rig: &Rig, nodes: std::ops::Range<usize>, is_continued: bool) -> Entry {
    let values = |node| SignalValues {
        signal: "cpu".into(),
        labels: Labels::new([("instance", format!("tikv-{node}"))]),
        points: vec![(rig.clock, if node == 3 { 0.95 } else { 0.2 })],
        backfill: false,
    };
    let signal_values = nodes.map(values).collect();
    Entry::Batch(Batch { cluster: "prod".into(), arrival: rig.clock, signal_values, is_continued, ..Batch::default() })
}

#[test]
fn polled_values_that_the_journal_split_are_judged_together_even_across_a_restart() {
    let mut rig = Rig::new();
    for minute in 1..=5 {
        rig.wait_until(START + minute * MINUTE);
        rig.apply(polled(&rig, 0..2, true));
        rig.apply(Entry::Progress { feed: Feed::Direct, arrival: rig.clock });
        let manifest = rig.engine.manifest().clone();
        rig.engine = Engine::restore(manifest, live(), &rig.engine.checkpoint(), &Default::default()).unwrap();
        rig.apply(polled(&rig, 2..4, false));
    }
    assert_eq!(tag(&rig.present(), "hot").unwrap().instances, ["tikv-3"]);
    assert_eq!((rig.engine.stats().samples, errors(&rig)), (20, vec![]));
}

#[test]
fn a_polled_value_for_a_settled_step_is_a_repeat_only_if_the_step_had_it() {
    let mut rig = Rig::new();
    for minute in 1..=5 {
        rig.wait_until(START + minute * MINUTE);
        rig.apply(polled(&rig, 0..3, false));
    }
    rig.apply(polled(&rig, 0..3, false));
    assert_eq!((rig.engine.stats().duplicates, errors(&rig)), (3, vec![]));

    rig.apply(polled(&rig, 2..4, false));
    assert_eq!(errors(&rig), ["1 sample from tikv-3 came too late, and was not judged"]);
    assert_eq!(source_state(&rig.present(), Source::Metrics), SourceState::Partial);
}

#[test]
fn times_in_the_wrong_unit_are_refused_and_named_in_the_report_while_the_rest_is_judged() {
    let units: [fn(Millis) -> Millis; 4] = [|at| at / 1000, |at| at * 1000, |_| 0, |_| Millis::MIN];
    for in_unit in units {
        let (mut rig, mut points) = (Rig::new(), scrapes(6, |node, _| node == 2));
        for scrape in points.chunks_mut(6) {
            rig.wait_until(scrape[5].at);
            scrape[..2].iter_mut().for_each(|point| point.at = in_unit(point.at));
            rig.send(scrape);
            let rejections = rig.router.take_rejections();
            assert!(matches!(&rejections[..], [(rejection, 2)] if rejection.reason == Reason::BadTime));
        }
        assert_eq!(tag(&rig.present(), "hot").unwrap().instances, ["tikv-2"]);
        assert!(errors(&rig)[0].starts_with("48 samples from tikv-0 had an impossible time"), "{:?}", errors(&rig));
    }
}

struct Held(Engine);

impl Holdings for Held {
    fn clusters(&self) -> Vec<ClusterId> {
        self.0.clusters().map(|cluster| cluster.id.clone()).collect()
    }

    fn series(&self, cluster: &str) -> Option<Vec<SeriesId>> {
        Some(self.0.series_of(cluster))
    }
}

#[test]
fn a_router_that_has_forgotten_what_the_engine_holds_still_refuses_what_has_no_room() {
    let settings = Settings { max_clusters: 1, max_series_per_cluster: 6, ..live() };
    let (mut rig, points) = (Rig::with(manifest(MANIFEST), settings.clone()), scrapes(4, |_, _| false));
    rig.stream(&during(&points, 0, 3));
    rig.router = Router::new(manifest(MANIFEST), &settings);
    rig.router.share_limits_with(Held(rig.engine.clone()));

    // A router forgets what has been quiet for an hour, as it does everything at a restart.
    for hours in 0..3 {
        let now = rig.clock + hours * 60 * MINUTE;
        (0..2).for_each(|half| drop(rig.router.drain(&Feed::Direct, None, now + half * 31 * MINUTE)));
        push(&mut rig.router.intake(&Origin::default()), &[("__name__", "queue_length"), ("cluster", "new")], now, 1.0);
        assert!(rig.router.take_rejections()[0].0.cause.contains("max_clusters (1)"));
        assert!(rig.router.admit("polled").is_err() && rig.router.admit("prod").is_ok());
    }
    let (before, held) = (rig.engine.stats().samples, during(&points, 3, 4));
    rig.send(&[Point { instance: "tikv-9".into(), ..held[0].clone() }]);
    rig.stream(&held);
    let rejections = rig.router.take_rejections();
    assert!(matches!(&rejections[..], [(rejection, 1)] if rejection.cause.contains("max_series_per_cluster (6)")));
    assert_eq!(rig.engine.stats().samples - before, held.len() as u64);
    assert!(errors(&rig)[0].contains("max_series_per_cluster"));
}

#[test]
fn a_gap_is_told_at_once_and_also_to_a_cluster_whose_whole_past_may_have_been_in_it() {
    let points = scrapes(30, |_, _| false);
    let gap = |rig: &mut Rig| rig.apply(Entry::Gap(Gap { found_at: rig.clock, detail: "lost".into() }));
    let mut known = Rig::new();
    known.stream(&during(&points, 0, 3));
    gap(&mut known);
    known.wait_until(known.clock + 1);
    assert_eq!(source_state(known.reports.last().unwrap(), Source::Metrics), SourceState::Partial);
    known.stream(&during(&points, 3, 30));
    assert_eq!(source_state(&known.present(), Source::Metrics), SourceState::Available);

    for (first_minute, expected) in [(0, &["lost"][..]), (20, &[])] {
        let mut new = Rig::new();
        gap(&mut new);
        new.stream(&during(&points, first_minute, first_minute + 3));
        assert_eq!(errors(&new), expected);
    }
}

#[test]
fn a_cluster_does_not_wait_for_a_partition_that_no_longer_exists() {
    let (mut rig, feed) = (Rig::new(), Feed::Partition { topic: "metrics".into(), partition: 3 });
    for (offset, scrape) in (0..).zip(scrapes(4, |_, _| false).chunks(6)) {
        rig.wait_until(scrape[5].at);
        rig.route(scrape, &[], &feed, Some(offset)).into_iter().for_each(|batch| rig.apply(Entry::Batch(batch)));
        rig.apply(Entry::Progress { feed: feed.clone(), arrival: rig.clock });
    }
    assert_eq!(source_state(&rig.present(), Source::Metrics), SourceState::Available);
    rig.apply(Entry::Partitions(Vec::new()));
    rig.wait_until(START + 10 * MINUTE);
    assert_eq!(source_state(&rig.present(), Source::Metrics), SourceState::Missing);
}
