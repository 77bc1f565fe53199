//! Elementary functions as code for a kernel: the GPU's own instructions for `f32`, and series for `f64`.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2, TAU};

use crate::ptx::{Operand, Ptx, Reg};

#[derive(Clone, Copy)]
pub(super) struct Floats<'a> {
    pub p: &'a Ptx,
    pub is_double: bool,
}

/// The numerators and denominators of Wichura's algorithm AS 241 (Applied Statistics 37, 1988), constant terms first:
/// for the middle of the normal distribution, for its tail, and for its far tail.
#[rustfmt::skip]
const QUANTILE_RATIOS: [[[f64; 8]; 2]; 3] = [
    [
        [3.3871328727963665, 133.14166789178438, 1971.5909503065513, 13731.69376550946,
         45921.95393154987, 67265.7709270087, 33430.57558358813, 2509.0809287301227],
        [1.0, 42.31333070160091, 687.1870074920579, 5394.196021424751,
         21213.794301586597, 39307.89580009271, 28729.085735721943, 5226.495278852854],
    ],
    [
        [1.4234371107496835, 4.630337846156546, 5.769497221460691, 3.6478483247632045,
         1.2704582524523684, 0.2417807251774506, 0.022723844989269184, 0.0007745450142783414],
        [1.0, 2.053191626637759, 1.6763848301838038, 0.6897673349851,
         0.14810397642748008, 0.015198666563616457, 0.0005475938084995345, 1.0507500716444169e-09],
    ],
    [
        [6.657904643501103, 5.463784911164114, 1.7848265399172913, 0.29656057182850487,
         0.026532189526576124, 0.0012426609473880784, 2.7115555687434876e-05, 2.0103343992922881e-07],
        [1.0, 0.599832206555888, 0.1369298809227358, 0.014875361290850615,
         0.0007868691311456133, 1.8463183175100548e-05, 1.421511758316446e-07, 2.0442631033899397e-15],
    ],
];

fn factorial(n: i32) -> f64 {
    (1..=n).map(f64::from).product()
}

impl Floats<'_> {
    pub fn op(self, opcode: &str, sources: &[Operand]) -> Reg {
        self.p.op(&format!("{opcode}.{}", if self.is_double { "f64" } else { "f32" }), sources)
    }

    pub fn literal(self, value: f64) -> String {
        if self.is_double {
            format!("0d{:016x}", value.to_bits())
        } else {
            format!("0f{:08x}", (value as f32).to_bits())
        }
    }

    pub fn times(self, x: Reg, factor: f64) -> Reg {
        self.op("mul.rn", &[&x, &self.literal(factor)])
    }

    /// The sum of `coefficient(n) * x^n` over the first `terms` powers.
    fn series(self, x: Reg, terms: i32, coefficient: impl Fn(i32) -> f64) -> Reg {
        let last = self.op("mov", &[&self.literal(coefficient(terms - 1))]);
        (0..terms - 1).rev().fold(last, |sum, n| self.op("fma.rn", &[&sum, &x, &self.literal(coefficient(n))]))
    }

    /// Of a positive normal number.
    pub fn log(self, x: Reg) -> Reg {
        let p = self.p;
        if !self.is_double {
            return self.times(self.op("lg2.approx", &[&x]), LN_2);
        }
        // x = m * 2^e with m within a factor of sqrt(2) of 1, and log(m) = 2 atanh((m - 1) / (m + 1)).
        let exponent = p.op("shr.s64", &[&p.sub(x, (SQRT_2 / 2.0).to_bits()), &52]);
        let (m, one) = (p.sub(x, p.op("shl.b64", &[&exponent, &52])), self.literal(1.0));
        let ratio = self.op("div.rn", &[&self.op("sub.rn", &[&m, &one]), &self.op("add.rn", &[&m, &one])]);
        let series = self.series(self.op("mul.rn", &[&ratio, &ratio]), 12, |n| 2.0 / f64::from(2 * n + 1));
        self.op("fma.rn", &[&series, &ratio, &self.times(p.op("cvt.rn.f64.s64", &[&exponent]), LN_2)])
    }

    pub fn exp(self, x: Reg) -> Reg {
        /// What `LN_2` lacks of the true value.
        const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;
        let p = self.p;
        if !self.is_double {
            return self.op("ex2.approx", &[&self.times(x, LOG2_E)]);
        }
        let x = self.op("min", &[&self.op("max", &[&x, &self.literal(-1000.0)]), &self.literal(1000.0)]);
        let whole = p.op("cvt.rni.f64.f64", &[&self.times(x, LOG2_E)]);
        let rest = [LN_2, LN_2_REST]
            .into_iter()
            .fold(x, |rest, part| self.op("fma.rn", &[&whole, &self.literal(-part), &rest]));
        // Two factors reach the exponents that one could not hold.
        let exponent = p.op("cvt.rzi.s64.f64", &[&whole]);
        let half = p.op("shr.s64", &[&exponent, &1]);
        let factors = [half, p.sub(exponent, half)].map(|part| p.op("shl.b64", &[&p.add(part, 1023), &52]));
        factors.into_iter().fold(self.series(rest, 14, |n| factorial(n).recip()), |value, factor| {
            self.op("mul.rn", &[&value, &factor])
        })
    }

    /// How many deviations below the mean a share `tail` of the normal distribution ends, for shares up to a half.
    pub fn normal_depth(self, tail: Reg) -> Reg {
        let ratio = |range: usize, x: Reg| {
            let [above, below] = QUANTILE_RATIOS[range].map(|terms| self.series(x, 8, |n| terms[n as usize]));
            self.op("div.rn", &[&above, &below])
        };
        let minus = |x: Reg, term: f64| self.op("sub.rn", &[&x, &self.literal(term)]);
        let choose = |x: Reg, limit: f64, up_to: Reg, beyond: Reg| {
            let is_within = self.op("setp.le", &[&x, &self.literal(limit)]);
            self.op("selp", &[&up_to, &beyond, &is_within])
        };
        let rest = self.op("neg", &[&minus(tail, 0.5)]);
        let square = self.op("neg", &[&minus(self.op("mul.rn", &[&rest, &rest]), 0.180625)]);
        let root = self.op("sqrt.rn", &[&self.op("neg", &[&self.log(tail)])]);
        let outer = choose(root, 5.0, ratio(1, minus(root, 1.6)), ratio(2, minus(root, 5.0)));
        choose(rest, 0.425, self.op("mul.rn", &[&rest, &ratio(0, square)]), outer)
    }

    /// Of an angle in turns, from 0 to 1.
    pub fn sine_and_cosine(self, turns: Reg) -> [Reg; 2] {
        let p = self.p;
        if !self.is_double {
            let angle = self.times(turns, TAU);
            return ["sin.approx", "cos.approx"].map(|function| self.op(function, &[&angle]));
        }
        let quarters = p.op("cvt.rni.f64.f64", &[&self.times(turns, 4.0)]);
        let angle = self.times(self.op("fma.rn", &[&quarters, &self.literal(-0.25), &turns]), TAU);
        let minus_square = self.op("mul.rn", &[&angle, &self.op("neg", &[&angle])]);
        let sine = self.op("mul.rn", &[&angle, &self.series(minus_square, 9, |n| factorial(2 * n + 1).recip())]);
        let cosine = self.series(minus_square, 10, |n| factorial(2 * n).recip());
        // A cosine is the sine a quarter turn on.
        let quarters = p.op("cvt.rzi.s64.f64", &[&quarters]);
        [quarters, p.add(quarters, 1)].map(|quarters| {
            let has = |bit: i64| p.test(p.op("and.b64", &[&quarters, &bit]), "ne", 0);
            let value = p.select(has(1), cosine, sine);
            p.select(has(2), self.op("neg", &[&value]), value)
        })
    }
}
