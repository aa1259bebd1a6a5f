//! Writes the protobuf that senders send.

/// A protobuf message under construction.
#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    pub fn bytes(mut self, field: u32, bytes: impl Into<Vec<u8>>) -> Self {
        prost::encoding::bytes::encode(field, &bytes.into(), &mut self.0);
        self
    }

    pub fn each(self, field: u32, items: impl IntoIterator<Item: Into<Vec<u8>>>) -> Self {
        items.into_iter().fold(self, |message, item| message.bytes(field, item))
    }

    pub fn varint(mut self, field: u32, value: u64) -> Self {
        prost::encoding::uint64::encode(field, &value, &mut self.0);
        self
    }

    pub fn fixed(mut self, field: u32, bits: u64) -> Self {
        prost::encoding::fixed64::encode(field, &bits, &mut self.0);
        self
    }

    /// OTLP's `KeyValue`s with string values.
    pub fn attributes<'a>(self, field: u32, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let pair = |(key, value): (&str, &str)| Self::default().bytes(1, key).bytes(2, Self::default().bytes(1, value));
        self.each(field, pairs.into_iter().map(pair))
    }

    /// An OTLP request of one resource and one scope. Metrics and logs number these fields alike.
    pub fn otlp<'a>(
        resource: impl IntoIterator<Item = (&'a str, &'a str)>,
        items: impl IntoIterator<Item = Self>,
    ) -> Self {
        let resource = Self::default().bytes(1, Self::default().attributes(1, resource));
        Self::default().bytes(1, resource.bytes(2, Self::default().each(2, items)))
    }
}

impl From<Message> for Vec<u8> {
    fn from(message: Message) -> Self {
        message.0
    }
}
