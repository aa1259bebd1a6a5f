//! Chooses the decoder for a message or file.
