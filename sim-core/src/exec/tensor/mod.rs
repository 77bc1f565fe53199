//! The matrix instructions, which a whole warp runs together.

mod accumulate;
mod dense;
mod fragment;
mod product;
mod tiles;
mod transfer;

use ptx_frontend::ast::{Instruction, Operand, Type};

use self::dense::Dense;
use self::fragment::{Fragment, Register};
use self::product::Product;
use super::scalar::Modifiers;
use super::{Context, Decoded, Dst, Operands, Src, Trap, WarpOp};

pub(super) fn decode(instruction: &Instruction, operands: &mut Operands) -> Option<Decoded> {
    let opcode = instruction.opcode();
    if !matches!(opcode, "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix") {
        return None;
    }
    let mut m = Modifiers::of(instruction);
    m.flag("sync");
    m.flag("aligned");
    let op = match (opcode, m.one_of(&["load", "store", "mma"])) {
        ("mma", None) | ("wmma", Some("mma")) => Multiply::decode(&mut m, &instruction.operands, operands),
        ("wmma", Some(verb)) => transfer::decode(verb == "load", &mut m, &instruction.operands, operands),
        _ => tiles::decode(opcode, &mut m, &instruction.operands, operands),
    };
    Some(op.and_then(|op| m.finish().map(|()| op)))
}

/// Checks that an operand has room for a fragment. It may have more: `wmma` repeats those of `f16`.
fn holding<T>(fragment: &Fragment, registers: Vec<T>) -> Result<Vec<T>, String> {
    if registers.len() < fragment.registers() {
        return Err(format!("a matrix of {} registers is given {}", fragment.registers(), registers.len()));
    }
    Ok(registers)
}

fn read_registers(cx: &Context, sources: &[Src]) -> Vec<Register> {
    sources.iter().map(|&source| cx.row(source)).collect()
}

#[inline(always)]
fn write_registers(cx: &mut Context, results: &[Dst], registers: &[Register]) {
    for (&result, register) in results.iter().zip(registers.iter().cycle()) {
        cx.set_all(result, |lane| register[lane]);
    }
}

struct Multiply {
    product: Product,
    dense: Option<Dense>,
    result: Vec<Dst>,
    sources: [Vec<Src>; 3],
    /// The metadata and the selector of a sparse product.
    sparsity: Option<[Src; 2]>,
}

impl Multiply {
    fn decode(m: &mut Modifiers, list: &[Operand], operands: &mut Operands) -> Decoded {
        let product = Product::decode(m)?;
        let sparsity = match (list, product.is_sparse) {
            ([_, _, _, _], false) => None,
            ([_, _, _, _, e, f], true) => Some([operands.src(e, Type::B32)?, operands.src(f, Type::B32)?]),
            _ => return Err("it has the wrong number of operands".to_owned()),
        };
        let mut source = |index: usize| {
            let fragment = &product.sources[index];
            let mut registers = holding(fragment, operands.srcs(&list[index + 1], fragment.element.register_type())?)?;
            registers.truncate(fragment.registers());
            Ok::<_, String>(registers)
        };
        let sources = [source(0)?, source(1)?, source(2)?];
        let result = holding(&product.result, operands.dsts(&list[0])?)?;
        Ok(Box::new(Multiply { dense: Dense::of(&product), product, result, sources, sparsity }))
    }
}

impl WarpOp for Multiply {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        if self.dense.as_ref().is_some_and(|dense| dense.run(cx, &self.sources, &self.result)) {
            return Ok(());
        }
        let [a, b, c] = self.sources.each_ref().map(|sources| read_registers(cx, sources));
        let kept = self
            .sparsity
            .map(|[metadata, selector]| self.product.kept_columns(&cx.row(metadata), cx.get(selector, 0) as usize));
        write_registers(cx, &self.result, &self.product.compute([&a, &b, &c], kept.as_deref()));
        Ok(())
    }

    fn is_aligned(&self) -> bool {
        true
    }
}
