//! GAFEAT: a genetic search for columns that go with the response and not with each other.
//!
//! The merit of a set is the sum of its columns' relevances, each discounted by how much it
//! repeats the more relevant ones.

use ndarray::Array2;
use rand::RngExt;

use super::Correlations;
use crate::fit::genetic::{Fitness, Plan, Species, evolve};
use crate::fit::{is_lower, subsets};
use crate::numeric::Rows;
use crate::run::{Random, Run, Stream};
use crate::{Result, require};

/// A column that correlates this much with a more relevant one is a copy, and adds nothing.
const COPY: f64 = 0.9;
/// Only this many of the most relevant columns compete, unless more are to be chosen.
const SHORTLIST: usize = 2000;

/// The best `count` columns, in order, and their merit.
pub fn select(
    run: &Run,
    table: &Correlations,
    relevance: &[f64],
    count: usize,
    plan: &Plan,
) -> Result<(Vec<usize>, f64)> {
    let width = table.width();
    require!((1..=width).contains(&count), "n_features={count}, but there are {width} feature(s)");
    let mut ranked = subsets::greatest(relevance, SHORTLIST.max(2 * count));
    // Rounded, so that of two exact copies the first leads on any CPU.
    ranked
        .sort_by_key(|&column| (table.spreads[column] == 0.0, (-1e12 * relevance[column]) as i64));
    let varying = ranked.iter().filter(|&&column| table.spreads[column] > 0.0).count();
    ranked.truncate(varying.max(count));
    run.reserve(24.0 * (ranked.len() as f64).powi(2), "the shortlist", "choose fewer columns")?;
    let species = Columns {
        relevance: ranked.iter().map(|&column| relevance[column]).collect(),
        novelty: table.among(run, &ranked)?.mapv_into(|r| (1.0 - r.abs() / COPY).max(0.0)),
        count,
    };
    let greedy = species.completed(run, Vec::new())?;
    let best = evolve(run, run.stream(), &species, plan, vec![greedy])?.0.swap_remove(0);
    let mut chosen: Vec<usize> = best.members.iter().map(|&member| ranked[member]).collect();
    chosen.sort_unstable();
    Ok((chosen, best.merit))
}

/// Columns are numbered from the most relevant down.
struct Columns {
    relevance: Vec<f64>,
    /// The share of a column's relevance that another leaves it.
    novelty: Array2<f64>,
    count: usize,
}

struct Choice {
    members: Vec<usize>,
    merit: f64,
}

impl Columns {
    /// What each of the ordered `members` adds to their merit.
    fn shares(&self, members: &[usize]) -> Vec<f64> {
        let share = |(place, &column): (usize, &usize)| {
            let novelty = self.novelty.row(column);
            members[..place].iter().fold(self.relevance[column], |left, &by| left * novelty[by])
        };
        members.iter().enumerate().map(share).collect()
    }

    /// Adds the column that raises the merit most, until there are enough.
    fn completed(&self, run: &Run, mut members: Vec<usize>) -> Result<Choice> {
        while members.len() < self.count {
            run.check()?;
            let (mut gains, mut losses) = (self.relevance.clone(), vec![0.0; self.relevance.len()]);
            for (&member, share) in members.iter().zip(self.shares(&members)) {
                let novelty = Rows::of(&self.novelty).row(member);
                gains[member..].iter_mut().zip(&novelty[member..]).for_each(|(g, n)| *g *= n);
                losses[..member].iter_mut().zip(novelty).for_each(|(l, n)| *l += share * (1.0 - n));
                losses[member] = f64::INFINITY;
            }
            let cost = |column: usize| 1.0 + losses[column] - gains[column];
            let open = (0..gains.len()).filter(|&column| losses[column].is_finite());
            let best = open.reduce(|a, b| if is_lower(cost(b), cost(a)) { b } else { a });
            let best = best.expect("there are at least `count` columns");
            members.insert(members.partition_point(|&member| member < best), best);
        }
        Ok(Choice { merit: self.shares(&members).iter().sum(), members })
    }
}

impl Species for Columns {
    type Individual = Choice;

    fn found(&self, run: &Run, stream: Stream) -> Result<Choice> {
        let by_chance = self.count.div_ceil(2).max(self.count.saturating_sub(20));
        self.completed(run, subsets::drawn(&mut stream.random(), self.relevance.len(), by_chance))
    }

    fn breed(
        &self,
        run: &Run,
        random: &mut Random,
        base: &Choice,
        donor: &Choice,
    ) -> Result<Choice> {
        let (parents, mutations) = ((&*base.members, &*donor.members), random.random_range(0..2));
        let mut members = subsets::crossed(random, parents, self.relevance.len(), mutations);
        for _ in 0..random.random_range(0..=self.count.min(3)) {
            members.remove(random.random_range(0..members.len()));
        }
        self.completed(run, members)
    }

    fn fitness(&self, choice: &Choice) -> Fitness {
        Fitness::settled(self.count as f64 - choice.merit)
    }
}
