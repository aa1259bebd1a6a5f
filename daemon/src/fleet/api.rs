//! The local form of the `Api`: it checks the caller's access, and answers from this replica's snapshot of the cluster
//! or asks the replica that has one.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use sigtag_evidence::api::calls::GetTablePage;
use sigtag_evidence::api::{AnsweredBy, Api, ApiError, Call, DaemonApi, ErrorKind, ListedCluster};
use sigtag_evidence::tables::{Filter, Table};
use sigtag_proto::{ClusterId, Report};

use super::Fleet;
use super::peers::{Credentials, ReplicaApi, changing_hands};
use crate::access::{Caller, Denied, Role};

/// The fleet as one caller may see it.
#[derive(Clone)]
pub struct FleetApi {
    pub fleet: Arc<Fleet>,
    pub caller: Caller,
    credentials: Credentials,
    /// Another replica asks, so only this one's partitions answer.
    pub is_forwarded: bool,
}

impl From<Denied> for ApiError {
    fn from(denied: Denied) -> Self {
        Self::new(ErrorKind::Forbidden, denied)
    }
}

impl Api for FleetApi {
    fn ask<C: Call>(&self, cluster: &str, call: C) -> Result<C::Answer, ApiError> {
        self.caller.require(Role::Read)?;
        match self.other_owner(cluster)? {
            Some(owner) => owner.ask(cluster, call),
            None => self.fleet.answer(cluster, call).unwrap_or_else(|| Err(self.no_cluster(cluster))),
        }
    }

    fn cluster_ids(&self) -> Result<Vec<ClusterId>, ApiError> {
        self.list(Fleet::own_ids, ReplicaApi::cluster_ids, |report| report.cluster().clone(), |id| id)
    }
}

impl FleetApi {
    pub fn new(fleet: Arc<Fleet>, caller: Caller, credentials: Credentials) -> Self {
        Self { fleet, caller, credentials, is_forwarded: false }
    }

    /// Checks that the caller may see the cluster, and finds the replica that owns it. `None` is this one.
    pub fn other_owner(&self, cluster: &str) -> Result<Option<ReplicaApi>, ApiError> {
        self.caller.require_cluster(cluster)?;
        let partition = self.fleet.partition_of(cluster);
        if self.fleet.owns_partition(partition) {
            Ok(None)
        } else if self.is_forwarded {
            Err(changing_hands(partition))
        } else {
            self.fleet.peers.owner(partition, &self.credentials).map(Some)
        }
    }

    /// Asks every other replica that owns a partition. With each outcome come the partitions that it is for.
    pub fn ask_others<T: Send>(
        &self,
        ask: impl Fn(&ReplicaApi) -> Result<T, ApiError> + Sync,
    ) -> Vec<(Vec<usize>, Result<T, ApiError>)> {
        if self.is_forwarded {
            return Vec::new();
        }
        let elsewhere = (0..self.fleet.partitions.len()).filter(|&partition| !self.fleet.owns_partition(partition));
        self.fleet.peers.ask_owners(elsewhere, &self.credentials, ask)
    }

    /// Why this replica's engines do not have the cluster. It names only clusters that the caller may see.
    pub fn no_cluster(&self, cluster: &str) -> ApiError {
        if !self.fleet.owns(cluster) {
            return changing_hands(self.fleet.partition_of(cluster));
        }
        let mut known = self.fleet.own_ids();
        known.retain(|id| self.caller.may_see(id));
        let advice = match known.len() {
            0 => "no data has arrived yet".to_owned(),
            count => format!("known clusters include {}", known[..count.min(10)].join(", ")),
        };
        ApiError::not_found(format!("there is no cluster {cluster:?}: {advice}"))
    }

    pub fn clusters(&self) -> Result<Vec<ListedCluster>, ApiError> {
        let listed = |summary| ListedCluster { summary, from: AnsweredBy::Owner };
        let here = |fleet: &Fleet| fleet.summaries().into_iter().map(listed).collect();
        self.list(here, ReplicaApi::clusters, ListedCluster::from_last_report, |listed| &listed.summary.id)
    }

    /// An item for each of the caller's clusters, in order of id: from this replica, from the cluster's owner or, if
    /// that does not answer, from its last report.
    fn list<T: Send>(
        &self,
        here: impl FnOnce(&Fleet) -> Vec<T>,
        there: impl Fn(&ReplicaApi) -> Result<Vec<T>, ApiError> + Sync,
        from_report: impl Fn(&Report) -> T,
        id: impl Fn(&T) -> &ClusterId,
    ) -> Result<Vec<T>, ApiError> {
        self.caller.require(Role::Read)?;
        let (fleet, mut unanswered) = (&self.fleet, self.fleet.owned());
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

    /// A page of the rows that the cluster's engine holds. An unknown cluster has none.
    pub fn table_page(&self, cluster: &str, table: &Table, filter: Filter) -> Result<RecordBatch, ApiError> {
        match self.ask(cluster, GetTablePage { table: table.name().into(), filter }) {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(RecordBatch::new_empty(table.schema())),
            outcome => Ok(outcome?.0),
        }
    }
}
