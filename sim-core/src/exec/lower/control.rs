//! Lowers branches, calls and returns.

use ptx_frontend::Item;
use ptx_frontend::ast::{Instruction, Operand, Symbol, Type};
use rustc_hash::FxHashSet;

use super::{Operands, extension};
use crate::exec::call::{Binding, CallSite, ExternalCall, Target};
use crate::exec::kernel::demangle;
use crate::exec::op::{Code, Control, NEVER, Op};
use crate::exec::ops::{has, operands_of};
use crate::exec::tally;

pub(super) fn lower(
    instruction: &Instruction,
    index: usize,
    polls: bool,
    operands: &mut Operands,
) -> Result<Op, String> {
    let function = operands.function;
    let pc = |instruction: usize| function.entry + instruction as u32;
    let reconverge = || function.flow.reconvergence(index).map_or(NEVER, pc);
    Ok(match (instruction.opcode(), &instruction.operands[..]) {
        ("bra", &[Operand::Label(label)]) => {
            let op = control(operands, Control::Branch { target: pc(label), reconverge: reconverge(), polls });
            let op = match operands.layout.module.tools().recorder {
                Some(_) => op.with(tally::BRANCH, [0, op.a, pc(index), 0]),
                None => op,
            };
            if polls { op } else { Op { code: Code::Branch, d: pc(label), ..op } }
        }
        ("brx", [choice, Operand::Targets(labels)]) => {
            let (index, targets) = (operands.src(choice, Type::U32)?, labels.iter().copied().map(pc).collect());
            control(operands, Control::Table { index, targets, reconverge: reconverge() })
        }
        ("call", _) => call(instruction, operands)?,
        ("ret", []) if !function.header.is_kernel => {
            control(operands, Control::Return(operands.program.functions.len() - 1))
        }
        ("ret" | "exit", []) => control(operands, Control::Exit),
        _ => return Err("it does not have the operands that it takes".to_owned()),
    })
}

pub(super) fn control(operands: &mut Operands, control: Control) -> Op {
    operands.program.controls.push(control);
    Op { a: operands.program.controls.len() as u32 - 1, ..Op::new(Code::Control, 0) }
}

fn call(instruction: &Instruction, operands: &mut Operands) -> Result<Op, String> {
    let [Operand::List(results), callee, Operand::List(arguments)] = operands_of(instruction, 0)? else {
        return Err("its results and arguments need parentheses".to_owned());
    };
    let mut bind =
        |list: &[Operand]| list.iter().map(|operand| operands.binding(operand)).collect::<Result<Vec<Binding>, _>>();
    let (results, arguments) = (bind(results)?, bind(arguments)?);
    let target = match *callee {
        Operand::Symbol(Symbol::Module(name), _) => {
            let item = operands.layout.module.linked().resolve(operands.function.unit, name);
            match item.as_ref().and_then(|item: &Item| operands.layout.numbers.get(item)) {
                Some(&number) if operands.layout.functions[number].header.is_kernel => {
                    return Err(format!("`{}` is a kernel, which cannot be called", demangle(name)));
                }
                Some(&number) => Target::Direct(number),
                None => {
                    let function = crate::exec::services::external(name)?;
                    let arguments = arguments.into_iter().flat_map(Binding::words).collect();
                    return Ok(extension(
                        operands,
                        Box::new(ExternalCall { function, arguments, result: results.first().copied() }),
                    ));
                }
            }
        }
        _ => Target::Pointer(operands.src(callee, Type::U64)?),
    };
    let size = operands.function.size;
    Ok(control(operands, Control::Call(CallSite { target, arguments, results, size })))
}

/// The backward branches that jump over an instruction which may be waiting for another thread.
pub(super) fn polling_loops(operands: &Operands) -> FxHashSet<usize> {
    let instructions = &operands.function.body.instructions;
    let mut loops = FxHashSet::default();
    // Compilers may lay part of a loop out after its branch, so a loop is a whole run of instructions inside loops.
    let flow = &operands.function.flow;
    let indices: Vec<_> = (0..instructions.len()).collect();
    for run in indices.chunk_by(|&a, &b| flow.in_loop(a) == flow.in_loop(b)).filter(|run| flow.in_loop(run[0])) {
        let calls_may_poll = operands.layout.callees_poll;
        let polls = |&index: &usize| {
            may_poll(&instructions[index]) || (calls_may_poll && instructions[index].opcode() == "call")
        };
        if run.iter().any(polls) {
            let jumps_back =
                |&index: &usize| matches!(instructions[index].operands[..], [Operand::Label(label)] if label <= index);
            loops.extend(run.iter().copied().filter(jumps_back));
        }
    }
    loops
}

pub(super) fn may_poll(instruction: &Instruction) -> bool {
    match instruction.opcode() {
        "atom" | "nanosleep" | "membar" | "fence" | "mbarrier" => true,
        "ld" => ["volatile", "relaxed", "acquire", "cv", "cg"].iter().any(|modifier| has(instruction, modifier)),
        _ => false,
    }
}
