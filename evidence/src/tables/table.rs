//! Which tables there are, and their rows page by page.

use std::fmt;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use sigtag_proto::Source;
use sigtag_tagger::{Manifest, Snapshot};

use super::filter::Filter;
use super::findings;
use super::history::{History, PAGE_ROWS, Steps};
use super::records::RecordTable;

/// Rows come sorted by signal, so a query for one signal decodes only the Parquet row groups that hold it.
const GROUP_ROWS: usize = 8192;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Table {
    Signals,
    Baselines,
    SignalsNow,
    BaselinesNow,
    Tags,
    Incidents,
    Reports,
    Instances,
    Sources,
    /// There is one for each of the catalogue's kinds of record.
    Records(Arc<RecordTable>),
}

impl Table {
    /// In the order in which they are listed.
    pub fn all(manifest: &Manifest) -> Vec<Self> {
        use Table::*;
        let mut records: Vec<_> =
            manifest.records.iter().map(|(source, kind)| RecordTable::new(*source, kind)).collect();
        records.sort_by_key(|table| (table.source == Source::Events, table.source != Source::Logs, table.name.clone()));
        let fixed = [Signals, Baselines, SignalsNow, BaselinesNow, Tags, Incidents, Reports, Instances, Sources];
        fixed.into_iter().chain(records.into_iter().map(|table| Records(Arc::new(table)))).collect()
    }

    /// The table that `name` spells, in any letter case.
    pub fn named(manifest: &Manifest, name: &str) -> Option<Self> {
        Self::all(manifest).into_iter().find(|table| table.name().eq_ignore_ascii_case(name))
    }

    pub fn of_records(manifest: &Manifest, source: Source) -> Option<Self> {
        Some(Self::Records(Arc::new(RecordTable::new(source, manifest.records.get(&source)?))))
    }

    pub fn name(&self) -> &str {
        self.description().0
    }

    /// What one row is.
    pub fn about(&self) -> &str {
        self.description().1
    }

    fn description(&self) -> (&str, &str) {
        match self {
            Self::Signals => ("signals", "A signal's value on an instance at one step"),
            Self::Baselines => {
                ("baselines", "One of the five comparisons of such a value, with what was expected and the band")
            }
            Self::SignalsNow => ("signals_now", "The rows of signals for each signal's latest step"),
            Self::BaselinesNow => ("baselines_now", "The rows of baselines for each signal's latest step"),
            Self::Tags => ("tags", "An episode of a tag"),
            Self::Incidents => ("incidents", "An incident"),
            Self::Reports => ("reports", "A report that told of a change"),
            Self::Instances => ("instances", "A node"),
            Self::Sources => ("sources", "A kind of data that a cluster may send"),
            Self::Records(table) => (&table.name, &table.kind.about),
        }
    }

    /// Whether files take over its older rows. The engine itself keeps the other tables for the whole retention. Of
    /// an archived table it returns exactly the rows between a filter's times.
    pub fn is_archived(&self) -> bool {
        match self {
            Self::Records(table) => table.source != Source::Events,
            _ => matches!(self, Self::Signals | Self::Baselines | Self::Reports),
        }
    }

    /// Each field's metadata describes it under the key `about`.
    pub fn schema(&self) -> SchemaRef {
        self.build(None, &Filter::default()).schema()
    }

    /// The filter for the page after `rows`, which [`page`] gave for `filter`, if there may be one.
    pub fn next_page(&self, filter: &Filter, rows: &RecordBatch) -> Option<Filter> {
        let is_paged = matches!(self, Self::Signals | Self::Baselines | Self::SignalsNow | Self::BaselinesNow);
        let last = |column: &str| rows[column].as_string::<i32>().value(rows.num_rows() - 1).to_owned();
        let is_full = is_paged && rows.num_rows() >= PAGE_ROWS;
        is_full.then(|| Filter { after: Some((last("signal"), last("instance"))), ..filter.clone() })
    }

    /// A Parquet file of these rows.
    pub fn parquet<E: From<ParquetError>>(
        &self,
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

    /// Without a cluster it gives the columns alone.
    fn build(&self, cluster: Option<&Snapshot>, filter: &Filter) -> RecordBatch {
        match self {
            Self::Signals => History::Values.page(Steps::All, cluster, filter),
            Self::Baselines => History::Comparisons.page(Steps::All, cluster, filter),
            Self::SignalsNow => History::Values.page(Steps::Latest, cluster, filter),
            Self::BaselinesNow => History::Comparisons.page(Steps::Latest, cluster, filter),
            Self::Tags => findings::tags(cluster, filter),
            Self::Incidents => findings::incidents(cluster),
            Self::Reports => findings::reports(cluster, filter),
            Self::Instances => findings::instances(cluster),
            Self::Sources => findings::sources(cluster),
            Self::Records(table) => table.build(cluster, filter),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// As many rows as take a few milliseconds to build. [`Table::next_page`] leads to the rest.
pub fn page(cluster: &Snapshot, table: &Table, filter: &Filter) -> RecordBatch {
    table.build(Some(cluster), filter)
}

/// Every page that has rows.
pub fn rows(cluster: &Snapshot, table: &Table, filter: &Filter) -> Vec<RecordBatch> {
    let next = |rows: &RecordBatch| Some(page(cluster, table, &table.next_page(filter, rows)?));
    std::iter::successors(Some(page(cluster, table, filter)), next).filter(|rows| rows.num_rows() > 0).collect()
}
