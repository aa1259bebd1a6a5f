//! The engine as its callers use it: journal entries in, reports out.

mod catalogue;
mod declarations;
mod false_alarms;
mod invariant;
mod isolation;
mod layering;
mod losses;
mod manifests;
mod prometheus;
mod references;
mod reports;
mod resends;
mod routing;
mod scenarios;
mod schema;
mod senders;
mod snapshots;
mod storms;
mod time;
mod undated;
mod unreadable;
