//! Module scope: the target, the source files, variables, and the headers of functions.

use super::lexer::Kind;
use super::{Parser, Result};
use crate::Module;
use crate::ast::{Function, Linkage, Tuning, Variable};
use crate::module::Declared;

/// Reads a module's declarations. The caller adds the text.
pub(crate) fn module(text: &str) -> Result<Module> {
    let mut parser = Parser::new(text, 0..text.len());
    let mut module = Module::default();
    // Before PTX 2.3 there was no directive, and the driver takes the host's size.
    module.address_size = 64;
    if parser.spelling() != ".version" {
        return Err(parser.unexpected("`.version`, which opens a PTX module"));
    }
    let mut aliases = Vec::new();
    while parser.token.kind != Kind::End {
        let start = parser.token.start;
        if parser.eat_word(".version") {
            module.version = parser.version()?;
        } else if parser.eat_word(".target") {
            parser.target(&mut module)?;
        } else if parser.eat_word(".address_size") {
            module.address_size = parser.count()?;
            if !matches!(module.address_size, 32 | 64) {
                return Err(parser.error_at(start, "the address size must be 32 or 64"));
            }
        } else if parser.eat_word(".file") {
            let (number, path) = parser.file()?;
            module.files.insert(number, path);
        } else if parser.eat_word(".section") {
            while matches!(parser.token.kind, Kind::Directive | Kind::Word) {
                parser.advance();
            }
            parser.skip_block()?;
        } else if parser.eat_word(".alias") {
            aliases.push((start, parser.list(b';', Parser::name)?));
        } else if parser.eat_word(".pragma")
            || parser.token.kind == Kind::Word && parser.following() == Kind::Mark(b':')
        {
            // A label here names a call prototype or a list of call targets. An indirect call needs neither.
            parser.skip_past(b';')?;
        } else if !parser.eat(b';') {
            parser.declaration(&mut module)?;
        }
    }
    if module.target == 0 {
        return Err(parser.error_at(0, "the module has no `.target sm_NN`"));
    }
    for (start, names) in aliases {
        match names.iter().map(|&name| module.names.get(name)).collect::<Vec<_>>()[..] {
            [Some(&Declared::Function(alias)), Some(&Declared::Function(function))] => {
                module.aliases.insert(alias, function);
            }
            _ => return Err(parser.error_at(start, "`.alias` takes two declared functions")),
        }
    }
    Ok(module)
}

/// Enters a function, or replaces its declaration. Returns false if the name is taken.
fn add_function(module: &mut Module, function: Function) -> bool {
    match module.names.get(&function.name) {
        None => {
            module.names.insert(function.name.clone(), Declared::Function(module.functions.len()));
            module.functions.push(function);
        }
        Some(&Declared::Function(_)) if function.body.is_none() => {}
        Some(&Declared::Function(index)) if module.functions[index].body.is_none() => {
            module.functions[index] = function
        }
        Some(_) => return false,
    }
    true
}

/// Enters a variable, or replaces its `.extern` declaration. Returns false if the name is taken.
fn add_variable(module: &mut Module, variable: Variable) -> bool {
    match module.names.get(&variable.name) {
        None => {
            module.names.insert(variable.name.clone(), Declared::Variable(module.variables.len()));
            module.variables.push(variable);
        }
        Some(&Declared::Variable(_)) if variable.linkage == Linkage::Extern => {}
        Some(&Declared::Variable(index)) if module.variables[index].linkage == Linkage::Extern => {
            module.variables[index] = variable;
        }
        Some(_) => return false,
    }
    true
}

impl Parser<'_> {
    fn version(&mut self) -> Result<(u32, u32)> {
        let parts = self.spelling().split_once('.');
        let version = parts.and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
        let version = version.ok_or_else(|| self.unexpected("a version such as 8.4"))?;
        self.advance();
        Ok(version)
    }

    /// The architecture's number, if the list names one beside its options.
    fn target(&mut self, module: &mut Module) -> Result<()> {
        loop {
            let name = self.name()?;
            if let Some(number) = name.strip_prefix("sm_").or(name.strip_prefix("compute_")) {
                module.target = number.trim_end_matches(char::is_alphabetic).parse().unwrap_or(module.target);
            }
            module.is_debug |= name == "debug";
            if !self.eat(b',') {
                return Ok(());
            }
        }
    }

    /// What follows `.file`: a number, a path that may come in two parts, and perhaps a time and a size.
    pub(super) fn file(&mut self) -> Result<(u32, String)> {
        let number = self.count()?;
        let mut path = std::path::PathBuf::from(unquote(self.take(Kind::Text, "a file name")?));
        if self.token.kind == Kind::Text {
            path.push(unquote(self.advance()));
        }
        while self.eat(b',') {
            self.take(Kind::Number, "a number")?;
        }
        Ok((number, path.to_string_lossy().into_owned()))
    }

    fn declaration(&mut self, module: &mut Module) -> Result<()> {
        let start = self.token.start;
        let linkage = self.linkage();
        let taken = |parser: &Self| parser.error_at(start, "this name is already defined");
        if matches!(self.spelling(), ".entry" | ".func") {
            return if add_function(module, self.function(linkage)?) { Ok(()) } else { Err(taken(self)) };
        }
        let specifiers = self.specifiers(linkage)?;
        let declared = self.list(b';', |parser| {
            let (name, repetition) = (parser.name()?, parser.repetition()?);
            parser.variables(specifiers, name, repetition)
        })?;
        if declared.into_iter().flatten().all(|variable| add_variable(module, variable)) {
            Ok(())
        } else {
            Err(taken(self))
        }
    }

    fn function(&mut self, linkage: Linkage) -> Result<Function> {
        let is_kernel = self.advance() == ".entry";
        if self.eat_word(".attribute") {
            self.attributes()?;
        }
        let returns = self.parameters()?;
        let name = self.name()?.to_owned();
        let params = self.parameters()?;
        let tuning = self.tuning()?;
        let body = if self.at(b'{') { Some(self.skip_block()?) } else { None };
        // The semicolon after a declaration is optional before another directive.
        if body.is_none() && !matches!(self.token.kind, Kind::Directive | Kind::End) && !self.eat(b';') {
            return Err(self.unexpected("`{` or `;`"));
        }
        Ok(Function { name, linkage, is_kernel, returns, params, tuning, body })
    }

    fn tuning(&mut self) -> Result<Tuning> {
        let mut tuning = Tuning::default();
        loop {
            if self.eat_word(".maxntid") {
                tuning.max_threads = Some(self.extent()?);
            } else if self.eat_word(".reqntid") {
                tuning.required_threads = Some(self.extent()?);
            } else if self.eat_word(".minnctapersm") || self.eat_word(".maxnctapersm") {
                tuning.min_blocks_per_sm = Some(self.count()?);
            } else if self.eat_word(".maxnreg") {
                tuning.max_registers = Some(self.count()?);
            } else if self.eat_word(".reqnctapercluster") {
                tuning.clustered |= self.extent()? != [1; 3];
            } else if self.eat_word(".explicitcluster") || self.eat_word(".blocksareclusters") {
                tuning.clustered = true;
            } else if [".maxclusterrank", ".abi_preserve", ".abi_preserve_control"]
                .iter()
                .any(|word| self.eat_word(word))
            {
                self.count()?;
            } else if self.eat_word(".pragma") {
                self.skip_past(b';')?;
            } else if !self.eat_word(".noreturn") {
                return Ok(tuning);
            }
        }
    }

    /// One to three sizes. Those left out are 1.
    fn extent(&mut self) -> Result<[u32; 3]> {
        let mut extent = [self.count()?, 1, 1];
        for size in &mut extent[1..] {
            if self.eat(b',') {
                *size = self.count()?;
            }
        }
        Ok(extent)
    }
}

/// The contents of a string. Compilers write a path's non-ASCII bytes as octal escapes.
fn unquote(quoted: &str) -> String {
    let mut rest = &quoted.as_bytes()[1..quoted.len() - 1];
    let mut bytes = Vec::new();
    loop {
        let (byte, length) = match *rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4),
            [b'\\', escaped @ (b'\\' | b'"' | b'\''), ..] => (escaped, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
