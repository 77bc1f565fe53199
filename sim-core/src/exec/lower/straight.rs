//! Lowers arithmetic, moves, loads and stores, choosing a fast path wherever the operands allow one.

use std::sync::LazyLock;

use ptx_frontend::ast::{Instruction, Space, Type};
use ptx_frontend::flow;
use rustc_hash::FxHashMap;

use super::{Operands, extension};
use crate::exec::op::{Code, Op};
use crate::exec::ops::arithmetic::Arithmetic;
use crate::exec::ops::atomic::Atom;
use crate::exec::ops::moves::{MOST_PIECES, Rebase, Repack};
use crate::exec::ops::transfer::{Data, Transfer};
use crate::exec::ops::{has, operands_of, space_of, type_of, vector_length};
use crate::exec::registers::Slot;
use crate::exec::scalar::Scalar;
use crate::exec::special::Special;
use crate::exec::vector::{Entry, File, TABLE, VectorOp};
use crate::exec::{AccessKind, Address, Dst, Src, access, uniform};

static BY_MNEMONIC: LazyLock<FxHashMap<&str, &Entry>> = LazyLock::new(|| {
    TABLE.iter().flat_map(|entry| entry.mnemonics.split_whitespace().map(move |name| (name, entry))).collect()
});

/// Gives `None` for the opcodes of other families.
pub(super) fn lower(instruction: &Instruction, operands: &mut Operands) -> Option<Result<Op, String>> {
    Some(match instruction.opcode() {
        "mov" => mov(instruction, operands),
        "cvta" => cvta(instruction, operands),
        "ld" | "ldu" | "st" => transfer(instruction, operands),
        "atom" | "red" => atomic(instruction, operands),
        "membar" | "fence" => Ok(Op {
            a: ["gl", "gpu", "sys"].iter().any(|scope| has(instruction, scope)).into(),
            ..Op::new(Code::Fence, 0)
        }),
        _ => Scalar::decode(instruction)?.and_then(|scalar| arithmetic(scalar, instruction, operands)),
    })
}

fn arithmetic(scalar: Scalar, instruction: &Instruction, operands: &mut Operands) -> Result<Op, String> {
    let general = Arithmetic::new(scalar, instruction, operands)?;
    let mut sources = general.sources.clone();
    let mirrored = [("setp.gt", "setp.lt"), ("setp.ge", "setp.le")].into_iter().find_map(|(from, to)| {
        let rest = instruction.mnemonic.strip_prefix(from)?;
        sources.swap(0, 1);
        Some(format!("{to}{rest}"))
    });
    if general.flag == Dst::Sink {
        if let Some(op) = predicate_logic(instruction.mnemonic, general.result, &sources, operands) {
            return Ok(op);
        }
        if let Some(entry) = BY_MNEMONIC.get(mirrored.as_deref().unwrap_or(instruction.mnemonic))
            && let Some(op) = vector(entry, general.result, &sources, operands)
        {
            return Ok(if entry.can_decline {
                Op { index: extension(operands, Box::new(general)).index, ..op }
            } else {
                op
            });
        }
    }
    Ok(extension(operands, Box::new(general)))
}

/// A vector operation, if the operands lie in the files that it works on.
fn vector(entry: &Entry, result: Dst, sources: &[Src], operands: &mut Operands) -> Option<Op> {
    let mut fields = [result_slot(result, entry.result)?.0, 0, 0, 0];
    for ((field, &src), &file) in fields[1..].iter_mut().zip(sources).zip(entry.inputs) {
        *field = operands.slot(src, file)?.0;
    }
    (sources.len() == entry.inputs.len()).then_some(Op::total(entry.handler, fields))
}

fn result_slot(result: Dst, file: File) -> Option<Slot> {
    match (result, file) {
        (Dst::Narrow(slot), File::Narrow) | (Dst::Wide(slot), File::Wide) | (Dst::Pred(slot), File::Predicate) => {
            Some(slot)
        }
        _ => None,
    }
}

fn predicate_logic(mnemonic: &str, result: Dst, sources: &[Src], operands: &mut Operands) -> Option<Op> {
    let (handler, negate_sources, negate_result) = match mnemonic {
        "and.pred" | "mov.pred" => (uniform::AND, false, false),
        "not.pred" => (uniform::AND, false, true),
        "or.pred" => (uniform::AND, true, true),
        "xor.pred" => (uniform::XOR, false, false),
        _ => return None,
    };
    let mut slot = |src: &Src| Some(operands.slot(*src, File::Predicate)?.negated_if(negate_sources).0);
    let (a, b) = (slot(sources.first()?)?, slot(sources.last()?)?);
    Some(Op::total(handler, [result_slot(result, File::Predicate)?.0, a, b, if negate_result { u32::MAX } else { 0 }]))
}

fn mov(instruction: &Instruction, operands: &mut Operands) -> Result<Op, String> {
    let ([result, source], ty) = (operands_of(instruction, 0)?, type_of(instruction)?);
    let (results, sources) = (operands.dsts(result)?, operands.srcs(source, ty)?);
    if let ([result], [source]) = (&results[..], &sources[..]) {
        let special = |handler, dimension: u8| {
            Some(Op::total(handler, [result_slot(*result, File::Narrow)?.0, dimension.into(), 0, 0]))
        };
        let fast = match *source {
            Src::Special(Special::ThreadId(dimension)) => special(uniform::THREAD_ID, dimension),
            Src::Special(Special::BlockId(dimension)) => special(uniform::BLOCK_ID, dimension),
            Src::Special(Special::BlockSize(dimension)) => special(uniform::BLOCK_SIZE, dimension),
            Src::Special(Special::GridSize(dimension)) => special(uniform::GRID_SIZE, dimension),
            Src::Frame(offset) => {
                result_slot(*result, File::Wide).map(|d| Op::total(uniform::FRAME_ADDRESS, [d.0, offset, 0, 0]))
            }
            _ => predicate_logic(instruction.mnemonic, *result, &sources, operands),
        };
        return Ok(fast.unwrap_or_else(|| rebase(*result, *source, 0, operands)));
    }
    let bits = ty.bytes() * 8 * vector_length(instruction) as u32;
    let fits =
        |pieces: usize| pieces.is_power_of_two() && pieces <= MOST_PIECES && (8..=64).contains(&(bits / pieces as u32));
    if !fits(sources.len()) || !fits(results.len()) {
        return Err("its operands do not match its type".to_owned());
    }
    let fast = match (bits, &results[..]) {
        (64, &[result]) => vector(&TABLE[VectorOp::Pack64 as usize], result, &sources, operands),
        (32, &[result]) => vector(&TABLE[VectorOp::Pack32 as usize], result, &sources, operands),
        (32 | 64, &[low, high]) => unpack([low, high], &sources, bits),
        _ => None,
    };
    Ok(fast.unwrap_or_else(|| extension(operands, Box::new(Repack { bits, sources, results }))))
}

fn unpack([low, high]: [Dst; 2], sources: &[Src], bits: u32) -> Option<Op> {
    let (handler, Slot(a)) = match (sources, bits) {
        (&[Src::Narrow(slot)], 32) => (uniform::UNPACK_32, slot),
        (&[Src::Wide(slot)], 64) => (uniform::UNPACK_64, slot),
        _ => return None,
    };
    Some(Op::total(handler, [optional_result(low)?, a, optional_result(high)?, 0]))
}

/// The field for a narrow result that may be a sink.
fn optional_result(result: Dst) -> Option<u32> {
    if result == Dst::Sink { Some(Op::NO_RESULT) } else { result_slot(result, File::Narrow).map(|slot| slot.0) }
}

fn cvta(instruction: &Instruction, operands: &mut Operands) -> Result<Op, String> {
    let [result, source] = operands_of(instruction, 0)?;
    let space = operands.space_behind(source, space_of(instruction)).ok_or("it names no state space")?;
    let window = operands.window(space);
    let (result, source) = (operands.dst(result)?, operands.src(source, Type::U64)?);
    Ok(rebase(result, source, if has(instruction, "to") { window.wrapping_neg() } else { window }, operands))
}

fn rebase(result: Dst, source: Src, offset: u64, operands: &mut Operands) -> Op {
    let fast = match (offset, result) {
        (0, Dst::Narrow(_)) => vector(&TABLE[VectorOp::Move32 as usize], result, &[source], operands),
        (0, _) => vector(&TABLE[VectorOp::Move64 as usize], result, &[source], operands),
        _ => vector(&TABLE[VectorOp::Add64 as usize], result, &[source, Src::Immediate(offset)], operands),
    };
    fast.unwrap_or_else(|| extension(operands, Box::new(Rebase { result, source, offset })))
}

fn transfer(instruction: &Instruction, operands: &mut Operands) -> Result<Op, String> {
    let transfer = Transfer::decode(instruction, operands)?;
    let (space, address) = (transfer.space, transfer.address);
    let file = match (transfer.bytes(), transfer.element.bytes()) {
        (4, 4) => Some(File::Narrow),
        (8, 8) => Some(File::Wide),
        _ => None,
    };
    let (kind, data) = match &transfer.data {
        Data::Load(results) => (AccessKind::Read, file.and_then(|file| result_slot(results[0], file))),
        Data::Store(sources) => (AccessKind::Write, file.and_then(|file| operands.slot(sources[0], file))),
    };
    let (file, d) = (data.and(file), data.map_or(0, |slot| slot.0));
    let op = Op::new(Code::Transfer, operands.program.transfers.len());
    operands.program.transfers.push(transfer);
    if let (Some(Space::Param), AccessKind::Read, Some(file), Src::Immediate(start)) = (space, kind, file, address.base)
        && let Ok(offset) = u32::try_from(start.wrapping_add_signed(address.offset))
    {
        return Ok(op.with(if file == File::Wide { uniform::PARAM_64 } else { uniform::PARAM_32 }, [d, offset, 0, 0]));
    }
    Ok(accessing(Op { space, d, ..op }, kind, address, file, operands))
}

/// Counters and histograms get a fast path.
fn atomic(instruction: &Instruction, operands: &mut Operands) -> Result<Op, String> {
    let mut atom = Atom::decode(instruction, operands)?;
    // The timing model lets a warp go on past an atomic that has no result to wait for.
    if flow::accesses(instruction).writes.iter().all(|&reg| !operands.function.is_read[reg.0 as usize]) {
        atom.elements.iter_mut().for_each(|element| element.result = Dst::Sink);
    }
    let (space, address, element) = (atom.space, atom.address, atom.elements[0]);
    let op = extension(operands, Box::new(atom));
    let is_addition = has(instruction, "add")
        && matches!(type_of(instruction)?, Type::U32 | Type::S32)
        && vector_length(instruction) == 1;
    Ok(match (is_addition, optional_result(element.result), operands.slot(element.operands[0][0], File::Narrow)) {
        (true, Some(d), Some(Slot(b))) => {
            accessing(Op { space, d, b, ..op }, AccessKind::Atomic, address, None, operands)
        }
        _ => op,
    })
}

/// Gives a memory operation its handler, if the address is a row and a small offset.
fn accessing(op: Op, kind: AccessKind, address: Address, data: Option<File>, operands: &mut Operands) -> Op {
    let (base, offset, in_frame) = match address.base {
        Src::Frame(start) => (Src::Immediate(address.offset.wrapping_add(start.into()) as u64), 0, true),
        Src::Immediate(start) => (Src::Immediate(start.wrapping_add_signed(address.offset)), 0, false),
        base => (base, address.offset, false),
    };
    let file = if matches!(base, Src::Narrow(_) | Src::Immediate(..=0xffff_ffff)) { File::Narrow } else { File::Wide };
    match (operands.slot(base, file), i32::try_from(offset)) {
        (Some(Slot(a)), Ok(offset)) => {
            Op { in_frame, ..op }.with(access::handler_for(kind, file, data), [op.d, a, op.b, offset as u32])
        }
        _ => op,
    }
}
