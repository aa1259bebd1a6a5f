use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::TimestampMillisecondType;
use sigtag_proto::journal::{Batch, Entry, SignalValues};
use sigtag_proto::labels::Labels;
use sigtag_tagger::{Filter, Manifest, Settings};

use super::*;
use crate::state::{Place, S3};

const MINUTE: Millis = 60_000;
const HOUR: Millis = 60 * MINUTE;
const START: Millis = 20_000 * DAY;
const CLAIM: Claim = Claim { partition: 0, epoch: 1 };
const MANIFEST: &str = "
signals: {load: {expr: 'max by (instance) (load)'}}
tags: {overload: {symptom: saturation, when: [{signal: load, above: 5, hold: 1}]}}";

/// Lives through `hours` with a checkpoint every hour or two, and a fault from 10:00 to 10:20 on the first day.
fn live(hours: Millis) -> (tempfile::TempDir, Store, Mutex<Engine>, Catalog) {
    let folder = tempfile::tempdir().unwrap();
    let store = Place::open(folder.path(), &S3::default(), None).unwrap().settle(1).unwrap();
    let manifest = Arc::new(Manifest::from_files([("test.yaml", MANIFEST)]).ok().unwrap());
    let (engine, mut catalog) = (Mutex::new(Engine::new(manifest, Settings::default())), Catalog::default());
    for hour in 0..hours {
        let value = |minute| if hour == 10 && minute <= 20 { 9.0 } else { 1.0 };
        let points = (1..=60).map(|minute| (START + hour * HOUR + minute * MINUTE, value(minute))).collect();
        let values =
            SignalValues { signal: "load".into(), labels: Labels::new([("instance", "a")]), points, backfill: false };
        let batch = Batch {
            cluster: "c".into(),
            arrival: START + (hour + 1) * HOUR,
            signal_values: vec![values],
            ..Batch::default()
        };
        engine.lock().unwrap().apply(Entry::Batch(batch), &mut Vec::new());
        if hour < 48 || hour % 2 == 0 {
            export(&store, &CLAIM, &engine, &mut catalog).unwrap();
            compact(&store, &CLAIM, &mut catalog).unwrap();
        }
    }
    (folder, store, engine, catalog)
}

/// Minutes since the start, as a query would get them.
fn minutes(store: &Store, engine: &Mutex<Engine>, catalog: &Catalog, table: Table) -> Vec<Millis> {
    let (files, all) = (catalog.of("c", table), Filter::default());
    let stored =
        files.iter().flat_map(|file| stored_rows(store, file, &table.schema(), None).unwrap()).map(Result::unwrap);
    let held = unstored(files, &all).into_iter().flat_map(|part| engine.lock().unwrap().table(table, &part));
    let times =
        stored.chain(held).flat_map(|rows| rows["time"].as_primitive::<TimestampMillisecondType>().values().to_vec());
    times.map(|at| (at - START) / MINUTE).collect()
}

#[test]
fn each_step_of_an_episode_is_kept_and_otherwise_each_quarter_hour_once() {
    let (_folder, store, engine, catalog) = live(60);
    let rows = minutes(&store, &engine, &catalog, Table::Signals);
    let distinct: BTreeSet<Millis> = rows.iter().copied().collect();
    assert_eq!(distinct.len(), rows.len(), "no row comes from both a file and memory");
    assert!((600..=620).chain((15..=3600).step_by(15)).chain(3400..=3600).all(|minute| distinct.contains(&minute)));
    assert_eq!(distinct.range(1440..2880).count(), 96);
    assert_eq!(minutes(&store, &engine, &catalog, Table::Baselines).len(), 5 * rows.len());
    let full_days = catalog.of("c", Table::Signals).iter().filter(|file| file.through < START + 2 * DAY);
    assert_eq!(full_days.count(), 2);
}

#[test]
fn history_outlives_memory_and_ends_at_the_retention() {
    let (_folder, store, engine, catalog) = live(38 * 24);
    let oldest = *minutes(&store, &engine, &catalog, Table::Signals).iter().min().unwrap();
    assert!((35 * 1440..37 * 1440).contains(&(38 * 1440 - oldest)), "the oldest row is of minute {oldest}");
    assert!(catalog.of("c", Table::Signals).len() <= 36 + MERGED_AT);
}

#[test]
fn a_damaged_file_is_an_error_for_the_queries_that_need_it() {
    let (folder, store, _, catalog) = live(8);
    let file = &catalog.of("c", Table::Signals)[0];
    std::fs::write(folder.path().join(&file.path), "PAR1").unwrap();
    let error = stored_rows(&store, file, &Table::Signals.schema(), None).err().unwrap();
    assert!(error.to_string().ends_with("is damaged"), "{error}");
    let later = Filter { from: Some(file.through + 1), ..Filter::default() };
    assert!(!file.overlaps(&later));
}
