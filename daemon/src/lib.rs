//! Signal tags and candidate fault classes for TiDB fleets.
