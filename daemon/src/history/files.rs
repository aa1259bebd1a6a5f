//! Writes and opens the history's Parquet files.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use datafusion::arrow::array::{RecordBatch, new_null_array};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use sigtag_tagger::{Span, Table};
use xxhash_rust::xxh3::xxh3_64;

use super::File;
use crate::state::{Claim, Store};

/// Rows come sorted by signal, so a query for one signal decodes only the groups that hold it.
const GROUP_ROWS: usize = 16_384;

/// The name ends in a hash of the content, which is the file's checksum.
pub fn write(
    store: &Store,
    claim: &Claim,
    span: &Span,
    rows: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<File> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_max_row_group_row_count(Some(GROUP_ROWS));
    let mut writer = ArrowWriter::try_new(Vec::new(), span.table.schema(), Some(properties.build()))?;
    for batch in rows {
        writer.write(&batch?)?;
    }
    let bytes = writer.into_inner()?;
    let Span { table, from, through, .. } = *span;
    let path = format!("{}/{table}/{through}-{:016x}.parquet", claim.history(), xxh3_64(&bytes));
    store.put(&path.as_str().into(), bytes)?;
    Ok(File { from, through, path })
}

pub fn open(store: &Store, file: &File) -> Result<ParquetRecordBatchReaderBuilder<Bytes>> {
    let path = &file.path;
    let bytes = store.get(&path.as_str().into())?.with_context(|| format!("{path} is missing"))?;
    ensure!(path.ends_with(&format!("-{:016x}.parquet", xxh3_64(&bytes))), "{path} is damaged");
    Ok(ParquetRecordBatchReaderBuilder::try_new(bytes)?)
}

/// Columns go by name, so a file from before a column was added still opens.
pub fn in_present_schema(table: Table, stored: &RecordBatch) -> Result<RecordBatch> {
    let schema = table.schema();
    let columns = schema.fields().iter().map(|field| {
        let absent = || new_null_array(field.data_type(), stored.num_rows());
        stored.column_by_name(field.name()).map_or_else(absent, Arc::clone)
    });
    Ok(RecordBatch::try_new(schema.clone(), columns.collect())?)
}

pub fn merge(store: &Store, claim: &Claim, span: &Span, files: &[File]) -> Result<File> {
    let readers: Vec<_> = files.iter().map(|file| Ok(open(store, file)?.build()?)).collect::<Result<_>>()?;
    write(store, claim, span, readers.into_iter().flatten().map(|batch| in_present_schema(span.table, &batch?)))
}
