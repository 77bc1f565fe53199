//! One call of a numeric routine. The interfaces list the same arguments in the same order, and differ in how each is
//! passed, which is all hidden here.

use super::matrix::Matrix;
use super::number::{Scalar, Type};
use crate::arguments::HostPointer;
use crate::device::Device;
use crate::{Arguments, Failure, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Api {
    /// No handle, scalars by value, letters for options, and results returned.
    Legacy,
    Int32,
    Int64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transpose {
    No,
    Yes,
    Conjugate,
}

impl Transpose {
    pub fn apply(self, matrix: Matrix) -> Matrix {
        if self == Transpose::No {
            matrix
        } else {
            Matrix { conjugated: self == Transpose::Conjugate, ..matrix.transposed() }
        }
    }

    /// The sizes of the stored matrix, from those of the transposed one.
    pub fn sizes(self, [rows, columns]: [i64; 2]) -> [i64; 2] {
        if self == Transpose::No { [rows, columns] } else { [columns, rows] }
    }
}

pub(super) struct Call<'a> {
    pub arguments: Arguments,
    pub api: Api,
    pub ty: Type,
    pub device: &'a mut Device,
    /// Whether scalars and results lie in device memory.
    pub on_device: bool,
    /// The bits that a legacy function returns.
    pub returned: u64,
}

pub(super) fn at_least(name: &str, value: i64, least: i64) -> Result<i64> {
    if value < least {
        Err(Failure::Invalid(format!("{name} is {value}, and must be at least {least}")))
    } else {
        Ok(value)
    }
}

impl Call<'_> {
    pub fn int(&mut self) -> i64 {
        if self.api == Api::Int64 { self.arguments.word() as i64 } else { self.arguments.int().into() }
    }

    pub fn size(&mut self, name: &str) -> Result<i64> {
        at_least(name, self.int(), 0)
    }

    /// The number of an option: its value in the enumeration, or its letter's place in `letters`.
    fn option(&mut self, name: &str, letters: &[u8]) -> Result<usize> {
        let code = self.arguments.int();
        let number = match self.api {
            Api::Legacy => letters.iter().position(|letter| letter.eq_ignore_ascii_case(&(code as u8))),
            _ => Some(code as usize).filter(|&number| number < letters.len()),
        };
        number.ok_or_else(|| Failure::Invalid(format!("{name} has the unknown value {code}")))
    }

    pub fn transpose(&mut self) -> Result<Transpose> {
        Ok([Transpose::No, Transpose::Yes, Transpose::Conjugate][self.option("trans", b"ntc")?])
    }

    pub fn is_upper(&mut self) -> Result<bool> {
        Ok(self.option("uplo", b"lu")? == 1)
    }

    pub fn is_unit(&mut self) -> Result<bool> {
        Ok(self.option("diag", b"nu")? == 1)
    }

    pub fn is_right(&mut self) -> Result<bool> {
        Ok(self.option("side", b"lr")? == 1)
    }

    pub fn scalar(&mut self) -> Result<Scalar> {
        if self.api != Api::Legacy {
            let pointer = self.arguments.host()?;
            return Ok(self.scalar_at(pointer, self.ty));
        }
        let low = self.arguments.float();
        let high = if self.ty == Type::C64 { self.arguments.float() } else { 0 };
        Ok(Scalar { address: 0, bits: u128::from(high) << 64 | u128::from(low) })
    }

    pub fn scalar_at(&self, pointer: HostPointer, ty: Type) -> Scalar {
        match ty {
            _ if self.on_device => Scalar { address: pointer.address(), bits: 0 },
            Type::F16 => Scalar::constant(ty, ty.decode(pointer.read(2) as u64)),
            _ => Scalar { address: 0, bits: pointer.read(ty.bytes() as usize) },
        }
    }

    pub fn constant(&self, value: f64) -> Scalar {
        Scalar::constant(self.ty, value)
    }

    /// A pointer and an increment.
    pub fn vector(&mut self, length: i64) -> Matrix {
        Matrix::vector(self.ty, self.arguments.word(), length, self.int())
    }

    /// One whose increment is not zero.
    pub fn moving_vector(&mut self, length: i64) -> Result<Matrix> {
        let vector = self.vector(length);
        if vector.strides[0] == 0 { Err(Failure::Invalid("an increment is 0".to_owned())) } else { Ok(vector) }
    }

    /// A pointer and a leading dimension.
    pub fn matrix(&mut self, name: &str, rows: i64) -> Result<Matrix> {
        let address = self.arguments.word();
        Ok(Matrix::column_major(self.ty, address, at_least(name, self.int(), rows.max(1))?))
    }

    /// A matrix that has these sizes once it is transposed as asked.
    pub fn operand(&mut self, name: &str, transpose: Transpose, sizes: [i64; 2]) -> Result<Matrix> {
        Ok(transpose.apply(self.matrix(name, transpose.sizes(sizes)[0])?))
    }
}
