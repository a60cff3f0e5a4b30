//! The bytes of a frame that are still free.

use std::collections::BTreeMap;

/// The start and end of each gap. The last has no real end.
#[derive(Clone)]
pub struct Space(BTreeMap<u32, u32>);

impl Space {
    pub fn from(start: u32) -> Self {
        Self(BTreeMap::from([(start, u32::MAX)]))
    }

    /// Takes these bytes if they are all free.
    pub fn take(&mut self, offset: u32, size: u32) -> bool {
        let gap = self.0.range(..=offset).next_back();
        let Some((&start, &end)) = gap.filter(|&(_, &end)| offset + size <= end) else {
            return false;
        };
        self.0.remove(&start);
        self.0.extend(
            [(start, offset), (offset + size, end)].into_iter().filter(|(start, end)| start < end),
        );
        true
    }

    /// Takes whichever of these bytes are free.
    pub fn exclude(&mut self, offset: u32, size: u32) {
        let overlap = |(&start, &end): (&u32, &u32)| (start.max(offset), end.min(offset + size));
        let overlaps: Vec<_> =
            self.0.range(..offset + size).map(overlap).filter(|(start, end)| start < end).collect();
        for (start, end) in overlaps {
            self.take(start, end - start);
        }
    }

    /// Takes the lowest place that fits.
    pub fn take_first(&mut self, size: u32, align: u32) -> u32 {
        let fit = |(start, &end): (&u32, &u32)| {
            Some(start.next_multiple_of(align)).filter(|offset| offset + size <= end)
        };
        let offset = self.0.iter().find_map(fit).expect("the last gap has no end");
        self.take(offset, size);
        offset
    }
}
