//! The engine as its callers use it: journal entries in, reports out.

mod catalogue;
mod false_alarms;
mod manifests;
mod prometheus;
mod reports;
mod routing;
mod scenarios;
mod schema;
mod time;
