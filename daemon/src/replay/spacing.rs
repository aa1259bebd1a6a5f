//! Finds how far apart a series' samples usually are, so that the step can follow the data.

use sigtag_proto::Millis;

use super::spool::ItemBuffer;

/// In seconds. Each divides a day, so that "the same time yesterday" is a step too.
const STEPS: [i64; 31] = [
    1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 45, 60, 90, 120, 180, 240, 300, 360, 600, 720, 900, 1200, 1800, 3600, 7200,
    10_800, 14_400, 21_600, 43_200, 86_400,
];

#[derive(Default)]
pub struct Spacing {
    /// How many gaps between neighbouring samples each step is the shortest to span.
    gaps: [u64; STEPS.len()],
}

impl Spacing {
    /// `run` is sorted by time, and its samples belong to series numbered below `series_count`.
    pub fn measure(&mut self, run: &ItemBuffer, series_count: usize) {
        let mut previous: Vec<Option<Millis>> = vec![None; series_count];
        // Most gaps are the same as the one before.
        let (mut last_gap, mut index) = (0, 0);
        for sample in run.items.iter().filter(|item| item.is_sample()) {
            if let Some(before) =
                previous[sample.subject as usize].replace(sample.at).filter(|before| *before < sample.at)
            {
                if sample.at - before != last_gap {
                    last_gap = sample.at - before;
                    // A tenth is allowed for jitter.
                    index = STEPS.partition_point(|step| step * 1100 < last_gap);
                }
                self.gaps[index.min(STEPS.len() - 1)] += 1;
            }
        }
    }

    /// The step that spans the median gap.
    pub fn usual_seconds(&self) -> Option<i64> {
        let (total, mut passed) = (self.gaps.iter().sum::<u64>(), 0);
        let median = self.gaps.iter().position(|count| {
            passed += count;
            passed > 0 && passed * 2 >= total
        });
        median.map(|index| STEPS[index])
    }
}

#[cfg(test)]
mod tests {
    use super::super::spool::Content;
    use super::*;

    fn usual(times: &[Millis]) -> Option<i64> {
        let (mut run, mut spacing) = (ItemBuffer::default(), Spacing::default());
        for &at in times {
            run.push(at, 0, Content::Sample(1.0));
            run.push(at + 400, 1, Content::Sample(1.0));
        }
        run.sort();
        spacing.measure(&run, 2);
        spacing.usual_seconds()
    }

    #[test]
    fn jitter_repeats_holes_and_other_series_do_not_move_the_step() {
        assert_eq!(usual(&[0, 0, 61_000, 119_500, 180_200, 3_600_000]), Some(60));
        assert_eq!(usual(&[0, 7000, 14_000]), Some(10));
        assert_eq!(usual(&[0, 100, 200]), Some(1));
        assert_eq!(usual(&[0]), None);
    }
}
