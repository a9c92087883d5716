//! The best targets that one row has met so far.

/// Up to this length a list is kept in order. A longer one is cut back now and then.
const MOST_KEPT_IN_ORDER: usize = 48;

/// A distance above a target's number. The bits of non-negative floats order as the floats do.
type Entry = u128;

const NOBODY: Entry = entry(f64::INFINITY, u32::MAX);

#[inline(always)]
const fn entry(distance: f64, target: u32) -> Entry {
    (distance.to_bits() as u128) << 64 | target as u128
}

#[derive(Clone)]
pub struct Shortlist {
    k: usize,
    entries: Vec<Entry>,
    /// What a newcomer has to beat.
    last: Entry,
}

impl Shortlist {
    pub fn new(k: usize) -> Self {
        Self { k, entries: Vec::with_capacity(2 * k), last: NOBODY }
    }

    /// No target beyond this distance can get in.
    #[inline(always)]
    pub fn reach(&self) -> f64 {
        f64::from_bits((self.last >> 64) as u64)
    }

    #[inline(always)]
    pub fn would_take(&self, distance: f64, target: u32) -> bool {
        entry(distance, target) < self.last
    }

    #[inline(always)]
    pub fn offer(&mut self, distance: f64, target: u32) {
        let new = entry(distance, target);
        if new >= self.last {
            return;
        }
        if self.k > MOST_KEPT_IN_ORDER {
            self.entries.push(new);
            if self.entries.len() == if self.last == NOBODY { self.k } else { self.k + self.k / 2 }
            {
                self.cut_back();
            }
            return;
        }
        if self.entries.len() < self.k {
            self.entries.push(new);
        }
        let entries = &mut self.entries[..];
        let mut place = entries.len() - 1;
        while place > 0 && entries[place - 1] > new {
            entries[place] = entries[place - 1];
            place -= 1;
        }
        entries[place] = new;
        self.last = entries.get(self.k - 1).copied().unwrap_or(NOBODY);
    }

    #[inline(never)]
    fn cut_back(&mut self) {
        self.last = *self.entries.select_nth_unstable(self.k - 1).1;
        self.entries.truncate(self.k);
    }

    /// Writes the best `k` in order, and starts afresh.
    pub fn drain_into(&mut self, indices: &mut [u32], distances: &mut [f64]) {
        if self.k > MOST_KEPT_IN_ORDER {
            self.entries.sort_unstable();
        }
        for ((index, distance), &entry) in indices.iter_mut().zip(distances).zip(&self.entries) {
            (*index, *distance) = (entry as u32, f64::from_bits((entry >> 64) as u64));
        }
        self.entries.clear();
        self.last = NOBODY;
    }
}
