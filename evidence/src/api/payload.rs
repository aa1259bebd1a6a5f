//! How an answer travels between processes: as JSON, but for two that have a compact form of their own.

use std::error::Error;

use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::SchemaRef;
use serde::Serialize;
use serde::de::{DeserializeOwned, Error as _};
use sigtag_tagger::recording::Recording;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub trait Payload: Sized {
    const MEDIA_TYPE: &str;

    fn encode(&self) -> Result<Vec<u8>>;

    fn decode(bytes: &[u8]) -> Result<Self>;
}

impl<T: Serialize + DeserializeOwned> Payload for T {
    const MEDIA_TYPE: &str = "application/json";

    fn encode(&self) -> Result<Vec<u8>> {
        Ok(serde_json::to_vec(self)?)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(serde_json::from_slice(bytes)?)
    }
}

pub struct Recorded(pub Recording);

impl Payload for Recorded {
    const MEDIA_TYPE: &str = "application/gzip";

    fn encode(&self) -> Result<Vec<u8>> {
        Ok(self.0.encode())
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(Self(Recording::decode(bytes, |_| Err(serde_json::Error::custom("an older sigtag made it")))?))
    }
}

/// Rows of one table. A page without rows still has the table's columns.
pub struct TablePage {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl Payload for TablePage {
    const MEDIA_TYPE: &str = "application/vnd.apache.arrow.stream";

    fn encode(&self) -> Result<Vec<u8>> {
        let mut writer = StreamWriter::try_new(Vec::new(), &self.schema)?;
        self.batches.iter().try_for_each(|batch| writer.write(batch))?;
        Ok(writer.into_inner()?)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let reader = StreamReader::try_new(bytes, None)?;
        Ok(Self { schema: reader.schema(), batches: reader.collect::<std::result::Result<_, _>>()? })
    }
}
