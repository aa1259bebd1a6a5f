//! Refuses logs until `text` decodes them.
use crate::sink::{Origin, Reason, Rejection, Sink};
pub(crate) struct TextDecoder;
impl TextDecoder {
    pub fn new(_: jiff::tz::TimeZone) -> Self {
        Self
    }
    pub fn line(&mut self, _: &[u8], _: &Origin, _: &mut dyn Sink) -> Result<(), Rejection> {
        Err(Rejection::new(Reason::Unsupported, "logs are not read yet"))
    }
    pub fn json(&mut self, _: &[u8], _: &mut dyn Sink) -> Result<(), Rejection> {
        Err(Rejection::new(Reason::Unsupported, "logs are not read yet"))
    }
    pub fn finish(&mut self, _: &mut dyn Sink) {}
}
pub(crate) fn pod_origin(_: &str, _: &str, _: &str) -> Origin {
    Origin::default()
}
