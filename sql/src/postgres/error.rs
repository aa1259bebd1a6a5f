//! Errors as the protocol carries them.

use datafusion_postgres::pgwire::error::ErrorInfo;
use datafusion_postgres::pgwire::messages::PgWireBackendMessage;

use crate::Error;

/// An error for the client, with PostgreSQL's code for its kind.
#[derive(Debug)]
pub struct PgError {
    code: &'static str,
    message: String,
    /// The connection ends with it.
    pub is_fatal: bool,
}

impl PgError {
    pub fn new(code: &'static str, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), is_fatal: false }
    }

    pub fn fatal(code: &'static str, message: impl ToString) -> Self {
        Self { is_fatal: true, ..Self::new(code, message) }
    }

    pub fn violation(cause: impl std::fmt::Display) -> Self {
        Self::fatal("08P01", format!("{cause}: this port speaks version 3 of the PostgreSQL protocol"))
    }

    pub fn message(&self) -> PgWireBackendMessage {
        let severity = if self.is_fatal { "FATAL" } else { "ERROR" };
        // An error may quote the query, and the protocol bounds its length and ends it at a zero.
        let text = self.message.chars().filter(|&letter| letter != '\0').take(4000).collect();
        PgWireBackendMessage::ErrorResponse(ErrorInfo::new(severity.into(), self.code.into(), text).into())
    }
}

impl From<std::io::Error> for PgError {
    fn from(error: std::io::Error) -> Self {
        Self::fatal("08006", error)
    }
}

impl From<Error> for PgError {
    fn from(error: Error) -> Self {
        use Error::*;
        let code = match error {
            NotReadOnly => "25006",
            Syntax(_) | NotSingle => "42601",
            Invalid(_) => "42000",
            TooComplex => "54001",
            HugeValues | HugeSearch | LongSeries | TooManyRows(_) => "54000",
            Timeout(_) => "57014",
            Memory => "53200",
            Busy(_) => "53000",
            Unavailable(_) => "58000",
            Failed => "XX000",
        };
        Self::new(code, error)
    }
}
