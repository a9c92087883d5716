//! The linkages, and the Lance-Williams formulas that define them.

use std::str::FromStr;

use crate::Error;

/// What the dissimilarity of two clusters is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// That of their nearest rows.
    Single,
    /// That of their farthest rows.
    Complete,
    /// The mean over their pairs of rows.
    Average,
    /// The mean over the two parts that a cluster was made of, whatever their sizes.
    Weighted,
    /// The root of twice what merging them adds to the sum of squares.
    Ward,
    /// The distance between their means.
    Centroid,
    /// The distance between their centres, each halfway between those of its two parts.
    Median,
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Ok(match name {
            "single" => Self::Single,
            "complete" => Self::Complete,
            "average" => Self::Average,
            "weighted" => Self::Weighted,
            "ward" => Self::Ward,
            "centroid" => Self::Centroid,
            "median" => Self::Median,
            _ => return Err(Error::Invalid(format!("there is no linkage {name:?}"))),
        })
    }
}

impl Method {
    /// Whether a merged cluster is never nearer to a third than both its parts were. Any two
    /// clusters that are each other's nearest can then merge at once, and heights never fall.
    pub(super) fn is_reducible(self) -> bool {
        !matches!(self, Self::Centroid | Self::Median)
    }
}

/// Two clusters as they merge.
#[derive(Debug, Clone, Copy)]
pub(super) struct Union {
    pub sizes: [f64; 2],
    pub height: f64,
}

impl Union {
    /// The union's dissimilarity to a third cluster of `size` rows, from those of its parts.
    #[inline(always)]
    pub fn to_third(self, method: Method, [x, y]: [f64; 2], size: f64) -> f64 {
        let Self { sizes: [a, b], height } = self;
        let root = |square: f64| if square > 0.0 { square.sqrt() } else { 0.0 };
        match method {
            Method::Single => x.min(y),
            Method::Complete => x.max(y),
            Method::Average => (a * x + b * y) / (a + b),
            Method::Weighted => 0.5 * (x + y),
            Method::Ward => {
                let share = 1.0 / (a + b + size);
                let term = |count: f64, distance: f64| count * share * distance * distance;
                root(term(size + a, x) + term(size + b, y) - term(size, height))
            }
            Method::Centroid => {
                root((a * x * x + b * y * y - a * b * height * height / (a + b)) / (a + b))
            }
            Method::Median => root(0.5 * (x * x + y * y) - 0.25 * height * height),
        }
    }

    /// [`Self::to_third`] for many: `second` holds the second part's and receives the union's.
    #[inline(always)]
    pub fn to_thirds(self, method: Method, first: &[f64], second: &mut [f64], sizes: &[f64]) {
        // A loop for each method, so that each vectorises.
        macro_rules! loops {
            ($($name:ident)+) => {
                match method {$(
                    Method::$name => for ((y, &x), &size) in second.iter_mut().zip(first).zip(sizes) {
                        *y = self.to_third(Method::$name, [x, *y], size);
                    },
                )+}
            };
        }
        loops!(Single Complete Average Weighted Ward Centroid Median);
    }
}
