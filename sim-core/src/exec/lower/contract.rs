//! Fuses multiplications into additions where a GPU's compiler does, so that results round as they do on a card.
//!
//! PTX allows this when neither has a rounding modifier. NVIDIA's compiler does it if every use of the product is such
//! an addition in the same basic block. Of two products it takes the one with fewer uses, or else the first.

use ptx_frontend::ast::{Body, Instruction, Operand, RegId};
use ptx_frontend::flow::{Flow, accesses};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::exec::ops::has;

const TYPES: [&str; 6] = ["f32", "f64", "f16", "f16x2", "bf16", "bf16x2"];

/// An addition whose operands in the body have become those of an `fma`. The multiplication stays, and still counts.
pub(super) struct Contracted<'a> {
    pub written: Instruction<'a>,
    pub mnemonic: String,
}

/// A product as one operand of an addition.
#[derive(Clone, Copy)]
struct Term {
    sum: usize,
    /// 1 or 2.
    operand: usize,
    product: usize,
    is_negated: bool,
}

/// The instructions that touch a register.
#[derive(Clone, Default)]
struct Register {
    writers: SmallVec<[u32; 1]>,
    readers: SmallVec<[u32; 2]>,
}

struct Function<'a> {
    body: &'a Body<'a>,
    registers: Vec<Register>,
    /// By instruction: its basic block in the PTX, and how many instructions up to it branch in machine code.
    blocks: Vec<[usize; 2]>,
}

/// Rewrites a body, and gives what it changed by the index of the instruction.
pub(super) fn contract<'a>(body: &mut Body<'a>, flow: &Flow) -> FxHashMap<usize, Contracted<'a>> {
    let is_product = |it: &Instruction| it.opcode() == "mul" && it.guard.is_none() && loose_type(it, &[]).is_some();
    let mut products = (0..body.instructions.len()).filter(|&index| is_product(&body.instructions[index])).peekable();
    if products.peek().is_none() {
        return FxHashMap::default();
    }
    let function = Function::new(body, flow);
    let fusable: Vec<_> = products.filter_map(|product| function.sums_of(product)).collect();
    let mut bids: Vec<_> = fusable.iter().flat_map(|sums| sums.iter().map(move |term| (term, sums))).collect();
    bids.sort_by_key(|(term, sums)| (term.sum, sums.len(), term.operand));
    let mut contracted = FxHashMap::default();
    let mut has_bid = vec![false; body.instructions.len()];
    for (term, sums) in bids {
        // A product that one of its sums must round is fused into none.
        if !std::mem::replace(&mut has_bid[term.product], true)
            && !sums.iter().any(|it| contracted.contains_key(&it.sum))
        {
            contracted.extend(sums.iter().map(|&term| (term.sum, rewrite(body, term))));
        }
    }
    contracted
}

fn rewrite<'a>(body: &mut Body<'a>, term: Term) -> Contracted<'a> {
    let sum = term.sum;
    let (written, factors) = (body.instructions[sum].clone(), body.instructions[term.product].operands[1..].to_vec());
    let [result, addend] = [0, 3 - term.operand].map(|operand| written.operands[operand].clone());
    body.instructions[sum].operands = [vec![result], factors, vec![addend]].concat();
    let (opcode, modifiers) = written.mnemonic.split_once('.').unwrap_or_default();
    let negates_product = term.is_negated != (opcode == "sub" && term.operand == 2);
    let negates_addend = opcode == "sub" && term.operand == 1;
    let signs =
        [(negates_product, ".negproduct"), (negates_addend, ".negaddend")].map(|(is, word)| if is { word } else { "" });
    Contracted { mnemonic: format!("fma.rn{}.{modifiers}", signs.concat()), written }
}

/// The type of a binary instruction that leaves its rounding open, and whether it flushes.
fn loose_type<'a>(instruction: &Instruction<'a>, allowed: &[&str]) -> Option<(&'a str, bool)> {
    let mut words = instruction.modifiers().filter(|word| *word != "ftz" && !allowed.contains(word));
    let ty =
        words.next().filter(|ty| TYPES.contains(ty) && words.next().is_none() && instruction.operands.len() == 3)?;
    Some((ty, has(instruction, "ftz")))
}

/// Whether its machine code has a branch, to a slow path or a subroutine.
fn branches(instruction: &Instruction) -> bool {
    let has_any = |words: &[&str]| words.iter().any(|word| has(instruction, word));
    match instruction.opcode() {
        "div" | "rem" | "rcp" | "sqrt" => has_any(&["rn", "rz", "rm", "rp", "u64", "s64"]),
        opcode => opcode == "call",
    }
}

impl<'a> Function<'a> {
    fn new(body: &'a Body<'a>, flow: &Flow) -> Function<'a> {
        let (mut registers, mut blocks, mut hidden) = (vec![Register::default(); body.registers.len()], Vec::new(), 0);
        for (block, range) in flow.blocks().iter().map(|block| block.instructions.clone()).enumerate() {
            for index in range {
                let found = accesses(&body.instructions[index]);
                found.reads.iter().for_each(|reg| registers[reg.0 as usize].readers.push(index as u32));
                found.writes.iter().for_each(|reg| registers[reg.0 as usize].writers.push(index as u32));
                hidden += usize::from(branches(&body.instructions[index]));
                blocks.push([block, hidden]);
            }
        }
        Function { body, registers, blocks }
    }

    /// The register that an instruction alone writes, and that only instructions read.
    fn result_of(&self, index: usize) -> Option<RegId> {
        let &Operand::Reg(reg) = self.body.instructions[index].operands.first()? else { return None };
        let is_own = self.registers[reg.0 as usize].writers.len() == 1 && self.body.instructions[index].guard.is_none();
        (is_own && !self.body.return_registers.contains(&Some(reg))).then_some(reg)
    }

    fn factors_last(&self, product: usize, until: usize) -> bool {
        accesses(&self.body.instructions[product]).reads.iter().all(|reg| {
            let writers = &self.registers[reg.0 as usize].writers;
            writers.get(writers.partition_point(|&at| (at as usize) < product)).is_none_or(|&at| at as usize >= until)
        })
    }

    /// The additions that a product goes into, directly or through moves and negations, unless it has other uses.
    fn sums_of(&self, product: usize) -> Option<Vec<Term>> {
        let (ty, mut sums) = (loose_type(&self.body.instructions[product], &[])?, Vec::new());
        // A multiplication by a constant is moved down to its use.
        let sinks = self.body.instructions[product].operands.iter().any(|it| !matches!(it, Operand::Reg(_)));
        let place = |index: usize| &self.blocks[index][..if sinks { 1 } else { 2 }];
        let mut pending = vec![(product, false)];
        while let Some((maker, is_negated)) = pending.pop() {
            let reg = self.result_of(maker)?;
            for index in self.registers[reg.0 as usize].readers.iter().map(|&index| index as usize) {
                let (reader, value) = (&self.body.instructions[index], Operand::Reg(reg));
                (index > maker && place(index) == place(product)).then_some(())?;
                match (reader.opcode(), &reader.operands[..]) {
                    ("mov", [_, source]) if *source == value => pending.push((index, is_negated)),
                    ("neg", _) if has(reader, ty.0) => pending.push((index, !is_negated)),
                    ("add" | "sub", [_, a, b]) if a != b && loose_type(reader, &["sat"]) == Some(ty) => {
                        let operand = if *a == value { 1 } else { 2 };
                        sums.push(Term { sum: index, operand, product, is_negated });
                    }
                    _ => return None,
                }
            }
        }
        sums.iter().all(|term| self.factors_last(product, term.sum)).then_some(sums)
    }
}
