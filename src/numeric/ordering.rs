//! An order of rows that their content alone decides.

use super::simd::prefetch;
use super::{Real, Rows};
use crate::run::{Run, blocks, zeroed};
use crate::{Result, require};

/// The rows are dealt into this many ranges of places, which are sorted apart.
const PILES: usize = 64;

/// The numbers of the rows, sorted by each row's place along `direction`.
pub fn along<T: Real>(run: &Run, rows: Rows<'_, T>, direction: &[f64]) -> Result<Vec<usize>> {
    require!(direction.len() == rows.width(), "the direction does not suit the rows");
    let place = |row: usize| {
        let terms = rows.row(row).iter().zip(direction).map(|(cell, by)| cell.wide() * by);
        // With the other bits of negative floats flipped, all floats sort as integers do.
        let bits = (terms.sum::<f64>() + 0.0).to_bits() as i64;
        bits ^ ((bits >> 63) & i64::MAX)
    };
    let mut seen = Vec::from_iter((0..rows.len()).step_by(rows.len() / 4096 + 1).map(place));
    seen.sort_unstable();
    let borders = Vec::from_iter(seen.iter().step_by(seen.len() / PILES + 1).skip(1).copied());
    let dealt = run.map(blocks(rows.len(), 1 << 16), |block| {
        let room = 5 * block.len() / (4 * PILES);
        let mut piles: [Vec<_>; PILES] = std::array::from_fn(|_| Vec::with_capacity(room));
        for (place, row) in block.map(|row| (place(row), row)) {
            piles[borders.partition_point(|&border| border <= place)].push((place, row));
        }
        Ok(piles)
    })?;
    let mut order = zeroed(rows.len())?;
    let mut rest = &mut order[..];
    let tasks = (0..PILES).map(|pile| {
        let pieces = Vec::from_iter(dealt.iter().map(|piles| &piles[pile][..]));
        let len = pieces.iter().map(|piece| piece.len()).sum();
        (pieces, rest.split_off_mut(..len).expect("the piles add up"))
    });
    run.each(tasks, |(pieces, order)| {
        let mut pile = pieces.concat();
        pile.sort_unstable_by_key(|&(place, _)| place);
        order.iter_mut().zip(pile).for_each(|(slot, (_, row))| *slot = row);
        Ok(())
    })?;
    Ok(order)
}

/// The rows with these numbers, one after another.
pub fn gather<T: Real>(run: &Run, rows: Rows<'_, T>, picks: &[usize]) -> Result<Vec<T>> {
    require!(picks.iter().all(|&row| row < rows.len()), "there is no such row");
    let (width, len) = (rows.width(), ((1 << 19) / rows.width()).max(1));
    let mut cells = zeroed(picks.len() * width)?;
    run.each(cells.chunks_mut(len * width).zip(picks.chunks(len)), |(cells, picks)| {
        for (slot, out) in cells.chunks_exact_mut(width).enumerate() {
            if let Some(&later) = picks.get(slot + 16) {
                prefetch(rows.row(later));
            }
            out.copy_from_slice(rows.row(picks[slot]));
        }
        Ok(())
    })?;
    Ok(cells)
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::testing::run_on;

    #[test]
    fn every_row_comes_once_and_in_order() {
        for (len, distinct) in [(1, 1), (63, 63), (64, 5), (5000, 1), (150_000, 100_003)] {
            let cell = |(i, j): (usize, usize)| (i * (7919 + j) % distinct) as f64 - 20.0;
            let table = Array2::from_shape_fn((len, 2), cell);
            let (run, rows) = (run_on(2), Rows::of(&table));
            let mut order = along(&run, rows, &[1.0, -1.5]).unwrap();
            let sorted = gather(&run, rows, &order).unwrap();
            assert!(sorted.chunks(2).map(|row| row[0] - 1.5 * row[1]).is_sorted());
            order.sort_unstable();
            assert!(order.into_iter().eq(0..len));
        }
    }
}
