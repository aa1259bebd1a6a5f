//! The engine as its callers use it: journal entries in, reports out.

mod manifests;
mod prometheus;
mod reports;
mod routing;
mod support;
mod time;
