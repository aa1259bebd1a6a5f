//! Writes, opens and merges the history's Parquet files.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use datafusion::arrow::array::{AsArray, Int64Array, RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::arrow::datatypes::SchemaRef;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use serde::{Deserialize, Serialize};
use sigtag_evidence::tables::spans::Span;
use sigtag_proto::{Millis, Timestamp, Window};
use xxhash_rust::xxh3::xxh3_64;

use crate::storage::{Claim, Storage};

/// Holds all of one cluster's rows of one table in a window. Its JSON is part of a checkpoint's index.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct File {
    from: Millis,
    through: Millis,
    pub path: String,
}

impl File {
    pub fn window(&self) -> Window {
        Window::new(Timestamp::from_millis(self.from), Timestamp::from_millis(self.through))
    }
}

/// The name ends in a hash of the content, which is the file's checksum.
pub fn write(claim: &Claim, span: &Span, rows: impl Iterator<Item = Result<RecordBatch>>) -> Result<File> {
    let (table, from, through) = (&span.table, span.window.start.millis(), span.window.end.millis());
    let bytes = table.parquet(rows)?;
    let path = format!("{}/{table}/{through}-{:016x}.parquet", claim.history(claim.epoch), xxh3_64(&bytes));
    claim.storage.put(&path.as_str().into(), bytes)?;
    Ok(File { from, through, path })
}

pub fn open(storage: &Storage, file: &File) -> Result<ParquetRecordBatchReaderBuilder<Bytes>> {
    let path = &file.path;
    let bytes = storage.get(&path.as_str().into())?.with_context(|| format!("{path} is missing"))?;
    ensure!(path.ends_with(&format!("-{:016x}.parquet", xxh3_64(&bytes))), "{path} is damaged");
    Ok(ParquetRecordBatchReaderBuilder::try_new(bytes)?)
}

/// Columns go by name, so a file still opens after a column was added, dropped or given another type. A column that
/// the file lacks is null.
pub fn in_schema(schema: &SchemaRef, stored: &RecordBatch) -> Result<RecordBatch> {
    let columns = schema.fields().iter().map(|field| {
        let absent = || match field.name().as_str() {
            // In a file of format 1 each row is one record.
            "count" => Arc::new(Int64Array::from_value(1, stored.num_rows())),
            _ => new_null_array(field.data_type(), stored.num_rows()),
        };
        let column = stored.column_by_name(field.name()).filter(|column| column.data_type() == field.data_type());
        column.map_or_else(absent, Arc::clone)
    });
    let options = RecordBatchOptions::new().with_row_count(Some(stored.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns.collect(), &options)?)
}

/// Each file is sorted by signal, where it has one, and so is the result. Only a batch of each is decoded at a time.
pub fn merge(claim: &Claim, span: &Span, files: &[File]) -> Result<File> {
    let start = |file| {
        let mut rest = open(&claim.storage, file)?.build()?;
        Ok(rest.next().transpose()?.map(|head| Cursor { head, rest }))
    };
    let mut cursors: Vec<Cursor> = files.iter().map(start).filter_map(Result::transpose).collect::<Result<_>>()?;
    let schema = span.table.schema();
    let mut next_run = || {
        // Of equal signals the oldest file's comes first.
        let Some(first) = (0..cursors.len()).min_by_key(|&position| cursors[position].signal(0)) else {
            return Ok(None);
        };
        let cursor = &mut cursors[first];
        let rows = cursor.head.num_rows();
        let length = (1..rows).find(|&row| cursor.signal(row) != cursor.signal(0)).unwrap_or(rows);
        let run = cursor.head.slice(0, length);
        if length < rows {
            cursor.head = cursor.head.slice(length, rows - length);
        } else if let Some(batch) = cursor.rest.next() {
            cursor.head = batch?;
        } else {
            cursors.remove(first);
        }
        in_schema(&schema, &run).map(Some)
    };
    write(claim, span, std::iter::from_fn(|| next_run().transpose()))
}

struct Cursor {
    /// Never empty.
    head: RecordBatch,
    rest: ParquetRecordBatchReader,
}

impl Cursor {
    fn signal(&self, row: usize) -> Option<&str> {
        Some(self.head.column_by_name("signal")?.as_string_opt::<i32>()?.value(row))
    }
}
