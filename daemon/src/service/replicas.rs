//! Asks the other replicas for what this one does not hold.
//!
//! A replica has no rights of its own on another. It passes on the credentials of whoever asked it.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::Url;
use reqwest::blocking::Client;
use sigtag_evidence::api::ApiError;
use sigtag_proto::{ClusterId, Report};

use super::LocalApi;
use crate::access::{Access, Role};
use crate::fleet::Fleet;
use crate::remote::{Forwarding, RemoteApi, changing_hands, owner_away};

const OWNER_TIMEOUT: Duration = Duration::from_secs(20);
/// A list waits this long for a replica before it does without.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) fn client(access: &Access) -> reqwest::Result<Client> {
    let builder = Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .tls_built_in_root_certs(false)
        // A new connection fails within the short timeout below if the replica is gone. A kept one would hang.
        .pool_max_idle_per_host(0)
        .connect_timeout(Duration::from_secs(2));
    access.replica_client(builder).build()
}

impl LocalApi {
    fn owner_url(&self, partition: usize) -> Result<Url, ApiError> {
        self.fleet().owner(partition).ok_or_else(|| owner_away(partition, "none has taken it yet"))
    }

    fn replica(&self, mut url: Url, partitions: Vec<usize>, timeout: Duration) -> RemoteApi {
        url.set_path("");
        let forwarding = Some(Forwarding { partitions, timeout, authorization: self.authorization.clone() });
        RemoteApi { client: self.service.replica_client.clone(), url, forwarding }
    }

    /// Checks that the caller may see the cluster, and finds the replica that owns it. `None` is this one.
    pub(super) fn other_owner(&self, cluster: &str) -> Result<Option<RemoteApi>, ApiError> {
        self.caller.require_cluster(cluster)?;
        let partition = self.fleet().partition_of(cluster);
        if self.fleet().owns_partition(partition) {
            Ok(None)
        } else if self.is_forwarded {
            Err(changing_hands(partition))
        } else {
            Ok(Some(self.replica(self.owner_url(partition)?, vec![partition], OWNER_TIMEOUT)))
        }
    }

    /// Asks all other replicas that own a partition at once. With each outcome come the partitions that it is for.
    pub(super) fn ask_others<T: Send>(
        &self,
        ask: impl Fn(&RemoteApi) -> Result<T, ApiError> + Sync,
    ) -> Vec<(Vec<usize>, Result<T, ApiError>)> {
        if self.is_forwarded {
            return Vec::new();
        }
        let (mut outcomes, mut by_owner) = (Vec::new(), BTreeMap::<Url, Vec<usize>>::new());
        for partition in (0..self.fleet().state.partitions).filter(|&number| !self.fleet().owns_partition(number)) {
            match self.owner_url(partition) {
                Ok(url) => by_owner.entry(url).or_default().push(partition),
                Err(error) => outcomes.push((vec![partition], Err(error))),
            }
        }
        let ask_one = |(url, held): (Url, Vec<usize>)| (held.clone(), ask(&self.replica(url, held, LIST_TIMEOUT)));
        std::thread::scope(|scope| {
            let threads: Vec<_> = by_owner.into_iter().map(|owner| scope.spawn(|| ask_one(owner))).collect();
            outcomes.extend(threads.into_iter().map(|thread| thread.join().expect("a request does not panic")));
        });
        outcomes
    }

    /// An item for each of the caller's clusters, in order of id: from this replica, from the cluster's owner or, if
    /// that does not answer, from its last report.
    pub(super) fn list<T: Send>(
        &self,
        here: impl FnOnce(&Fleet) -> Vec<T>,
        there: impl Fn(&RemoteApi) -> Result<Vec<T>, ApiError> + Sync,
        from_report: impl Fn(&Report) -> T,
        id: impl Fn(&T) -> &ClusterId,
    ) -> Result<Vec<T>, ApiError> {
        self.caller.require(Role::Read)?;
        let (fleet, mut unanswered) = (self.fleet(), self.fleet().owned());
        let mut items = here(fleet);
        // A partition that left meanwhile may have been read as empty.
        unanswered.retain(|&partition| !self.is_forwarded && !fleet.owns_partition(partition));
        for (partitions, outcome) in self.ask_others(there) {
            match outcome {
                Ok(more) => items.extend(more),
                Err(_) => unanswered.extend(partitions),
            }
        }
        let last_reports = fleet.reports.latest(|cluster| unanswered.contains(&fleet.partition_of(cluster)));
        items.extend(last_reports.iter().map(|report| from_report(report)));
        items.retain(|item| self.caller.may_see(id(item)));
        // While a partition changes hands, two replicas may speak for it.
        items.sort_by(|left, right| id(left).cmp(id(right)));
        items.dedup_by(|later, earlier| id(later) == id(earlier));
        Ok(items)
    }
}
