//! The video instructions: scalar ones on a chosen byte, half or word, and SIMD ones on two halves or four bytes.
//!
//! They follow the PTX manual. GPUs since Volta emulate the scalar ones, and depart from it where an intermediate
//! result needs more than 32 bits, or is saturated into a part of a register.

use ptx_frontend::ast::{Instruction, Operand, Type};

use super::bits::count_limit;
use super::compare::Relation;
use super::integer::is_word;
use super::{Decoded, Modifiers, Scalar, Width, ones};

type Operation = Box<dyn Fn(i128, i128) -> i128 + Send + Sync>;

/// An operand's selector, such as `b0`, and whether a minus sign precedes it.
fn selector<'a>(instruction: &Instruction<'a>, index: usize) -> (&'a str, bool) {
    match instruction.operands.get(index) {
        Some(&Operand::Selected { selector, negated, .. }) => (selector, negated),
        _ => ("", false),
    }
}

/// The part of a register that a scalar video instruction reads or writes.
#[derive(Clone, Copy)]
struct Part {
    shift: u32,
    width: Width,
}

impl Part {
    fn of(instruction: &Instruction, index: usize, ty: Type) -> Result<Part, String> {
        let (bits, position) = match selector(instruction, index).0.as_bytes() {
            [] => (32, 0),
            [b'b', digit @ b'0'..=b'3'] => (8, digit - b'0'),
            [b'h', digit @ b'0'..=b'1'] => (16, digit - b'0'),
            _ => return Err(bad_selector(instruction, index)),
        };
        Ok(Part { shift: bits * u32::from(position), width: Width::new(bits, ty.is_signed()) })
    }

    fn read(self, register: u64) -> i128 {
        self.width.number(register >> self.shift)
    }

    fn merge(self, value: u64, register: u64) -> u64 {
        let mask = ones(self.width.bits) << self.shift;
        value << self.shift & mask | register & !mask
    }
}

fn bad_selector(instruction: &Instruction, index: usize) -> String {
    format!("it has no selector `.{}`", selector(instruction, index).0)
}

pub(super) fn decode(instruction: &Instruction, m: &mut Modifiers) -> Option<Decoded> {
    let name = instruction.opcode().strip_prefix('v')?;
    let (name, lanes) = match name.split_at_checked(name.len().checked_sub(1)?)? {
        (stem, "2") => (stem, 2),
        (stem, "4") => (stem, 4),
        _ => (name, 1),
    };
    let operation: Operation = match (name, lanes) {
        ("add", _) => Box::new(|a, b| a + b),
        ("sub", _) => Box::new(|a, b| a - b),
        ("absdiff", _) => Box::new(|a, b| (a - b).abs()),
        ("min", _) => Box::new(i128::min),
        ("max", _) => Box::new(i128::max),
        ("avrg", 2..) => Box::new(|a, b| (a + b + i128::from(a + b >= 0)) >> 1),
        ("shl" | "shr", 1) => {
            let (limit, left) = (count_limit(m), name == "shl");
            Box::new(move |a, b| if left { a << limit(b as u64) } else { a >> limit(b as u64) })
        }
        ("set", _) => match Relation::take(m) {
            Ok(relation) => Box::new(move |a, b| relation.holds(Some(a.cmp(&b))).into()),
            Err(refusal) => return Some(Err(refusal)),
        },
        ("mad", 1) => return Some(multiply_add(instruction, m)),
        _ => return None,
    };
    Some(types(m, name != "set").and_then(|types| match lanes {
        1 => scalar(instruction, m, types, operation),
        _ => simd(instruction, m, types, lanes, operation),
    }))
}

/// The types of the result and of the two sources.
fn types(m: &mut Modifiers, names_result: bool) -> Result<[Type; 3], String> {
    Ok([if names_result { m.ty(is_word)? } else { Type::U32 }, m.ty(is_word)?, m.ty(is_word)?])
}

fn scalar(instruction: &Instruction, m: &mut Modifiers, types: [Type; 3], operation: Operation) -> Decoded {
    let [d, a, b] = [0, 1, 2].map(|index| Part::of(instruction, index, types[index]));
    let (d, a, b) = (d?, a?, b?);
    let sat = m.flag("sat");
    let second = m.find(|word| match word {
        "add" => Some((|x, c| x + c) as fn(i128, i128) -> i128),
        "min" => Some(i128::min),
        "max" => Some(i128::max),
        _ => None,
    });
    let inputs = &[types[1], types[2], types[0]][..2 + usize::from(instruction.operands.len() > 3)];
    Ok(Scalar::new(types[0], inputs, move |[x, y, c, _]| {
        let exact = operation(a.read(x), b.read(y));
        let value = if sat { (d.width.saturate(exact) as i64).into() } else { exact };
        second.map_or_else(|| d.merge(value as u64, c), |second| second(value, (c as i64).into()) as u64)
    }))
}

fn multiply_add(instruction: &Instruction, m: &mut Modifiers) -> Decoded {
    let [result, a_type, b_type] = types(m, true)?;
    let (a, b) = (Part::of(instruction, 1, a_type)?, Part::of(instruction, 2, b_type)?);
    let [minus_a, minus_b, minus_c] = [1, 2, 3].map(|index| selector(instruction, index).1);
    let minus_product = minus_a != minus_b;
    let (sat, plus_one) = (m.flag("sat"), m.flag("po"));
    let shift = m.one_of(&["shr7", "shr15"]).map_or(0, |word| if word == "shr7" { 7 } else { 15 });
    let sum = Width::new(32, a_type.is_signed() || b_type.is_signed() || minus_product || minus_c);
    Ok(Scalar::new(result, &[a_type, b_type, Type::B32], move |[x, y, c, _]| {
        let (product, c) = (a.read(x) * b.read(y), sum.number(c));
        let total = if minus_product { -product } else { product } + if minus_c { -c } else { c };
        let total = (total + i128::from(plus_one)) >> shift;
        if sat { sum.saturate(total) } else { total as u64 }
    }))
}

/// The digits of a SIMD selector, from the last to the first.
fn digits(instruction: &Instruction, index: usize, lanes: u32) -> Result<Vec<u32>, String> {
    let (text, limit) = (selector(instruction, index).0, if index == 0 { lanes } else { 2 * lanes });
    let Some(digits) = text.get(1..) else {
        let first = if index == 2 { lanes } else { 0 };
        return Ok((first..first + lanes).collect());
    };
    let digits: Option<Vec<u32>> = digits.chars().rev().map(|digit| digit.to_digit(limit)).collect();
    digits.filter(|digits| index == 0 || digits.len() == lanes as usize).ok_or_else(|| bad_selector(instruction, index))
}

fn simd(instruction: &Instruction, m: &mut Modifiers, types: [Type; 3], lanes: u32, operation: Operation) -> Decoded {
    let [written, a_lanes, b_lanes] = [0, 1, 2].map(|index| digits(instruction, index, lanes));
    let (written, a_lanes, b_lanes) = (written?, a_lanes?, b_lanes?);
    let (sat, accumulates, bits) = (m.flag("sat"), m.flag("add"), 32 / lanes);
    let part = move |ty: Type, lane: u32| Part { shift: lane * bits, width: Width::new(bits, ty.is_signed()) };
    Ok(Scalar::new(types[0], &[Type::B32; 3], move |[a, b, c, _]| {
        written.iter().fold(c, |result, &lane| {
            let source = |ty: Type, lanes: &[u32]| part(ty, lanes[lane as usize]).read(b << 32 | a);
            let exact = operation(source(types[1], &a_lanes), source(types[2], &b_lanes));
            let place = part(types[0], lane);
            let value = if sat { place.width.saturate(exact) } else { exact as u64 };
            if accumulates { result.wrapping_add(value) } else { place.merge(value, result) }
        })
    }))
}
