//! Limits how many queries run at once.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

type Place = Arc<Mutex<Option<OwnedSemaphorePermit>>>;

/// Planning, and a single call of a function, cannot be interrupted. A query that its client has left therefore moves
/// to one of as many spare places until it has stopped, and the next query need not wait for that.
pub struct Turns {
    count: usize,
    free: Arc<Semaphore>,
    spare: Arc<Semaphore>,
}

/// Held for as long as the client waits.
pub struct Turn {
    place: Place,
    client: Arc<()>,
    spare: Arc<Semaphore>,
}

impl Turns {
    pub fn new(count: usize) -> Self {
        Self { count, free: Arc::new(Semaphore::new(count)), spare: Arc::new(Semaphore::new(count)) }
    }

    pub fn most_running(&self) -> usize {
        2 * self.count
    }

    pub async fn take(&self) -> Turn {
        let place = Arc::new(Mutex::new(self.free.clone().acquire_owned().await.ok()));
        Turn { place, client: Arc::new(()), spare: self.spare.clone() }
    }
}

impl Turn {
    /// For the query to hold until it has really stopped.
    pub fn working(&self) -> Place {
        self.place.clone()
    }

    pub fn client(&self) -> Weak<()> {
        Arc::downgrade(&self.client)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Ok(spare) = self.spare.clone().try_acquire_owned() {
            *self.place.lock().unwrap_or_else(PoisonError::into_inner) = Some(spare);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    #[test]
    fn a_query_that_cannot_stop_gives_up_its_turn_while_there_is_a_spare_place() {
        let turns = super::Turns::new(1);
        let left_running = || turns.take().now_or_never().map(|turn| turn.working());
        let (first, second) = (left_running(), left_running());
        assert!(first.is_some() && second.is_some() && left_running().is_none());
        drop(second);
        assert!(left_running().is_some());
    }
}
