//! The names that a function's nested blocks declare.
//!
//! A register gets its number when it is first used, so `%r<1000000>` costs nothing. Labels may be used before they
//! are defined, so they outlive their block and are looked up at the body's end.

use rustc_hash::FxHashMap;

use crate::ast::{RegId, Symbol, Type};

/// The most digits of the number in a name such as `%r12`.
const DIGITS: usize = 10;

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Register {
        ty: Type,
        width: u32,
    },
    Param(usize),
    Return(usize),
    /// An index into the body's variables. Numbered names take the indices that follow.
    Variable(usize),
}

/// What a name stands for where it is used.
pub(super) enum Found {
    /// A vector's elements have consecutive numbers.
    Register {
        first: RegId,
        width: u32,
    },
    Symbol(Symbol<'static>),
}

/// A block, numbered in order of opening.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ScopeId(usize);

struct Binding<'a> {
    name: &'a str,
    /// How many numbered names this stands for, if it is not one plain name.
    repetition: Option<u32>,
    meaning: Meaning,
    scope: ScopeId,
    /// The binding of the same name in an outer block.
    shadows: Option<usize>,
}

pub(super) struct Scopes<'a> {
    bindings: Vec<Binding<'a>>,
    /// The innermost binding of each plain name, then of each stem of numbered names.
    visible: [FxHashMap<&'a [u8], usize>; 2],
    /// Whether a stem ends in a digit, as in `x2<4>`, so that a name's digits can be split in several ways.
    has_digit_stems: bool,
    /// The bindings of the open blocks, innermost last.
    open: Vec<usize>,
    parents: Vec<Option<ScopeId>>,
    current: ScopeId,
    depth: usize,
    /// The register of each binding and number that has been used.
    numbered: FxHashMap<(u32, u32), RegId>,
    pub registers: Vec<Type>,
}

impl<'a> Scopes<'a> {
    /// Makes room for about this many registers.
    pub fn new(registers: usize) -> Self {
        Scopes {
            bindings: Vec::new(),
            visible: Default::default(),
            has_digit_stems: false,
            open: Vec::new(),
            parents: vec![None],
            current: ScopeId(0),
            depth: 0,
            numbered: FxHashMap::with_capacity_and_hasher(registers, Default::default()),
            registers: Vec::new(),
        }
    }

    pub fn current(&self) -> ScopeId {
        self.current
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    /// A block and those around it, innermost first.
    pub fn outwards(&self, from: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(from), |scope| self.parents[scope.0])
    }

    pub fn enter(&mut self) {
        self.parents.push(Some(self.current));
        self.current = ScopeId(self.parents.len() - 1);
        self.depth += 1;
    }

    pub fn leave(&mut self) {
        while let Some(index) = self.open.pop_if(|index| self.bindings[*index].scope == self.current) {
            let binding = &self.bindings[index];
            let visible = &mut self.visible[usize::from(binding.repetition.is_some())];
            match binding.shadows {
                Some(outer) => visible.insert(binding.name.as_bytes(), outer),
                None => visible.remove(binding.name.as_bytes()),
            };
        }
        self.current = self.parents[self.current.0].unwrap_or(self.current);
        self.depth -= 1;
    }

    /// Returns false if the current block already has the name.
    pub fn declare(&mut self, name: &'a str, repetition: Option<u32>, meaning: Meaning) -> bool {
        let shadows = self.visible[usize::from(repetition.is_some())].insert(name.as_bytes(), self.bindings.len());
        self.has_digit_stems |= repetition.is_some() && name.ends_with(|last: char| last.is_ascii_digit());
        self.open.push(self.bindings.len());
        self.bindings.push(Binding { name, repetition, meaning, scope: self.current, shadows });
        shadows.is_none_or(|outer| self.bindings[outer].scope != self.current)
    }

    pub fn find(&mut self, name: &str) -> Option<Found> {
        let (index, number) = self.binding(name.as_bytes())?;
        Some(match self.bindings[index].meaning {
            Meaning::Register { ty, width } => {
                let first = *self.numbered.entry((index as u32, number)).or_insert_with(|| {
                    let first = self.registers.len();
                    self.registers.resize(first + width as usize, ty);
                    RegId(first as u32)
                });
                Found::Register { first, width }
            }
            Meaning::Param(index) => Found::Symbol(Symbol::Param(index)),
            Meaning::Return(index) => Found::Symbol(Symbol::Return(index)),
            Meaning::Variable(first) => Found::Symbol(Symbol::Declared(first + number as usize)),
        })
    }

    /// The innermost binding that covers a name, and the name's number within it.
    fn binding(&self, name: &[u8]) -> Option<(usize, u32)> {
        let mut best = self.visible[0].get(name).map(|&index| (index, 0));
        let stem = name.len() - name.iter().rev().take(DIGITS).take_while(|byte| byte.is_ascii_digit()).count();
        for at in (stem..name.len()).take(if self.has_digit_stems { DIGITS } else { 1 }) {
            let number = name[at..].iter().fold(0, |number, digit| 10 * number + u64::from(digit - b'0'));
            let innermost = self.visible[1].get(&name[..at]).copied();
            let covering = std::iter::successors(innermost, |&index| self.bindings[index].shadows)
                .find(|&index| self.bindings[index].repetition.is_some_and(|count| number < count.into()));
            best = best.max(covering.map(|index| (index, number as u32)));
        }
        best
    }
}
