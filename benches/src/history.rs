//! Gives a daemon a store to start from, with weeks of history.

use std::path::Path;

use anyhow::Result;
use sigtag_proto::{Batch, Entry, Labels, MINUTE, Millis, SignalValues, Window};
use sigtag_tagger::Engine;

/// Repeats each series' recent values through `span`, each off by up to the share `noise`.
pub fn backfill(engine: &mut Engine, span: std::ops::Range<Millis>, noise: f64) {
    let mut random = fastrand::Rng::with_seed(3);
    for cluster in engine.clusters().cloned().collect::<Vec<_>>() {
        for signal in cluster.signals.iter() {
            let by = &cluster.definition(signal).spec.by;
            for subject in signal.detector.subjects() {
                let recent = signal.detector.values(cluster.calendar(), subject, Window::PLAUSIBLE);
                let values = recent.iter().cycle().map(|(_, value)| value * (1.0 + noise * (2.0 * random.f64() - 1.0)));
                let points = span.clone().step_by(MINUTE as usize).zip(values).collect();
                let labels = Labels::new([(by, subject)]);
                let signal_values = vec![SignalValues { signal: signal.name.clone(), labels, points, backfill: true }];
                let batch = Batch { cluster: cluster.id.clone(), arrival: span.end, signal_values, ..Batch::default() };
                engine.apply(Entry::Batch(batch), &mut Vec::new());
            }
        }
    }
}

/// Writes a store as docs/reference/state.md describes it, with `engine`'s counters and the clusters in `parts`. Returns its bytes.
pub fn write_store(
    state: &Path,
    engine: &Engine,
    parts: impl Iterator<Item = Vec<u8>>,
    now: Millis,
    catalog: serde_json::Value,
) -> Result<usize> {
    let folder = state.join("checkpoints/0000/0000000000-0000000001");
    std::fs::create_dir_all(&folder)?;
    let (mut checksums, mut size) = (Vec::new(), 0);
    for plain in std::iter::once(engine.checkpoint_part(&mut 0, 0)).chain(parts) {
        let bytes = snap::raw::Encoder::new().compress_vec(&plain)?;
        std::fs::write(folder.join(format!("{:05}.part", checksums.len())), &bytes)?;
        checksums.push(crc32fast::hash(&bytes));
        size += bytes.len();
    }
    let json =
        serde_json::json!({ "position": 0, "written_at": now, "parts": checksums, "history": catalog }).to_string();
    std::fs::write(folder.join("index"), format!("SIGTAGCP 2 {:08x}\n{json}", crc32fast::hash(json.as_bytes())))?;
    Ok(size)
}
