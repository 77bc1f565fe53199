//! The statements of a function: blocks, declarations, labels, source positions and instructions.

use rustc_hash::FxHashMap;

use super::lexer::Kind;
use super::scope::{Found, Meaning, ScopeId, Scopes};
use super::{Parser, Result};
use crate::ast::{Body, Function, Guard, Instruction, Location, Operand, RegId, Space, Variable};
use crate::{Module, ParseError, limits};

/// About what compilers write for one instruction.
const STATEMENT_BYTES: usize = 32;

pub(super) struct BodyParser<'a, 'f> {
    pub parser: Parser<'a>,
    pub module: &'a Module,
    pub function: &'f Function,
    pub scopes: Scopes<'a>,
    pub body: Body<'a>,
    labels: FxHashMap<(ScopeId, &'a str), Label<'a>>,
    /// Each branch, with the label that is its last operand.
    branches: Vec<(usize, Reference<'a>)>,
    /// The latest entry of `body.locations` for each file, line and column.
    positions: FxHashMap<[u32; 3], u32>,
}

enum Label<'a> {
    Instruction(usize),
    Targets(Vec<(Reference<'a>, Option<u32>)>),
}

/// A use of a label.
#[derive(Clone, Copy)]
struct Reference<'a> {
    name: &'a str,
    scope: ScopeId,
    offset: usize,
}

pub(crate) fn body<'a>(module: &'a Module, function: &Function) -> Result<Body<'a>> {
    let Some(range) = function.body.clone() else {
        return Err(ParseError::new(module.text(), 0, format!("`{}` is declared but not defined", function.name)));
    };
    let statements = (range.len() / STATEMENT_BYTES).min(1 << 16);
    let mut reader = BodyParser {
        parser: Parser::new(module.text(), range),
        module,
        function,
        scopes: Scopes::new(statements),
        body: Body { instructions: Vec::with_capacity(statements), ..Body::default() },
        labels: FxHashMap::default(),
        branches: Vec::new(),
        positions: FxHashMap::default(),
    };
    // The module's copy of the header lives as long as the names in the text do.
    if let Some(&crate::module::Declared::Function(index)) = module.names.get(&function.name) {
        let header = &module.functions[index];
        reader.body.return_registers = reader.bind(&header.returns, Meaning::Return);
        reader.body.param_registers = reader.bind(&header.params, Meaning::Param);
    }
    while reader.parser.token.kind != Kind::End {
        reader.statement()?;
    }
    reader.resolve_branches()?;
    Ok(Body { registers: reader.scopes.registers, ..reader.body })
}

impl<'a> BodyParser<'a, '_> {
    fn bind(&mut self, parameters: &'a [Variable], by_position: fn(usize) -> Meaning) -> Vec<Option<RegId>> {
        let bind = |(position, parameter): (usize, &'a Variable)| {
            let register = Meaning::Register { ty: parameter.ty, width: 1 };
            let meaning = if parameter.space == Space::Reg { register } else { by_position(position) };
            self.scopes.declare(&parameter.name, None, meaning);
            match self.scopes.find(&parameter.name) {
                Some(Found::Register { first, .. }) => Some(first),
                _ => None,
            }
        };
        parameters.iter().enumerate().map(bind).collect()
    }

    fn statement(&mut self) -> Result<()> {
        match self.parser.token.kind {
            Kind::Word | Kind::Mark(b'@') => return self.instruction_or_label(),
            Kind::Directive => return self.directive(),
            Kind::Mark(b'{') if self.scopes.depth() == limits::NESTING => return Err(self.parser.too_deep()),
            Kind::Mark(b'{') => self.scopes.enter(),
            Kind::Mark(b'}') if self.scopes.depth() > 0 => self.scopes.leave(),
            Kind::Mark(b';') => {}
            _ => return Err(self.parser.unexpected("an instruction")),
        }
        self.parser.advance();
        Ok(())
    }

    fn directive(&mut self) -> Result<()> {
        if self.parser.eat_word(".loc") {
            return self.location();
        }
        if self.parser.eat_word(".pragma") {
            return self.parser.skip_past(b';');
        }
        let linkage = self.parser.linkage();
        let specifiers = self.parser.specifiers(linkage)?;
        loop {
            let start = self.parser.token.start;
            let (name, repetition) = (self.parser.name()?, self.parser.repetition()?);
            let mut meaning = Meaning::Register { ty: specifiers.ty, width: specifiers.width };
            if specifiers.space != Space::Reg {
                meaning = Meaning::Variable(self.body.variables.len());
                self.body.variables.extend(self.parser.variables(specifiers, name, repetition)?);
            }
            if !self.scopes.declare(name, repetition, meaning) {
                return Err(self.parser.error_at(start, format!("`{name}` is already declared in this block")));
            }
            if !self.parser.eat(b',') {
                return self.parser.expect(b';');
            }
        }
    }

    fn location(&mut self) -> Result<()> {
        let position = self.position()?;
        let mut inlined_at = None;
        while self.parser.eat(b',') {
            if self.parser.eat_word("inlined_at") {
                let site = self.position()?;
                inlined_at = Some(self.positions.get(&site).copied().unwrap_or_else(|| self.add_location(site, None)));
            } else if self.parser.eat_word("function_name") {
                self.parser.advance();
                self.parser.offset()?;
            } else {
                return Err(self.parser.unexpected("`function_name` or `inlined_at`"));
            }
        }
        self.add_location(position, inlined_at);
        Ok(())
    }

    fn position(&mut self) -> Result<[u32; 3]> {
        let (file, line) = (self.parser.count()?, self.parser.count()?);
        Ok([file, line, if self.parser.token.kind == Kind::Number { self.parser.count()? } else { 0 }])
    }

    fn add_location(&mut self, position @ [file, line, column]: [u32; 3], inlined_at: Option<u32>) -> u32 {
        let (index, instruction) = (self.body.locations.len() as u32, self.body.instructions.len() as u32);
        self.body.locations.push(Location { file, line, column, inlined_at, instruction });
        self.positions.insert(position, index);
        index
    }

    fn instruction_or_label(&mut self) -> Result<()> {
        let start = self.parser.token.start;
        let mut guard = None;
        if self.parser.eat(b'@') {
            let negated = self.parser.eat(b'!');
            guard = Some(Guard { predicate: self.predicate()?, negated });
        }
        let word = self.parser.token.start;
        let mut mnemonic = self.parser.take(Kind::Word, "an instruction")?;
        if guard.is_none() && self.parser.eat(b':') {
            return self.label(mnemonic, start);
        }
        // Hand-written PTX may put spaces before modifiers.
        while self.parser.token.kind == Kind::Directive {
            mnemonic = &self.parser.text[word..self.parser.token.end];
            self.parser.advance();
        }
        let location = (self.body.locations.len() as u32).checked_sub(1);
        let mut instruction = Instruction { guard, mnemonic, operands: Vec::new(), span: start..start, location };
        instruction.operands = match instruction.opcode() {
            "call" => self.call_operands()?,
            "bra" => self.branch(Vec::new())?,
            "brx" => {
                let index = self.operand()?;
                self.parser.expect(b',')?;
                self.branch(vec![index])?
            }
            opcode => self.operands(opcode)?,
        };
        instruction.span.end = self.parser.consumed;
        self.body.instructions.push(instruction);
        if self.parser.eat(b';') { Ok(()) } else { Err(self.parser.unexpected("`,` or `;`")) }
    }

    /// Notes a branch's label, which joins its operands once all labels are known.
    fn branch(&mut self, operands: Vec<Operand<'a>>) -> Result<Vec<Operand<'a>>> {
        let (offset, scope) = (self.parser.token.start, self.scopes.current());
        let name = self.parser.take(Kind::Word, "a label")?;
        self.branches.push((self.body.instructions.len(), Reference { name, scope, offset }));
        Ok(operands)
    }

    fn label(&mut self, name: &'a str, start: usize) -> Result<()> {
        let scope = self.scopes.current();
        let label = if self.parser.eat_word(".branchtargets") {
            Label::Targets(self.parser.list(b';', |parser| {
                let offset = parser.token.start;
                Ok((Reference { name: parser.name()?, scope, offset }, parser.repetition()?))
            })?)
        } else if self.parser.eat_word(".callprototype") || self.parser.eat_word(".calltargets") {
            return self.parser.skip_past(b';');
        } else {
            Label::Instruction(self.body.instructions.len())
        };
        match self.labels.insert((scope, name), label) {
            None => Ok(()),
            Some(_) => Err(self.parser.error_at(start, format!("the label `{name}` is already defined"))),
        }
    }

    fn resolve_branches(&mut self) -> Result<()> {
        let (scopes, labels, parser) = (&self.scopes, &self.labels, &mut self.parser);
        let text = parser.text;
        let find = |name: &str, from: &Reference| {
            let scope = scopes.outwards(from.scope).find(|&scope| labels.contains_key(&(scope, name)));
            match scope.map(|scope| &labels[&(scope, name)]) {
                Some(&Label::Instruction(index)) => Ok(index),
                _ => Err(ParseError::new(text, from.offset, format!("there is no label `{name}` here"))),
            }
        };
        for (index, reference) in &self.branches {
            let operands = &mut self.body.instructions[*index].operands;
            if operands.is_empty() {
                operands.push(Operand::Label(find(reference.name, reference)?));
                continue;
            }
            let list = scopes.outwards(reference.scope).find_map(|scope| labels.get(&(scope, reference.name)));
            let Some(Label::Targets(list)) = list else {
                return Err(parser.error_at(reference.offset, "expected the name of a `.branchtargets` list"));
            };
            let mut targets = Vec::new();
            for (target, repetition) in list {
                parser.expand((size_of::<usize>() + target.name.len()) * repetition.unwrap_or(1).max(1) as usize)?;
                match *repetition {
                    None => targets.push(find(target.name, target)?),
                    Some(count) => {
                        for number in 0..count {
                            targets.push(find(&format!("{}{number}", target.name), target)?);
                        }
                    }
                }
            }
            operands.push(Operand::Targets(targets));
        }
        Ok(())
    }
}
