//! Random streams that branch by name, so that no draw depends on which thread ran first.

use rand::{RngExt, SeedableRng};

/// The generator behind a [`Stream`]. Its output is the same on every platform.
pub type Random = rand::rngs::Xoshiro256PlusPlus;

/// A node in a tree of independent random sequences.
#[derive(Debug, Clone, Copy)]
pub struct Stream(u64);

impl Stream {
    pub(super) fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// The branch for one restart, generation or block.
    pub fn branch(self, index: usize) -> Self {
        let scrambled: u64 = Random::seed_from_u64(!self.0).random();
        Self(scrambled.wrapping_add(index as u64))
    }

    /// This node's own sequence.
    pub fn random(self) -> Random {
        Random::seed_from_u64(self.0)
    }
}
