//! A table's rows as a Parquet file.

use arrow_array::RecordBatch;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::Table;

/// Rows come sorted by signal, so a query for one signal decodes only the groups that hold it.
const GROUP_ROWS: usize = 8192;

impl Table {
    pub fn parquet<E: From<ParquetError>>(
        self,
        rows: impl Iterator<Item = Result<RecordBatch, E>>,
    ) -> Result<Vec<u8>, E> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_max_row_group_row_count(Some(GROUP_ROWS));
        let mut writer = ArrowWriter::try_new(Vec::new(), self.schema(), Some(properties.build()))?;
        for batch in rows {
            writer.write(&batch?)?;
        }
        Ok(writer.into_inner()?)
    }
}
