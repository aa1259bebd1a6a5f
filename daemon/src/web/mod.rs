//! What the web page and `replay --html` show: views made from a cluster's snapshot, and the templates that print them.
//!
//! `http/pages` gets the views through [`calls`], from whichever replica holds the cluster. [`HtmlReport`] makes them
//! during a replay.

pub mod assets;
pub mod calls;
mod cards;
mod clock_skew;
mod cluster_status;
mod headline;
mod html_report;
mod incident;
mod plot;
mod repro_queries;
mod sources;
mod templates;

pub use self::clock_skew::ClockSkewWarning;
pub use self::cluster_status::ClusterStatus;
pub use self::html_report::HtmlReport;
pub use self::templates::render;
