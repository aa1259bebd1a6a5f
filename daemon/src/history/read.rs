//! Splits a query's rows between the files and the engine, so that each row comes from exactly one of them.

use std::collections::BTreeSet;

use anyhow::Result;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use parquet::arrow::ProjectionMask;
use parquet::file::metadata::RowGroupMetaData;
use sigtag_evidence::tables::Filter;
use sigtag_proto::Timestamp;

use super::files::{self, File};
use crate::storage::Storage;

/// The `columns` of the file's row groups that may hold one of `signals`, decoded as they are asked for.
pub fn stored_rows(
    storage: &Storage,
    file: &File,
    columns: &SchemaRef,
    signals: Option<&BTreeSet<String>>,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
    let reader = files::open(storage, file)?;
    let signals = signals.zip(reader.schema().index_of("signal").ok());
    let may_hold = |group: &RowGroupMetaData| {
        let (names, column) = signals?;
        let statistics = group.column(column).statistics()?;
        let range = statistics.min_bytes_opt()?..=statistics.max_bytes_opt()?;
        Some(names.iter().any(|name| range.contains(&name.as_bytes())))
    };
    let groups = reader.metadata().row_groups().iter().enumerate();
    let groups = groups.filter(|(_, group)| may_hold(group) != Some(false)).map(|(number, _)| number).collect();
    let wanted = columns.fields().iter().filter_map(|field| reader.schema().index_of(field.name()).ok());
    let mask = ProjectionMask::roots(reader.parquet_schema(), wanted);
    let (batches, columns) = (reader.with_row_groups(groups).with_projection(mask), columns.clone());
    Ok(batches.with_batch_size(8192).build()?.map(move |batch| files::in_schema(&columns, &batch?)))
}

/// The parts of `filter` that lie before, between and after `files`: what to ask the engine for.
pub fn unstored(files: &[File], filter: &Filter) -> Vec<Filter> {
    let starts = [None].into_iter().chain(files.iter().map(|file| Some(file.window().end + 1)));
    let ends = files.iter().map(|file| Some(file.window().start - 1)).chain([None]);
    let part = |(start, end): (Option<Timestamp>, Option<Timestamp>)| {
        let (from, to) = (start.max(filter.from), end.into_iter().chain(filter.to).min());
        from.zip(to).is_none_or(|(from, to)| from <= to).then(|| Filter { from, to, ..filter.clone() })
    };
    starts.zip(ends).filter_map(part).collect()
}
