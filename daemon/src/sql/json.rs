//! An answer as `{"columns": [...], "rows": [{...}]}`.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::arrow::json::writer::{JsonArray, Writer, WriterBuilder};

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
        let renamed =
            |field: &FieldRef| (**field).clone().with_name(unused_name(field.name(), &mut taken)).with_nullable(true);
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
        self.writer.write(&RecordBatch::try_new(self.schema.clone(), rows.columns().to_vec())?)?;
        Ok(self.writer.get_ref().len())
    }
}
