//! The engine as its callers use it: journal entries in, reports out.

mod manifests;
mod reports;
mod routing;
mod support;
mod time;
