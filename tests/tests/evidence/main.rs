//! Queries, workspaces, the skill pack and the check of conclusions, on simulated clusters.

mod queries;
mod skill;
mod verify;
