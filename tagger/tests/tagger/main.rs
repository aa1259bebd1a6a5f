//! The engine as its callers use it: journal entries in, reports out.

mod support;
mod time;
