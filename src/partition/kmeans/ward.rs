//! Ward's cost: how much the sum of squares grows when two clusters, or a cluster and a row, join.

use fearless_simd::{dispatch, prelude::*};
use ndarray::Array2;

use crate::Result;
use crate::numeric::Rows;
use crate::numeric::simd::load;
use crate::numeric::totals::Totals;
use crate::run::Run;

const GROUP: usize = 8;

/// Weighted centres, laid out so that one point is compared with many at once.
pub struct Pool {
    width: usize,
    /// For each group of centres, each column.
    cells: Vec<[f64; GROUP]>,
    /// One over each weight: a join costs the squared distance over the sum of two of these.
    lightness: Vec<f64>,
    /// What each cluster's costs are multiplied by; infinite for one that is not there.
    reluctance: Vec<f64>,
}

impl Pool {
    /// Pools the clusters that have rows.
    pub fn new(totals: &Totals, mut reluctance: impl FnMut() -> f64) -> Self {
        let means = totals.means();
        let (len, width) = (means.nrows().next_multiple_of(GROUP), means.ncols());
        let mut pool = Self {
            width,
            cells: vec![[0.0; GROUP]; len / GROUP * width],
            lightness: vec![1.0; len],
            reluctance: vec![f64::INFINITY; len],
        };
        for (cluster, mean) in Rows::of(&means).iter().enumerate() {
            if totals.rows(cluster) > 0 {
                pool.place(cluster, mean, totals.weight(cluster));
                pool.reluctance[cluster] = reluctance();
            }
        }
        pool
    }

    /// Sets a cluster's centre and weight.
    pub fn place(&mut self, cluster: usize, centre: &[f64], weight: f64) {
        let columns = &mut self.cells[cluster / GROUP * self.width..];
        columns.iter_mut().zip(centre).for_each(|(column, &cell)| column[cluster % GROUP] = cell);
        self.lightness[cluster] = weight.recip();
    }

    /// A cluster's centre.
    pub fn centre(&self, cluster: usize) -> impl Iterator<Item = f64> {
        let columns = &self.cells[cluster / GROUP * self.width..][..self.width];
        columns.iter().map(move |column| column[cluster % GROUP])
    }

    /// The least cost at which `weight` at `point` joins a cluster other than `own`, and which.
    #[inline(always)]
    pub fn cheapest<S: Simd>(
        &mut self,
        simd: S,
        point: &[f64],
        weight: f64,
        own: usize,
    ) -> (f64, usize) {
        let own_reluctance = std::mem::replace(&mut self.reluctance[own], f64::INFINITY);
        let lanes = S::f64s::LEN;
        let mut least = S::f64s::splat(simd, f64::INFINITY);
        let mut cheapest = S::f64s::splat(simd, own as f64);
        let mut clusters = S::f64s::from_fn(simd, |lane| lane as f64);
        for (group, columns) in self.cells.chunks_exact(self.width).enumerate() {
            for part in 0..GROUP / lanes {
                let mut squares = S::f64s::splat(simd, 0.0);
                for (column, &cell) in columns.iter().zip(point) {
                    let gaps = load::<S, S::f64s>(simd, column, part * lanes) - cell;
                    squares = gaps.mul_add(gaps, squares);
                }
                let first = group * GROUP + part * lanes;
                let lightness = load::<S, S::f64s>(simd, &self.lightness, first) + weight.recip();
                let costs = squares * load::<S, S::f64s>(simd, &self.reluctance, first) / lightness;
                let lower = costs.simd_lt(least);
                (least, cheapest) = (lower.select(costs, least), lower.select(clusters, cheapest));
                clusters += lanes as f64;
            }
        }
        self.reluctance[own] = own_reluctance;
        let cost = least.reduce_min();
        (
            cost * own_reluctance,
            least.simd_eq(cost).select(cheapest, clusters).reduce_min() as usize,
        )
    }

    /// Joins the cheapest pair until at most `count` clusters remain, and returns their centres.
    pub fn merge_down_to(mut self, run: &Run, count: usize) -> Result<Array2<f64>> {
        let len = self.lightness.len();
        let mut left: Vec<usize> = (0..len).filter(|&i| self.reluctance[i].is_finite()).collect();
        let mut point = Vec::with_capacity(self.width);
        let mut partner_of = |pool: &mut Self, cluster: usize, as_of: usize| -> Result<_> {
            if pool.cells.len() > 4096 {
                run.check()?;
            }
            point.clear();
            point.extend(pool.centre(cluster));
            let weight = pool.lightness[cluster].recip();
            Ok((dispatch!(run.simd(), simd => pool.cheapest(simd, &point, weight, cluster)), as_of))
        };
        // A join makes no cluster cheaper to join than its parts were, so a cost that is out of
        // date is still a lower bound, and is looked up again only when its turn comes.
        let mut partners = vec![((0.0, 0), 0); len];
        for &cluster in &left {
            partners[cluster] = partner_of(&mut self, cluster, 0)?;
        }
        let (mut joins, mut changed_at) = (0, vec![0; len]);
        while left.len() > count.max(1) {
            let cost = |cluster: &&usize| partners[**cluster].0.0;
            let kept =
                *left.iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).expect("two are left");
            let ((_, other), as_of) = partners[kept];
            if other == kept {
                // No cost is finite, which only absurd weights bring about.
                left.truncate(count.max(1));
            } else if changed_at[other] <= as_of {
                let [a, b] = [kept, other].map(|cluster| self.lightness[cluster].recip());
                let cells = self.centre(kept).zip(self.centre(other));
                let joined: Vec<f64> = cells.map(|(x, y)| x + (y - x) * (b / (a + b))).collect();
                self.place(kept, &joined, a + b);
                self.reluctance[other] = f64::INFINITY;
                left.retain(|&cluster| cluster != other);
                joins += 1;
                (changed_at[kept], changed_at[other]) = (joins, joins);
            }
            partners[kept] = partner_of(&mut self, kept, joins)?;
        }
        let cells = left.iter().flat_map(|&cluster| self.centre(cluster)).collect();
        Ok(Array2::from_shape_vec((left.len(), self.width), cells).expect("whole rows"))
    }
}
