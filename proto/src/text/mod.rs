//! Decoders of logs, slow logs, TopSQL, events and their envelopes.
