//! Regression cases. A [`Case`] is a folder; its input goes through the real engine to give a [`Run`], and [`score`]
//! checks that layer by layer. [`draft`] makes a case of an incident, [`review`] takes it to active, and [`change`]
//! compares what two manifests make of the same history.
//!
//! Each module uses only those before it: `yaml`, `parallel`, `simulated`, `case`, `folder`, `scenario`, `names`, `run`,
//! `score`, `review`, `similar`, `change`, `results`, `render`, `draft`.

pub mod case;
pub mod change;
pub mod draft;
mod folder;
mod names;
pub mod parallel;
pub mod render;
pub mod results;
pub mod review;
mod run;
mod scenario;
pub mod score;
pub mod similar;
pub mod simulated;
mod yaml;

pub use case::Case;
pub use folder::{FIXTURE, Folder};
pub use run::{Run, without_budget};
