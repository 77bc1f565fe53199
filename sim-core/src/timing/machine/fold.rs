//! The PTX instructions that leave no operation of their own in machine code.
//!
//! Parameters and constants become operands, copies vanish in register allocation, offsets move into addresses, and
//! pairs such as a multiplication and an addition fuse. Whoever read a folded result reads what it was made from.

use ptx_frontend::ast::{RegId, Type};
use smallvec::SmallVec;

use super::form::{Class, Form};
use super::{Value, Values};
use crate::exec::Source;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Fate {
    #[default]
    Kept,
    Folded,
    /// It has taken in the instruction before it, and is this many operations of a class.
    Fused(Class, u8),
}

#[derive(Clone, Default)]
struct Register {
    /// Instructions, by their index in the function.
    writers: SmallVec<[u32; 1]>,
    readers: SmallVec<[u32; 2]>,
    /// What stands for it, if its one writer was folded.
    made_from: Option<Values>,
    /// The register that it was merged with.
    merged_into: Option<Value>,
}

/// One function's registers, and the fate of each of its instructions.
pub(super) struct Folding<'a> {
    forms: &'a [Form<'a>],
    registers: Vec<Register>,
    /// The basic block of each instruction.
    blocks: Vec<u32>,
    pub fates: Vec<Fate>,
}

fn registers_read<'a>(form: &Form<'a>) -> impl Iterator<Item = RegId> + use<'a> {
    let in_operand = |source: &Source| match *source {
        Source::Reg(reg) | Source::Address(Some(reg), _) => Some(reg),
        _ => None,
    };
    form.info.sources.iter().filter_map(in_operand).chain(form.info.guard)
}

impl<'a> Folding<'a> {
    /// Keeps every instruction.
    pub fn none(forms: &'a [Form<'a>]) -> Folding<'a> {
        let named = forms.iter().flat_map(|form| registers_read(form).chain(form.info.results.iter().copied()));
        let mut registers = vec![Register::default(); named.max().map_or(0, |reg| reg.0 as usize + 1)];
        let (mut blocks, mut block) = (Vec::new(), 0);
        for (form, index) in forms.iter().zip(0..) {
            registers_read(form).for_each(|reg| registers[reg.0 as usize].readers.push(index));
            form.info.results.iter().for_each(|reg| registers[reg.0 as usize].writers.push(index));
            block += u32::from(form.info.starts_basic_block);
            blocks.push(block);
        }
        Folding { forms, registers, blocks, fates: vec![Fate::Kept; forms.len()] }
    }

    pub fn new(forms: &'a [Form<'a>]) -> Folding<'a> {
        let mut folding = Folding::none(forms);
        for index in 0..forms.len() {
            folding.decide(index);
        }
        folding
    }

    pub fn values(&self) -> u32 {
        self.registers.len() as u32
    }

    fn name(&self, mut value: Value) -> Value {
        while let Some(other) = self.registers[value as usize].merged_into {
            value = other;
        }
        value
    }

    /// The values that an instruction waits for.
    pub fn reads(&self, index: usize) -> Values {
        let mut values = Values::new();
        for RegId(reg) in registers_read(&self.forms[index]) {
            for value in
                self.registers[reg as usize].made_from.as_deref().unwrap_or(&[reg]).iter().map(|&v| self.name(v))
            {
                if !values.contains(&value) {
                    values.push(value);
                }
            }
        }
        values
    }

    /// The values that an instruction makes, apart from those that nothing reads.
    pub fn writes(&self, index: usize) -> Values {
        let is_read = |reg: &&RegId| !self.registers[reg.0 as usize].readers.is_empty();
        self.forms[index].info.results.iter().filter(is_read).map(|reg| self.name(reg.0)).collect()
    }

    /// Whether an instruction's result guards another, directly or through logic.
    pub fn guards(&self, index: usize) -> bool {
        self.forms[index].opcode == "setp"
            && self.readers(index).iter().any(|&at| self.forms[at as usize].opcode != "selp")
    }

    fn decide(&mut self, index: usize) {
        let form = &self.forms[index];
        if form.info.guard.is_some() || form.has("cc") || form.info.reads_clock() {
            return;
        }
        let results = || form.info.results.iter().map(|reg| &self.registers[reg.0 as usize]);
        if results().any(|register| register.writers.len() > 1) {
            return self.merge_copy(index);
        }
        let reads = self.reads(index);
        if reads.len() <= 3 && (self.is_free(index) || self.fuse(index)) {
            self.fates[index] = Fate::Folded;
            for reg in &form.info.results {
                self.registers[reg.0 as usize].made_from = Some(reads.clone());
            }
        }
    }

    fn readers(&self, index: usize) -> &[u32] {
        self.forms[index].info.results.first().map_or(&[], |reg| &self.registers[reg.0 as usize].readers)
    }

    fn is_constant(&self, source: &Source) -> bool {
        match source {
            Source::Reg(reg) => {
                self.registers[reg.0 as usize].made_from.as_ref().is_some_and(|values| values.is_empty())
            }
            _ => true,
        }
    }

    /// Whether a division's reciprocal is at hand, from before its loop or from an earlier division.
    pub fn knows_reciprocal(&self, index: usize) -> bool {
        let form = &self.forms[index];
        let Some(&Source::Reg(divisor)) = form.info.sources.get(1) else { return false };
        let Register { writers, readers, .. } = &self.registers[divisor.0 as usize];
        let divides = |other: &Form| {
            matches!(other.opcode, "div" | "rem") && other.info.sources.get(1) == Some(&Source::Reg(divisor))
        };
        let earlier = readers[..readers.partition_point(|&at| (at as usize) < index)].iter().rev().take(16);
        matches!(writers[..], [writer] if form.info.in_loop && !self.forms[writer as usize].info.in_loop
            || earlier.into_iter().any(|&at| divides(&self.forms[at as usize])))
    }

    fn is_free(&self, index: usize) -> bool {
        let form = &self.forms[index];
        let all_readers =
            |test: &dyn Fn(&Form) -> bool| self.readers(index).iter().all(|&at| test(&self.forms[at as usize]));
        let result = form.info.results.first().copied();
        match form.opcode {
            "mov" => form.special().is_none_or(|name| name.starts_with("ntid") || name.starts_with("nctaid")),
            "cvta" => form.has("global"),
            // An operand can be a word of the parameters, but a pointer must be read into registers.
            "ld" if form.class(true) == Class::Constant && form.has("param") => !form.is_wide(),
            "ld" | "st" if form.has("param") => true,
            "ld" => form.has("const") && form.is_unindexed(),
            "cvt" if form.is_integer_conversion() && form.special().is_none() && !form.has("sat") => {
                let widens = form.result.bytes() > form.operand.bytes();
                !widens || !form.operand.is_signed() || all_readers(&|reader| matches!(reader.opcode, "shl" | "add"))
            }
            "neg" | "abs" if form.is_float() => all_readers(&|reader| reader.is_float() && !reader.is_store()),
            "neg" => all_readers(&|reader| reader.opcode == "add"),
            "not" | "and" | "or" | "xor" if form.operand == Type::Pred => true,
            "not" => all_readers(&is_logic),
            "add"
                if self.fates[index] == Fate::Kept
                    && form.info.sources.iter().any(|source| self.is_constant(source)) =>
            {
                all_readers(
                    &|reader| matches!(reader.info.sources.first(), Some(&Source::Address(base, _)) if base == result),
                )
            }
            _ => false,
        }
    }

    /// Has an instruction's readers take it in, if they all can.
    fn fuse(&mut self, index: usize) -> bool {
        let (form, readers) = (&self.forms[index], SmallVec::<[u32; 4]>::from(self.readers(index)));
        let by_constant = matches!(form.info.sources.get(1), Some(Source::Immediate(_)));
        // Scaling an index costs nothing however many addresses it goes into.
        let is_scaling = by_constant && (form.opcode == "shl" || form.opcode == "mul" && !form.is_float());
        let is_near = matches!(readers[..], [only] if self.blocks[only as usize] == self.blocks[index]);
        let fused = |&at: &u32| {
            let reader = &self.forms[at as usize];
            let adds =
                matches!(reader.opcode, "add" | "sub") && !reader.has("cc") && reader.is_float() == form.is_float();
            let halves = if reader.is_wide() { 2 } else { 1 };
            Some(match form.opcode {
                _ if self.fates[at as usize] != Fate::Kept || at as usize <= index => return None,
                "mul" if adds && form.is_float() && !form.has("rn") && !reader.has("rn") => {
                    Fate::Fused(if form.is_wide() { Class::Fp64Mad } else { Class::Fp32Mad }, 1)
                }
                _ if form.is_float() => return None,
                "mul" if adds && !form.is_wide() => Fate::Fused(Class::IntMad, 1),
                "shl" if adds && by_constant => Fate::Fused(Class::IntAdd, halves),
                "add" | "sub" if adds => Fate::Fused(Class::IntAdd, halves),
                _ if is_logic(form) && is_logic(reader) => Fate::Fused(Class::Simple, halves),
                "and" if reader.opcode == "setp" && reader.has_any(&["eq", "ne"]) => Fate::Fused(Class::Simple, halves),
                _ => return None,
            })
        };
        let may_fuse = self.fates[index] == Fate::Kept && !readers.is_empty() && (is_near || is_scaling);
        let Some(fates) = readers.iter().map(fused).collect::<Option<Vec<_>>>().filter(|_| may_fuse) else {
            return false;
        };
        readers.iter().zip(fates).for_each(|(&at, fate)| self.fates[at as usize] = fate);
        true
    }

    /// Drops a copy into a variable by giving its source the same register, unless both are alive at once.
    fn merge_copy(&mut self, index: usize) {
        let form = &self.forms[index];
        let ("mov", &[Source::Reg(from)], &[to]) = (form.opcode, &form.info.sources[..], &form.info.results[..]) else {
            return;
        };
        let source = &self.registers[from.0 as usize];
        let made_at = source.writers.iter().copied().rfind(|&at| (at as usize) < index).unwrap_or(0);
        let readers = &self.registers[to.0 as usize].readers;
        let overlaps =
            readers.get(readers.partition_point(|&at| at <= made_at)).is_some_and(|&at| (at as usize) < index);
        if source.made_from.is_none() && !overlaps {
            let (from, to) = (self.name(from.0), self.name(to.0));
            self.registers[from.max(to) as usize].merged_into = (from != to).then_some(from.min(to));
            self.fates[index] = Fate::Folded;
        }
    }
}

fn is_logic(form: &Form) -> bool {
    matches!(form.opcode, "and" | "or" | "xor") && form.operand != Type::Pred
}
