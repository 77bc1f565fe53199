//! A recursive-descent parser for PTX. This file holds the token cursor that its parts share.

mod body;
mod expression;
mod header;
mod initializer;
mod lexer;
mod operand;
mod scope;
mod variable;
mod vocabulary;

pub(crate) use body::body;
pub(crate) use header::module;
pub(crate) use vocabulary::is_opcode;

use std::ops::Range;

use crate::{ParseError, limits};
use lexer::{Kind, Token};

type Result<T> = std::result::Result<T, ParseError>;

struct Parser<'a> {
    /// The module's text up to the end of what is being parsed.
    text: &'a str,
    token: Token,
    /// Where the token before `token` ends.
    consumed: usize,
    depth: usize,
    /// What is left of [`limits::expansion`].
    allowance: usize,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, range: Range<usize>) -> Self {
        let text = text.get(..range.end).unwrap_or_default();
        let token = lexer::token(text.as_bytes(), range.start.min(text.len()));
        Parser { text, token, consumed: range.start, depth: 0, allowance: limits::expansion(range.len()) }
    }

    /// The text of the current token.
    #[inline]
    fn spelling(&self) -> &'a str {
        self.text.get(self.token.start..self.token.end).unwrap_or_default()
    }

    /// Moves to the next token and returns the text of the one passed.
    #[inline]
    fn advance(&mut self) -> &'a str {
        let spelling = self.spelling();
        self.seek(self.token.end);
        spelling
    }

    #[inline]
    fn seek(&mut self, offset: usize) {
        self.consumed = offset;
        self.token = lexer::token(self.text.as_bytes(), offset);
    }

    /// The kind of the token after the current one.
    fn following(&self) -> Kind {
        lexer::token(self.text.as_bytes(), self.token.end).kind
    }

    #[inline]
    fn at(&self, mark: u8) -> bool {
        self.token.kind == Kind::Mark(mark)
    }

    #[inline]
    fn eat(&mut self, mark: u8) -> bool {
        let found = self.at(mark);
        if found {
            self.seek(self.token.end);
        }
        found
    }

    /// Passes a given word or directive.
    fn eat_word(&mut self, word: &str) -> bool {
        let found = self.spelling() == word;
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    fn expect(&mut self, mark: u8) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.unexpected(&format!("`{}`", mark as char))) }
    }

    #[inline]
    fn take(&mut self, kind: Kind, what: &str) -> Result<&'a str> {
        if self.token.kind == kind { Ok(self.advance()) } else { Err(self.unexpected(what)) }
    }

    fn name(&mut self) -> Result<&'a str> {
        self.take(Kind::Word, "a name")
    }

    /// Parses `item, item, ...` up to and including the closing mark.
    fn list<T>(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(b',') {
                return Err(self.unexpected(&format!("`,` or `{}`", close as char)));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Passes everything up to and including a mark.
    fn skip_past(&mut self, mark: u8) -> Result<()> {
        while !self.at(mark) && !matches!(self.token.kind, Kind::End | Kind::Unterminated) {
            self.advance();
        }
        self.expect(mark)
    }

    /// Passes `{ ... }` without reading it, and returns where it stands, braces included.
    fn skip_block(&mut self) -> Result<Range<usize>> {
        let start = self.token.start;
        if !self.at(b'{') {
            return Err(self.unexpected("`{`"));
        }
        let end =
            lexer::block_end(self.text.as_bytes(), start).ok_or_else(|| self.error("this `{` is never closed"))?;
        self.seek(end);
        Ok(start..end)
    }

    /// Runs a step that may recurse.
    fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::NESTING {
            return Err(self.too_deep());
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    /// Accounts for memory that a shorthand stands for.
    fn expand(&mut self, bytes: usize) -> Result<()> {
        self.allowance = (self.allowance.checked_sub(bytes))
            .ok_or_else(|| self.error("the text expands past the limit of 1 MiB plus 16 times its own size"))?;
        Ok(())
    }

    fn too_deep(&self) -> ParseError {
        self.error(format!("the nesting is deeper than the limit of {}", limits::NESTING))
    }

    fn error(&self, message: impl Into<String>) -> ParseError {
        self.error_at(self.token.start, message)
    }

    fn error_at(&self, offset: usize, message: impl Into<String>) -> ParseError {
        ParseError::new(self.text, offset, message)
    }

    #[cold]
    fn unexpected(&self, wanted: &str) -> ParseError {
        self.error(match self.token.kind {
            Kind::End => format!("expected {wanted}, but the text ends"),
            Kind::Unterminated => "this string or comment is never closed".to_owned(),
            _ => format!("expected {wanted}, found `{:.40}`", self.spelling().escape_debug().to_string()),
        })
    }
}
