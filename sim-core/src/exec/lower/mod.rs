//! Turns a kernel and the functions that it can call into one flat program.

mod collective;
mod contract;
mod control;
mod layout;
mod operands;
mod straight;

use ptx_frontend::ast::{Instruction, Operand};
use ptx_frontend::flow;

use layout::{Layout, Reached};
pub(crate) use operands::Operands;

use super::call::Callee;
use super::kernel::demangle;
use super::module::function_address;
use super::op::{Code, Op, Program};
use super::ops::{self, Fail};
use super::registers::Slot;
use super::watch::Notes;
use super::{FaultKind, Kernel, Module, OpInfo, Source, WarpOp};

/// Lowers the kernel with this index in a unit, or says what stands in the way.
pub(super) fn kernel(module: &Module, unit: usize, index: usize) -> Result<Kernel, String> {
    let layout = Layout::new(module, unit, index)?;
    let mut program = Program::default();
    let mut constants = operands::Constants::default();
    let (mut info, mut functions) = (Vec::new(), Vec::new());
    for reached in &layout.functions {
        let mut operands = Operands::new(&layout, reached, &mut program, &mut constants);
        let (params, returns) = operands.signature()?;
        let (entry, size) = (reached.entry, reached.size);
        operands.program.functions.push(Callee {
            entry,
            size,
            address: function_address(reached.unit, reached.index),
            params,
            returns,
        });
        function(&mut operands, &mut info)?;
        functions.push(entry..info.len() as u32);
    }
    let own = &layout.functions[0];
    let counters =
        layout.functions.iter().filter_map(|f| module.counters(f.unit, f.index, f.body.instructions.len() + 1));
    let notes = module.tools().checker.as_ref().map_or_else(Notes::default, |_| Notes {
        operations: Notes::operations(&info),
        shared_variables: layout.shared_variables.clone(),
        local_bytes: layout.functions.iter().map(|function| function.declared_local_bytes).collect(),
    });
    Ok(Kernel {
        name: demangle(&own.header.name),
        params: layout.params.clone(),
        param_bytes: layout.params.last().map_or(0, |param| param.offset + param.size),
        static_shared: layout.static_shared,
        dynamic_shared_offset: layout.dynamic_shared_start - layout.shared_padding,
        shared_padding: layout.shared_padding,
        notes,
        counters: counters.collect::<Result<_, _>>()?,
        local_bytes: own.declared_local_bytes,
        live_registers: layout.functions.iter().map(|f| f.allocation.peak_words).max().unwrap_or(0),
        tuning: own.header.tuning.clone(),
        target: module.linked().units()[unit].target,
        reads_clock: info.iter().any(OpInfo::reads_clock),
        info,
        functions,
        program,
        linked: module.linked().clone(),
    })
}

fn function(operands: &mut Operands, info: &mut Vec<OpInfo>) -> Result<(), String> {
    let reached = operands.function;
    let unit = operands.layout.unit(reached);
    let polling_loops = control::polling_loops(operands);
    // A body may run off its end.
    let end = Instruction { guard: None, mnemonic: "ret", operands: Vec::new(), span: 0..0, location: None };
    for (index, instruction) in reached.body.instructions.iter().chain([&end]).enumerate() {
        let fused =
            reached.contracted.get(&index).map(|it| Instruction { mnemonic: &it.mnemonic, ..instruction.clone() });
        let mut op = match lower(fused.as_ref().unwrap_or(instruction), index, polling_loops.contains(&index), operands)
        {
            Ok(op) => op,
            Err(why) => {
                let line = unit.line_of(instruction.span.start);
                let message = format!("cannot run `{}` at PTX line {line}: {why}", instruction.mnemonic);
                if reached.is_certain {
                    return Err(message);
                }
                extension(operands, Box::new(Fail(FaultKind::Unsupported, message)))
            }
        };
        if let Some(guard) = instruction.guard {
            op.guard = operands.predicate(guard.predicate)?.negated_if(guard.negated);
        }
        operands.program.ops.push(op);
        info.push(describe(instruction, index, reached, operands.layout.module.toolkit_files(reached.unit)));
    }
    for block in reached.flow.blocks() {
        info[reached.entry as usize + block.instructions.start].starts_basic_block = true;
    }
    Ok(())
}

fn lower(instruction: &Instruction, index: usize, polls: bool, operands: &mut Operands) -> Result<Op, String> {
    let opcode = instruction.opcode();
    if let Some(feature) = later_feature(instruction) {
        return Err(format!("{feature} are not implemented"));
    }
    match opcode {
        "bra" | "brx" | "call" | "ret" | "exit" => control::lower(instruction, index, polls, operands),
        "bar" | "barrier" | "shfl" | "vote" | "match" | "redux" | "elect" => collective::lower(instruction, operands),
        _ => match straight::lower(instruction, operands) {
            Some(op) => op,
            None => {
                let operation =
                    ops::decode(instruction, operands).ok_or_else(|| format!("`{opcode}` is not implemented"))??;
                Ok(if operation.is_aligned() {
                    collective::aligned(operands, operation)
                } else {
                    extension(operands, operation)
                })
            }
        },
    }
}

/// The family of an instruction that belongs to a feature of newer GPUs which warpsim lacks.
fn later_feature(instruction: &Instruction) -> Option<&'static str> {
    let is = |modifier| ops::has(instruction, modifier);
    match instruction.opcode() {
        "wgmma" => Some("warpgroup matrix instructions"),
        "tcgen05" | "clusterlaunchcontrol" => Some("the instructions of sm_100"),
        "tensormap" => Some("bulk tensor copies"),
        "multimem" => Some("multimem addresses"),
        "mapa" | "getctarank" => Some("thread block clusters"),
        "barrier" if is("cluster") => Some("thread block clusters"),
        "st" | "red" if is("async") || is("bulk") => Some("asynchronous and bulk stores"),
        _ => None,
    }
}

fn extension(operands: &mut Operands, operation: Box<dyn WarpOp>) -> Op {
    operands.program.extensions.push(operation);
    Op::new(Code::Extension, operands.program.extensions.len() - 1)
}

fn describe(instruction: &Instruction, index: usize, function: &Reached, toolkit_files: &[u32]) -> OpInfo {
    let accesses = flow::accesses(instruction);
    // Only the slots are those of a contraction. The timing model decides for itself what fuses.
    let instruction = function.contracted.get(&index).map_or(instruction, |contracted| &contracted.written);
    // Code that was inlined from a toolkit header is known to its user by the call.
    let at = |index: Option<u32>| Some(function.body.locations[index? as usize]);
    let mut chain = std::iter::successors(at(instruction.location), |location| at(location.inlined_at));
    let own = chain.find(|location| !toolkit_files.contains(&location.file));
    let location = own.or(at(instruction.location));
    let mut info = OpInfo {
        mnemonic: instruction.mnemonic.into(),
        reads: accesses.reads.iter().map(|&reg| function.scoreboard_slot(reg)).collect(),
        writes: accesses.writes.iter().map(|&reg| function.scoreboard_slot(reg)).collect(),
        results: accesses.writes.iter().copied().collect(),
        guard: instruction.guard.map(|guard| guard.predicate),
        in_loop: index < function.body.instructions.len() && function.flow.in_loop(index),
        line: location.filter(|location| location.line != 0).map(|location| (location.file, location.line)),
        in_toolkit: own.is_none() && !toolkit_files.is_empty(),
        unit: function.unit as u32,
        span: instruction.span.start as u32..instruction.span.end as u32,
        ..OpInfo::default()
    };
    info.reads.extend(matches!(instruction.opcode(), "addc" | "subc" | "madc").then_some(Slot::CARRY.index()));
    info.writes.extend(ops::has(instruction, "cc").then_some(Slot::CARRY.index()));
    let mut pending: Vec<_> =
        instruction.operands.iter().skip(usize::from(!accesses.writes.is_empty())).rev().collect();
    while let Some(operand) = pending.pop() {
        info.sources.push(match operand {
            Operand::Reg(reg) | Operand::Not(reg) | Operand::Selected { reg, .. } => Source::Reg(*reg),
            Operand::Special(name) => Source::Special((*name).into()),
            Operand::Int(value) => Source::Immediate(*value),
            Operand::F32(bits) => Source::Immediate((*bits).into()),
            Operand::F64(bits) => Source::Immediate(*bits as i64),
            Operand::Symbol(..) => Source::Symbol,
            Operand::Address(base, offset) => {
                Source::Address(if let Operand::Reg(reg) = **base { Some(reg) } else { None }, *offset)
            }
            Operand::Image(parts) | Operand::Vector(parts) | Operand::List(parts) => {
                pending.extend(parts.iter().rev());
                continue;
            }
            Operand::Label(target) => {
                info.target = Some(function.entry + *target as u32);
                continue;
            }
            Operand::Sink | Operand::Pair(_) | Operand::Targets(_) => continue,
        });
    }
    info
}
