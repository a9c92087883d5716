//! Some of a table's rows, as a table of their own.

use std::ops::Range;

use super::{Dissimilarity, Packed, Picks};
use crate::run::Run;

/// The dissimilarities among `members`, which are numbered by their position in that list.
pub struct Subset<'a> {
    /// The dissimilarities within the whole table.
    pub whole: &'a dyn Dissimilarity,
    /// The chosen rows, in any order.
    pub members: &'a [u32],
}

impl Subset<'_> {
    fn in_whole<R>(&self, picks: Picks<'_>, work: impl FnOnce(Picks<'_>) -> R) -> R {
        match picks {
            Picks::Between(start, end) => work(self.members[start..end].into()),
            Picks::Listed(_) => {
                let rows: Vec<u32> = picks.iter().map(|pick| self.members[pick]).collect();
                work(rows[..].into())
            }
        }
    }
}

impl Dissimilarity for Subset<'_> {
    fn len(&self) -> usize {
        self.members.len()
    }

    fn target_len(&self) -> usize {
        self.members.len()
    }

    fn cycles_per_pair(&self) -> usize {
        self.whole.cycles_per_pair()
    }

    fn pack(&self, run: &Run, targets: Picks<'_>) -> Box<dyn Packed + '_> {
        let packed = self.in_whole(targets, |targets| self.whole.pack(run, targets));
        Box::new(PackedSubset { subset: self, packed })
    }

    fn pairs(&self, run: &Run, pairs: &[(u32, u32)], out: &mut [f64]) {
        let member = |position: u32| self.members[position as usize];
        let pairs: Vec<_> = pairs.iter().map(|&(a, b)| (member(a), member(b))).collect();
        self.whole.pairs(run, &pairs, out);
    }
}

struct PackedSubset<'a> {
    subset: &'a Subset<'a>,
    packed: Box<dyn Packed + 'a>,
}

impl Packed for PackedSubset<'_> {
    fn fill(&self, run: &Run, rows: Picks<'_>, span: Range<usize>, out: &mut [f64], stride: usize) {
        self.subset.in_whole(rows, |rows| self.packed.fill(run, rows, span, out, stride));
    }
}
