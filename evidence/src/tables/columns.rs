//! Describes a table's columns once, for its schema and for its rows, and reads cells back.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMillisecondType};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray, TimestampMillisecondArray,
};
use arrow_schema::{Field, Schema};
use sigtag_proto::Timestamp;
use sigtag_tagger::Snapshot;

/// Builds a batch column by column from a slice of rows.
pub(super) struct Columns<'a, Row> {
    rows: &'a [Row],
    fields: Vec<Field>,
    arrays: Vec<ArrayRef>,
}

impl<'a, Row> Columns<'a, Row> {
    /// Every table begins with the column `cluster`.
    pub fn of(cluster: Option<&Snapshot>, rows: &'a [Row]) -> Self {
        let id = cluster.map_or("", |cluster| &cluster.id);
        let ids = StringArray::new_repeated(id, rows.len());
        Self { rows, fields: Vec::new(), arrays: Vec::new() }.array("cluster", "The cluster's id", ids)
    }

    /// `about` goes into the schema, from which the manual's column reference is generated.
    pub fn array(mut self, name: &str, about: &str, array: impl Array + 'static) -> Self {
        let metadata = HashMap::from([("about".to_owned(), about.to_owned())]);
        self.fields.push(Field::new(name, array.data_type().clone(), true).with_metadata(metadata));
        self.arrays.push(Arc::new(array));
        self
    }

    pub fn text<T: AsRef<str>>(self, name: &str, about: &str, cell: impl Fn(&'a Row) -> T) -> Self {
        self.optional_text(name, about, |row| Some(cell(row)))
    }

    pub fn optional_text<T: AsRef<str>>(self, name: &str, about: &str, cell: impl Fn(&'a Row) -> Option<T>) -> Self {
        let array: StringArray = self.rows.iter().map(cell).collect();
        self.array(name, about, array)
    }

    pub fn time<T: Into<Option<Timestamp>>>(self, name: &str, about: &str, cell: impl Fn(&'a Row) -> T) -> Self {
        let array: TimestampMillisecondArray = self.rows.iter().map(|row| Some(cell(row).into()?.millis())).collect();
        self.array(name, about, array.with_timezone("UTC"))
    }

    pub fn number<T: Into<Option<f64>>>(self, name: &str, about: &str, cell: impl Fn(&'a Row) -> T) -> Self {
        let array: Float64Array = self.rows.iter().map(|row| cell(row).into()).collect();
        self.array(name, about, array)
    }

    pub fn count(self, name: &str, about: &str, cell: impl Fn(&'a Row) -> u64) -> Self {
        let array = Int64Array::from_iter_values(self.rows.iter().map(|row| cell(row) as i64));
        self.array(name, about, array)
    }

    pub fn flag(self, name: &str, about: &str, cell: impl Fn(&'a Row) -> bool) -> Self {
        let array: BooleanArray = self.rows.iter().map(|row| Some(cell(row))).collect();
        self.array(name, about, array)
    }

    pub fn finish(self) -> RecordBatch {
        RecordBatch::try_new(Arc::new(Schema::new(self.fields)), self.arrays).expect("each column has a cell per row")
    }
}

/// One row of a batch. A cell is `None` if it is null, or if its column is absent or has another type, as in a file
/// that was written under another catalogue.
pub(crate) struct Cells<'a> {
    batch: &'a RecordBatch,
    row: usize,
}

impl<'a> Cells<'a> {
    pub fn each(batch: &'a RecordBatch) -> impl Iterator<Item = Self> {
        (0..batch.num_rows()).map(move |row| Self { batch, row })
    }

    fn column(&self, name: &str) -> Option<&'a dyn Array> {
        self.batch.column_by_name(name).map(AsRef::as_ref).filter(|column| column.is_valid(self.row))
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        Some(self.column(name)?.as_string_opt::<i32>()?.value(self.row))
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        Some(self.column(name)?.as_primitive_opt::<Float64Type>()?.value(self.row))
    }

    pub fn count(&self, name: &str) -> Option<u64> {
        self.column(name)?.as_primitive_opt::<Int64Type>()?.value(self.row).try_into().ok()
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.column(name).and_then(AsArray::as_boolean_opt).is_some_and(|flags| flags.value(self.row))
    }

    pub fn time(&self) -> Option<Timestamp> {
        let times = self.column("time")?.as_primitive_opt::<TimestampMillisecondType>()?;
        Some(Timestamp::from_millis(times.value(self.row)))
    }
}
