//! Reads the SQL tables' rows as plain values, so that a page shows what a query would.

use anyhow::{Context, Result};
use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit, TimestampMillisecondType};
use serde_json::{Map, Value};
use sigtag_proto::Millis;
use sigtag_proto::time::rfc3339;
use sigtag_tagger::{Engine, Filter, Manifest, Table};

/// The tables of one cluster, or of all that the reader may see.
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    /// Only its manifest and settings are used.
    pub engine: &'a Engine,
    pub cluster: Option<&'a str>,
    pub read: &'a dyn Fn(Table, Filter) -> Result<Vec<RecordBatch>>,
}

/// Both ends are inside it.
#[derive(Debug, Clone, Copy)]
pub struct Window {
    pub from: Millis,
    pub to: Millis,
}

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Null,
    Text(&'a str),
    Number(f64),
    Count(i64),
    Time(Millis),
}

impl Window {
    pub fn filter(self) -> Filter {
        Filter { from: Some(self.from), to: Some(self.to), ..Filter::default() }
    }

    pub fn holds(self, at: Millis) -> bool {
        (self.from..=self.to).contains(&at)
    }
}

impl<'a> Cell<'a> {
    fn of(column: &'a ArrayRef, row: usize) -> Self {
        match column.data_type() {
            _ if column.is_null(row) => Self::Null,
            DataType::Float64 => Self::Number(column.as_primitive::<Float64Type>().value(row)),
            DataType::Int64 => Self::Count(column.as_primitive::<Int64Type>().value(row)),
            DataType::Timestamp(..) => Self::Time(column.as_primitive::<TimestampMillisecondType>().value(row)),
            _ => Self::Text(column.as_string::<i32>().value(row)),
        }
    }

    pub fn text(self) -> &'a str {
        if let Self::Text(text) = self { text } else { "" }
    }

    pub fn number(self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number).filter(|number| number.is_finite()) } else { None }
    }

    pub fn time(self) -> Option<Millis> {
        if let Self::Time(at) = self { Some(at) } else { None }
    }

    fn json(self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Text(text) => text.into(),
            Self::Number(number) => number.into(),
            Self::Count(count) => count.into(),
            Self::Time(at) => rfc3339(at).into(),
        }
    }
}

impl<'a> Tables<'a> {
    pub fn manifest(&self) -> &'a Manifest {
        self.engine.manifest()
    }

    pub fn step(&self) -> Millis {
        self.engine.settings().step_seconds * 1000
    }

    /// Visits the named cells of each row. A table may give rows that `filter` does not ask for.
    pub fn each<const N: usize>(
        &self,
        (table, filter): (Table, Filter),
        names: [&str; N],
        mut visit: impl FnMut([Cell; N]),
    ) -> Result<()> {
        for batch in (self.read)(table, Filter { cluster: self.cluster.map(String::from), ..filter })? {
            let columns = names.iter().map(|name| column(&batch, name)).collect::<Result<Vec<_>>>()?;
            (0..batch.num_rows()).for_each(|row| visit(std::array::from_fn(|index| Cell::of(&columns[index], row))));
        }
        Ok(())
    }

    /// The rows that are `wanted`, as objects of the named cells with times in RFC 3339.
    pub fn objects<const N: usize>(
        &self,
        source: (Table, Filter),
        names: [&str; N],
        mut wanted: impl FnMut(&[Cell; N]) -> bool,
    ) -> Result<Vec<Value>> {
        let mut rows = Vec::new();
        self.each(source, names, |cells| {
            if wanted(&cells) {
                let fields = names.iter().zip(cells).map(|(name, cell)| (name.to_string(), cell.json()));
                rows.push(fields.collect::<Map<_, _>>().into());
            }
        })?;
        Ok(rows)
    }
}

/// Reads one cluster's tables straight from an engine, as a replay does.
pub fn with_tables<T>(engine: &Engine, cluster: &str, read: impl FnOnce(Tables) -> Result<T>) -> Result<T> {
    read(Tables { engine, cluster: Some(cluster), read: &|table, filter| Ok(engine.table(table, &filter)) })
}

/// A column in a type that [`Cell`] reads, however it is stored.
fn column(batch: &RecordBatch, name: &str) -> Result<ArrayRef> {
    let column = batch.column_by_name(name).with_context(|| format!("a table lacks its column {name}"))?;
    Ok(match column.data_type() {
        DataType::Utf8 | DataType::Float64 | DataType::Int64 | DataType::Timestamp(TimeUnit::Millisecond, _) => {
            column.clone()
        }
        DataType::Timestamp(_, zone) => cast(column, &DataType::Timestamp(TimeUnit::Millisecond, zone.clone()))?,
        _ => cast(column, &DataType::Utf8)?,
    })
}
