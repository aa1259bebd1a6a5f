//! Describes a table's columns once, for its schema and for its rows.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray, TimestampMillisecondArray,
};
use arrow_schema::{Field, Schema};
use sigtag_proto::Millis;

/// Builds a batch column by column from a slice of rows.
pub(super) struct Columns<'a, Row> {
    rows: &'a [Row],
    fields: Vec<Field>,
    arrays: Vec<ArrayRef>,
}

impl<'a, Row> Columns<'a, Row> {
    pub fn of(rows: &'a [Row]) -> Self {
        Self { rows, fields: Vec::new(), arrays: Vec::new() }
    }

    /// `about` goes into the schema, from which the manual's column reference is generated.
    pub fn array(mut self, name: &str, about: &str, array: ArrayRef) -> Self {
        let metadata = HashMap::from([("about".to_owned(), about.to_owned())]);
        self.fields.push(Field::new(name, array.data_type().clone(), true).with_metadata(metadata));
        self.arrays.push(array);
        self
    }

    pub fn text<T: AsRef<str>>(self, name: &str, about: &str, cell: impl Fn(&'a Row) -> T) -> Self {
        self.optional_text(name, about, |row| Some(cell(row)))
    }

    pub fn optional_text<T: AsRef<str>>(self, name: &str, about: &str, cell: impl Fn(&'a Row) -> Option<T>) -> Self {
        let array: StringArray = self.rows.iter().map(cell).collect();
        self.array(name, about, Arc::new(array))
    }

    pub fn time<T: Into<Option<Millis>>>(self, name: &str, about: &str, cell: impl Fn(&'a Row) -> T) -> Self {
        let array: TimestampMillisecondArray = self.rows.iter().map(|row| cell(row).into()).collect();
        self.array(name, about, Arc::new(array.with_timezone("UTC")))
    }

    pub fn number<T: Into<Option<f64>>>(self, name: &str, about: &str, cell: impl Fn(&'a Row) -> T) -> Self {
        let array: Float64Array = self.rows.iter().map(|row| cell(row).into()).collect();
        self.array(name, about, Arc::new(array))
    }

    pub fn count(self, name: &str, about: &str, cell: impl Fn(&'a Row) -> u64) -> Self {
        let array = Int64Array::from_iter_values(self.rows.iter().map(|row| cell(row) as i64));
        self.array(name, about, Arc::new(array))
    }

    pub fn flag(self, name: &str, about: &str, cell: impl Fn(&'a Row) -> bool) -> Self {
        let array: BooleanArray = self.rows.iter().map(|row| Some(cell(row))).collect();
        self.array(name, about, Arc::new(array))
    }

    pub fn finish(self) -> RecordBatch {
        RecordBatch::try_new(Arc::new(Schema::new(self.fields)), self.arrays).expect("each column has a cell per row")
    }
}
