//! Turns a variable's initialiser into bytes and relocations.

use std::ops::Range;

use super::expression::Constant;
use super::lexer::Kind;
use super::{Parser, Result};
use crate::ast::{Relocation, Type, Variable};

impl Parser<'_> {
    /// Fills the `strides[0]` bytes at `start`, whose elements have `strides[1]` bytes. Returns where it stopped.
    pub(super) fn initializer(&mut self, variable: &mut Variable, strides: &[u64], start: u64) -> Result<u64> {
        if matches!(variable.ty, Type::TexRef | Type::SamplerRef | Type::SurfRef) {
            return Err(self.error("initialisers of texture, sampler and surface references are not supported"));
        }
        if !self.eat(b'{') {
            return self.element(variable, start);
        }
        let inner = if strides.len() > 1 { &strides[1..] } else { strides };
        let mut at = start;
        while !self.eat(b'}') {
            if at >= start + strides[0] {
                return Err(self.error(format!("the initialiser has more values than `{}` holds", variable.name)));
            }
            if self.at(b'{') {
                self.nested(|parser| parser.initializer(variable, inner, at))?;
                at += inner[0];
            } else {
                at = self.element(variable, at)?;
            }
            if !self.at(b'}') {
                self.expect(b',')?;
            }
        }
        if at > start + strides[0] {
            return Err(self.error(format!("the initialiser has more values than `{}` holds", variable.name)));
        }
        Ok(at)
    }

    fn element(&mut self, variable: &mut Variable, offset: u64) -> Result<u64> {
        let size = variable.ty.bytes() as usize;
        let bits = if self.at_address() {
            variable.relocations.push(self.relocation(offset, 0..size.min(8) as u8)?);
            0
        } else if self.token.kind == Kind::Number && self.following() == Kind::Mark(b'(') {
            self.masked(variable, offset)?
        } else {
            self.value(variable.ty)?
        };
        let offset = offset as usize;
        self.expand((offset + size).saturating_sub(variable.data.len()))?;
        variable.data.resize(offset, 0);
        variable.data.extend_from_slice(&u128::from(bits).to_le_bytes()[..size]);
        Ok(variable.data.len() as u64)
    }

    fn at_address(&self) -> bool {
        self.token.kind == Kind::Word && self.spelling() != "WARP_SZ"
    }

    /// `0xFF00(value)`: one byte of an integer or an address.
    fn masked(&mut self, variable: &mut Variable, offset: u64) -> Result<u64> {
        let start = self.token.start;
        let mask = self.integer()? as u64;
        let byte = (0..8).find(|byte| mask == 0xff << (8 * byte));
        let byte: u8 = byte.ok_or_else(|| self.error_at(start, "a mask must select one whole byte"))?;
        self.expect(b'(')?;
        let bits = if self.at_address() {
            variable.relocations.push(self.relocation(offset, byte..byte + 1)?);
            0
        } else {
            (self.integer()? as u64 & mask) >> (8 * byte)
        };
        self.expect(b')').map(|()| bits)
    }

    fn relocation(&mut self, offset: u64, bytes: Range<u8>) -> Result<Relocation> {
        let mut symbol = self.name()?;
        let generic = symbol == "generic" && self.eat(b'(');
        let mut addend = 0;
        if generic {
            symbol = self.name()?;
            addend = self.offset()?;
            self.expect(b')')?;
        }
        Ok(Relocation {
            offset,
            symbol: symbol.to_owned(),
            addend: addend.wrapping_add(self.offset()?),
            generic,
            bytes,
        })
    }

    fn value(&mut self, ty: Type) -> Result<u64> {
        let start = self.token.start;
        let value = self.constant()?;
        Ok(match (ty, value, value.integer()) {
            (Type::F32 | Type::B32, Constant::Single(bits), _) => bits.into(),
            (Type::F32, ..) | (Type::B32, _, None) => (value.real() as f32).to_bits().into(),
            (Type::F64, ..) | (Type::B64, _, None) => value.real().to_bits(),
            (.., Some(bits)) => bits,
            _ => return Err(self.error_at(start, "this type takes an integer, not a floating-point value")),
        })
    }
}
