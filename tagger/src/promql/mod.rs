//! The subset of PromQL that signals need.
