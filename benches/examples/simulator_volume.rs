//! Generates eight days of one cluster and counts what it emits. Run it under `time`.

use sigtag_proto::DAY;
use sigtag_simulator::{Cluster, ClusterSpec, Output, Scrape, Sources, Text};

#[derive(Debug, Default)]
struct Volume {
    samples: usize,
    texts: usize,
}

impl Output for Volume {
    fn scrape(&mut self, scrape: &Scrape<'_>) {
        self.samples += std::hint::black_box(scrape.values).len();
    }

    fn text(&mut self, text: &Text<'_>) {
        self.texts += usize::from(!text.text.is_empty());
    }
}

fn main() {
    let sources =
        if std::env::args().any(|argument| argument == "--metrics") { Sources::METRICS } else { Sources::ALL };
    let mut volume = Volume::default();
    Cluster::new(ClusterSpec { sources, scrape_seconds: 60, ..ClusterSpec::new("c", 1) }, 0)
        .advance(8 * DAY, &mut volume);
    println!("{volume:?}");
}
