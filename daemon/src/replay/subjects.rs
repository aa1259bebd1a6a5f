//! What the numbers in the spool's items stand for, and which cluster and engine each belongs to.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;
use itertools::Itertools;
use sigtag_proto::{Labels, Origin, SeriesId};
use sigtag_tagger::{Engine, labelled_cluster};

use super::files::DiagDirectory;
use super::spool::Item;
use crate::config::Config;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct ItemOrigin {
    pub origin: Origin,
    pub diag: Option<usize>,
}

/// One value for each series and each place.
#[derive(Clone, Default)]
pub struct BySubject<T> {
    pub series: Vec<T>,
    pub places: Vec<T>,
}

impl<T> BySubject<T> {
    #[inline]
    pub fn of(&mut self, item: &Item) -> &mut T {
        &mut (if item.is_sample() { &mut self.series } else { &mut self.places })[item.subject as usize]
    }
}

#[derive(Default)]
pub struct Subjects {
    /// Each series' labels and place.
    pub series: Vec<(Labels, u32)>,
    pub places: Vec<ItemOrigin>,
    /// The bytes of each one's items, as a measure of the work that they will be.
    pub weights: BySubject<usize>,
    series_numbers: HashMap<(SeriesId, u32), u32>,
    place_numbers: HashMap<ItemOrigin, u32>,
}

impl Subjects {
    pub fn number_place(&mut self, place: ItemOrigin) -> u32 {
        *self.place_numbers.entry(place).or_insert_with_key(|place| {
            self.places.push(place.clone());
            self.weights.places.push(0);
            self.places.len() as u32 - 1
        })
    }

    /// One series may be spread over files that spell it differently, and its spacing is that of the whole.
    pub fn number_series(&mut self, labels: Labels, place: u32) -> u32 {
        *self.series_numbers.entry((labels.id(), place)).or_insert_with(|| {
            self.series.push((labels, place));
            self.weights.series.push(0);
            self.series.len() as u32 - 1
        })
    }

    #[inline]
    pub fn place_of(&self, item: &Item) -> usize {
        (if item.is_sample() { self.series[item.subject as usize].1 } else { item.subject }) as usize
    }

    /// Gives a cluster to the places that name none.
    pub fn assign_clusters(&mut self, config: &Config, diags: &[DiagDirectory]) {
        let mut named = BTreeMap::<Option<usize>, BTreeSet<&str>>::new();
        for (labels, place) in &self.series {
            let cluster = labelled_cluster(labels, config.cluster_labels());
            named.entry(self.places[*place as usize].diag).or_default().extend(cluster);
        }
        // Logs belong with the metrics beside them, whatever name Prometheus gave the cluster.
        let only = |clusters: BTreeSet<&str>| clusters.into_iter().exactly_one().ok().map(String::from);
        let named: BTreeMap<_, _> = named.into_iter().filter_map(|(diag, all)| Some((diag, only(all)?))).collect();
        let fallback = || config.cluster.clone().unwrap_or("default".into());

        // Series without a label beside series with one may be another cluster's, unless a diag directory holds both.
        for index in 0..self.series.len() {
            let (labels, place) = &self.series[index];
            let ItemOrigin { origin, diag } = &self.places[*place as usize];
            if diag.is_none() && origin.cluster.is_none() && labelled_cluster(labels, config.cluster_labels()).is_none()
            {
                let origin = Origin { cluster: Some(fallback()), ..origin.clone() };
                self.series[index].1 = self.number_place(ItemOrigin { origin, diag: None });
            }
        }
        for ItemOrigin { origin, diag } in self.places.iter_mut().filter(|place| place.origin.cluster.is_none()) {
            let beside = named.get(diag).or(diag.map(|index| &diags[index].name));
            origin.cluster = Some(config.cluster.as_ref().or(beside).cloned().unwrap_or_else(fallback));
        }
    }

    /// The cluster of each series and place, once they are assigned.
    fn clusters<'a>(&'a self, cluster_labels: &[String]) -> BySubject<Option<&'a str>> {
        let places: Vec<_> = self.places.iter().map(|place| place.origin.cluster.as_deref()).collect();
        let of_series =
            |(labels, place): &'a (Labels, u32)| labelled_cluster(labels, cluster_labels).or(places[*place as usize]);
        BySubject { series: self.series.iter().map(of_series).collect(), places }
    }

    /// The weight of each cluster that has any items.
    pub fn cluster_weights(&self, cluster_labels: &[String]) -> BTreeMap<Option<&str>, usize> {
        let (BySubject { series, places }, mut weights) = (self.clusters(cluster_labels), BTreeMap::new());
        for (cluster, weight) in series.iter().zip(&self.weights.series).chain(places.iter().zip(&self.weights.places))
        {
            *weights.entry(*cluster).or_default() += weight;
        }
        weights.retain(|_, weight| *weight > 0);
        weights
    }

    /// Shares the clusters among at most `most` engines, evenly by weight. Gives their number, and each subject's engine.
    pub fn assign_engines(&self, engine: &Engine, most: usize) -> (usize, BySubject<usize>) {
        let settings = engine.settings();
        let cluster_labels = settings.cluster_labels(engine.manifest());
        let BySubject { series, places } = self.clusters(cluster_labels);
        let mut clusters = Vec::from_iter(self.cluster_weights(cluster_labels));
        clusters.sort_by_key(|(_, weight)| std::cmp::Reverse(*weight));

        // Only an engine that sees every cluster can tell which are past the limit.
        let count = if clusters.len() > settings.max_clusters { 1 } else { clusters.len().clamp(1, most) };
        let (mut loads, mut engines) = (vec![0; count], HashMap::new());
        for (cluster, weight) in clusters {
            let lightest = (0..count).min_by_key(|&engine| loads[engine]).unwrap_or_default();
            loads[lightest] += weight;
            engines.insert(cluster, lightest);
        }
        let engines_of =
            |clusters: &[_]| clusters.iter().map(|id| engines.get(id).copied().unwrap_or_default()).collect();
        (count, BySubject { series: engines_of(&series), places: engines_of(&places) })
    }
}
