//! Decoders of metric formats.
