use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::TimestampMillisecondType;
use sigtag_evidence::archive::{self, Archive};
use sigtag_evidence::tables::{self, Filter};
use sigtag_formats::decode::Options;
use sigtag_proto::{Batch, Entry, Feed, HOUR, Labels, MINUTE, Millis, Origin, SignalValues, Source, Window};
use sigtag_tagger::lookup::Archived;
use sigtag_tagger::{Router, Settings, report};

use super::*;
use crate::storage::{S3Config, Storage};

const START: Millis = 20_000 * DAY;
const MANIFEST: &str = "
signals: {load: {expr: 'max by (instance) (load)'}}
tags: {overload: {symptom: saturation, when: [{signal: load, above: 5, hold: 1}]}}";

fn manifest(text: &str) -> Arc<Manifest> {
    Arc::new(Manifest::from_files([("test.yaml", text)]).ok().unwrap())
}

fn snapshot(engine: &Mutex<Engine>) -> Snapshot {
    engine.lock().unwrap().cluster("c").unwrap().clone()
}

fn claim(store: &Arc<Storage>) -> Claim {
    Claim { storage: store.clone(), partition: 0, epoch: 1 }
}

/// What a checkpoint does to the history.
fn checkpoint(store: &Arc<Storage>, engine: &Mutex<Engine>, catalog: &mut Catalog) {
    export(&claim(store), engine, catalog).unwrap();
    compact(&claim(store), engine.lock().unwrap().manifest(), catalog);
}

/// Lives through `hours` with a checkpoint every hour or two, and a fault from 10:00 to 10:20 on the first day.
fn live(hours: Millis) -> (tempfile::TempDir, Arc<Storage>, Mutex<Engine>, Catalog) {
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(Storage::open(folder.path(), &S3Config::default(), None).unwrap());
    let manifest = manifest(MANIFEST);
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
            checkpoint(&store, &engine, &mut catalog);
        }
    }
    (folder, store, engine, catalog)
}

/// Minutes since the start, as a query would get them.
fn minutes(store: &Storage, engine: &Mutex<Engine>, catalog: &Catalog, table: Table) -> Vec<Millis> {
    let (files, all) = (catalog.of("c", &table), Filter::default());
    let stored =
        files.iter().flat_map(|file| stored_rows(store, file, &table.schema(), None).unwrap()).map(Result::unwrap);
    let held = unstored(files, &all).into_iter().flat_map(|part| tables::rows(&snapshot(engine), &table, &part));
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
    let full_days = catalog.of("c", &Table::Signals).iter().filter(|file| file.window().end.millis() < START + 2 * DAY);
    assert_eq!(full_days.count(), 2);
}

#[test]
fn history_outlives_memory_and_ends_at_the_retention() {
    let (_folder, store, engine, catalog) = live(38 * 24);
    let oldest = *minutes(&store, &engine, &catalog, Table::Signals).iter().min().unwrap();
    assert!((35 * 1440..37 * 1440).contains(&(38 * 1440 - oldest)), "the oldest row is of minute {oldest}");
    assert!(catalog.of("c", &Table::Signals).len() <= 36 + MERGED_AT);
}

#[test]
fn a_damaged_file_is_an_error_for_the_queries_that_need_it() {
    let (folder, store, _, catalog) = live(8);
    let file = &catalog.of("c", &Table::Signals)[0];
    std::fs::write(folder.path().join(&file.path), "PAR1").unwrap();
    let error = stored_rows(&store, file, &Table::Signals.schema(), None).err().unwrap();
    assert!(error.to_string().ends_with("is damaged"), "{error}");
    let later = Filter { from: Some(file.window().end + 1), ..Filter::default() };
    assert!(!file.window().overlaps(later.window()));
}

/// Three signals on four nodes, with a daily rhythm. On the ninth day one node's `load` is tripled for 20 minutes.
fn busy_hour(hour: Millis) -> Entry {
    let series = |(signal, node): (&str, Millis)| {
        let value = |minute: Millis| {
            let usual = 2.0 + (hour % 24) as f64 / 24.0 + ((hour * 7 + minute * 13 + node * 5) % 17) as f64 / 100.0;
            if (signal, node, hour) == ("load", 0, 8 * 24 + 10) && minute <= 20 { 3.0 * usual } else { usual }
        };
        let points = (1..=60).map(|minute| (START + hour * HOUR + minute * MINUTE, value(minute))).collect();
        let labels = Labels::new([("instance", format!("node-{node}").as_str())]);
        SignalValues { signal: signal.into(), labels, points, backfill: hour < 8 * 24 }
    };
    let all = ["idle", "load", "wait"].into_iter().flat_map(|signal| (0..4).map(move |node| (signal, node)));
    let signal_values = all.map(series).collect();
    Entry::Batch(Batch { cluster: "c".into(), arrival: START + (hour + 1) * HOUR, signal_values, ..Batch::default() })
}

fn json_rows(batches: impl IntoIterator<Item = RecordBatch>) -> Vec<serde_json::Value> {
    let mut writer = datafusion::arrow::json::ArrayWriter::new(Vec::new());
    batches.into_iter().for_each(|batch| writer.write(&batch).unwrap());
    writer.finish().unwrap();
    serde_json::from_slice(&writer.into_inner()).unwrap()
}

#[test]
fn baselines_shows_what_a_tag_was_compared_with_in_memory_and_in_parquet() {
    let signals =
        ["idle", "load", "wait"].map(|name| format!("{name}: {{expr: 'max by (instance) ({name})'}}")).join(", ");
    let manifest = manifest(&format!("signals: {{{signals}}}\n{}", MANIFEST.lines().last().unwrap()));
    let ((_folder, store, ..), mut catalog) = (live(0), Catalog::default());
    let engine = Mutex::new(Engine::new(manifest, Settings::default()));
    let fault = Timestamp::from_millis(START + (8 * 24 + 10) * HOUR);
    let filter = Filter {
        signal: Some("load".into()),
        from: Some(fault + 1),
        to: Some(fault + 20 * MINUTE),
        ..Filter::default()
    };
    let (mut reports, mut held) = (Vec::new(), Vec::new());
    for hour in 0..10 * 24 {
        engine.lock().unwrap().apply(busy_hour(hour), &mut reports);
        if hour == 8 * 24 + 10 {
            held = json_rows(tables::rows(&snapshot(&engine), &Table::Baselines, &filter));
        }
        if hour >= 8 * 24 {
            checkpoint(&store, &engine, &mut catalog);
        }
    }
    let report = report::on_window(&snapshot(&engine), Window::new(fault, fault + HOUR), &Archived::default());
    let report = serde_json::to_value(report).unwrap();
    let tag = &report["signal_tags"][0];
    let is_near = |told: &serde_json::Value, kept: &serde_json::Value| {
        told.as_f64().zip(kept.as_f64()).is_some_and(|(told, kept)| (told / kept - 1.0).abs() < 1e-3)
    };
    let mut steps = held.chunks(5).filter(|step| is_near(&tag["value"], &step[0]["value"]));
    let comparisons = tag["comparisons"].as_array().unwrap();
    let agrees = |(told, row): (&serde_json::Value, &serde_json::Value)| {
        (&told["baseline"], &told["change"]) == (&row["baseline"], &row["change"])
            && is_near(&told["expected"], &row["expected"])
    };
    assert!(
        comparisons.len() == 5 && steps.any(|step| comparisons.iter().zip(step).all(agrees)),
        "{tag}\n{:?}",
        &held[..10]
    );

    let files = catalog.of("c", &Table::Baselines);
    assert!(unstored(files, &filter).is_empty());
    let day = files.iter().find(|file| file.window().overlaps(filter.window())).unwrap();
    let stored = json_rows(stored_rows(&store, day, &Table::Baselines.schema(), None).unwrap().map(Result::unwrap));
    assert_eq!(held.len(), 4 * 20 * 5);
    assert_eq!(held.iter().find(|row| !stored.contains(row)), None);
    assert!(
        day.window().length() > 12 * HOUR && stored.is_sorted_by_key(|row| row["signal"].as_str()),
        "merged in order"
    );

    let read = |signal: &str| {
        stored_rows(&store, day, &Table::Signals.schema(), Some(&[signal.into()].into())).unwrap().count()
    };
    assert_eq!((read("load"), read("zero")), (1, 0), "row groups of other signals are not decoded");

    let pages = tables::rows(&snapshot(&engine), &Table::Baselines, &Filter::default());
    let values = tables::rows(&snapshot(&engine), &Table::Signals, &Filter::default());
    let [compared, valued] = [&pages, &values].map(|pages| pages.iter().map(RecordBatch::num_rows).sum::<usize>());
    assert!(pages.len() > values.len() && compared == 5 * valued, "pages lose and repeat no series");
}

const DEADLOCKS: &str = "records: {deadlock: {about: A deadlock, text: sql, subject: digest, numbers: [wait, keys]}}";
const DEADLOCK: Source = Source::declared("deadlock");

/// Twelve hours with a record every ten minutes, sent in the general JSON form.
fn deadlocks() -> (tempfile::TempDir, Arc<Storage>, Mutex<Engine>, Catalog) {
    let ((folder, store, _, mut catalog), manifest) = (live(0), manifest(DEADLOCKS));
    let mut decoder = sigtag_tidb::decoder(Options::new(manifest.components.clone(), manifest.sources()));
    let mut router = Router::new(manifest.clone(), &Settings::default());
    let engine = Mutex::new(Engine::new(manifest, Settings::default()));
    for at in (1..=72).map(|number| START + number * 10 * MINUTE) {
        let record = serde_json::json!({
            "record": "deadlock", "time": Timestamp::from_millis(at), "cluster": "c", "instance": "a",
            "subject": "5f0a", "numbers": { "wait": 3.5, "keys": 0 }, "text": "update t set n = 1",
        });
        decoder.text().json(record.to_string().as_bytes(), &mut router.intake(&Origin::default())).unwrap();
        let batches = router.drain(&Feed::Direct, None, at).into_iter().map(Entry::Batch);
        for entry in batches.chain([Entry::Progress { feed: Feed::Direct, arrival: at }]) {
            engine.lock().unwrap().apply(entry, &mut Vec::new());
        }
        checkpoint(&store, &engine, &mut catalog);
    }
    (folder, store, engine, catalog)
}

/// The rows of one table's files.
struct ReadFiles(Vec<(Window, Vec<RecordBatch>)>);

impl Archive for ReadFiles {
    fn files(&self, _: &str, _: &Table) -> Result<Vec<Window>, String> {
        Ok(self.0.iter().map(|(window, _)| *window).collect())
    }

    fn rows(&self, _: &str, _: &Table, file: usize, _: &Filter) -> Result<Vec<RecordBatch>, String> {
        Ok(self.0[file].1.clone())
    }
}

#[test]
fn a_kind_of_record_that_only_yaml_declares_is_read_back_from_parquet() {
    let (_folder, store, engine, catalog) = deadlocks();
    let cluster = snapshot(&engine);
    let table = Table::named(cluster.manifest(), "deadlock").unwrap();
    let read = |file: &File| {
        let rows = stored_rows(&store, file, &table.schema(), None).unwrap().map(Result::unwrap);
        (file.window(), rows.collect())
    };
    let files = ReadFiles(catalog.of("c", &table).iter().map(read).collect());
    let first_hour = Window::new(Timestamp::from_millis(START), Timestamp::from_millis(START + HOUR));
    let buffer = cluster.records.buffer(DEADLOCK);
    assert_eq!(buffer.within(first_hour).count(), 0);

    let stored = &archive::records(&cluster, &files, &[DEADLOCK], first_hour).records[&DEADLOCK];
    let held = buffer.within(Window::PLAUSIBLE).next().unwrap();
    assert_eq!((stored.len(), stored[0].at), (6, first_hour.start + 10 * MINUTE));
    assert_eq!((&stored[0].record, &stored[0].instance), (&held.record, &held.instance));
}

#[test]
fn files_outlive_changes_to_their_kind_of_record() {
    let (_folder, store, _, mut catalog) = deadlocks();
    let before: Vec<String> = catalog.files().map(|file| file.path.clone()).collect();
    compact(&claim(&store), &manifest(MANIFEST), &mut catalog);
    assert!(
        catalog.files().map(|file| &file.path).eq(&before),
        "a catalogue without the kind removes none of its files"
    );

    let columns = "columns: [{name: wait, from: number, about: Kept}, {name: keys, from: label, about: Now a text}, \
                   {name: db, from: label, about: Added}]";
    let table = Table::named(&manifest(&DEADLOCKS.replace("numbers: [wait, keys]", columns)), "deadlock").unwrap();
    let rows = stored_rows(&store, &catalog.of("c", &table)[0], &table.schema(), None).unwrap().map(Result::unwrap);
    let row = json_rows(rows).remove(0);
    assert_eq!(row["wait"], 3.5);
    assert_eq!(["keys", "db", "digest"].map(|column| row.get(column)), [None; 3]);
}
