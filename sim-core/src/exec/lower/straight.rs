//! Lowers arithmetic, moves, loads and stores, choosing a fast path wherever the operands allow one.

use std::sync::LazyLock;

use ptx_frontend::ast::{Instruction, Space, Type};
use rustc_hash::FxHashMap;

use super::{Operands, extension};
use crate::exec::op::{Code, Op};
use crate::exec::ops::arithmetic::Arithmetic;
use crate::exec::ops::moves::{MOST_PIECES, Rebase, Repack};
use crate::exec::ops::transfer::{Data, Transfer};
use crate::exec::ops::{Nothing, has, operands_of, space_of, type_of, vector_length};
use crate::exec::registers::Slot;
use crate::exec::scalar::Scalar;
use crate::exec::special::Special;
use crate::exec::vector::{Entry, File, TABLE, VectorOp};
use crate::exec::{Dst, Src};

static BY_MNEMONIC: LazyLock<FxHashMap<&str, &Entry>> = LazyLock::new(|| {
    TABLE.iter().flat_map(|entry| entry.mnemonics.split_whitespace().map(move |name| (name, entry))).collect()
});

/// Gives `None` for the opcodes of other families.
pub(super) fn lower(instruction: &Instruction, operands: &mut Operands) -> Option<Result<Op, String>> {
    Some(match instruction.opcode() {
        "mov" => mov(instruction, operands),
        "cvta" => cvta(instruction, operands),
        "ld" | "ldu" | "st" => transfer(instruction, operands),
        "membar" | "fence" => Ok(match ["gl", "gpu", "sys"].iter().any(|scope| has(instruction, scope)) {
            true => Op::new(Code::Fence, [0; 4]),
            false => extension(operands, Box::new(Nothing)),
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
            && let Some(op) = vector(entry.op, general.result, &sources, operands)
        {
            let fallback = operands.program.fallbacks.len() as u32;
            operands.program.fallbacks.extend(entry.can_decline.then_some(general));
            return Ok(Op { fallback, ..op });
        }
    }
    Ok(extension(operands, Box::new(general)))
}

/// A vector operation, if the operands lie in the files that it works on.
fn vector(op: VectorOp, result: Dst, sources: &[Src], operands: &mut Operands) -> Option<Op> {
    let entry = &TABLE[op as usize];
    let mut fields = [result_slot(result, entry.result)?.0, 0, 0, 0];
    for ((field, &src), &file) in fields[1..].iter_mut().zip(sources).zip(entry.inputs) {
        *field = operands.slot(src, file)?.0;
    }
    (sources.len() == entry.inputs.len()).then_some(Op::new(Code::Vector(op), fields))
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
    let (code, negate_sources, negate_result) = match mnemonic {
        "and.pred" | "mov.pred" => (Code::PredAnd, false, false),
        "not.pred" => (Code::PredAnd, false, true),
        "or.pred" => (Code::PredAnd, true, true),
        "xor.pred" => (Code::PredXor, false, false),
        _ => return None,
    };
    let mut slot = |src: &Src| Some(operands.slot(*src, File::Predicate)?.negated_if(negate_sources).0);
    let (a, b) = (slot(sources.first()?)?, slot(sources.last()?)?);
    Some(Op::new(code, [result_slot(result, File::Predicate)?.0, a, b, if negate_result { u32::MAX } else { 0 }]))
}

fn mov(instruction: &Instruction, operands: &mut Operands) -> Result<Op, String> {
    let ([result, source], ty) = (operands_of(instruction, 0)?, type_of(instruction)?);
    let (results, sources) = (operands.dsts(result)?, operands.srcs(source, ty)?);
    if let ([result], [source]) = (&results[..], &sources[..]) {
        let special =
            |code, dimension: u8| Some(Op::new(code, [result_slot(*result, File::Narrow)?.0, dimension.into(), 0, 0]));
        let fast = match *source {
            Src::Special(Special::ThreadId(dimension)) => special(Code::ThreadId, dimension),
            Src::Special(Special::BlockId(dimension)) => special(Code::BlockId, dimension),
            Src::Special(Special::BlockSize(dimension)) => special(Code::BlockSize, dimension),
            Src::Special(Special::GridSize(dimension)) => special(Code::GridSize, dimension),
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
        (64, &[result]) => vector(VectorOp::Pack64, result, &sources, operands),
        (32, &[result]) => vector(VectorOp::Pack32, result, &sources, operands),
        _ => None,
    };
    Ok(fast.unwrap_or_else(|| extension(operands, Box::new(Repack { bits, sources, results }))))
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
        (0, Dst::Narrow(_)) => vector(VectorOp::Move32, result, &[source], operands),
        (0, _) => vector(VectorOp::Move64, result, &[source], operands),
        _ => vector(VectorOp::Add64, result, &[source, Src::Immediate(offset)], operands),
    };
    fast.unwrap_or_else(|| extension(operands, Box::new(Rebase { result, source, offset })))
}

fn transfer(instruction: &Instruction, operands: &mut Operands) -> Result<Op, String> {
    let transfer = Transfer::decode(instruction, operands)?;
    let (space, address) = (transfer.space, transfer.address);
    let file = match transfer.element.bytes() {
        4 => Some(File::Narrow),
        8 => Some(File::Wide),
        _ => None,
    };
    let (is_load, data) = match &transfer.data {
        Data::Load(results) => {
            (true, file.filter(|_| results.len() == 1).and_then(|file| result_slot(results[0], file)))
        }
        Data::Store(sources) => {
            (false, file.filter(|_| sources.len() == 1).and_then(|file| operands.slot(sources[0], file)))
        }
    };
    let (is_wide, d) = (data.and(file).map(|file| file == File::Wide), data.map_or(0, |slot| slot.0));
    let param_bytes = operands.layout.params.last().map_or(0, |param| u64::from(param.offset + param.size));
    if let (Some(Space::Param), Src::Immediate(start), true, Some(is_wide)) = (space, address.base, is_load, is_wide)
        && let offset = start.wrapping_add_signed(address.offset)
        && offset.saturating_add(transfer.bytes() as u64) <= param_bytes
    {
        return Ok(Op::new(if is_wide { Code::Param64 } else { Code::Param32 }, [d, offset as u32, 0, 0]));
    }

    let (base, offset, in_frame) = match address.base {
        Src::Frame(start) => (Src::Immediate(address.offset.wrapping_add(start.into()) as u64), 0, true),
        Src::Immediate(start) => (Src::Immediate(start.wrapping_add_signed(address.offset)), 0, false),
        base => (base, address.offset, false),
    };
    let is_narrow = matches!(base, Src::Narrow(_) | Src::Immediate(..=0xffff_ffff));
    let base = operands.slot(base, if is_narrow { File::Narrow } else { File::Wide });
    let code = match (is_load, is_wide, is_narrow) {
        _ if base.is_none() || i32::try_from(offset).is_err() => Code::Transfer,
        (true, Some(false), true) => Code::Load32Narrow,
        (true, Some(false), false) => Code::Load32Wide,
        (true, Some(true), true) => Code::Load64Narrow,
        (true, Some(true), false) => Code::Load64Wide,
        (true, None, true) => Code::LoadAnyNarrow,
        (true, None, false) => Code::LoadAnyWide,
        (false, Some(false), true) => Code::Store32Narrow,
        (false, Some(false), false) => Code::Store32Wide,
        (false, Some(true), true) => Code::Store64Narrow,
        (false, Some(true), false) => Code::Store64Wide,
        (false, None, true) => Code::StoreAnyNarrow,
        (false, None, false) => Code::StoreAnyWide,
    };
    let fields = [d, base.map_or(0, |slot| slot.0), operands.program.transfers.len() as u32, offset as u32];
    operands.program.transfers.push(transfer);
    Ok(Op { space, in_frame, ..Op::new(code, fields) })
}
