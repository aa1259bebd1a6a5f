//! Seeded TiDB fleets that emit raw telemetry.
