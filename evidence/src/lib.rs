//! Everything that reads a cluster's snapshot for people and agents: queries, tables, explanations, the skill pack and
//! the check of a conclusion. It knows no transport, and reaches stored rows only through [`archive::Archive`].

pub mod api;
pub mod archive;
pub mod coverage;
pub mod explain;
pub mod past;
pub mod query;
pub mod recording;
pub mod skill;
pub mod tables;
pub mod verify;
pub mod workspace;
