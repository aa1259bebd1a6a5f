//! Values in PostgreSQL's formats: parameters on the way in, and rows on the way out.

use std::sync::Arc;

use bytes::{Buf, BytesMut};
use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion_postgres::arrow_pg::datatypes::{arrow_schema_to_pg_fields, encode_recordbatch, into_pg_type};
use datafusion_postgres::pgwire::api::Type;
use datafusion_postgres::pgwire::api::portal::Format;
use datafusion_postgres::pgwire::api::results::FieldInfo;
use datafusion_postgres::pgwire::messages::data::RowDescription;
use datafusion_postgres::pgwire::messages::{Message, PgWireBackendMessage};

use crate::{Encoder, Error, Kind, Parameter, Shape};

/// Each type that a parameter may have, with its array. A kind's first is the one that we ask for.
static TYPES: [(Kind, Type, Type); 16] = [
    (Kind::Text, Type::TEXT, Type::TEXT_ARRAY),
    (Kind::Text, Type::VARCHAR, Type::VARCHAR_ARRAY),
    (Kind::Text, Type::BPCHAR, Type::BPCHAR_ARRAY),
    (Kind::Text, Type::NAME, Type::NAME_ARRAY),
    (Kind::Boolean, Type::BOOL, Type::BOOL_ARRAY),
    (Kind::Integer, Type::INT8, Type::INT8_ARRAY),
    (Kind::Integer, Type::INT4, Type::INT4_ARRAY),
    (Kind::Integer, Type::INT2, Type::INT2_ARRAY),
    (Kind::Integer, Type::OID, Type::OID_ARRAY),
    (Kind::Number, Type::FLOAT8, Type::FLOAT8_ARRAY),
    (Kind::Number, Type::FLOAT4, Type::FLOAT4_ARRAY),
    (Kind::Number, Type::NUMERIC, Type::NUMERIC_ARRAY),
    (Kind::Date, Type::DATE, Type::DATE_ARRAY),
    (Kind::Timestamp, Type::TIMESTAMPTZ, Type::TIMESTAMPTZ_ARRAY),
    (Kind::Timestamp, Type::TIMESTAMP, Type::TIMESTAMP_ARRAY),
    (Kind::Interval, Type::INTERVAL, Type::INTERVAL_ARRAY),
];

/// PostgreSQL counts from the year 2000.
const EPOCH_MICROS: i64 = 946_684_800_000_000;
const DAY_MICROS: i64 = 86_400_000_000;

/// The shape that a type stands for, and the type of its items.
pub fn shape_of(oid: u32) -> Option<(Shape, &'static Type)> {
    TYPES.iter().find_map(|(kind, one, list)| match oid {
        _ if oid == one.oid() => Some((Shape::One(*kind), one)),
        _ => (oid == list.oid()).then_some((Shape::List(*kind), one)),
    })
}

pub fn oid_of(shape: Shape) -> u32 {
    let (Shape::One(wanted) | Shape::List(wanted)) = shape;
    let (_, one, list) = TYPES.iter().find(|(kind, ..)| *kind == wanted).expect("every kind has a type");
    if matches!(shape, Shape::One(_)) { one.oid() } else { list.oid() }
}

/// `None` if the bytes are no value of the type.
pub fn parameter(oid: u32, bytes: Option<&[u8]>, is_binary: bool) -> Option<Parameter> {
    let (shape, item) = shape_of(oid)?;
    match (shape, bytes) {
        (Shape::One(kind), None) => Some(Parameter::One(kind, None)),
        (Shape::List(kind), None) => Some(Parameter::List(kind, vec![None])),
        (Shape::One(kind), Some(bytes)) if is_binary => Some(Parameter::One(kind, Some(from_binary(item, bytes)?))),
        (Shape::One(kind), Some(bytes)) => Some(Parameter::One(kind, Some(str::from_utf8(bytes).ok()?.into()))),
        (Shape::List(kind), Some(bytes)) if is_binary => Some(Parameter::List(kind, list_from_binary(item, bytes)?)),
        (Shape::List(kind), Some(bytes)) => Parameter::list(kind, str::from_utf8(bytes).ok()?),
    }
}

fn from_binary(of: &Type, mut bytes: &[u8]) -> Option<String> {
    let time = |micros: i64| jiff::Timestamp::from_microsecond(micros.checked_add(EPOCH_MICROS)?).ok();
    let text = match *of {
        Type::BOOL => (bytes.try_get_u8().ok()? != 0).to_string(),
        Type::INT2 => bytes.try_get_i16().ok()?.to_string(),
        Type::INT4 => bytes.try_get_i32().ok()?.to_string(),
        Type::OID => bytes.try_get_u32().ok()?.to_string(),
        Type::INT8 => bytes.try_get_i64().ok()?.to_string(),
        Type::FLOAT4 => bytes.try_get_f32().ok()?.to_string(),
        Type::FLOAT8 => format!("{:e}", bytes.try_get_f64().ok()?),
        Type::DATE => time(i64::from(bytes.try_get_i32().ok()?).checked_mul(DAY_MICROS)?)?.strftime("%F").to_string(),
        Type::TIMESTAMP | Type::TIMESTAMPTZ => time(bytes.try_get_i64().ok()?)?.to_string(),
        Type::INTERVAL => {
            let (micros, days) = (bytes.try_get_i64().ok()?, bytes.try_get_i32().ok()?);
            format!("{} months {days} days {micros} microseconds", bytes.try_get_i32().ok()?)
        }
        Type::NUMERIC => {
            // Digits of base 10,000, after their count, the first one's power, the sign and the scale.
            let mut next = || bytes.try_get_i16().ok().map(i32::from);
            let (count, power, sign, _) = (next()?, next()?, next()?, next()?);
            let digits: String = (0..count).map(|_| Some(format!("{:04}", next()?))).collect::<Option<_>>()?;
            let sign = [(0, ""), (0x4000, "-")].into_iter().find(|(code, _)| *code == sign)?.1;
            format!("{sign}0{digits}e{}", 4 * (power + 1 - count))
        }
        _ => return String::from_utf8(bytes.to_vec()).ok(),
    };
    bytes.is_empty().then_some(text)
}

fn list_from_binary(of: &Type, mut bytes: &[u8]) -> Option<Vec<Option<String>>> {
    // The dimensions, a flag and the items' type; then the length and the first index of the one dimension.
    let mut next = || bytes.try_get_i32().ok();
    let count = match [next()?, next()?, next()?] {
        [0, ..] => 0,
        [1, ..] => [next()?, next()?][0],
        _ => return None,
    };
    let item = |_| {
        let Ok(length) = usize::try_from(bytes.try_get_i32().ok()?) else { return Some(None) };
        from_binary(of, bytes.split_off(..length)?).map(Some)
    };
    (0..count).map(item).collect()
}

/// An answer's rows as messages.
pub struct Rows {
    schema: SchemaRef,
    fields: Arc<Vec<FieldInfo>>,
    messages: BytesMut,
    /// Where each row's message ends.
    ends: Vec<usize>,
    sent: usize,
}

impl Rows {
    /// `formats` are those of a `Bind`: none, one for all columns, or one for each.
    pub fn new(columns: &SchemaRef, formats: &[i16]) -> Result<Self, Error> {
        let format = match formats {
            [] => Format::UnifiedText,
            [all] => Format::from(*all),
            each if each.len() == columns.fields().len() => Format::Individual(each.to_vec()),
            each => return Err(Error::Invalid(format!("{} formats do not fit the query's columns", each.len()))),
        };
        let fields = columns.fields().iter().map(|field| Field::new(field.name(), sent_as(field.data_type()), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let fields = Arc::new(arrow_schema_to_pg_fields(&schema, &format, None).map_err(unsendable)?);
        Ok(Self { schema, fields, messages: BytesMut::new(), ends: Vec::new(), sent: 0 })
    }

    pub fn description(&self) -> PgWireBackendMessage {
        PgWireBackendMessage::RowDescription(RowDescription::new(self.fields.iter().map(Into::into).collect()))
    }

    /// The next `most` rows, or all that are left, and their number.
    pub fn take(&mut self, most: usize) -> (&[u8], usize) {
        let count = most.min(self.ends.len() - self.sent);
        let [start, end] =
            [self.sent, self.sent + count].map(|rows| rows.checked_sub(1).map_or(0, |last| self.ends[last]));
        self.sent += count;
        (&self.messages[start..end], count)
    }

    pub fn is_spent(&self) -> bool {
        self.sent == self.ends.len()
    }
}

/// The nearest type that clients know.
fn sent_as(data_type: &DataType) -> DataType {
    match data_type {
        DataType::UInt64 => DataType::Int64,
        DataType::List(item) if !item.data_type().is_nested() => DataType::new_list(sent_as(item.data_type()), true),
        other if other.is_null() || other.is_nested() || into_pg_type(other).is_err() => DataType::Utf8,
        other => other.clone(),
    }
}

fn unsendable(error: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("a value cannot be sent ({error}): cast it to text"))
}

impl Encoder for Rows {
    fn write(&mut self, rows: &RecordBatch) -> Result<usize, Error> {
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let columns = rows.columns().iter().zip(self.schema.fields());
        let columns = columns.map(|(column, field)| cast_with_options(column, field.data_type(), &strict));
        let options = RecordBatchOptions::new().with_row_count(Some(rows.num_rows()));
        let columns: Vec<ArrayRef> = columns.collect::<Result<_, _>>()?;
        let rows = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?;
        for row in encode_recordbatch(self.fields.clone(), rows) {
            row.and_then(|row| row.encode(&mut self.messages)).map_err(unsendable)?;
            self.ends.push(self.messages.len());
        }
        Ok(self.messages.len())
    }
}
