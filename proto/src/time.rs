//! Reads the times that people and programs write.
