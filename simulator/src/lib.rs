//! Seeded TiDB clusters that emit raw telemetry.
//!
//! A [`Scenario`] changes causes in a small queueing model, and metrics, logs, slow logs and TopSQL all follow from
//! that one model. Nothing here knows how the telemetry is judged.
//!
//! ```
//! use sigtag_proto::Collected;
//! use sigtag_proto::MINUTE;
//! use sigtag_simulator::{Cluster, ClusterSpec, Scenario, SinkOutput};
//!
//! let start = 1_779_321_600_000;
//! let mut cluster = Cluster::new(ClusterSpec::new("prod-1", 7), start);
//! let fault = cluster.inject(Scenario::HotRangeScan, start + 5 * MINUTE, 1);
//! let mut collected = Collected::default();
//! cluster.advance(start + 10 * MINUTE, &mut SinkOutput::new(&mut collected));
//! assert!(collected.series.iter().any(|labels| labels.get("instance") == Some(&fault.instances[0])));
//! ```

mod cluster;
mod export;
mod folder;
mod model;
mod output;
mod random;
mod scenario;
mod spec;
#[cfg(feature = "test-util")]
mod test_util;
mod text;

use sigtag_proto::Millis;

pub use cluster::Cluster;
pub use folder::write_folder;
pub use output::{Output, OwnedText, Scrape, Series, SinkOutput, Stream, Text, WireOutput};
pub use scenario::{Injected, Scenario};
pub use spec::{ClusterSpec, Convention, Sources, Version};

const MIB: f64 = 1024.0 * 1024.0;
const GIB: f64 = 1024.0 * MIB;

fn seconds(span: Millis) -> f64 {
    span as f64 / 1000.0
}
