//! Comparisons, selections and the classification of floats.

use std::cmp::Ordering;

use ptx_frontend::ast::Type;

use super::bits::is_bits;
use super::float::{Format, Packed};
use super::integer::is_integer;
use super::{Decoded, Modifiers, Scalar, Width};

/// The outcomes for which a comparison holds: a bit each for less, equal, greater and unordered.
#[derive(Clone, Copy)]
pub(super) struct Relation(u8);

impl Relation {
    pub fn take(m: &mut Modifiers) -> Result<Relation, String> {
        m.require("comparison", |word| {
            Some(Relation(match word {
                "lt" | "lo" => 0b0001,
                "eq" => 0b0010,
                "le" | "ls" => 0b0011,
                "gt" | "hi" => 0b0100,
                "ne" => 0b0101,
                "ge" | "hs" => 0b0110,
                "num" => 0b0111,
                "nan" => 0b1000,
                "ltu" => 0b1001,
                "equ" => 0b1010,
                "leu" => 0b1011,
                "gtu" => 0b1100,
                "neu" => 0b1101,
                "geu" => 0b1110,
                _ => return None,
            }))
        })
    }

    #[inline(always)]
    pub fn holds(self, outcome: Option<Ordering>) -> bool {
        self.0 >> outcome.map_or(3, |ordering| ordering as i8 + 1) & 1 != 0
    }
}

/// How a test joins a further predicate: the truth table, indexed by twice the test plus the predicate.
#[derive(Clone, Copy)]
struct Combiner(u8);

impl Combiner {
    const NONE: Combiner = Combiner(0b1100);

    fn take(m: &mut Modifiers) -> Option<Combiner> {
        m.find(|word| match word {
            "and" => Some(Combiner(0b1000)),
            "or" => Some(Combiner(0b1110)),
            "xor" => Some(Combiner(0b0110)),
            _ => None,
        })
    }

    #[inline(always)]
    fn join(self, test: bool, predicate: u64) -> bool {
        self.0 >> (2 * u64::from(test) + predicate) & 1 != 0
    }
}

fn is_value(ty: Type) -> bool {
    is_bits(ty) || is_integer(ty) || Packed::of(ty).is_some()
}

pub(super) fn set(opcode: &str, m: &mut Modifiers) -> Decoded {
    let (relation, combiner, ftz) = (Relation::take(m)?, Combiner::take(m), m.flag("ftz"));
    let result = if opcode == "setp" { Type::Pred } else { m.ty(is_value)? };
    let ty = m.ty(is_value)?;
    let inputs = &[ty, ty, Type::Pred][..2 + usize::from(combiner.is_some())];
    let (combiner, packed, w) = (combiner.unwrap_or(Combiner::NONE), Packed::of(ty), Width::of(ty));
    let test = move |a: u64, b: u64| {
        relation.holds(match packed {
            Some(Packed { format, .. }) => {
                format.value(format.flush(a, ftz)).partial_cmp(&format.value(format.flush(b, ftz)))
            }
            None => Some(w.number(a).cmp(&w.number(b))),
        })
    };
    let truth = Packed::of(result).map_or(!0, |packed| packed.format.one());
    let as_value = move |holds: bool| if holds { truth } else { 0 };
    if !packed.is_some_and(|packed| packed.paired) {
        return Ok(Scalar::flagged(result, inputs, move |[a, b, c, _], _| {
            let holds = test(a, b);
            (as_value(combiner.join(holds, c)), combiner.join(!holds, c))
        }));
    }
    Ok(Scalar::flagged(result, inputs, move |[a, b, c, _], _| {
        let [low, high] = [0, 16].map(|shift| combiner.join(test(a >> shift & 0xffff, b >> shift & 0xffff), c));
        (as_value(low) & 0xffff | as_value(high) << 16, high)
    }))
}

pub(super) fn select(opcode: &str, m: &mut Modifiers) -> Decoded {
    let ty = m.ty(is_value)?;
    if opcode == "selp" {
        return Ok(Scalar::new(ty, &[ty, ty, Type::Pred], |[a, b, c, _]| if c != 0 { a } else { b }));
    }
    let (selector, ftz) = (m.ty(|ty| matches!(ty, Type::S32 | Type::F32))?, m.flag("ftz"));
    Ok(Scalar::new(ty, &[ty, ty, selector], move |[a, b, c, _]| {
        let first =
            if selector == Type::S32 { c as i64 >= 0 } else { Format::F32.value(Format::F32.flush(c, ftz)) >= 0.0 };
        if first { a } else { b }
    }))
}

pub(super) fn classify(m: &mut Modifiers) -> Decoded {
    let Packed { ty, format, .. } = Packed::take(m)?;
    // A bit each for zero, subnormal, normal, infinite and NaN. Zero counts as normal.
    let classes: u64 = m.require("class", |word| match word {
        "finite" => Some(0b00111),
        "infinite" => Some(0b01000),
        "number" => Some(0b01111),
        "notanumber" => Some(0b10000),
        "normal" => Some(0b00101),
        "subnormal" => Some(0b00010),
        _ => None,
    })?;
    let starts = [1, 1 << format.fraction_bits, format.infinity, format.infinity + 1];
    Ok(Scalar::new(Type::Pred, &[ty], move |[a, ..]| {
        classes >> starts.iter().filter(|&&start| format.magnitude(a) >= start).count()
    }))
}
