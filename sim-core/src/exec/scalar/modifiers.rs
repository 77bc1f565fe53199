//! The words of a mnemonic. A decoder takes those that it understands, and whatever is left is refused by name.

use ptx_frontend::ast::{Instruction, Type};
use smallvec::SmallVec;

pub(crate) struct Modifiers<'a> {
    words: SmallVec<[&'a str; 12]>,
}

impl<'a> Modifiers<'a> {
    pub fn of(instruction: &Instruction<'a>) -> Self {
        Modifiers { words: instruction.modifiers().collect() }
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    pub fn has_type(&self, test: impl Fn(Type) -> bool) -> bool {
        self.words.iter().filter_map(|word| Type::from_name(word)).any(test)
    }

    /// Takes the first word that `parse` accepts.
    pub fn find<T>(&mut self, parse: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) = self.words.iter().enumerate().find_map(|(index, word)| Some((index, parse(word)?)))?;
        self.words.remove(index);
        Some(value)
    }

    /// Like [`Self::find`], for a word that must be there.
    pub fn require<T>(&mut self, what: &str, parse: impl Fn(&'a str) -> Option<T>) -> Result<T, String> {
        self.find(parse).ok_or_else(|| format!("it has no {what} that is implemented"))
    }

    pub fn flag(&mut self, word: &str) -> bool {
        self.one_of(&[word]).is_some()
    }

    pub fn one_of(&mut self, choices: &[&str]) -> Option<&'a str> {
        self.find(|word| choices.contains(&word).then_some(word))
    }

    /// Takes the first type that passes `test`.
    pub fn ty(&mut self, test: impl Fn(Type) -> bool) -> Result<Type, String> {
        self.require("type", |word| Type::from_name(word).filter(|&ty| test(ty)))
    }

    pub fn finish(&self) -> Result<(), String> {
        self.words.first().map_or(Ok(()), |word| Err(format!("`.{word}` is not implemented for it")))
    }
}
