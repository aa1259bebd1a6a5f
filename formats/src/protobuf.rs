//! Walks protobuf in place. Generated types would allocate every label of every series, wanted or not.

use sigtag_proto::{Reason, Rejection};

/// The bytes are not protobuf, or not of the expected message type.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Damaged;

impl From<Damaged> for Rejection {
    #[cold]
    fn from(_: Damaged) -> Self {
        Self::new(Reason::Malformed, "the protobuf is cut short or is of another message type")
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Value<'a> {
    Varint(u64),
    Fixed64(u64),
    Fixed32,
    Bytes(&'a [u8]),
}

/// The fields of a message that have not been read yet.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    /// The next field's number and value.
    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<(u64, Value<'a>)>, Damaged> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let tag = self.varint()?;
        let value = match tag & 7 {
            2 => {
                let length = self.varint()?;
                Value::Bytes(self.take(length)?)
            }
            0 => Value::Varint(self.varint()?),
            1 => Value::Fixed64(self.fixed64()?),
            5 => self.take(4).map(|_| Value::Fixed32)?,
            _ => return Err(Damaged),
        };
        Ok(Some((tag >> 3, value)))
    }

    /// The first field of this number, if the message is sound up to it.
    pub fn find(mut self, wanted: u64) -> Option<Value<'a>> {
        std::iter::from_fn(|| self.read().ok()?).find(|(number, _)| *number == wanted).map(|(_, value)| value)
    }

    /// The first field of this number, as a message.
    pub fn child(self, wanted: u64) -> Option<Self> {
        self.find(wanted)?.bytes().ok().map(Self)
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Result<u64, Damaged> {
        let mut value = 0;
        for (index, &byte) in self.0.iter().take(10).enumerate() {
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                self.0 = &self.0[index + 1..];
                return Ok(value);
            }
        }
        Err(Damaged)
    }

    #[inline(always)]
    fn fixed64(&mut self) -> Result<u64, Damaged> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(Damaged)?;
        self.0 = rest;
        Ok(u64::from_le_bytes(*bytes))
    }

    #[inline(always)]
    fn take(&mut self, length: u64) -> Result<&'a [u8], Damaged> {
        let (bytes, rest) = self.0.split_at_checked(usize::try_from(length).map_err(|_| Damaged)?).ok_or(Damaged)?;
        self.0 = rest;
        Ok(bytes)
    }
}

/// How the elements of a repeated number field are written.
#[derive(Clone, Copy)]
pub(crate) enum Packing {
    Varint,
    Fixed64,
}

impl<'a> Value<'a> {
    #[inline]
    pub fn bytes(self) -> Result<&'a [u8], Damaged> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(Damaged) }
    }

    #[inline]
    pub fn integer(self) -> Result<u64, Damaged> {
        if let Self::Varint(value) | Self::Fixed64(value) = self { Ok(value) } else { Err(Damaged) }
    }

    #[inline]
    pub fn double(self) -> Result<f64, Damaged> {
        if let Self::Fixed64(bits) = self { Ok(f64::from_bits(bits)) } else { Err(Damaged) }
    }

    /// A `sint32` or `sint64`.
    pub fn zigzag(self) -> Result<i64, Damaged> {
        self.integer().map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }

    /// Visits the elements of a repeated number field, which a sender may pack or write one by one.
    pub fn elements<E: From<Damaged>>(
        self,
        packing: Packing,
        mut visit: impl FnMut(Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let Self::Bytes(packed) = self else { return visit(self) };
        let mut rest = Fields(packed);
        while !rest.0.is_empty() {
            visit(match packing {
                Packing::Varint => Self::Varint(rest.varint()?),
                Packing::Fixed64 => Self::Fixed64(rest.fixed64()?),
            })?;
        }
        Ok(())
    }
}

/// Whether all of `bytes` is a run of length-delimited fields.
pub(crate) fn is_message(bytes: &[u8]) -> bool {
    let mut fields = Fields(bytes);
    while let Ok(Some((_, Value::Bytes(_)))) = fields.read() {
        if fields.0.is_empty() {
            return true;
        }
    }
    false
}
