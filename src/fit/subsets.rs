//! The genome of a search for a fixed number of items: their numbers, in order.

use rand::RngExt;
use rand::seq::{SliceRandom, index};

use crate::run::Random;

/// `count` of the first `total` numbers, drawn at random.
pub fn drawn(random: &mut Random, total: usize, count: usize) -> Vec<usize> {
    let mut members = index::sample(random, total, count).into_vec();
    members.sort_unstable();
    members
}

/// What both parents have, and a random share of what only one has. Then up to `mutations`
/// members give way to any of the first `total` numbers.
pub fn crossed(
    random: &mut Random,
    (base, donor): (&[usize], &[usize]),
    total: usize,
    mutations: usize,
) -> Vec<usize> {
    let (mut child, mut either): (Vec<usize>, Vec<usize>) =
        base.iter().partition(|member| donor.binary_search(member).is_ok());
    either.extend(without(donor, base));
    either.shuffle(random);
    child.extend(&either[..base.len() - child.len()]);
    for _ in 0..mutations {
        let (place, newcomer) = (random.random_range(0..base.len()), random.random_range(0..total));
        if !child.contains(&newcomer) {
            child[place] = newcomer;
        }
    }
    child.sort_unstable();
    child
}

/// The `items` that are not among the ordered `members`.
pub fn without<'a>(items: &'a [usize], members: &'a [usize]) -> impl Iterator<Item = usize> + 'a {
    items.iter().copied().filter(|item| members.binary_search(item).is_err())
}

/// The places of the `count` greatest `values`, in order. Of equal ones, the first count.
pub fn greatest(values: &[f64], count: usize) -> Vec<usize> {
    let mut places: Vec<usize> = (0..values.len()).collect();
    if count < values.len() {
        places.select_nth_unstable_by(count, |&a, &b| {
            values[b].total_cmp(&values[a]).then(a.cmp(&b))
        });
        places.truncate(count);
        places.sort_unstable();
    }
    places
}
