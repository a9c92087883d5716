//! How much search a table gets. It follows from the shape alone, never from the clock.

use super::Options;
use crate::fit::genetic::Plan;

/// The part of the search that a table, or a summary of it, is to take.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    /// From scratch, with restarts.
    Explore,
    /// From scratch, once, on one of several small summaries.
    Scout,
    /// From the best of smaller summaries, which could not tell them apart.
    Refine,
}

/// The plan for `clusters` centres among `rows` rows with `columns` that vary.
pub fn plan(
    options: &Options,
    stage: Stage,
    (rows, columns): (usize, usize),
    clusters: usize,
) -> Plan {
    let (n, d, k) = (rows as f64, columns as f64, clusters as f64);
    // Effort is counted in corrections, and weighed by a rough model of their cost in seconds.
    let correction = 1e-9 * (2500.0 + n * (4.0 + 0.2 * d + k * (0.2 + 0.012 * d)));
    // On a few hundred rows, even a lavish search is over in a moment.
    let lavishness = (1000.0 / n).powi(4).clamp(1.0, 6.0);
    // Many columns make each correction dear, and leave the optima less far apart.
    let most = if stage == Stage::Explore { 4000.0 * (16.0 / d).min(1.0) } else { 4000.0 };
    let (corrections, population, patience, fruitless_restarts) = match stage {
        Stage::Explore | Stage::Scout => (
            (4.0 / correction).min(most).max(600.0) + lavishness * (0.03 + 0.002 * k) / correction,
            12,
            40 + 4 * clusters,
            if stage == Stage::Scout { 0 } else { (1.0 + lavishness) as usize },
        ),
        Stage::Refine => ((1.5 / correction).clamp(200.0, 2000.0), 8, 30 + 3 * clusters, 0),
    };
    let population = options.population.unwrap_or(population);
    Plan {
        population,
        generations: options.generations.unwrap_or((corrections as usize / population).max(20)),
        patience: patience.max(2 * population),
        fruitless_restarts,
        time_limit: options.time_limit,
    }
}
