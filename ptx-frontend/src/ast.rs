//! The syntax tree of PTX.
//!
//! Declarations own their names. A [`Body`] is parsed on demand and borrows from the module's text. Scopes are
//! resolved: registers, labels and a body's own variables appear as indices.

use std::ops::Range;

/// The type of a register, a variable or an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Pred,
    B8,
    B16,
    B32,
    B64,
    B128,
    U8,
    U16,
    U32,
    U64,
    S8,
    S16,
    S32,
    S64,
    F16,
    F16x2,
    Bf16,
    Bf16x2,
    F32,
    F64,
    TexRef,
    SamplerRef,
    SurfRef,
}

impl Type {
    /// The type that a modifier such as `u32` names.
    pub fn from_name(name: &str) -> Option<Type> {
        Some(match name {
            "pred" => Type::Pred,
            "b8" => Type::B8,
            "b16" => Type::B16,
            "b32" => Type::B32,
            "b64" => Type::B64,
            "b128" => Type::B128,
            "u8" => Type::U8,
            "u16" => Type::U16,
            "u32" => Type::U32,
            "u64" => Type::U64,
            "s8" => Type::S8,
            "s16" => Type::S16,
            "s32" => Type::S32,
            "s64" => Type::S64,
            "f16" => Type::F16,
            "f16x2" => Type::F16x2,
            "bf16" => Type::Bf16,
            "bf16x2" => Type::Bf16x2,
            "f32" => Type::F32,
            "f64" => Type::F64,
            "texref" => Type::TexRef,
            "samplerref" => Type::SamplerRef,
            "surfref" => Type::SurfRef,
            _ => return None,
        })
    }

    /// The size of one value. The opaque types hold a 64-bit handle.
    pub fn bytes(self) -> u32 {
        match self {
            Type::Pred | Type::B8 | Type::U8 | Type::S8 => 1,
            Type::B16 | Type::U16 | Type::S16 | Type::F16 | Type::Bf16 => 2,
            Type::B32 | Type::U32 | Type::S32 | Type::F16x2 | Type::Bf16x2 | Type::F32 => 4,
            Type::B64 | Type::U64 | Type::S64 | Type::F64 | Type::TexRef | Type::SamplerRef | Type::SurfRef => 8,
            Type::B128 => 16,
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Type::S8 | Type::S16 | Type::S32 | Type::S64)
    }
}

/// A state space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Reg,
    Param,
    Local,
    Shared,
    Const,
    Global,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Internal,
    Visible,
    Weak,
    Common,
    Extern,
}

/// A variable or a parameter.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    pub linkage: Linkage,
    pub space: Space,
    pub ty: Type,
    /// In bytes, all dimensions included. It is 0 for an array without a size or an initialiser.
    pub size: u64,
    /// A power of two: as declared, or else the natural alignment.
    pub align: u32,
    pub managed: bool,
    /// The leading bytes of the initial value. The rest is zero.
    pub data: Vec<u8>,
    /// Addresses to write over `data` once they are known.
    pub relocations: Vec<Relocation>,
}

/// A place in an initialiser that holds the address of a variable or a function, or one byte of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Relocation {
    pub offset: u64,
    pub symbol: String,
    pub addend: i64,
    /// Whether `generic(symbol)` was written, and not the address in the symbol's own space.
    pub generic: bool,
    /// The bytes of the little-endian address to store at `offset`.
    pub bytes: Range<u8>,
}

/// The header of a kernel or a device function.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub name: String,
    pub linkage: Linkage,
    pub is_kernel: bool,
    pub returns: Vec<Variable>,
    pub params: Vec<Variable>,
    pub tuning: Tuning,
    /// Where the body stands in the module's text. A declaration has none.
    pub body: Option<Range<usize>>,
}

/// The directives between a kernel's parameters and its body.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tuning {
    pub max_threads: Option<[u32; 3]>,
    pub required_threads: Option<[u32; 3]>,
    pub min_blocks_per_sm: Option<u32>,
    pub max_registers: Option<u32>,
    /// Whether a directive asks for a cluster launch.
    pub clustered: bool,
}

/// A function's statements.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body<'a> {
    /// The type of each register in use. A vector register counts as one register for each element.
    pub registers: Vec<Type>,
    /// The register of each `.reg` return value and parameter, by position in [`Function`].
    pub return_registers: Vec<Option<RegId>>,
    pub param_registers: Vec<Option<RegId>>,
    /// What the body declares in any of its scopes, registers aside.
    pub variables: Vec<Variable>,
    pub instructions: Vec<Instruction<'a>>,
    /// One entry for each `.loc` directive, in order.
    pub locations: Vec<Location>,
}

/// An index into [`Body::registers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RegId(pub u32);

/// A position in the program's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// The number that a `.file` directive gives.
    pub file: u32,
    pub line: u32,
    pub column: u32,
    /// The call site of inlined code: an index into [`Body::locations`] that is below this entry's own.
    pub inlined_at: Option<u32>,
    /// The index of the instruction that follows the directive.
    pub instruction: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instruction<'a> {
    pub guard: Option<Guard>,
    /// The opcode with its modifiers, such as `ld.global.v2.f32`.
    pub mnemonic: &'a str,
    pub operands: Vec<Operand<'a>>,
    /// Where the instruction stands in the module's text, from its guard to just before its semicolon.
    pub span: Range<usize>,
    /// The `.loc` in force: an index into [`Body::locations`].
    pub location: Option<u32>,
}

impl<'a> Instruction<'a> {
    /// The mnemonic up to its first dot.
    pub fn opcode(&self) -> &'a str {
        let end = self.mnemonic.bytes().position(|byte| byte == b'.' || byte <= b' ');
        &self.mnemonic[..end.unwrap_or(self.mnemonic.len())]
    }

    /// The words after the opcode, without their dots.
    pub fn modifiers(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.mnemonic.split('.').skip(1).map(str::trim_ascii_end)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    pub predicate: RegId,
    pub negated: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand<'a> {
    Reg(RegId),
    /// `!p`
    Not(RegId),
    /// An operand of a video instruction, such as `-a.b0`. The selector has no dot and may be empty.
    Selected {
        reg: RegId,
        selector: &'a str,
        negated: bool,
    },
    /// A special register without its percent sign, such as `tid.x`.
    Special(&'a str),
    Int(i64),
    /// A `0f` literal's bits.
    F32(u32),
    /// The bits of a `0d` literal or a decimal one.
    F64(u64),
    /// `_`
    Sink,
    /// The address of a variable or a function, plus a number of bytes.
    Symbol(Symbol<'a>, i64),
    /// `[base + offset]`, where the base is a `Reg`, or a `Symbol` or an `Int` of 0 with the sum in the offset.
    Address(Box<Operand<'a>>, i64),
    /// `[image, {x, y}]` or `[image, sampler, {x, y}]`
    Image(Vec<Operand<'a>>),
    /// `{a, b}`, or the name of a vector register.
    Vector(Vec<Operand<'a>>),
    /// `p|q`
    Pair(Box<[Operand<'a>; 2]>),
    /// `(a, b)` in a call. A call always has three operands: its results, its callee and its arguments.
    List(Vec<Operand<'a>>),
    /// The index of the instruction that a label marks. It equals the instruction count at the body's end.
    Label(usize),
    /// The labels of a `.branchtargets` list.
    Targets(Vec<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol<'a> {
    /// An index into [`Function::params`].
    Param(usize),
    /// An index into [`Function::returns`].
    Return(usize),
    /// An index into [`Body::variables`].
    Declared(usize),
    /// A name that no scope of the function declares.
    Module(&'a str),
}
