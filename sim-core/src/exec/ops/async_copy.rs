//! `cp.async`. A copy takes effect when it is issued, which is one of the orders that PTX allows, so waits do nothing.

use ptx_frontend::ast::{Instruction, Operand, Space, Type};

use super::{Nothing, has, mbarrier, operands_of, space_of};
use crate::exec::{Address, Context, Decoded, FaultKind, Operands, Src, Trap, WarpOp};

/// The size and alignment of the pieces of a bulk copy, and the largest plain copy.
const CHUNK: usize = 16;

struct Copy {
    to: Address,
    from: Address,
    bytes: usize,
    /// How many bytes to read, or a predicate that says to read none. The rest become zero.
    source_bytes: Src,
}

struct BulkCopy {
    to: (Space, Address),
    from: (Space, Address),
    bytes: Src,
    barrier: Option<Address>,
}

struct Arrive(Option<Space>, Address);

pub(super) fn decode(instruction: &Instruction, operands: &mut Operands) -> Decoded {
    let is = |modifier| has(instruction, modifier);
    if is("tensor") || is("reduce") || instruction.mnemonic.contains("multicast") || is("cp_mask") {
        return Err("bulk tensor, reducing, masked and multicast copies are not implemented".to_owned());
    }
    if is("commit_group") || is("wait_group") || is("wait_all") || is("prefetch") {
        return Ok(Box::new(Nothing));
    }
    if is("arrive") {
        // Without `.noinc` the count goes up and then down again.
        let ([barrier], space) = (operands_of(instruction, 0)?, space_of(instruction));
        return Ok(if is("noinc") {
            Box::new(Arrive(space, operands.address(barrier, space)?))
        } else {
            Box::new(Nothing)
        });
    }
    let [to, from, size] = operands_of(instruction, 2)?;
    if is("bulk") {
        let to_space = space_of(instruction).ok_or("it names no state space")?;
        let from_space = if to_space == Space::Shared && is("global") { Space::Global } else { Space::Shared };
        let barrier = instruction.operands.get(3).filter(|_| to_space == Space::Shared);
        return Ok(Box::new(BulkCopy {
            to: (to_space, operands.address(to, Some(to_space))?),
            from: (from_space, operands.address(from, Some(from_space))?),
            bytes: operands.src(size, Type::U32)?,
            barrier: barrier.map(|barrier| operands.address(barrier, Some(Space::Shared))).transpose()?,
        }));
    }
    let &Operand::Int(bytes @ (4 | 8 | 16)) = size else { return Err("it copies 4, 8 or 16 bytes".to_owned()) };
    let has_source_bytes = instruction.operands.len() == 4 + usize::from(is("L2::cache_hint"));
    Ok(Box::new(Copy {
        to: operands.address(to, Some(Space::Shared))?,
        from: operands.address(from, Some(Space::Global))?,
        bytes: bytes as usize,
        source_bytes: operands.src(if has_source_bytes { &instruction.operands[3] } else { size }, Type::U32)?,
    }))
}

impl WarpOp for Copy {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        for lane in cx.lanes {
            let (to, from) = (cx.address(&self.to, lane), cx.address(&self.from, lane));
            let wanted = match (self.source_bytes, cx.get(self.source_bytes, lane) as usize) {
                (Src::Pred(_), ignore) => self.bytes * (1 - ignore),
                (_, wanted) => wanted.min(self.bytes),
            };
            let mut buffer = [0; CHUNK];
            if wanted > 0 {
                cx.check_alignment(lane, from, self.bytes)?;
                cx.read(Some(Space::Global), lane, from, &mut buffer[..wanted])?;
            }
            cx.check_alignment(lane, to, self.bytes)?;
            cx.write(Some(Space::Shared), lane, to, &buffer[..self.bytes])?;
        }
        Ok(())
    }
}

impl WarpOp for BulkCopy {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        for lane in cx.lanes {
            let (to, from, bytes) =
                (cx.address(&self.to.1, lane), cx.address(&self.from.1, lane), cx.get(self.bytes, lane));
            if !bytes.is_multiple_of(CHUNK as u64) {
                let detail = format!("a bulk copy of {bytes} bytes, which is no multiple of {CHUNK}");
                return Err(Trap::new(FaultKind::IllegalInstruction, lane, detail));
            }
            cx.check_alignment(lane, to, CHUNK)?;
            cx.check_alignment(lane, from, CHUNK)?;
            for offset in (0..bytes).step_by(CHUNK) {
                let mut buffer = [0; CHUNK];
                cx.read(Some(self.from.0), lane, from.wrapping_add(offset), &mut buffer)?;
                cx.write(Some(self.to.0), lane, to.wrapping_add(offset), &buffer)?;
            }
        }
        // After all reads, so that a copy which must run again has not been counted.
        let Some(barrier) = &self.barrier else { return Ok(()) };
        for lane in cx.lanes {
            let bytes = cx.get(self.bytes, lane) as i64;
            mbarrier::update(cx, Some(Space::Shared), lane, barrier, |state| Some(state.count(0, -bytes)))?;
        }
        Ok(())
    }
}

impl WarpOp for Arrive {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        for lane in cx.lanes {
            mbarrier::update(cx, self.0, lane, &self.1, |state| Some(state.count(1, 0)))?;
        }
        Ok(())
    }
}
