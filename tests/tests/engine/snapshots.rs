//! A snapshot shares its parts with the engine, yet neither affects the other.

use sigtag_tagger::{ClusterState, Engine, Snapshot};
use sigtag_tests::*;

fn encoded(snapshot: &Snapshot) -> Vec<u8> {
    let state: &ClusterState = snapshot;
    rmp_serde::to_vec(state).unwrap()
}

/// An incident that opens and closes, with every kind of record.
fn eventful() -> Rig {
    let mut rig = Rig::new();
    let points = scrapes(30, |node, at| node == 1 && (START + 5 * MINUTE..START + 12 * MINUTE).contains(&at));
    for minute in 0..30 {
        rig.stream(&during(&points, minute, minute + 1));
        let (time, digest) = (at(rig.clock), format!("{minute:064x}"));
        rig.log("tikv-1", if minute == 8 { r#"["slow fdatasync"] [took=2s]"# } else { "[routine]" });
        rig.write("tidb-0", &format!("# Time: {time}\n# Query_time: 2\n# Digest: {digest}\nselect 1;"));
        for record in [
            r#""record":"topsql","subject":"ab","numbers":{"cpu_ms":5}"#,
            r#""record":"topsql","subject":"ab","numbers":{"cpu_ms":7}"#,
            r#""event":"deploy""#,
            r#""tool":"loki","source":"logs","status":"ok""#,
        ] {
            rig.write("tidb-0", &format!(r#"{{"time":"{time}",{record}}}"#));
        }
    }
    assert!(rig.cluster().incidents.iter().any(|incident| incident.ended_at.is_some()));
    rig
}

#[test]
fn snapshots_do_not_change_and_holding_them_changes_no_report() {
    let unobserved = eventful();
    for seed in 0..3 {
        let (mut engine, mut reports) = (Engine::new(manifest(MANIFEST), live()), Vec::new());
        let (mut random, mut held) = (fastrand::Rng::with_seed(seed), Vec::new());
        for entry in &unobserved.journal {
            engine.apply(entry.clone(), &mut reports);
            if random.u8(0..20) == 0 {
                held.extend(engine.cluster("prod").map(|cluster| (cluster.clone(), encoded(cluster))));
            }
        }
        assert!(held.len() > 20 && held.iter().all(|(snapshot, then)| encoded(snapshot) == *then), "seed {seed}");
        assert_eq!(reports, unobserved.reports, "seed {seed}");
        assert!(engine.checkpoint() == unobserved.engine.checkpoint(), "seed {seed}");
    }
}
