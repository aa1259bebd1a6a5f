//! The engine: journal entries in, reports out. It reads no clock and opens no file, socket or thread.

pub mod promql;
