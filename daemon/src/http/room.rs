//! Shares the memory for request bodies, so that uploads which stall cannot keep it from others.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

/// An upload has stalled when it takes longer than this for so many more bytes.
const STALLED_AFTER: Duration = Duration::from_secs(1);
const PROGRESS_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Room(Arc<Mutex<Ledger>>);

struct Ledger {
    free: usize,
    begun: u64,
    uploads: BTreeMap<u64, Upload>,
}

/// A body that is still coming.
struct Upload {
    held: usize,
    announced: usize,
    progressed_at: Instant,
    /// Dropping it tells the reader to give up.
    _wanted: oneshot::Sender<()>,
}

impl Upload {
    fn size(&self) -> usize {
        self.announced.max(self.held)
    }
}

/// One body's part of the room, which is free again when this is dropped.
pub struct Share {
    room: Room,
    number: u64,
    /// The bytes of a whole body, which nothing displaces.
    kept: usize,
}

impl Room {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(Ledger { free: bytes, begun: 0, uploads: BTreeMap::new() })))
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An announced size takes no room: only bytes that have come do. The receiver ends if the upload is displaced.
    pub fn begin(&self, announced: usize, now: Instant) -> (Share, oneshot::Receiver<()>) {
        let (Ledger { begun, uploads, .. }, (wanted, displaced)) = (&mut *self.ledger(), oneshot::channel());
        *begun += 1;
        uploads.insert(*begun, Upload { held: 0, announced, progressed_at: now, _wanted: wanted });
        (Share { room: self.clone(), number: *begun, kept: 0 }, displaced)
    }
}

impl Share {
    /// Takes room for more bytes, if need be from uploads that have stalled, and then from larger ones. Uploads of one
    /// size do not displace each other, or none might ever finish.
    pub fn grow(&self, bytes: usize, now: Instant) -> Option<()> {
        let Ledger { free, uploads, .. } = &mut *self.room.ledger();
        let size = uploads.get(&self.number)?.size().max(bytes);
        while *free < bytes {
            let others = uploads.iter().filter(|(number, _)| **number != self.number);
            let ranked =
                others.map(|(number, other)| (now > other.progressed_at + STALLED_AFTER, other.size(), *number));
            let (.., number) =
                ranked.max().filter(|(has_stalled, other_size, _)| *has_stalled || *other_size > size)?;
            *free += uploads.remove(&number)?.held;
        }
        let upload = uploads.get_mut(&self.number)?;
        if (upload.held + bytes) / PROGRESS_BYTES > upload.held / PROGRESS_BYTES {
            upload.progressed_at = now;
        }
        (*free, upload.held) = (*free - bytes, upload.held + bytes);
        Some(())
    }

    /// The body is whole. `None` if it has been displaced.
    pub fn finish(mut self) -> Option<Self> {
        let upload = self.room.ledger().uploads.remove(&self.number)?;
        self.kept = upload.held;
        Some(self)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let Ledger { free, uploads, .. } = &mut *self.room.ledger();
        *free += self.kept + uploads.remove(&self.number).map_or(0, |upload| upload.held);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stalled_and_larger_uploads_give_way_and_whole_bodies_do_not() {
        let (room, start) = (Room::new(100), Instant::now());
        let upload = |bytes, second| {
            let now = start + Duration::from_secs(second);
            let share = room.begin(bytes, now).0;
            share.grow(bytes, now).map(|()| share)
        };
        let [first, second] = [(); 2].map(|()| upload(50, 0).unwrap());
        assert!(upload(50, 0).is_none(), "an equal displaces nothing");
        let small = upload(10, 0).and_then(Share::finish).unwrap();
        assert!(second.finish().is_none());

        let large = upload(90, 2).and_then(Share::finish).unwrap();
        assert!(first.grow(1, start).is_none() && upload(1, 9).is_none());
        drop((small, large, first));
        assert_eq!(room.ledger().free, 100);
    }

    #[test]
    fn the_room_is_never_overdrawn_and_all_of_it_comes_back() {
        for seed in 0..50 {
            let (room, mut random, mut now) = (Room::new(1 << 20), fastrand::Rng::with_seed(seed), Instant::now());
            let mut shares = Vec::new();
            for _ in 0..300 {
                now += Duration::from_millis(random.u64(..200));
                shares.push(room.begin(random.usize(..1 << 19), now).0);
                shares[random.usize(..shares.len())].grow(random.usize(..1 << 18), now);
                let share = shares.swap_remove(random.usize(..shares.len()));
                match random.u8(..4) {
                    0 => drop(share),
                    1 => shares.extend(share.finish()),
                    _ => shares.push(share),
                }
                let (ledger, kept) = (room.ledger(), shares.iter().map(|share| share.kept).sum::<usize>());
                assert_eq!(
                    ledger.free + kept + ledger.uploads.values().map(|upload| upload.held).sum::<usize>(),
                    1 << 20
                );
            }
            drop(shares);
            assert_eq!(room.ledger().free, 1 << 20, "seed {seed}");
        }
    }
}
