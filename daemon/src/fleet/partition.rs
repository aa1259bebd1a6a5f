//! Which journal partition holds a cluster.

/// The partition that Kafka's Java client would choose for this key. librdkafka can do the same, but only with the
/// topic's present partition count, and a cluster must not move when somebody adds partitions.
pub fn partition_of(cluster: &str, partitions: usize) -> usize {
    const MULTIPLIER: u32 = 0x5bd1_e995;
    let (words, tail) = cluster.as_bytes().as_chunks();
    let mut hash = 0x9747_b28c ^ cluster.len() as u32;
    for &word in words {
        let word = u32::from_le_bytes(word).wrapping_mul(MULTIPLIER);
        hash = hash.wrapping_mul(MULTIPLIER) ^ (word ^ (word >> 24)).wrapping_mul(MULTIPLIER);
    }
    if !tail.is_empty() {
        hash = (hash ^ tail.iter().rev().fold(0, |word, &byte| (word << 8) | u32::from(byte))).wrapping_mul(MULTIPLIER);
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(MULTIPLIER);
    ((hash ^ (hash >> 15)) & 0x7fff_ffff) as usize % partitions
}
