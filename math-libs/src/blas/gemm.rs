//! The general product of matrices, in all its forms: batched or not, with one type or a mix.

use super::NOT_SUPPORTED;
use super::call::{Api, Call, Transpose, at_least};
use super::kernels::Product;
use super::matrix::{Batch, Matrix};
use super::number::Type;
use crate::{Failure, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Batching {
    None,
    /// A stride follows each matrix.
    Strided,
    Pointers,
}

impl Batching {
    pub fn apply(self, call: &mut Call, matrix: Matrix) -> Matrix {
        match self {
            Batching::None => matrix,
            Batching::Strided => Matrix { batch: Batch::Strided(call.arguments.word() as i64), ..matrix },
            Batching::Pointers => Matrix { batch: Batch::Pointers, ..matrix },
        }
    }

    pub fn count(self, call: &mut Call) -> Result<i64> {
        if self == Batching::None { Ok(1) } else { call.size("batchCount") }
    }
}

/// Which types are arguments.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Types {
    /// None: the routine's name says it all.
    Named,
    OfMatrices,
    /// Those of the matrices and that of the computation.
    Given,
}

fn data_type(code: i32) -> Result<Type> {
    Type::from_code(code).ok_or_else(|| Failure::Unimplemented(format!("cudaDataType {code}")))
}

/// The type of the scalars, from a `cublasComputeType_t` or, before CUDA 11, a `cudaDataType`. The modes that allow
/// less precision get the full one.
fn scalar_type(code: i32, is_complex: bool) -> Result<Type> {
    Ok(match code {
        64 | 65 => Type::F16,
        68 | 69 | 74..=78 if is_complex => Type::C32,
        68 | 69 | 74..=78 => Type::F32,
        70 | 71 | 79 if is_complex => Type::C64,
        70 | 71 | 79 => Type::F64,
        72 | 73 => Type::I32,
        _ => data_type(code)?,
    })
}

pub(super) fn gemm(call: &mut Call, types: Types, batching: Batching) -> Result {
    let transposes = [call.transpose()?, call.transpose()?];
    let [m, n, k] = [call.size("m")?, call.size("n")?, call.size("k")?];
    let matrix = |call: &mut Call, name, transpose: Transpose, sizes| {
        let address = call.arguments.word();
        let ty = if types == Types::Named { call.ty } else { data_type(call.arguments.int())? };
        let leading = at_least(name, call.int(), transpose.sizes(sizes)[0].max(1))?;
        Ok(batching.apply(call, transpose.apply(Matrix::column_major(ty, address, leading))))
    };
    // The type of the scalars may come last, so they are read only then.
    let scalar =
        |call: &mut Call| if call.api == Api::Legacy { call.scalar().map(Ok) } else { call.arguments.host().map(Err) };
    let (alpha, a, b) =
        (scalar(call)?, matrix(call, "lda", transposes[0], [m, k])?, matrix(call, "ldb", transposes[1], [k, n])?);
    let (beta, c, count) = (scalar(call)?, matrix(call, "ldc", Transpose::No, [m, n])?, batching.count(call)?);
    let scalar_type =
        if types == Types::Given { scalar_type(call.arguments.int(), a.ty.is_complex())? } else { call.ty };
    match (scalar_type, a.ty, c.ty) {
        _ if a.ty != b.ty => Err(Failure::Status(NOT_SUPPORTED, "A and B differ in type")),
        (Type::F32, Type::F16 | Type::Bf16 | Type::I8, Type::F32) | (Type::I32, Type::I8, Type::I32) => Ok(()),
        (Type::F32, Type::F16, Type::F16) | (Type::F32, Type::Bf16, Type::Bf16) => Ok(()),
        (Type::F16 | Type::F32 | Type::F64 | Type::C32 | Type::C64, ..) if [a.ty, c.ty] == [scalar_type; 2] => Ok(()),
        _ => Err(Failure::Status(NOT_SUPPORTED, "cuBLAS has no product of this mix of types")),
    }?;
    let [alpha, beta] =
        [alpha, beta].map(|scalar| scalar.unwrap_or_else(|pointer| call.scalar_at(pointer, scalar_type)));
    Product { count, scalar_type, ..Product::new([m, n, k], alpha, [a, b], beta, c) }.run(call.device)
}
