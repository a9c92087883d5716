//! The genetic engine: rank selection, a nursery, elitism, and restarts on a stall.
//!
//! A [`Species`] supplies the genome and its operators. The engine keeps a population of adults,
//! and a nursery in which each child is corrected once a generation for as long as it shows
//! promise, so that a bold mutant is not judged against polished adults on the day it is born.

use std::time::Duration;

use rand::RngExt;

use super::is_lower;
use crate::Result;
use crate::run::{Random, Run, Stream};

/// Improvements smaller than this share of the cost do not put off a stall.
const PROGRESS: f64 = 1e-6;

/// How an individual is doing.
#[derive(Debug, Clone, Copy)]
pub struct Fitness {
    /// What the search minimises. Never negative.
    pub cost: f64,
    /// The lowest cost that further corrections can be hoped to reach.
    pub prospect: f64,
}

impl Fitness {
    /// That of an individual which no correction will improve.
    pub fn settled(cost: f64) -> Self {
        Self { cost, prospect: cost }
    }
}

/// A kind of genome, and its operators.
pub trait Species: Sync {
    /// A genome, with whatever is cached about it.
    type Individual: Send + Sync;

    /// A founder.
    fn found(&self, run: &Run, stream: Stream) -> Result<Self::Individual>;

    /// A child: `base`, with some genes of `donor` and perhaps a mutation.
    fn breed(
        &self,
        run: &Run,
        random: &mut Random,
        base: &Self::Individual,
        donor: &Self::Individual,
    ) -> Result<Self::Individual>;

    /// One step of local improvement. It is asked for only while `prospect` is below `cost`.
    fn correct(&self, _run: &Run, _individual: &mut Self::Individual) -> Result<()> {
        Ok(())
    }

    /// How `individual` is doing.
    fn fitness(&self, individual: &Self::Individual) -> Fitness;
}

/// How long and how widely to search.
#[derive(Debug, Clone, Copy)]
pub struct Plan {
    /// The number of adults, and of places in the nursery.
    pub population: usize,
    /// The most generations, over all restarts.
    pub generations: usize,
    /// The search has stalled after this many children without a new best.
    pub patience: usize,
    /// The search ends once this many restarts in a row have found nothing better.
    pub fruitless_restarts: usize,
    /// No generation starts once the run is this old.
    pub time_limit: Option<Duration>,
}

/// The best cost so far, and the mean cost of the population, after one generation.
pub type Generation = (f64, f64);

/// Searches, starting from `given` and new founders. Returns the best individuals, best first,
/// and the progress of the first founders and of each generation after them.
pub fn evolve<S: Species>(
    run: &Run,
    stream: Stream,
    species: &S,
    plan: &Plan,
    given: Vec<S::Individual>,
) -> Result<(Vec<S::Individual>, Vec<Generation>)> {
    let mut search = Search {
        run,
        stream,
        species,
        plan,
        generation: 0,
        best: f64::INFINITY,
        history: Vec::new(),
    };
    let (mut champions, mut given) = (Vec::new(), Some(given));
    let mut fruitless = 0;
    loop {
        let best_before = search.best;
        // A restart grows up apart, or the champions would take it over before it had a say.
        let mut adults = search.founders(given.take().unwrap_or_default())?;
        search.until_stalled(&mut adults)?;
        let found_again = champions.first().is_some_and(|c| search.are_clones(c, &adults[0]));
        if !champions.is_empty() && !found_again && !search.is_over() {
            adults.truncate(plan.population.div_ceil(2));
            champions.truncate(plan.population / 2);
            adults.append(&mut champions);
            search.until_stalled(&mut adults)?;
        }
        champions.append(&mut adults);
        search.rank(&mut champions);
        fruitless = if search.best < best_before * (1.0 - PROGRESS) { 0 } else { fruitless + 1 };
        if fruitless >= plan.fruitless_restarts || search.is_over() {
            return Ok((champions, search.history));
        }
    }
}

struct Search<'a, S> {
    run: &'a Run,
    stream: Stream,
    species: &'a S,
    plan: &'a Plan,
    generation: usize,
    best: f64,
    history: Vec<Generation>,
}

/// A child, and the place of its base parent among the adults.
struct Child<I> {
    individual: I,
    base: usize,
}

impl<S: Species> Search<'_, S> {
    fn cost(&self, individual: &S::Individual) -> f64 {
        self.species.fitness(individual).cost
    }

    fn is_improving(&self, individual: &S::Individual) -> bool {
        let Fitness { cost, prospect } = self.species.fitness(individual);
        prospect < cost
    }

    fn are_clones(&self, a: &S::Individual, b: &S::Individual) -> bool {
        let (a, b) = (self.cost(a), self.cost(b));
        !is_lower(a, b) && !is_lower(b, a)
    }

    fn is_over(&self) -> bool {
        self.generation >= self.plan.generations
            || self.plan.time_limit.is_some_and(|limit| self.run.elapsed() >= limit)
    }

    /// Sorts by cost, and keeps a population's worth of the best that differ.
    fn rank(&self, individuals: &mut Vec<S::Individual>) {
        individuals.sort_by(|a, b| self.cost(a).total_cmp(&self.cost(b)));
        individuals.dedup_by(|a, b| self.are_clones(a, b));
        individuals.truncate(self.plan.population);
    }

    fn founders(&mut self, mut adults: Vec<S::Individual>) -> Result<Vec<S::Individual>> {
        let stream = self.stream.branch(2 * self.generation);
        let (run, species, limit) = (self.run, self.species, self.plan.time_limit);
        let found = |place| {
            let late = place > 0 && limit.is_some_and(|limit| run.elapsed() >= limit);
            (!late).then(|| species.found(run, stream.branch(place))).transpose()
        };
        let places = adults.len()..self.plan.population;
        run.scan(places, found, |founder| adults.extend(founder))?;
        if self.history.is_empty() {
            self.record(&adults);
        }
        Ok(adults)
    }

    fn record(&mut self, adults: &[S::Individual]) {
        let costs = adults.iter().map(|adult| self.cost(adult));
        let (best, sum) = costs.fold((self.best, 0.0), |(best, sum), c| (best.min(c), sum + c));
        self.best = best;
        self.history.push((best, (sum / adults.len() as f64).max(best)));
    }

    fn until_stalled(&mut self, adults: &mut Vec<S::Individual>) -> Result<()> {
        let mut nursery: Vec<Option<Child<S::Individual>>> = Vec::new();
        nursery.resize_with(self.plan.population, || None);
        let (mut best, mut births) = (f64::INFINITY, 0);
        while births < self.plan.patience && !self.is_over() {
            let (run, species) = (self.run, self.species);
            let growing: Vec<_> = adults.iter_mut().filter(|a| self.is_improving(a)).collect();
            run.each(growing.into_iter(), |adult| species.correct(run, adult))?;

            births += nursery.iter().filter(|place| place.is_none()).count();
            self.raise(adults, &mut nursery)?;
            for place in &mut nursery {
                *place = place.take().and_then(|child| self.judge(child, adults));
            }
            let lowest = adults.iter().map(|adult| self.cost(adult)).fold(best, f64::min);
            if lowest < best * (1.0 - PROGRESS) {
                (best, births) = (lowest, 0);
            }
            self.generation += 1;
            self.record(adults);
            run.report(self.generation as f64 / (self.plan.generations + 1) as f64);
        }
        self.rank(adults);
        Ok(())
    }

    /// Corrects each child, and fills each empty place with a new one.
    fn raise(
        &self,
        adults: &[S::Individual],
        nursery: &mut [Option<Child<S::Individual>>],
    ) -> Result<()> {
        let mut ranking: Vec<usize> = (0..adults.len()).collect();
        ranking.sort_by(|&a, &b| self.cost(&adults[a]).total_cmp(&self.cost(&adults[b])));
        let (run, species) = (self.run, self.species);
        let stream = self.stream.branch(2 * self.generation + 1);
        run.each(nursery.iter_mut().enumerate(), |(index, place)| match place {
            Some(child) => species.correct(run, &mut child.individual),
            None => {
                let random = &mut stream.branch(index).random();
                let base = by_rank(random, adults.len());
                let donor = by_rank(random, (adults.len() - 1).max(1));
                let donor = (donor + usize::from(donor >= base)) % adults.len();
                let (base, donor) = (ranking[base], ranking[donor]);
                let individual = species.breed(run, random, &adults[base], &adults[donor])?;
                *place = Some(Child { individual, base });
                Ok(())
            }
        })
    }

    /// Lets a child take an adult's place, stay in the nursery, or go.
    ///
    /// It competes with its base parent alone, which it resembles, so that one good family cannot
    /// crowd out the others. An adult that is another's clone gives way to any grown child.
    fn judge(
        &self,
        child: Child<S::Individual>,
        adults: &mut [S::Individual],
    ) -> Option<Child<S::Individual>> {
        if adults.iter().any(|adult| self.are_clones(adult, &child.individual)) {
            return None;
        }
        let Fitness { cost, prospect } = self.species.fitness(&child.individual);
        let to_beat = self.cost(&adults[child.base]);
        let is_clone = |&a: &usize| adults[..a].iter().any(|b| self.are_clones(&adults[a], b));
        let place = if is_lower(cost, to_beat) {
            child.base
        } else if prospect < cost {
            return (prospect < to_beat).then_some(child);
        } else {
            (0..adults.len()).find(is_clone)?
        };
        adults[place] = child.individual;
        None
    }
}

/// A rank below `count`, with a chance that falls linearly from the best to the worst.
fn by_rank(random: &mut Random, count: usize) -> usize {
    random.random_range(0..count).min(random.random_range(0..count))
}
