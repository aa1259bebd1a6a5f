//! What decoders need to know of the configuration and the catalogue.

use std::sync::Arc;

use jiff::tz::TimeZone;
use sigtag_proto::{Components, Source};

use crate::limits::Limits;

#[derive(Debug, Clone)]
pub struct Options {
    /// The zone of times that name none.
    pub zone: TimeZone,
    pub limits: Limits,
    /// The components that input may name.
    pub components: Arc<Components>,
    /// The sources that a tool status may be about. The declared ones are also the kinds of the general JSON form.
    pub sources: Vec<Source>,
}

impl Options {
    /// With UTC and the default limits.
    pub fn new(components: Arc<Components>, sources: Vec<Source>) -> Self {
        Self { zone: TimeZone::UTC, limits: Limits::default(), components, sources }
    }
}
