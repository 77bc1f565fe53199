//! Which registers an instruction reads and writes.

use smallvec::SmallVec;

use crate::ast::{Instruction, Operand, RegId};

type Registers = SmallVec<[RegId; 4]>;

/// The registers of one instruction, in the order of its text. A register may appear more than once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Accesses {
    /// The guard comes first.
    pub reads: Registers,
    pub writes: Registers,
}

pub fn accesses(instruction: &Instruction) -> Accesses {
    let mut found = Accesses::default();
    found.reads.extend(instruction.guard.map(|guard| guard.predicate));
    for (position, operand) in instruction.operands.iter().enumerate() {
        let is_result = position == 0 && has_result(instruction);
        collect(operand, if is_result { &mut found.writes } else { &mut found.reads });
    }
    found
}

fn has_result(instruction: &Instruction) -> bool {
    match instruction.opcode() {
        "bar" | "barrier" => instruction.modifiers().any(|modifier| modifier == "red"),
        "brx" | "nanosleep" | "pmevent" | "stackrestore" => false,
        _ => !matches!(instruction.operands.first(), Some(Operand::Address(..) | Operand::Image(_))),
    }
}

fn collect(operand: &Operand, into: &mut Registers) {
    match operand {
        Operand::Reg(reg) | Operand::Not(reg) | Operand::Selected { reg, .. } => into.push(*reg),
        Operand::Address(base, _) => collect(base, into),
        Operand::Image(parts) | Operand::Vector(parts) | Operand::List(parts) => {
            parts.iter().for_each(|part| collect(part, into));
        }
        Operand::Pair(pair) => pair.iter().for_each(|part| collect(part, into)),
        _ => {}
    }
}
