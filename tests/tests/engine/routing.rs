//! What the router lets into the journal, and what it refuses.

use sigtag_proto::{Feed, Origin, Reason};
use sigtag_tagger::{Router, Settings};

use sigtag_tests::*;

fn queue(router: &mut Router, transport: &Origin, labels: &[(&str, &str)], at: i64) {
    push(&mut router.intake(transport), &[&[("__name__", "queue_length")], labels].concat(), at, 1.0);
}

fn refusals(router: &mut Router) -> Vec<(Reason, u64)> {
    router.take_rejections().into_iter().map(|(rejection, count)| (rejection.reason, count)).collect()
}

#[test]
fn the_same_bytes_from_two_clusters_never_merge_and_from_none_are_refused() {
    let mut router = Router::new(manifest(MANIFEST), &live());
    for cluster in [Some("a"), Some("b"), None, None] {
        queue(&mut router, &Origin { cluster: cluster.map(String::from), ..Origin::default() }, &[], START);
    }
    let batches = router.drain(&Feed::Direct, None, START);
    assert_eq!(
        batches.iter().map(|batch| (&*batch.cluster, batch.samples.len())).collect::<Vec<_>>(),
        [("a", 1), ("b", 1)]
    );
    assert_eq!(refusals(&mut router), [(Reason::NoCluster, 2)]);
}

#[test]
fn one_clusters_explosion_costs_no_other_series_its_place() {
    let mut router = Router::new(manifest(MANIFEST), &Settings { max_series_per_cluster: 10, ..live() });
    for round in 0..4 {
        let now = START + round * 31 * MINUTE;
        queue(&mut router, &Origin::default(), &[("cluster", "calm")], now);
        queue(&mut router, &Origin::default(), &[("cluster", "wild"), ("instance", "steady")], now);
        for number in 0..100 {
            queue(
                &mut router,
                &Origin::default(),
                &[("cluster", "wild"), ("instance", &format!("{round}-{number}"))],
                now,
            );
        }
        let batches = router.drain(&Feed::Direct, None, now);
        let mut instances = batches.iter().flat_map(|batch| &batch.series).map(|series| series.labels.get("instance"));
        assert!(
            instances.clone().any(|name| name.is_none()) && instances.any(|name| name == Some("steady")),
            "round {round}"
        );
        assert!(matches!(refusals(&mut router)[..], [(Reason::OverLimit, 91..=100)]));
    }
}

#[test]
fn a_series_is_announced_at_first_every_ten_minutes_and_after_a_failed_write() {
    let mut router = Router::new(manifest(MANIFEST), &live());
    let announces = |router: &mut Router, minute| {
        queue(router, &origin("tikv-0"), &[], START + minute * MINUTE);
        !router.drain(&Feed::Direct, None, START)[0].series.is_empty()
    };
    assert_eq!([0, 1, 10, 11, 12].map(|minute| announces(&mut router, minute)), [true, false, false, true, false]);
    router.announce_again();
    assert!(announces(&mut router, 13));
}

#[test]
fn a_value_in_a_users_statement_matches_no_pattern() {
    let matches = |fields: &str| {
        let text = MANIFEST.replace("contains: [slow fdatasync]", "contains: [failed], also: [disk full]");
        let mut rig = Rig::with(manifest(&text), live());
        rig.log("tidb-0", &format!(r#"["command failed"] [took=2s] {fields}"#));
        rig.wait_until(START + 3 * MINUTE);
        tag(&rig.present(), "stalled").is_some()
    };
    assert!(matches(r#"[err="tikv disk full"]"#));
    assert!(!matches(
        r#"[sql="insert into t values ('disk full')"] [err="Duplicate entry 'disk full' for key 't.PRIMARY'"]"#
    ));
}
