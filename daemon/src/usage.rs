//! The mistake that ends with exit status 2.

/// The command line is wrong in a way that clap cannot see. The exit status is 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);
