//! From random words to uniform, normal and log-normal numbers.
//!
//! Pseudorandom normal ones come in pairs, by Box and Muller's method. Quasirandom ones invert the distribution.

use super::functions::Floats;
use crate::ptx::{Ptx, Reg};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Words,
    Uniform,
    Normal,
    LogNormal,
}

#[derive(Clone, Copy)]
pub(super) struct Distribution {
    pub shape: Shape,
    pub is_double: bool,
}

impl Distribution {
    pub fn name(self) -> String {
        format!("{:?}{}", self.shape, 8 * self.bytes())
    }

    pub fn bytes(self) -> i64 {
        if self.is_double { 8 } else { 4 }
    }

    /// How many numbers one sample gives.
    pub fn outputs(self) -> i64 {
        if matches!(self.shape, Shape::Words | Shape::Uniform) { 1 } else { 2 }
    }

    /// `moments` are the parameter words of the mean and the deviation.
    pub fn sample(self, p: &Ptx, draw: impl Fn() -> Reg, moments: [Reg; 2]) -> Vec<Reg> {
        let f = Floats { p, is_double: self.is_double };
        let uniform = || {
            if self.is_double {
                let [low, high] = [draw(), draw()].map(|word| p.op("cvt.u64.u32", &[&word]));
                middle(f, p.op("xor.b64", &[&low, &p.op("shl.b64", &[&high, &21])]), 53)
            } else {
                middle(f, p.op("cvt.u64.u32", &[&draw()]), 32)
            }
        };
        match self.shape {
            Shape::Words => vec![draw()],
            Shape::Uniform => vec![uniform()],
            Shape::Normal | Shape::LogNormal => {
                let radius = f.op("sqrt.rn", &[&f.times(f.log(uniform()), -2.0)]);
                let pair = f.sine_and_cosine(uniform()).map(|side| f.op("mul.rn", &[&side, &radius]));
                pair.map(|standard| self.scale(f, standard, moments)).into()
            }
        }
    }

    /// The number that a coordinate of a quasirandom point stands for. Its `bits` are the top ones of `fraction`.
    pub fn transform(self, p: &Ptx, fraction: Reg, bits: i32, moments: [Reg; 2]) -> Reg {
        let f = Floats { p, is_double: self.is_double };
        let kept = if self.is_double { bits.min(53) } else { 32 };
        let top = |fraction: Reg| p.op("shr.u64", &[&fraction, &(64 - kept)]);
        match self.shape {
            Shape::Words if self.is_double => fraction,
            Shape::Words => p.op("cvt.u32.u64", &[&top(fraction)]),
            // Here alone NVIDIA's takes the end of the step.
            Shape::Uniform if self.is_double && bits == 32 => {
                f.times(p.op("cvt.rn.f64.u64", &[&p.add(top(fraction), 1)]), 0.5f64.powi(32))
            }
            Shape::Uniform => middle(f, top(fraction), kept),
            Shape::Normal | Shape::LogNormal => {
                // The upper half is mirrored into the lower, where small shares keep their precision.
                let is_upper = p.test(fraction, "lt", 0);
                let lower = p.select(is_upper, p.op("not.b64", &[&fraction]), fraction);
                let depth = f.normal_depth(middle(f, top(lower), kept));
                self.scale(f, f.op("selp", &[&depth, &f.op("neg", &[&depth]), &is_upper]), moments)
            }
        }
    }

    /// Makes a normal or log-normal number of a standard normal one.
    fn scale(self, f: Floats, standard: Reg, moments: [Reg; 2]) -> Reg {
        let [mean, deviation] = moments.map(|word| if self.is_double { word } else { f.p.op("cvt.u32.u64", &[&word]) });
        let normal = f.op("fma.rn", &[&standard, &deviation, &mean]);
        if self.shape == Shape::Normal { normal } else { f.exp(normal) }
    }
}

/// In (0, 1]: the middle of step number `index` of `2^bits` equal ones, rounded.
fn middle(f: Floats, index: Reg, bits: i32) -> Reg {
    let steps = f.p.op(if f.is_double { "cvt.rn.f64.u64" } else { "cvt.rn.f32.u64" }, &[&index]);
    f.op("fma.rn", &[&steps, &f.literal(0.5f64.powi(bits)), &f.literal(0.5f64.powi(bits + 1))])
}
