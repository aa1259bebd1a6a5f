//! Splits a query's rows between the files and the engine, so that each row comes from exactly one of them.

use anyhow::Result;
use datafusion::arrow::array::RecordBatch;
use parquet::file::metadata::RowGroupMetaData;
use sigtag_proto::Millis;
use sigtag_tagger::{Filter, Table};

use super::{File, files};
use crate::state::Store;

/// The file's rows that `filter` may want. A file outside its times is not fetched.
pub fn stored_rows(store: &Store, table: Table, file: &File, filter: &Filter) -> Result<Vec<RecordBatch>> {
    if filter.from.is_some_and(|from| from > file.through) || filter.to.is_some_and(|to| to < file.from) {
        return Ok(Vec::new());
    }
    let reader = files::open(store, file)?;
    let signal = filter.signal.as_deref().zip(reader.schema().index_of("signal").ok());
    let may_hold = |group: &RowGroupMetaData| {
        let (name, column) = signal?;
        let statistics = group.column(column).statistics()?;
        Some((statistics.min_bytes_opt()?..=statistics.max_bytes_opt()?).contains(&name.as_bytes()))
    };
    let groups = reader.metadata().row_groups().iter().enumerate();
    let groups = groups.filter(|(_, group)| may_hold(group) != Some(false)).map(|(number, _)| number).collect();
    let batches = reader.with_row_groups(groups).with_batch_size(8192).build()?;
    batches.map(|batch| files::in_present_schema(table, &batch?)).collect()
}

/// The parts of `filter` that lie before, between and after `files`: what to ask the engine for.
pub fn unstored(files: &[File], filter: &Filter) -> Vec<Filter> {
    let starts = [None].into_iter().chain(files.iter().map(|file| Some(file.through + 1)));
    let ends = files.iter().map(|file| Some(file.from - 1)).chain([None]);
    let part = |(start, end): (Option<Millis>, Option<Millis>)| {
        let (from, to) = (start.max(filter.from), end.into_iter().chain(filter.to).min());
        from.zip(to).is_none_or(|(from, to)| from <= to).then(|| Filter { from, to, ..filter.clone() })
    };
    starts.zip(ends).filter_map(part).collect()
}
