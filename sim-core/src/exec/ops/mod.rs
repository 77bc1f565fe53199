//! Operations that work lane by lane, each family with its decoder.

pub(super) mod arithmetic;
mod async_copy;
pub(super) mod atomic;
pub(super) mod exchange;
mod mbarrier;
pub(super) mod moves;
pub(super) mod transfer;

use ptx_frontend::ast::{Instruction, Operand, Space, Type};

use super::{Context, Decoded, FaultKind, Operands, Src, Trap, WarpOp, image, tensor};

/// Decodes an instruction of any family that runs as an extension.
pub(super) fn decode(instruction: &Instruction, operands: &mut Operands) -> Option<Decoded> {
    Some(match instruction.opcode() {
        "mbarrier" => mbarrier::decode(instruction, operands),
        "cp" => async_copy::decode(instruction, operands),
        "isspacep" | "activemask" | "createpolicy" => moves::decode_query(instruction, operands),
        "trap" | "brkpt" => Ok(Box::new(Fail(FaultKind::Trap, "the kernel executed a trap".to_owned()))),
        "nanosleep" => operands_of(instruction, 0)
            .and_then(|[time]| operands.src(time, Type::U32))
            .map(|time| Box::new(Sleep(time)) as Box<dyn WarpOp>),
        // Hints, and waits for what is always complete here.
        "prefetch" | "prefetchu" | "applypriority" | "discard" | "pmevent" | "griddepcontrol" | "setmaxnreg" => {
            Ok(Box::new(Nothing))
        }
        _ => return tensor::decode(instruction, operands).or_else(|| image::decode(instruction, operands)),
    })
}

pub(super) struct Nothing;

impl WarpOp for Nothing {
    fn execute(&self, _: &mut Context) -> Result<(), Trap> {
        Ok(())
    }
}

struct Sleep(Src);

impl WarpOp for Sleep {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        // The PTX manual limits a sleep to a millisecond.
        cx.port.sleep = u64::from(cx.get(self.0, cx.lanes.first()) as u32).min(1_000_000);
        Ok(())
    }
}

pub(super) struct Fail(pub FaultKind, pub String);

impl WarpOp for Fail {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        Err(Trap::new(self.0, cx.lanes.first(), &self.1))
    }
}

pub(super) fn has(instruction: &Instruction, modifier: &str) -> bool {
    instruction.modifiers().any(|word| word == modifier)
}

/// The last type among an instruction's modifiers.
pub(super) fn type_of(instruction: &Instruction) -> Result<Type, String> {
    instruction.modifiers().filter_map(Type::from_name).last().ok_or_else(|| "it has no type".to_owned())
}

/// The length that a modifier such as `v4` gives.
pub(super) fn vector_length(instruction: &Instruction) -> usize {
    let length = |word| [("v2", 2), ("v4", 4), ("v8", 8)].into_iter().find(|(name, _)| *name == word);
    instruction.modifiers().find_map(length).map_or(1, |(_, length)| length)
}

/// The first state space among an instruction's modifiers. With no cluster, its shared memory is the block's.
pub(super) fn space_of(instruction: &Instruction) -> Option<Space> {
    instruction.modifiers().find_map(|word| match word.split("::").next()? {
        "global" => Some(Space::Global),
        "shared" => Some(Space::Shared),
        "local" => Some(Space::Local),
        "const" => Some(Space::Const),
        "param" => Some(Space::Param),
        _ => None,
    })
}

/// The first `N` operands, of an instruction that has at most `optional` more.
pub(super) fn operands_of<'a, 'b, const N: usize>(
    instruction: &'a Instruction<'b>,
    optional: usize,
) -> Result<&'a [Operand<'b>; N], String> {
    let count = instruction.operands.len();
    let leading = instruction.operands.first_chunk().filter(|_| count <= N + optional);
    leading.ok_or_else(|| format!("it has {count} operands, and takes {N}"))
}
