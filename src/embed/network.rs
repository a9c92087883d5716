//! A small dense network fitted by least squares: an autoencoder, or either half of one.

use std::ops::Range;

use fearless_simd::dispatch;
use ndarray::{Array1, Array2};

use crate::fit::descent::Descent;
use crate::fit::{Outcome, Stop};
use crate::numeric::Rows;
use crate::numeric::multiply::{Padded, Product};
use crate::run::{Run, blocks, zeroed};
use crate::{Result, require};

/// Rows that pass through the layers together.
const PIECE: usize = 96;
/// The penalty on squared weights, which keeps the fit smooth where there are no rows.
const DECAY: f64 = 1e-3;

/// A layer, whose parameters are a row of weights for each input and then a row of biases.
#[derive(Debug, Clone, Copy)]
pub struct Layer {
    /// The number of inputs.
    pub inputs: usize,
    /// The number of outputs.
    pub outputs: usize,
    /// Whether each output `x` becomes `x / √(1 + x²)`.
    pub squashed: bool,
}

impl Layer {
    fn len(&self) -> usize {
        (self.inputs + 1) * self.outputs
    }
}

/// Layers with their parameters laid out for products.
pub struct Network<'a> {
    layers: &'a [Layer],
    forward: Vec<Padded<f64>>,
    backward: Vec<Padded<f64>>,
}

impl<'a> Network<'a> {
    /// `parameters` holds those of each layer in turn.
    pub fn new(layers: &'a [Layer], mut parameters: &[f64]) -> Result<Self> {
        require!(
            !layers.is_empty()
                && layers.iter().all(|layer| layer.outputs > 0)
                && layers.windows(2).all(|pair| pair[0].outputs == pair[1].inputs)
                && layers.iter().map(Layer::len).sum::<usize>() == parameters.len(),
            "the layers do not suit each other"
        );
        let (mut forward, mut backward) = (Vec::new(), Vec::new());
        for layer in layers {
            let cell = |input, output| parameters[input * layer.outputs + output];
            forward.push(Padded::from_fn(layer.inputs + 1, layer.outputs, cell));
            backward.push(Padded::from_fn(layer.outputs, layer.inputs, |i, j| cell(j, i)));
            parameters = &parameters[layer.len()..];
        }
        Ok(Self { layers, forward, backward })
    }

    /// The last layer's outputs for each row.
    pub fn apply(&self, run: &Run, inputs: Rows<'_, f64>) -> Result<Array2<f64>> {
        require!(inputs.width() == self.layers[0].inputs, "the rows do not suit the network");
        inputs.require_usable(run)?;
        let width = self.outputs();
        let mut out = zeroed(inputs.len() * width)?;
        let fold = |values: &mut Vec<Padded<f64>>, (rows, out): (Range<usize>, &mut [f64])| {
            self.propagate(run, inputs.slice(rows), values);
            for (slot, out) in out.chunks_exact_mut(width).enumerate() {
                out.copy_from_slice(&values[self.layers.len()].row(slot)[..width]);
            }
            Ok(())
        };
        let tasks = blocks(inputs.len(), PIECE).zip(out.chunks_mut(PIECE * width));
        run.scan_with(tasks, || self.scratch(), fold, |()| {})?;
        Ok(Array2::from_shape_vec((inputs.len(), width), out).expect("whole rows"))
    }

    fn outputs(&self) -> usize {
        self.layers[self.layers.len() - 1].outputs
    }

    /// Room for the inputs of each layer and for the last one's outputs.
    fn scratch(&self) -> Vec<Padded<f64>> {
        let widths = self.layers.iter().map(|layer| layer.inputs).chain([self.outputs()]);
        widths.map(|width| Padded::new(PIECE, width + 1)).collect()
    }

    /// Each layer's inputs end with a 1, which its biases multiply.
    fn propagate(&self, run: &Run, inputs: Rows<'_, f64>, values: &mut [Padded<f64>]) {
        for (slot, row) in inputs.iter().enumerate() {
            values[0].row_mut(slot)[..row.len()].copy_from_slice(row);
        }
        for (index, layer) in self.layers.iter().enumerate() {
            let [before, after] = &mut values[index..index + 2] else { unreachable!() };
            (0..inputs.len()).for_each(|slot| before.row_mut(slot)[layer.inputs] = 1.0);
            after.row_mut(0).fill(0.0);
            let shape = (inputs.len(), layer.inputs + 1, layer.outputs);
            Product::new(before, (&self.forward[index], 0), shape).add_to(run.simd(), after);
            if layer.squashed {
                dispatch!(run.simd(), _ => squash(after.row_mut(0)));
            }
        }
    }

    /// The sum of squared errors, and half its gradient.
    fn errors(
        &self,
        run: &Run,
        (inputs, targets): (Rows<'_, f64>, Rows<'_, f64>),
        [values, errors]: &mut [Vec<Padded<f64>>; 2],
    ) -> (f64, Vec<f64>) {
        let depth = self.layers.len();
        let slopes = self.layers.iter().map(|layer| Padded::new(layer.inputs + 1, layer.outputs));
        let (mut sum, mut slopes): (f64, Vec<Padded<f64>>) = (0.0, slopes.collect());
        for rows in blocks(inputs.len(), PIECE) {
            self.propagate(run, inputs.slice(rows.clone()), values);
            for (slot, target) in targets.slice(rows.clone()).iter().enumerate() {
                let cells = errors[depth].row_mut(slot).iter_mut().zip(values[depth].row(slot));
                for ((error, value), target) in cells.zip(target) {
                    *error = value - target;
                    sum += *error * *error;
                }
            }
            for (index, layer) in self.layers.iter().enumerate().rev() {
                let [before, after] = &mut errors[index..index + 2] else { unreachable!() };
                if layer.squashed {
                    dispatch!(run.simd(), _ => unsquash(after.row_mut(0), values[index + 1].row(0)));
                }
                Product::new(
                    &values[index],
                    (after, 0),
                    (layer.inputs + 1, rows.len(), layer.outputs),
                )
                .left_transposed()
                .add_to(run.simd(), &mut slopes[index]);
                if index > 0 {
                    before.row_mut(0).fill(0.0);
                    let shape = (rows.len(), layer.outputs, layer.inputs);
                    Product::new(after, (&self.backward[index], 0), shape)
                        .add_to(run.simd(), before);
                }
            }
        }
        let mut gradient = Vec::new();
        for (layer, slopes) in self.layers.iter().zip(&slopes) {
            (0..=layer.inputs).for_each(|row| gradient.extend(&slopes.row(row)[..layer.outputs]));
        }
        (sum, gradient)
    }
}

#[inline(always)]
fn squash(values: &mut [f64]) {
    for value in values {
        *value /= (1.0 + *value * *value).sqrt();
    }
}

/// Multiplies each error by the slope of [`squash`] where it gave `values`.
#[inline(always)]
fn unsquash(errors: &mut [f64], values: &[f64]) {
    for (error, value) in errors.iter_mut().zip(values) {
        let rest = (1.0 - value * value).abs();
        *error *= rest * rest.sqrt();
    }
}

/// Improves `parameters` so that the network maps `inputs` to `targets`, whose columns should
/// vary by about 1. Returns the mean squared error with the penalty.
pub fn train(
    run: &Run,
    layers: &[Layer],
    parameters: &mut Array1<f64>,
    (inputs, targets): (Rows<'_, f64>, Rows<'_, f64>),
    stop: Stop,
) -> Result<(f64, Outcome)> {
    let loss = |parameters: &Array1<f64>| {
        let network = Network::new(layers, parameters.as_slice().expect("a plain vector"))?;
        require!(
            (inputs.width(), targets.width(), targets.len())
                == (layers[0].inputs, network.outputs(), inputs.len()),
            "the rows do not suit the network"
        );
        let (mut sum, mut gradient) = (DECAY * parameters.dot(parameters), parameters * DECAY);
        let fold = |scratch: &mut _, rows: Range<usize>| {
            Ok(network.errors(run, (inputs.slice(rows.clone()), targets.slice(rows)), scratch))
        };
        let scratch = || [network.scratch(), network.scratch()];
        run.scan_with(blocks(inputs.len(), 2 * PIECE), scratch, fold, |(more, slopes)| {
            sum += more;
            gradient += &Array1::from(slopes);
        })?;
        Ok((sum / inputs.len() as f64, gradient * (2.0 / inputs.len() as f64)))
    };
    let scales = Array1::from_elem(parameters.len(), 0.05);
    Descent { loss: &loss, scales, stop, negligible: 1e-3 }.minimise(run, parameters)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::every_simd_level;

    #[test]
    fn the_gradient_is_the_slope_of_the_error() {
        let layers = [(3, 9, true), (9, 1, false), (1, 8, true), (8, 3, false)]
            .map(|(inputs, outputs, squashed)| Layer { inputs, outputs, squashed });
        let waves = |len: usize| (0..len).map(|i| ((i * i) as f64).sin()).collect::<Vec<_>>();
        let (cells, parameters) = (waves(330), waves(layers.iter().map(Layer::len).sum()));
        for run in every_simd_level() {
            let at = |index: usize, shift| {
                let mut parameters = parameters.clone();
                parameters[index] += shift;
                let network = Network::new(&layers, &parameters).unwrap();
                let rows = Rows::new(&cells, 3);
                network.errors(&run, (rows, rows), &mut [network.scratch(), network.scratch()])
            };
            for (index, half) in at(0, 0.0).1.into_iter().enumerate() {
                assert!(((at(index, 1e-6).0 - at(index, -1e-6).0) / 4e-6 - half).abs() < 1e-5);
            }
        }
    }
}
