//! Some of a table's rows, as a table of their own.

use std::ops::{Deref, Range};

use super::{Dissimilarity, Packed, Picks};
use crate::run::Run;

/// The dissimilarities among `members`, which are numbered by their position in that list.
pub struct Subset<'a, W = &'a dyn Dissimilarity> {
    /// The dissimilarities within the whole table: a reference or a box.
    pub whole: W,
    /// The chosen rows, in any order.
    pub members: &'a [u32],
}

/// Hands `work` the rows of the whole table that `picks` stand for.
fn in_whole<R>(members: &[u32], picks: Picks<'_>, work: impl FnOnce(Picks<'_>) -> R) -> R {
    match picks {
        Picks::Between(start, end) => work(members[start..end].into()),
        Picks::Listed(_) => {
            let rows: Vec<u32> = picks.iter().map(|pick| members[pick]).collect();
            work(rows[..].into())
        }
    }
}

impl<W: Deref<Target: Dissimilarity> + Sync> Dissimilarity for Subset<'_, W> {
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
        let packed =
            in_whole(self.members, targets, |targets| self.whole.deref().pack(run, targets));
        Box::new(PackedSubset { members: self.members, packed })
    }

    fn pairs(&self, run: &Run, pairs: &[(u32, u32)], out: &mut [f64]) {
        let member = |position: u32| self.members[position as usize];
        let pairs: Vec<_> = pairs.iter().map(|&(a, b)| (member(a), member(b))).collect();
        self.whole.pairs(run, &pairs, out);
    }
}

struct PackedSubset<'a> {
    members: &'a [u32],
    packed: Box<dyn Packed + 'a>,
}

impl Packed for PackedSubset<'_> {
    fn fill(&self, run: &Run, rows: Picks<'_>, span: Range<usize>, out: &mut [f64], stride: usize) {
        in_whole(self.members, rows, |rows| self.packed.fill(run, rows, span, out, stride));
    }
}
