//! The operands of instructions.

use super::Result;
use super::body::BodyParser;
use super::expression::Constant;
use super::lexer::Kind;
use super::scope::Found;
use super::vocabulary::is_special_register;
use crate::ast::{Operand, RegId, Symbol, Type};
use crate::module::Declared;

impl<'a> BodyParser<'a, '_> {
    pub(super) fn operands(&mut self, opcode: &str) -> Result<Vec<Operand<'a>>> {
        let mut operands = Vec::with_capacity(4);
        while !self.parser.at(b';') && (operands.is_empty() || self.parser.eat(b',')) {
            let mut operand = self.operand()?;
            if self.parser.eat(b'|') {
                operand = Operand::Pair(Box::new([operand, self.scalar()?]));
            } else if let (Operand::Symbol(symbol, offset), true) = (&operand, self.parser.at(b'[')) {
                operand = self.element(*symbol, *offset, matches!(opcode, "mov" | "cvta"))?;
            }
            operands.push(operand);
        }
        Ok(operands)
    }

    /// The results, the callee and the arguments. An indirect call's prototype or list of targets is dropped.
    pub(super) fn call_operands(&mut self) -> Result<Vec<Operand<'a>>> {
        let mut results = Vec::new();
        if self.parser.eat(b'(') {
            results = self.scalars(b')')?;
            self.parser.expect(b',')?;
        }
        let callee = self.scalar()?;
        let mut arguments = Vec::new();
        let mut more = self.parser.eat(b',');
        if more && self.parser.eat(b'(') {
            arguments = self.scalars(b')')?;
            more = self.parser.eat(b',');
        }
        if more {
            self.parser.name()?;
        }
        Ok(vec![Operand::List(results), callee, Operand::List(arguments)])
    }

    pub(super) fn predicate(&mut self) -> Result<RegId> {
        let start = self.parser.token.start;
        match self.named()? {
            Operand::Reg(register) if self.scopes.registers[register.0 as usize] == Type::Pred => Ok(register),
            _ => Err(self.parser.error_at(start, "expected a predicate register")),
        }
    }

    #[inline]
    pub(super) fn operand(&mut self) -> Result<Operand<'a>> {
        if self.parser.eat(b'[') { self.address() } else { self.value() }
    }

    #[inline]
    fn value(&mut self) -> Result<Operand<'a>> {
        if self.parser.eat(b'{') { self.scalars(b'}').map(Operand::Vector) } else { self.scalar() }
    }

    fn scalars(&mut self, close: u8) -> Result<Vec<Operand<'a>>> {
        let mut items = Vec::new();
        while !self.parser.eat(close) {
            if !items.is_empty() && !self.parser.eat(b',') {
                return Err(self.parser.unexpected(&format!("`,` or `{}`", close as char)));
            }
            items.push(self.scalar()?);
        }
        Ok(items)
    }

    /// What follows `[`.
    fn address(&mut self) -> Result<Operand<'a>> {
        let start = self.parser.token.start;
        let base = self.scalar()?;
        if self.parser.at(b',') {
            let mut parts = vec![base];
            while self.parser.eat(b',') {
                parts.push(self.value()?);
            }
            // A single coordinate may come without braces.
            if let Some(last) = parts.pop_if(|last| !matches!(last, Operand::Vector(_))) {
                parts.push(Operand::Vector(vec![last]));
            }
            return self.parser.expect(b']').map(|()| Operand::Image(parts));
        }
        let (base, offset) = match base {
            Operand::Reg(_) => (base, self.parser.offset()?),
            Operand::Symbol(symbol, offset) => (Operand::Symbol(symbol, 0), offset),
            Operand::Int(offset) => (Operand::Int(0), offset),
            _ => return Err(self.parser.error_at(start, "an address starts with a register, a variable or a number")),
        };
        self.parser.expect(b']')?;
        if self.parser.token.kind == Kind::Directive {
            self.parser.eat_word(".unified");
        }
        Ok(Operand::Address(Box::new(base), offset))
    }

    /// The `[index]` after an array's name: the element, or for `as_value` its address.
    fn element(&mut self, array: Symbol<'a>, offset: i64, as_value: bool) -> Result<Operand<'a>> {
        let variable = match array {
            Symbol::Param(index) => self.function.params.get(index),
            Symbol::Return(index) => self.function.returns.get(index),
            Symbol::Declared(index) => self.body.variables.get(index),
            Symbol::Module(name) => match self.module.names.get(name) {
                Some(&Declared::Variable(index)) => self.module.variables.get(index),
                _ => None,
            },
        };
        let size = variable.ok_or_else(|| self.parser.error("only a variable can be indexed"))?.ty.bytes();
        self.parser.expect(b'[')?;
        let offset = offset.wrapping_add(self.parser.integer()?.wrapping_mul(size.into()));
        self.parser.expect(b']')?;
        Ok(if as_value {
            Operand::Symbol(array, offset)
        } else {
            Operand::Address(Box::new(Operand::Symbol(array, 0)), offset)
        })
    }

    #[inline]
    fn scalar(&mut self) -> Result<Operand<'a>> {
        let start = self.parser.token.start;
        match self.parser.token.kind {
            Kind::Word if self.parser.spelling() != "WARP_SZ" => self.named(),
            Kind::Mark(b'!') if self.parser.following() == Kind::Word => {
                self.parser.advance();
                self.predicate().map(Operand::Not)
            }
            Kind::Mark(b'-') if self.parser.following() == Kind::Word => {
                self.parser.advance();
                if self.parser.spelling() == "WARP_SZ" {
                    self.parser.seek(start);
                    return self.immediate();
                }
                match self.named()? {
                    Operand::Reg(reg) => Ok(Operand::Selected { reg, selector: "", negated: true }),
                    Operand::Selected { reg, selector, .. } => Ok(Operand::Selected { reg, selector, negated: true }),
                    _ => Err(self.parser.error_at(start, "only a register or a number can be negated")),
                }
            }
            _ => self.immediate(),
        }
    }

    fn immediate(&mut self) -> Result<Operand<'a>> {
        Ok(match self.parser.constant()? {
            Constant::Signed(value) => Operand::Int(value),
            Constant::Unsigned(value) => Operand::Int(value as i64),
            Constant::Single(bits) => Operand::F32(bits),
            Constant::Double(value) => Operand::F64(value.to_bits()),
        })
    }

    fn named(&mut self) -> Result<Operand<'a>> {
        let start = self.parser.token.start;
        let word = self.parser.name()?;
        let (name, suffix) =
            word.bytes().position(|byte| byte == b'.').map_or((word, ""), |dot| (&word[..dot], &word[dot + 1..]));
        let symbol = match self.scopes.find(name) {
            Some(Found::Register { first, width }) => {
                return select(first, width, suffix)
                    .ok_or_else(|| self.parser.error_at(start, format!("`{name}` has no part `.{suffix}`")));
            }
            Some(Found::Symbol(symbol)) if suffix.is_empty() => symbol,
            None if word == "_" => return Ok(Operand::Sink),
            None if name.strip_prefix('%').is_some_and(is_special_register) => return Ok(Operand::Special(&word[1..])),
            None if self.module.names.contains_key(word) => Symbol::Module(word),
            _ => return Err(self.parser.error_at(start, format!("`{word}` is not declared"))),
        };
        Ok(Operand::Symbol(symbol, self.parser.offset()?))
    }
}

/// A whole register, an element of a vector, or the bytes or halves that a video instruction picks.
#[inline]
fn select(first: RegId, width: u32, suffix: &str) -> Option<Operand<'_>> {
    let element = |index: u32| Operand::Reg(RegId(first.0 + index));
    match (width, suffix.as_bytes()) {
        (1, []) => Some(Operand::Reg(first)),
        (1, [b'b' | b'h', digits @ ..]) if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) => {
            Some(Operand::Selected { reg: first, selector: suffix, negated: false })
        }
        (1, _) => None,
        (_, []) => Some(Operand::Vector((0..width).map(element).collect())),
        (_, [letter]) => {
            let index = b"xyzwrgba".iter().position(|known| known == letter)? as u32 % 4;
            (index < width).then(|| element(index))
        }
        _ => None,
    }
}
