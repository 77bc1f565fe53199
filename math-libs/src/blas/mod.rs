//! cuBLAS: from an export's name to its routine, precision and interface.

mod call;
mod gemm;
mod givens;
mod kernels;
mod level1;
mod level2;
mod level3;
mod matrix;
mod number;
mod state;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use self::call::{Api, Call};
use self::gemm::{Batching, Types};
use self::level2::Storage::{Band, Full, Packed};
use self::number::Type;
use crate::{Arguments, Failure, Reply, Result, driver, unimplemented_function};

type Routine = fn(&mut Call) -> Result;

const NOT_SUPPORTED: u32 = 15;

/// What the legacy `cublasGetError` gives next.
static LEGACY_ERROR: AtomicU32 = AtomicU32::new(0);

/// The routine behind a name that has lost its prefix and suffixes, and the type of its elements.
fn numeric(name: &str) -> Option<(Routine, Type)> {
    let untyped: Option<Routine> = match name {
        "GemmEx" => Some(|call| gemm::gemm(call, Types::Given, Batching::None)),
        "GemmBatchedEx" => Some(|call| gemm::gemm(call, Types::Given, Batching::Pointers)),
        "GemmStridedBatchedEx" => Some(|call| gemm::gemm(call, Types::Given, Batching::Strided)),
        "Isamax" | "Idamax" => Some(|call| level1::position(call, true)),
        "Isamin" | "Idamin" => Some(|call| level1::position(call, false)),
        _ => None,
    };
    if let Some(routine) = untyped {
        return Some((routine, if name.starts_with("Id") { Type::F64 } else { Type::F32 }));
    }
    let (letter, name) = name.split_at_checked(1)?;
    let ty = [Type::F16, Type::F32, Type::F64, Type::C32, Type::C64]
        [["H", "S", "D", "C", "Z"].iter().position(|&known| known == letter)?];
    let routine: Routine = match name {
        "gemm" | "gemm3m" => |call| gemm::gemm(call, Types::Named, Batching::None),
        "gemmEx" => |call| gemm::gemm(call, Types::OfMatrices, Batching::None),
        "gemmBatched" | "gemm3mBatched" => |call| gemm::gemm(call, Types::Named, Batching::Pointers),
        "gemmStridedBatched" | "gemm3mStridedBatched" => |call| gemm::gemm(call, Types::Named, Batching::Strided),
        "axpy" => level1::axpy,
        "scal" => level1::scal,
        "copy" => |call| level1::transfer(call, false),
        "swap" => |call| level1::transfer(call, true),
        "gemv" => |call| level2::gemv(call, Batching::None),
        "gemvBatched" => |call| level2::gemv(call, Batching::Pointers),
        "gemvStridedBatched" => |call| level2::gemv(call, Batching::Strided),
        "geam" => level3::geam,
        "dgmm" => level3::dgmm,
        _ if ty.is_complex() => return None,
        "dot" => level1::dot,
        "asum" => |call| level1::measure(call, kernels::Reduction::Magnitudes),
        "nrm2" => |call| level1::measure(call, kernels::Reduction::Norm),
        "rot" => givens::rot,
        "rotm" => givens::rotm,
        "rotg" => givens::rotg,
        "rotmg" => givens::rotmg,
        "gbmv" => level2::gbmv,
        "symv" => |call| level2::symmetric_product(call, Full),
        "sbmv" => |call| level2::symmetric_product(call, Band),
        "spmv" => |call| level2::symmetric_product(call, Packed),
        "trmv" => |call| level2::triangular(call, Full, false),
        "tbmv" => |call| level2::triangular(call, Band, false),
        "tpmv" => |call| level2::triangular(call, Packed, false),
        "trsv" => |call| level2::triangular(call, Full, true),
        "tbsv" => |call| level2::triangular(call, Band, true),
        "tpsv" => |call| level2::triangular(call, Packed, true),
        "ger" => level2::ger,
        "syr" => |call| level2::symmetric_update(call, Full, false),
        "spr" => |call| level2::symmetric_update(call, Packed, false),
        "syr2" => |call| level2::symmetric_update(call, Full, true),
        "spr2" => |call| level2::symmetric_update(call, Packed, true),
        "symm" => level3::symm,
        "syrk" => |call| level3::rank_update(call, level3::Terms::Square),
        "syrkx" => |call| level3::rank_update(call, level3::Terms::One),
        "syr2k" => |call| level3::rank_update(call, level3::Terms::Both),
        "trmm" => level3::trmm,
        "trsm" => |call| level3::trsm(call, Batching::None),
        "trsmBatched" => |call| level3::trsm(call, Batching::Pointers),
        _ => return None,
    };
    Some((routine, ty))
}

/// A name's stem, and its interface. The routines of the reference BLAS are legacy ones unless they have a suffix.
fn parse(name: &str) -> (&str, Api) {
    let (name, api) = name.strip_suffix("_64").map_or((name, Api::Int32), |name| (name, Api::Int64));
    let is_newer = ["Batched", "Ex", "3m", "geam", "dgmm", "syrkx", "Hgemm"].iter().any(|end| name.ends_with(end));
    name.strip_suffix("_v2").map_or((name, if is_newer { api } else { Api::Legacy }), |stem| (stem, api))
}

pub(crate) fn supports(name: &str) -> bool {
    state::function(name).is_some() || numeric(parse(name).0).is_some()
}

pub(crate) fn call(name: &str, version: u32, mut arguments: Arguments) -> Reply {
    let reply = |integer| Reply { integer, ..Reply::default() };
    let (stem, api) = parse(name);
    let (outcome, is_legacy) = match state::function(name) {
        Some(function) => (function(&mut arguments, version).map(reply), false),
        None => (compute(stem, api, arguments), api == Api::Legacy),
    };
    outcome.unwrap_or_else(|failure| {
        let status = match failure {
            Failure::NoHandle => 1,
            Failure::Driver(_, driver::OUT_OF_MEMORY) => 3,
            Failure::Invalid(_) => 7,
            Failure::Driver("cuMemcpy2DAsync_v2", _) => 11,
            Failure::Driver("cuInit" | "cuDevicePrimaryCtxRetain", _) => 1,
            Failure::Driver(..) => 13,
            Failure::Unimplemented(_) => NOT_SUPPORTED,
            Failure::Status(status, _) => status,
        };
        if is_legacy {
            LEGACY_ERROR.store(status, Relaxed);
        }
        // A legacy search returns a position, and no status.
        let integer = if is_legacy && name.starts_with('I') && !name.contains("Ex") { 0 } else { status.into() };
        Reply { integer, float: 0, failure: Some(failure) }
    })
}

fn compute(stem: &str, api: Api, mut arguments: Arguments) -> Result<Reply> {
    let (routine, ty) = numeric(stem).ok_or_else(unimplemented_function)?;
    let handle = if api == Api::Legacy { state::LEGACY.clone() } else { state::HANDLES.get(arguments.word())? };
    let mut handle = handle.lock();
    let on_device = handle.scalars_on_device;
    let mut call = Call { arguments, api, ty, device: &mut handle.device, on_device, returned: 0 };
    routine(&mut call)?;
    Ok(Reply { integer: call.returned, float: call.returned, failure: None })
}
