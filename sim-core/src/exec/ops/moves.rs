//! Moves that pack, unpack or offset values, and small queries about addresses and lanes.

use ptx_frontend::ast::{Instruction, Space, Type};

use super::{operands_of, space_of};
use crate::exec::context::split_generic;
use crate::exec::scalar::ones;
use crate::exec::{Context, Decoded, Dst, Operands, Src, Trap, WarpOp};

/// The most pieces that a `mov` has on either side.
pub(in crate::exec) const MOST_PIECES: usize = 4;

/// Joins its sources into a value of `bits` and cuts that into its results. Either side may have a single piece.
pub(in crate::exec) struct Repack {
    pub bits: u32,
    pub sources: Vec<Src>,
    pub results: Vec<Dst>,
}

impl WarpOp for Repack {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        let (from, to) = (self.bits / self.sources.len() as u32, self.bits / self.results.len() as u32);
        let mut words = [[0; MOST_PIECES]; crate::exec::WARP_SIZE];
        for (index, &src) in self.sources.iter().enumerate() {
            let at = index as u32 * from;
            cx.for_each_value(src, |lane, value| words[lane][at as usize / 64] |= (value & ones(from)) << (at % 64));
        }
        for (index, &dst) in self.results.iter().enumerate() {
            let at = index as u32 * to;
            cx.set_all(dst, |lane| words[lane][at as usize / 64] >> (at % 64) & ones(to));
        }
        Ok(())
    }
}

/// Converts an address between a space and the generic one.
pub(in crate::exec) struct Rebase {
    pub result: Dst,
    pub source: Src,
    pub offset: u64,
}

impl WarpOp for Rebase {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        let addresses = cx.row(self.source);
        cx.set_all(self.result, |lane| addresses[lane].wrapping_add(self.offset));
        Ok(())
    }
}

enum Query {
    IsSpace(Dst, Src, Space),
    ActiveMask(Dst),
}

pub(super) fn decode_query(instruction: &Instruction, operands: &mut Operands) -> Decoded {
    let [result] = operands_of(instruction, 3)?;
    let result = operands.dst(result)?;
    Ok(match instruction.opcode() {
        "activemask" => Box::new(Query::ActiveMask(result)),
        "isspacep" => {
            let [_, address] = operands_of(instruction, 0)?;
            let space = space_of(instruction).ok_or("it names no state space")?;
            Box::new(Query::IsSpace(result, operands.src(address, Type::U64)?, space))
        }
        // A cache policy is opaque, and only ever a hint.
        _ => Box::new(Rebase { result, source: Src::Immediate(0), offset: 0 }),
    })
}

impl WarpOp for Query {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        match *self {
            Query::ActiveMask(result) => {
                let mask = cx.lanes.0.into();
                cx.set_all(result, |_| mask);
            }
            Query::IsSpace(result, address, space) => {
                let (addresses, constants) = (cx.row(address), cx.device().memory.constant_window());
                cx.set_all(result, |lane| {
                    u64::from(match (space, split_generic(addresses[lane]).0) {
                        (Space::Const, _) => constants.contains(&addresses[lane]),
                        // The parameter window lies inside the global one.
                        (Space::Global, Space::Param) => true,
                        (wanted, found) => wanted == found,
                    })
                });
            }
        }
        Ok(())
    }
}
