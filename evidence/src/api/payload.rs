//! How an answer travels between processes: as JSON, but for two that have a compact form of their own.

use std::error::Error;

use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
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

pub struct TablePage(pub RecordBatch);

impl Payload for TablePage {
    const MEDIA_TYPE: &str = "application/vnd.apache.arrow.stream";

    fn encode(&self) -> Result<Vec<u8>> {
        let mut writer = StreamWriter::try_new(Vec::new(), &self.0.schema())?;
        writer.write(&self.0)?;
        Ok(writer.into_inner()?)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(Self(StreamReader::try_new(bytes, None)?.next().ok_or("it has no rows")??))
    }
}
