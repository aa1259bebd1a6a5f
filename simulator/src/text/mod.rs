//! Everything that is not a metric: logs, slow logs, TopSQL, events and tool status.

mod logs;
mod slow_log;
mod top_sql;

use std::fmt::{self, Write as _};

use jiff::tz::Offset;
use serde_json::json;
use sigtag_proto::{MINUTE, Millis, Origin, Timestamp};

pub(crate) use self::slow_log::SLOW_THRESHOLD;
use crate::model::process::Process;
use crate::model::{Action, World};
use crate::output::{Output, Stream, Text};
use crate::random::Random;

/// Writes one source's text for one tick.
struct TextWriter<'a> {
    world: &'a World,
    random: &'a mut Random,
    buffer: &'a mut String,
    output: &'a mut dyn Output,
    now: Millis,
}

impl TextWriter<'_> {
    /// The time on the clock of `process` for its next piece of text. It stays in the tick and never goes back.
    fn stamp(&mut self, process: &Process) -> Millis {
        self.now += ((self.world.tick.end - self.now) as f64 * self.random.between(0.0, 0.05)) as Millis;
        self.now + process.causes.clock_ahead
    }

    fn local(&self, at: Millis) -> (jiff::Timestamp, Offset) {
        let moment = Timestamp::from_millis(at).to_jiff();
        (moment, self.world.spec.zone.to_offset(moment))
    }

    /// What `write!` calls. Writing to a string cannot fail, so there is no result to handle.
    fn write_fmt(&mut self, text: fmt::Arguments<'_>) {
        _ = self.buffer.write_fmt(text);
    }

    fn send(&mut self, at: Millis, origin: &Origin, stream: Stream) {
        self.output.text(&Text { at, origin, stream, text: self.buffer });
        self.buffer.clear();
    }

    fn send_json(&mut self, stream: Stream, mut object: serde_json::Value) {
        let cluster = &self.world.spec.id;
        object["time"] = Timestamp::from_millis(self.now).to_string().into();
        object["cluster"] = cluster.as_str().into();
        write!(self, "{object}");
        self.send(self.now, &Origin { cluster: Some(cluster.clone()), ..Origin::default() }, stream);
    }
}

#[derive(Debug, Clone)]
pub(crate) struct TextSources {
    /// One for each source.
    randoms: [Random; 5],
    buffer: String,
}

impl TextSources {
    pub fn new(seed: u64) -> Self {
        let randoms = ["logs", "slow log", "top sql", "events", "tools"].map(|name| Random::new(seed, name));
        Self { randoms, buffer: String::new() }
    }

    pub fn write(&mut self, world: &World, output: &mut dyn Output) {
        let (sources, shipped) = (world.spec.sources, !world.causes.logs_lost);
        let writers = [
            (sources.logs && shipped, logs::write as fn(&mut TextWriter<'_>)),
            (sources.slow_log && shipped, slow_log::write),
            (sources.top_sql, top_sql::write),
            (sources.events, events),
            (sources.tool_status, tool_status),
        ];
        for ((wanted, write), random) in writers.into_iter().zip(&mut self.randoms) {
            if wanted {
                write(&mut TextWriter { world, random, buffer: &mut self.buffer, output, now: world.tick.moment });
            }
        }
    }
}

fn events(out: &mut TextWriter<'_>) {
    for action in &out.world.actions {
        if let Action::Event { name, instance, detail } = action {
            out.send_json(Stream::Events, json!({ "event": name, "instance": instance, "detail": detail }));
        }
    }
}

/// A collector reports every five minutes, and every minute while it is in trouble.
fn tool_status(out: &mut TextWriter<'_>) {
    let world = out.world;
    let failing = world.causes.logs_lost;
    if !world.tick.every(if failing { MINUTE } else { 5 * MINUTE }) {
        return;
    }
    let sources = world.spec.sources;
    for (collected, tool, source, code, trouble) in [
        (sources.logs, "loki", "logs", 404, "some streams were not found"),
        (sources.metrics, "prometheus", "metrics", 200, "the answer is marked as partial"),
    ] {
        let (status, code, detail) = if failing { ("partial", code, trouble) } else { ("ok", 200, "") };
        if collected {
            let object = json!({ "tool": tool, "source": source, "status": status, "code": code, "detail": detail });
            out.send_json(Stream::ToolStatus, object);
        }
    }
}
