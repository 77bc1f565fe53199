//! Runs any scalar instruction, a lane at a time.

use ptx_frontend::ast::Instruction;

use crate::exec::registers::Slot;
use crate::exec::scalar::{Scalar, Width};
use crate::exec::{Context, Dst, LaneMask, Operands, Src, Trap, WARP_SIZE, WarpOp};

pub(in crate::exec) struct Arithmetic {
    scalar: Scalar,
    pub sources: Vec<Src>,
    pub result: Dst,
    /// Where the carry out or the `q` of `p|q` goes.
    pub flag: Dst,
}

impl Arithmetic {
    pub fn new(scalar: Scalar, instruction: &Instruction, operands: &mut Operands) -> Result<Arithmetic, String> {
        let (count, wanted) = (instruction.operands.len(), scalar.inputs().len() + 1);
        if count != wanted {
            return Err(format!("it has {count} operands, and takes {wanted}"));
        }
        let [result, second] = operands.pair(&instruction.operands[0])?;
        let sources =
            instruction.operands[1..].iter().zip(scalar.inputs()).map(|(operand, &ty)| operands.src(operand, ty));
        let sources = sources.collect::<Result<_, _>>()?;
        let flag = if scalar.writes_carry() { Dst::Pred(Slot::CARRY) } else { second };
        Ok(Arithmetic { scalar, sources, result, flag })
    }
}

impl WarpOp for Arithmetic {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        let mut inputs = [[0; 4]; WARP_SIZE];
        for (index, &src) in self.sources.iter().enumerate() {
            cx.for_each_value(src, |lane, value| inputs[lane][index] = value);
        }
        let carries = if self.scalar.reads_carry() { cx.window.predicate(Slot::CARRY) } else { LaneMask::NONE };
        let width = Width::of(self.scalar.result());
        let mut results = [0; WARP_SIZE];
        let flags = cx.lanes.select(|lane| {
            let (value, flag) = self.scalar.eval(inputs[lane], carries.has(lane));
            results[lane] = width.extend(value);
            flag
        });
        cx.set_all(self.result, |lane| results[lane]);
        cx.set_all(self.flag, |lane| flags.has(lane).into());
        Ok(())
    }
}
