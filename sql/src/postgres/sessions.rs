//! The clients that have logged in. When there are too many, one that has long been idle makes room.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

/// Pools connect again by themselves, but a client between two statements must not lose its place.
const GIVES_WAY_AFTER: Duration = Duration::from_secs(10);

/// The process id and the secret that a client was given.
pub type Key = (i32, i32);

/// How others reach a session.
#[derive(Default)]
pub struct Handle {
    /// Stops its query.
    pub cancel: Notify,
    pub displaced: Notify,
}

/// Each with the time since which it has waited for its client, if it does.
#[derive(Default)]
pub struct Sessions(HashMap<Key, (Arc<Handle>, Option<Instant>)>);

impl Sessions {
    /// `None` if `most` are in use.
    pub fn add(&mut self, key: Key, most: usize, now: Instant) -> Option<Arc<Handle>> {
        if self.0.len() >= most {
            let idle = self.0.iter().filter_map(|(key, (_, idle_since))| Some(((*idle_since)?, *key)));
            let (_, longest) = idle.min().filter(|(since, _)| *since + GIVES_WAY_AFTER <= now)?;
            self.0.remove(&longest)?.0.displaced.notify_one();
        }
        Some(self.0.entry(key).or_default().0.clone())
    }

    pub fn remove(&mut self, key: Key) {
        self.0.remove(&key);
    }

    pub fn set_idle_since(&mut self, key: Key, since: Option<Instant>) {
        self.0.entry(key).and_modify(|(_, idle_since)| *idle_since = since);
    }

    pub fn cancel(&self, key: Key) {
        if let Some((handle, _)) = self.0.get(&key) {
            handle.cancel.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn the_longest_idle_session_gives_way_and_a_working_one_never_does() {
        let (mut sessions, start) = (Sessions::default(), Instant::now());
        let at = |second| start + Duration::from_secs(second);
        let handles = [0, 1, 2].map(|id| sessions.add((id, 0), 3, start).unwrap());
        sessions.set_idle_since((1, 0), Some(at(5)));
        sessions.set_idle_since((2, 0), Some(at(1)));
        assert!(sessions.add((3, 0), 3, at(9)).is_none());
        assert!(sessions.add((3, 0), 3, at(60)).is_some());
        assert_eq!(handles.map(|handle| handle.displaced.notified().now_or_never().is_some()), [false, false, true]);
        assert!(sessions.add((4, 0), 3, at(60)).is_some() && sessions.add((5, 0), 3, at(999)).is_none());
    }
}
