//! One view of a protobuf message in both its encodings, so that OTLP is described once.

use std::borrow::Cow;

use sigtag_proto::Rejection;

use crate::digits;
use crate::json::Cursor;
use crate::metrics::{bad_value, float};
use crate::protobuf::{Fields, Packing, Value};
use crate::utf8::utf8;

/// The JSON name and the number of each field to read.
pub(crate) type Schema = &'static [(&'static str, u64)];

/// A position just before a value. A copy can read the same value again.
pub(crate) trait Reader<'a>: Copy {
    /// Visits the listed fields of a message, a repeated one once per element. `visit` must read or take the value.
    fn fields(
        &mut self,
        schema: Schema,
        visit: impl FnMut(u64, &mut Self) -> Result<(), Rejection>,
    ) -> Result<(), Rejection>;

    /// One field of a message, without reading on past it.
    fn first(self, name: &str, number: u64) -> Option<Self>;

    /// Moves past a value, and gives a reader of just that value.
    fn take(&mut self) -> Result<Self, Rejection>;

    /// The encoded bytes of a value that was taken.
    fn raw(&self) -> &'a [u8];

    /// Visits the numbers in what `fields` gave for a repeated number field.
    fn packed(
        &mut self,
        packing: Packing,
        visit: impl FnMut(&mut Self) -> Result<(), Rejection>,
    ) -> Result<(), Rejection>;

    fn text(&mut self) -> Result<Cow<'a, str>, Rejection>;

    /// Any integer but a `sint`, a bool or an enum.
    fn integer(&mut self) -> Result<i64, Rejection>;

    fn sint(&mut self) -> Result<i64, Rejection>;

    fn double(&mut self) -> Result<f64, Rejection>;
}

impl<'a> Reader<'a> for Value<'a> {
    #[inline]
    fn fields(
        &mut self,
        schema: Schema,
        mut visit: impl FnMut(u64, &mut Self) -> Result<(), Rejection>,
    ) -> Result<(), Rejection> {
        let mut fields = Fields(self.bytes()?);
        while let Some((number, mut value)) = fields.read()? {
            if schema.iter().any(|field| field.1 == number) {
                visit(number, &mut value)?;
            }
        }
        Ok(())
    }

    fn first(self, _name: &str, number: u64) -> Option<Self> {
        Fields(self.bytes().ok()?).find(number)
    }

    fn take(&mut self) -> Result<Self, Rejection> {
        Ok(*self)
    }

    fn raw(&self) -> &'a [u8] {
        self.bytes().unwrap_or_default()
    }

    fn packed(
        &mut self,
        packing: Packing,
        mut visit: impl FnMut(&mut Self) -> Result<(), Rejection>,
    ) -> Result<(), Rejection> {
        self.elements(packing, |mut element| visit(&mut element))
    }

    fn text(&mut self) -> Result<Cow<'a, str>, Rejection> {
        Ok(utf8(self.bytes()?))
    }

    fn integer(&mut self) -> Result<i64, Rejection> {
        Ok(Value::integer(*self)? as i64)
    }

    fn sint(&mut self) -> Result<i64, Rejection> {
        Ok(self.zigzag()?)
    }

    fn double(&mut self) -> Result<f64, Rejection> {
        Ok(Value::double(*self)?)
    }
}

impl<'a> Reader<'a> for Cursor<'a> {
    #[inline]
    fn fields(
        &mut self,
        schema: Schema,
        mut visit: impl FnMut(u64, &mut Self) -> Result<(), Rejection>,
    ) -> Result<(), Rejection> {
        self.object(|key, value| match schema.iter().find(|field| field.0.as_bytes() == key) {
            Some(&(_, number)) if matches!(value.peek(), Some(b'[' | b'n')) => value.array(|item| visit(number, item)),
            Some(&(_, number)) => visit(number, value),
            None => value.skip(),
        })
    }

    fn first(self, name: &str, _number: u64) -> Option<Self> {
        let mut value = self.member(name.as_bytes())?;
        (!value.null()).then_some(value)
    }

    fn take(&mut self) -> Result<Self, Rejection> {
        Cursor::take(self)
    }

    fn raw(&self) -> &'a [u8] {
        self.rest()
    }

    fn packed(
        &mut self,
        _: Packing,
        mut visit: impl FnMut(&mut Self) -> Result<(), Rejection>,
    ) -> Result<(), Rejection> {
        visit(self)
    }

    fn text(&mut self) -> Result<Cow<'a, str>, Rejection> {
        Cursor::text(self)
    }

    fn integer(&mut self) -> Result<i64, Rejection> {
        let token = self.scalar()?;
        let number = digits::whole(token).or_else(|| str::from_utf8(token).ok()?.parse().ok());
        // OTLP asks for enums as numbers, yet protobuf's own JSON printers write their names.
        number
            .or_else(|| match token {
                b"false" | b"AGGREGATION_TEMPORALITY_UNSPECIFIED" | b"SEVERITY_NUMBER_UNSPECIFIED" => Some(0),
                b"true" | b"AGGREGATION_TEMPORALITY_DELTA" => Some(1),
                b"AGGREGATION_TEMPORALITY_CUMULATIVE" => Some(2),
                _ => severity_number(token).or_else(|| float(token).map(|number| number as i64)),
            })
            .ok_or_else(bad_value)
    }

    fn sint(&mut self) -> Result<i64, Rejection> {
        self.integer()
    }

    fn double(&mut self) -> Result<f64, Rejection> {
        float(self.scalar()?).ok_or_else(bad_value)
    }
}

fn severity_number(name: &[u8]) -> Option<i64> {
    let name = name.strip_prefix(b"SEVERITY_NUMBER_")?;
    let ranges = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"];
    ranges.iter().position(|range| name.starts_with(range.as_bytes())).map(|index| index as i64 * 4 + 1)
}
