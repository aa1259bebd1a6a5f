//! Gives a daemon a store to start from, with weeks of history.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use sigtag_proto::Millis;
use sigtag_proto::journal::{Batch, Entry, SignalValues};
use sigtag_proto::labels::Labels;
use sigtag_simulator::MINUTE;
use sigtag_tagger::{Engine, Filter, Table};

/// Repeats each series' recent values through `span`, each off by up to the share `noise`.
pub fn backfill(engine: &mut Engine, span: std::ops::Range<Millis>, noise: f64) {
    let mut random = fastrand::Rng::with_seed(3);
    let mut recent = BTreeMap::<_, Vec<f64>>::new();
    for rows in engine.table(Table::Signals, &Filter::default()) {
        for (row, value) in rows.column(4).as_primitive::<Float64Type>().values().iter().enumerate() {
            let series = [0, 1, 2].map(|column| rows.column(column).as_string::<i32>().value(row).to_owned());
            recent.entry(series).or_default().push(*value);
        }
    }
    for ([cluster, signal, subject], values) in recent {
        let values = values.iter().cycle().map(|value| value * (1.0 + noise * (2.0 * random.f64() - 1.0)));
        let points = span.clone().step_by(MINUTE as usize).zip(values).collect();
        let Some(definition) = engine.manifest().signal(&signal) else { continue };
        let labels = Labels::new([(definition.spec.by.as_str(), subject.as_str())]);
        let signal_values = vec![SignalValues { signal, labels, points, backfill: true }];
        let batch = Batch { cluster, arrival: span.end, signal_values, ..Batch::default() };
        engine.apply(Entry::Batch(batch), &mut Vec::new());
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
    std::fs::write(folder.join("index"), format!("SIGTAGCP 1 {:08x}\n{json}", crc32fast::hash(json.as_bytes())))?;
    Ok(size)
}
