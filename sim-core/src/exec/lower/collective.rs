//! Lowers the instructions that lanes carry out together.

use ptx_frontend::ast::{Instruction, Type};

use super::control::control;
use super::{Operands, extension};
use crate::exec::barrier::BarrierMode;
use crate::exec::collective::{Collective, Kind};
use crate::exec::op::{Control, Op};
use crate::exec::ops::exchange::{Exchange, Reduction};
use crate::exec::ops::{has, type_of};
use crate::exec::{Dst, LaneMask, Src, WarpOp, converged};

const WHOLE_WARP: Option<Src> = Some(Src::Immediate(LaneMask::ALL.0 as u64));
const UNUSED: Src = Src::Immediate(0);

pub(super) fn lower(instruction: &Instruction, operands: &mut Operands) -> Result<Op, String> {
    let kind = kind(instruction).ok_or("this form is not implemented")?;
    let mut operation = Collective { kind, members: None, inputs: [UNUSED; 3], results: [Dst::Sink; 2] };
    let mut rest = &instruction.operands[..];
    let missing = "an operand is missing";
    if !matches!(kind, Kind::SyncWarp | Kind::Barrier(BarrierMode::Sync | BarrierMode::Arrive)) {
        operation.results = operands.pair(rest.split_off_first().ok_or(missing)?)?;
    }
    match kind {
        Kind::Barrier(mode) => {
            operation.members = WHOLE_WARP;
            if !matches!(mode, BarrierMode::Sync | BarrierMode::Arrive) {
                operation.inputs[2] = operands.src(rest.split_off_last().ok_or(missing)?, Type::Pred)?;
            }
        }
        _ if has(instruction, "sync") => {
            operation.members = Some(operands.src(rest.split_off_last().ok_or(missing)?, Type::B32)?)
        }
        _ => {}
    }
    let wanted = match instruction.opcode() {
        "shfl" => 3..=3,
        "vote" | "match" | "redux" => 1..=1,
        _ if matches!(kind, Kind::Barrier(_)) => 1..=2,
        _ => 0..=0,
    };
    if !wanted.contains(&rest.len()) {
        return Err("it does not have the operands that it takes".to_owned());
    }
    let ty = if instruction.opcode() == "vote" { Type::Pred } else { Type::B32 };
    for (input, operand) in operation.inputs.iter_mut().zip(rest) {
        *input = operands.src(operand, ty)?;
    }
    Ok(Op { handler: converged::handler_for(kind), ..control(operands, Control::Collective(operation)) })
}

/// An extension that waits for its whole warp.
pub(super) fn aligned(operands: &mut Operands, operation: Box<dyn WarpOp>) -> Op {
    let Op { index, .. } = extension(operands, operation);
    let operation =
        Collective { kind: Kind::Aligned(index), members: WHOLE_WARP, inputs: [UNUSED; 3], results: [Dst::Sink; 2] };
    Op { index, ..control(operands, Control::Collective(operation)) }
}

fn kind(instruction: &Instruction) -> Option<Kind> {
    let opcode = instruction.opcode();
    let ty = type_of(instruction).ok();
    let signed = ty == Some(Type::S32);
    instruction.modifiers().find_map(|word| {
        let exchange = match (opcode, word) {
            ("bar", "warp") => return Some(Kind::SyncWarp),
            ("bar" | "barrier", "sync") => return Some(Kind::Barrier(BarrierMode::Sync)),
            ("bar" | "barrier", "arrive") => return Some(Kind::Barrier(BarrierMode::Arrive)),
            ("bar" | "barrier", "popc") => return Some(Kind::Barrier(BarrierMode::Count)),
            ("bar" | "barrier", "and") => return Some(Kind::Barrier(BarrierMode::All)),
            ("bar" | "barrier", "or") => return Some(Kind::Barrier(BarrierMode::Any)),
            ("shfl", "up") => Exchange::ShuffleUp,
            ("shfl", "down") => Exchange::ShuffleDown,
            ("shfl", "bfly") => Exchange::ShuffleXor,
            ("shfl", "idx") => Exchange::ShuffleIndex,
            ("vote", "all") => Exchange::VoteAll,
            ("vote", "any") => Exchange::VoteAny,
            ("vote", "uni") => Exchange::VoteUniform,
            ("vote", "ballot") => Exchange::Ballot,
            ("match", "any") => Exchange::MatchAny,
            ("match", "all") => Exchange::MatchAll,
            ("elect", "sync") => Exchange::Elect,
            ("redux", _) if ty == Some(Type::F32) => return None,
            ("redux", "add") => Exchange::Reduce(Reduction::Add),
            ("redux", "and") => Exchange::Reduce(Reduction::And),
            ("redux", "or") => Exchange::Reduce(Reduction::Or),
            ("redux", "xor") => Exchange::Reduce(Reduction::Xor),
            ("redux", "min") => Exchange::Reduce(Reduction::Min { signed }),
            ("redux", "max") => Exchange::Reduce(Reduction::Max { signed }),
            _ => return None,
        };
        Some(Kind::Exchange(exchange))
    })
}
