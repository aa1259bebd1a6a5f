//! Accepts and serves connections, and closes idle ones so that a new client always finds room.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::Request;
use futures::{FutureExt, TryFutureExt};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::telemetry;

const MOST_CONNECTIONS: u64 = 8192;
/// Clients in Go and Rust drop their own idle connections after 90 seconds, so they never meet a closed one.
const IDLE_WITHIN: Duration = Duration::from_secs(120);
const SWEEP_EVERY: Duration = Duration::from_secs(10);

/// Raises the limit on open files as far as it goes, and leaves half of it to the journal, Kafka and SQL.
fn most_connections() -> usize {
    let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(1024);
    (files / 2).clamp(1, MOST_CONNECTIONS) as usize
}

/// Returns once `stopping` is set and the requests under way have been answered.
pub async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, routes: Router, stopping: watch::Receiver<bool>) {
    let (open, most) = (Connections::default(), most_connections());
    let (mut tasks, mut sweep, mut stop) = (JoinSet::new(), tokio::time::interval(SWEEP_EVERY), stopping.clone());
    loop {
        // A connection that was told to close keeps its file until its task has run.
        let accepted = tokio::select! {
            accepted = listener.accept(), if tasks.len() <= most => accepted,
            Some(_) = tasks.join_next() => continue,
            now = sweep.tick() => { open.close_idle(now.into_std()); continue }
            _ = stop.changed() => break,
        };
        match accepted {
            Ok((stream, peer)) => {
                let (place, closed) = open.admit(most, Instant::now());
                let client = Client { place: Arc::new(place), routes: routes.clone(), stopping: stopping.clone() };
                tasks.spawn(
                    futures::future::select(Box::pin(client.greet(stream, peer, tls.clone())), closed).map(drop),
                );
            }
            Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
            // The process may be out of files, and trying again at once would only spin.
            Err(error) => {
                tracing::error!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
    drop(listener);
    while tasks.join_next().await.is_some() {}
}

struct Client {
    place: Arc<Place>,
    routes: Router,
    stopping: watch::Receiver<bool>,
}

impl Client {
    async fn greet(mut self, stream: TcpStream, peer: SocketAddr, tls: Option<TlsAcceptor>) {
        stream.set_nodelay(true).ok();
        let Some(tls) = tls else { return self.answer(stream).await };
        let handshake = tokio::select! {
            handshake = tls.accept(stream) => handshake,
            _ = self.stopping.changed() => return,
        };
        match handshake {
            Ok(encrypted) => self.answer(encrypted).await,
            Err(error) => telemetry::handshake_failed(peer, &error),
        }
    }

    async fn answer(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let Self { place, routes, mut stopping } = self;
        let routes = TowerToHyperService::new(routes);
        let service = service_fn(move |request: Request<Incoming>| {
            let busy = Busy::begin(place.clone(), Instant::now());
            // The body holds `busy`, because a stream of reports goes on long after its head.
            let holding = move |error| (&busy, error).1;
            routes.call(request).map_ok(|response| response.map(|body| body.map_err(holding)))
        });
        let builder = auto::Builder::new(TokioExecutor::new());
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            _ = &mut connection => return,
            _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
        }
        connection.await.ok();
    }
}

#[derive(Clone, Default)]
struct Connections(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    admitted: u64,
    open: BTreeMap<u64, Activity>,
}

struct Activity {
    requests: usize,
    /// When it was opened, or a request last began or ended. Stray bytes do not count, so a trickle keeps no place.
    since: Instant,
    /// Dropping it closes the connection.
    _open: oneshot::Sender<()>,
}

impl Connections {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// If `most` are open, closes the one that has been idle longest. When few are idle, those are clients that have
    /// just come, and the oldest request or stream gives way instead.
    fn admit(&self, most: usize, now: Instant) -> (Place, oneshot::Receiver<()>) {
        let Table { admitted, open } = &mut *self.table();
        if open.len() >= most {
            let many_are_idle = open.values().filter(|activity| activity.requests == 0).count() > most / 4;
            let oldest =
                open.iter().min_by_key(|(_, activity)| (many_are_idle && activity.requests > 0, activity.since));
            oldest.map(|(number, _)| *number).and_then(|number| open.remove(&number));
            metrics::counter!("sigtag_connections_displaced_total").increment(1);
        }
        let (sender, closed) = oneshot::channel();
        *admitted += 1;
        open.insert(*admitted, Activity { requests: 0, since: now, _open: sender });
        (Place { connections: self.clone(), number: *admitted }, closed)
    }

    fn close_idle(&self, now: Instant) {
        self.table().open.retain(|_, activity| activity.requests > 0 || now < activity.since + IDLE_WITHIN);
    }
}

/// A connection's entry in the table.
struct Place {
    connections: Connections,
    number: u64,
}

impl Place {
    fn count_requests(&self, change: isize, now: Instant) {
        if let Some(activity) = self.connections.table().open.get_mut(&self.number) {
            (activity.requests, activity.since) = (activity.requests.saturating_add_signed(change), now);
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.connections.table().open.remove(&self.number);
    }
}

/// Lives from a request's head to the end of its answer.
struct Busy(Arc<Place>);

impl Busy {
    fn begin(place: Arc<Place>, now: Instant) -> Self {
        place.count_requests(1, now);
        Self(place)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.count_requests(-1, Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_connections_give_way_first_and_time_out_while_requests_go_on() {
        let (open, start) = (Connections::default(), Instant::now());
        let at = |second| start + Duration::from_secs(second);
        let connect = |second| Arc::new(open.admit(4, at(second)).0);
        let numbers = || Vec::from_iter(open.table().open.keys().copied());

        let _stream = Busy::begin(connect(0), at(0));
        let idle = [1, 2, 3, 4].map(connect);
        assert_eq!(numbers(), [1, 3, 4, 5]);
        open.close_idle(at(2) + IDLE_WITHIN);
        assert_eq!(numbers(), [1, 4, 5]);

        let _requests = [2, 3].map(|position| Busy::begin(idle[position].clone(), at(5)));
        let newcomers = [6, 7].map(connect);
        assert_eq!(numbers(), [4, 5, 6, 7], "one newcomer does not displace another");
        drop(newcomers);
        assert_eq!(numbers(), [4, 5]);
    }
}
