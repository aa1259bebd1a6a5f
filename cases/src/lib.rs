//! Regression cases. A [`Case`] is a folder; its input goes through the real engine to give a [`Run`], and [`score`]
//! checks that layer by layer. [`draft`] makes a case of an incident, [`review`] takes it to active, and [`change`]
//! compares what two manifests make of the same history.

pub mod bench;
pub mod case;
pub mod change;
pub mod draft;
mod folder;
mod names;
pub mod render;
pub mod results;
pub mod review;
mod run;
mod scenario;
pub mod score;
pub mod similar;
mod yaml;

pub use case::Case;
pub use folder::{FIXTURE, Folder};
pub use run::Run;
