//! Puts the daemon together, watches its threads, and takes it apart in order.

use std::net::{SocketAddr, TcpListener};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::config::Config;
use crate::fleet::Fleet;
use crate::ingest::{Ingest, IngestPipeline};
use crate::journal::Journal;
use crate::journal::local::LocalJournal;
use crate::service::Service;
use crate::state::SavedState;
use crate::storage::Storage;
use crate::telemetry::Metrics;
use crate::{http, kafka, postgres};

/// Kubernetes kills a pod 30 seconds after SIGTERM. Whatever is unfinished by now is in the journal.
const STOP_WITHIN: Duration = Duration::from_secs(19);

pub struct Options {
    pub listener: TcpListener,
    /// For the PostgreSQL protocol.
    pub sql_listener: Option<TcpListener>,
    pub state: PathBuf,
    pub kafka: Option<kafka::Options>,
}

enum Event {
    Signal,
    Ended(&'static str, Result<()>),
}

pub struct Daemon {
    pub address: SocketAddr,
    pub sql_address: Option<SocketAddr>,
    pub ingest: Ingest,
    pub fleet: Arc<Fleet>,
    threads: Threads,
    stop_http: watch::Sender<bool>,
    stop_kafka: Arc<AtomicBool>,
}

impl Daemon {
    /// Recovers the state and starts to serve. The engine's clock stands still until [`Self::run`].
    pub fn start(config: &Config, options: Options) -> Result<Self> {
        let interval = config.checkpoint_interval()?;
        let metrics = Metrics::install()?;
        let mut threads = Threads::new();
        let stop_kafka = Arc::new(AtomicBool::new(false));

        let (journal, fleet, caught_up): (Box<dyn Journal>, _, _) = match options.kafka {
            None => {
                let state = SavedState::open(Storage::open(&options.state, &config.file.s3, None)?, 1)?;
                let fleet = Arc::new(Fleet::new(config, state)?);
                (Box::new(LocalJournal::recover(fleet.clone(), interval)?), fleet, Arc::new(AtomicBool::new(true)))
            }
            Some(kafka) => {
                let parts = kafka::connect(kafka, &options.state, config, interval)?;
                for (name, work) in parts.workers {
                    let stop = stop_kafka.clone();
                    threads.spawn(name, move || match work(&|| stop.load(Ordering::Relaxed)) {
                        // What the brokers did not acknowledge is done again after the next start.
                        Err(error) if error.is::<kafka::GaveUp>() => Ok(()),
                        outcome => outcome,
                    })?;
                }
                (Box::new(parts.journal), parts.fleet, parts.caught_up)
            }
        };
        let (ingest, serve_ingest) = Ingest::new(IngestPipeline::for_fleet(config, fleet.clone()), journal);
        threads.spawn("ingest", move || {
            serve_ingest();
            Ok(())
        })?;

        let address = options.listener.local_addr()?;
        let (stop_http, stopping) = watch::channel(false);
        let service = Arc::new(Service::new(config, fleet.clone(), ingest.clone(), metrics)?);
        let sql_address = options.sql_listener.as_ref().map(TcpListener::local_addr).transpose()?;
        if let Some(listener) = options.sql_listener {
            let server = sigtag_sql::postgres::Server::new(postgres::Host(service.clone()), service.sql.clone());
            let stopping = stop_http.subscribe();
            threads.spawn("postgres", move || server.serve(listener, stopping))?;
        }
        // Handlers only move bytes, so one thread serves them all, and nothing is spent on stealing work.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
            let (mut signals, events) = (runtime.block_on(async { signal(kind) })?, threads.sender.clone());
            runtime.spawn(async move {
                if signals.recv().await.is_some() {
                    events.send(Event::Signal).ok();
                }
            });
        }
        let app =
            http::App { service, bodies: http::Budget::new(config.decoding.limits.body_bytes), caught_up, stopping };
        threads.spawn("http", move || runtime.block_on(http::serve(options.listener, app)))?;
        Ok(Self { address, sql_address, ingest, fleet, threads, stop_http, stop_kafka })
    }

    /// Keeps the engine's clock until a signal comes, then stops. `each_second` is for the caller's own input.
    pub fn run(mut self, mut each_second: impl FnMut(&Self) -> Result<()>) -> Result<()> {
        let outcome = loop {
            self.ingest.tick();
            match each_second(&self).and_then(|()| self.is_signalled(Duration::from_secs(1))) {
                Ok(false) => {}
                outcome => break outcome.map(drop),
            }
        };
        outcome.and(self.stop())
    }

    /// Waits up to `timeout` for a signal to stop. A thread that ends by itself is an error.
    pub fn is_signalled(&mut self, timeout: Duration) -> Result<bool> {
        match self.threads.next_event(timeout) {
            None => Ok(false),
            Some(Event::Signal) => Ok(true),
            Some(Event::Ended(name, outcome)) => {
                outcome.and(Err(anyhow!("the {name} thread ended: please report this")))
            }
        }
    }

    /// Answers the requests under way, then writes a checkpoint.
    pub fn stop(mut self) -> Result<()> {
        tracing::info!("stopping");
        let deadline = Instant::now() + STOP_WITHIN;
        self.stop_http.send_replace(true);
        let mut outcome = Ok(());
        while !self.threads.running.is_empty() {
            if !self.threads.running.contains(&"http") {
                self.ingest.stop();
                self.stop_kafka.store(true, Ordering::Relaxed);
            }
            match self.threads.next_event(deadline.saturating_duration_since(Instant::now())) {
                Some(Event::Signal) => {}
                Some(Event::Ended(_, ended)) => outcome = outcome.and(ended),
                None => {
                    bail!("gave up waiting for {}; all that was acknowledged is safe", self.threads.running.join(", "))
                }
            }
        }
        outcome
    }
}

struct Threads {
    running: Vec<&'static str>,
    sender: mpsc::Sender<Event>,
    events: mpsc::Receiver<Event>,
}

impl Threads {
    fn new() -> Self {
        let (sender, events) = mpsc::channel();
        Self { running: Vec::new(), sender, events }
    }

    fn spawn(&mut self, name: &'static str, work: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        let events = self.sender.clone();
        let watched = move || {
            let outcome = catch_unwind(AssertUnwindSafe(work));
            let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("the {name} thread panicked: please report this")));
            events.send(Event::Ended(name, outcome)).ok();
        };
        std::thread::Builder::new().name(name.to_owned()).spawn(watched).context("cannot start a thread")?;
        self.running.push(name);
        Ok(())
    }

    fn next_event(&mut self, timeout: Duration) -> Option<Event> {
        let event = self.events.recv_timeout(timeout).ok()?;
        if let Event::Ended(ended, _) = &event {
            self.running.retain(|name| name != ended);
        }
        Some(event)
    }
}
