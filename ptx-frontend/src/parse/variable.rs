//! Declarations of variables, registers and parameters.

use super::lexer::Kind;
use super::{Parser, Result};
use crate::ast::{Linkage, Space, Type, Variable};
use crate::limits;

/// What stands before the names in a declaration.
#[derive(Clone, Copy)]
pub(super) struct Specifiers {
    linkage: Linkage,
    pub space: Space,
    pub ty: Type,
    /// The elements of a vector, or 1.
    pub width: u32,
    align: Option<u32>,
    managed: bool,
}

impl<'a> Parser<'a> {
    pub(super) fn linkage(&mut self) -> Linkage {
        let linkage = match self.spelling() {
            ".visible" => Linkage::Visible,
            ".weak" => Linkage::Weak,
            ".common" => Linkage::Common,
            ".extern" => Linkage::Extern,
            _ => return Linkage::Internal,
        };
        self.advance();
        linkage
    }

    pub(super) fn specifiers(&mut self, linkage: Linkage) -> Result<Specifiers> {
        let is_texture = self.spelling() == ".tex";
        let space = match self.spelling() {
            ".reg" => Space::Reg,
            ".param" | ".param::entry" | ".param::func" => Space::Param,
            ".local" => Space::Local,
            ".shared" | ".shared::cta" => Space::Shared,
            ".const" => Space::Const,
            ".global" | ".tex" => Space::Global,
            _ => return Err(self.unexpected("a declaration")),
        };
        self.advance();
        // Old PTX names a constant bank.
        if space == Space::Const && self.eat(b'[') {
            self.skip_past(b']')?;
        }
        let (mut ty, mut width, mut align, mut managed) = (None, 1, None, false);
        // What follows `.ptr` describes the memory pointed at, and not the variable.
        let mut pointee = false;
        while self.token.kind == Kind::Directive {
            let start = self.token.start;
            match &self.advance()[1..] {
                "align" => match self.count()? {
                    _ if pointee => {}
                    bytes if bytes.is_power_of_two() => align = Some(bytes),
                    _ => return Err(self.error_at(start, "an alignment must be a power of two")),
                },
                "v2" => width = 2,
                "v4" => width = 4,
                "v8" => width = 8,
                "ptr" => pointee = true,
                "global" | "shared" | "const" | "local" if pointee => {}
                "attribute" => managed |= self.attributes()?,
                name => match Type::from_name(name) {
                    Some(found) if ty.is_none() => ty = Some(found),
                    _ => return Err(self.error_at(start, format!("`.{name}` does not belong in this declaration"))),
                },
            }
        }
        let ty = if is_texture { Type::TexRef } else { ty.ok_or_else(|| self.unexpected("a type"))? };
        Ok(Specifiers { linkage, space, ty, width, align, managed })
    }

    /// The list after `.attribute`. Returns whether it has `.managed`.
    pub(super) fn attributes(&mut self) -> Result<bool> {
        self.expect(b'(')?;
        let found = self.list(b')', |parser| {
            let attribute = parser.take(Kind::Directive, "an attribute")?;
            if parser.eat(b'(') {
                parser.skip_past(b')')?;
            }
            Ok(attribute)
        })?;
        Ok(found.contains(&".managed"))
    }

    /// The `<N>` that makes one name stand for N numbered ones.
    pub(super) fn repetition(&mut self) -> Result<Option<u32>> {
        if !self.eat(b'<') {
            return Ok(None);
        }
        let count = self.count()?;
        self.expect(b'>').map(|()| Some(count))
    }

    /// The variables that a name and its repetition declare, with the dimensions and initialiser that follow.
    pub(super) fn variables(&mut self, of: Specifiers, name: &str, repetition: Option<u32>) -> Result<Vec<Variable>> {
        let variable = self.variable(of, name)?;
        let Some(count) = repetition else { return Ok(vec![variable]) };
        if !variable.data.is_empty() {
            return Err(self.error("numbered variables cannot have an initialiser"));
        }
        self.expand(count as usize * (size_of::<Variable>() + name.len()))?;
        Ok((0..count).map(|number| Variable { name: format!("{name}{number}"), ..variable.clone() }).collect())
    }

    /// Reads the dimensions and the initialiser that follow a name.
    pub(super) fn variable(&mut self, of: Specifiers, name: &str) -> Result<Variable> {
        let start = self.token.start;
        let mut dimensions = Vec::new();
        while self.eat(b'[') {
            if dimensions.len() == limits::NESTING {
                return Err(self.too_deep());
            }
            dimensions.push(if self.at(b']') { 0 } else { self.integer()? as u64 });
            self.expect(b']')?;
        }
        if of.width > 1 {
            dimensions.push(of.width.into());
        }
        // The bytes of the whole, then of one element at each depth. An open dimension counts as 1 here.
        let mut strides = vec![u64::from(of.ty.bytes()); dimensions.len() + 1];
        for (depth, &length) in dimensions.iter().enumerate().rev() {
            strides[depth] = strides[depth + 1].saturating_mul(length.max(1));
        }
        let is_open = dimensions.contains(&0);
        let mut variable = Variable {
            name: name.to_owned(),
            linkage: of.linkage,
            space: of.space,
            ty: of.ty,
            size: if is_open { 0 } else { strides[0] },
            align: of.align.unwrap_or(of.ty.bytes() * of.width),
            managed: of.managed,
            data: Vec::new(),
            relocations: Vec::new(),
        };
        if strides[0] <= limits::VARIABLE_BYTES && self.eat(b'=') {
            if is_open {
                strides[0] = limits::VARIABLE_BYTES;
            }
            let end = self.initializer(&mut variable, &strides, 0)?;
            if is_open {
                variable.size = end.next_multiple_of(strides[1]);
            }
        }
        if strides[0].max(variable.size) > limits::VARIABLE_BYTES {
            return Err(self.error_at(start, format!("`{name}` is larger than the limit of 1 TiB")));
        }
        Ok(variable)
    }

    /// A parenthesised list of parameters, if there is one.
    pub(super) fn parameters(&mut self) -> Result<Vec<Variable>> {
        if !self.eat(b'(') {
            return Ok(Vec::new());
        }
        self.list(b')', |parser| {
            let start = parser.token.start;
            let specifiers = parser.specifiers(Linkage::Internal)?;
            let name = parser.name()?;
            let parameter = parser.variable(specifiers, name)?;
            match parameter.space {
                Space::Param => Ok(parameter),
                Space::Reg if parameter.size == u64::from(parameter.ty.bytes()) => Ok(parameter),
                _ => Err(parser.error_at(start, "a parameter must be a `.param` or a scalar `.reg`")),
            }
        })
    }
}
