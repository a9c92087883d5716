//! Numbering the distinct values of columns.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use ndarray::{Array2, ArrayView2};

use crate::run::{Run, zeroed};
use crate::{Result, require};

/// A row of codes for each column of `keys`, and the row in which each code first appears.
/// Codes count up in that order.
pub fn factorize(run: &Run, keys: ArrayView2<'_, u64>) -> Result<(Array2<u32>, Vec<Vec<usize>>)> {
    let (len, width) = keys.dim();
    require!((1..u32::MAX as usize).contains(&len), "a table must have 1 to {} rows", u32::MAX);
    run.reserve(4.0 * keys.len() as f64, "the table as codes", "use fewer rows or columns")?;
    let mut codes = zeroed(len * width)?;
    let firsts = run.map(codes.chunks_mut(len).enumerate(), |(column, codes)| {
        let mut known = HashMap::<u64, u32, BuildHasherDefault<Folded>>::default();
        let mut firsts = Vec::new();
        for (row, (code, &key)) in codes.iter_mut().zip(keys.column(column)).enumerate() {
            *code = match known.get(&key) {
                Some(&code) => code,
                None => {
                    run.check()?;
                    known.insert(key, firsts.len() as u32);
                    firsts.push(row);
                    firsts.len() as u32 - 1
                }
            };
        }
        Ok(firsts)
    })?;
    Ok((Array2::from_shape_vec((width, len), codes).expect("whole rows"), firsts))
}

/// One multiplication, whose halves are folded so that every bit of a key reaches every other.
#[derive(Default)]
struct Folded(u64);

impl Hasher for Folded {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, key: u64) {
        let product = u128::from(self.0 ^ key ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
