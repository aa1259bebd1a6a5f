//! Speed benchmarks beside peers.
