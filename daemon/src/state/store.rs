//! A store that has a partition count.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use sigtag_proto::Millis;

use super::index::Name;
use crate::history::Catalog;
use crate::store::{Identity, Place};

pub struct Store {
    place: Place,
    /// Of the journal. It never follows the topic's, because a cluster must stay with its history.
    pub partitions: usize,
    /// Tells one store from another.
    pub created_at: Millis,
    /// By partition, the one that was last read, with its checkpoint.
    pub(super) catalogs: Mutex<BTreeMap<usize, (Name, Arc<Catalog>)>>,
}

impl std::ops::Deref for Store {
    type Target = Place;

    fn deref(&self) -> &Place {
        &self.place
    }
}

impl Place {
    pub fn settle(self, partitions: usize) -> Result<Store> {
        let Identity { partitions, created_at, .. } = self.identify(partitions)?;
        Ok(Store { place: self, partitions, created_at, catalogs: Mutex::default() })
    }
}
