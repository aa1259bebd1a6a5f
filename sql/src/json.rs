//! An answer as `{"columns": [...], "rows": [{...}]}`.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::arrow::json::writer::{JsonArray, Writer, WriterBuilder};
use datafusion::arrow::util::display::{DurationFormat, FormatOptions};

use super::dialect::unused_name;
use super::{Encoder, Error};

pub struct Json {
    schema: SchemaRef,
    writer: Writer<Vec<u8>, JsonArray>,
}

impl Json {
    pub fn new(schema: &SchemaRef) -> Result<Self, Error> {
        // A row is an object, in which the second `value` of a join would replace the first.
        let mut taken = BTreeSet::new();
        let renamed = |field: &FieldRef| {
            let is_duration = matches!(field.data_type(), DataType::Duration(_));
            let written_as = if is_duration { DataType::Utf8 } else { field.data_type().clone() };
            Field::new(unused_name(field.name(), &mut taken), written_as, true)
        };
        let schema = Arc::new(Schema::new(schema.fields().iter().map(renamed).collect::<Vec<_>>()));
        let columns: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
        let opening = format!(r#"{{"columns":{},"rows":"#, serde_json::Value::from(columns));
        Ok(Self { writer: WriterBuilder::new().with_explicit_nulls(true).build(opening.into_bytes()), schema })
    }

    pub fn finish(mut self) -> Result<Vec<u8>, Error> {
        self.writer.finish()?;
        let mut json = self.writer.into_inner();
        json.push(b'}');
        Ok(json)
    }
}

impl Encoder for Json {
    fn write(&mut self, rows: &RecordBatch) -> Result<usize, Error> {
        // A duration reads like an interval, not as `PT651164S`.
        let format_options = FormatOptions::new().with_duration_format(DurationFormat::Pretty);
        let options = CastOptions { safe: false, format_options };
        let columns = rows.columns().iter().zip(self.schema.fields());
        let columns = columns.map(|(column, field)| cast_with_options(column, field.data_type(), &options));
        self.writer.write(&RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_, _>>()?)?)?;
        Ok(self.writer.get_ref().len())
    }
}
