//! The shipped cases, and recordings of simulated incidents, through the real engine.

mod archive;
mod recordings;
mod shipped;
mod support;
