//! A small writer of PTX, in which the kernels are ordinary Rust functions that emit their own code.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display, Write};

/// The size of every block.
pub(crate) const THREADS: i64 = 256;

/// What a thread can have on every GPU. More look live in the PTX, since parameters need none in machine code.
const REGISTERS: u32 = 63;

#[derive(Clone, Copy)]
pub(crate) struct Reg(u32);

impl Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%r{}", self.0)
    }
}

pub(crate) type Operand<'a> = &'a dyn Display;

/// One kernel. Its parameters are 64-bit words, and after them comes the number of pieces of work.
pub(crate) struct Ptx {
    declarations: RefCell<String>,
    body: RefCell<String>,
    names: Cell<u32>,
    parameters: usize,
    parameters_read: Cell<usize>,
}

impl Ptx {
    pub fn new(parameters: usize) -> Ptx {
        let (declarations, body, names, parameters_read) = Default::default();
        Ptx { declarations, body, names, parameters, parameters_read }
    }

    /// The module's text. It names the oldest target that will do, so as not to raise the capability on report.
    /// Its first line keeps it out of coverage reports.
    pub fn finish(self, name: &str) -> String {
        assert_eq!(self.parameters_read.get(), self.parameters, "{name} must read all its parameters");
        let (declarations, body, bytes) =
            (self.declarations.into_inner(), self.body.into_inner(), 8 * self.parameters + 8);
        let target = if body.contains("bf16") { 80 } else { 20 };
        format!(
            "// warpsim\n.version 7.0\n.target sm_{target}\n.address_size 64\n\
             .visible .entry {name}(.param .align 8 .b8 words[{bytes}]) .maxnreg {REGISTERS}\n{{\n{declarations}{body}ret;\n}}\n"
        )
    }

    fn fresh(&self) -> u32 {
        self.names.replace(self.names.get() + 1)
    }

    pub fn line(&self, text: impl Display) {
        _ = writeln!(self.body.borrow_mut(), "{text}");
    }

    /// Emits an instruction and gives its result, in a new register.
    pub fn op(&self, mnemonic: &str, sources: &[Operand]) -> Reg {
        let is_type = |word: &&str| word.ends_with(|last: char| last.is_ascii_digit()) || *word == "pred";
        let ty = match mnemonic.split('.').skip(1).find(is_type).unwrap_or_default() {
            _ if mnemonic.starts_with("setp") => "pred",
            _ if mnemonic.starts_with("clz") => "b32",
            "pred" => "pred",
            ty if ty.ends_with("64") || mnemonic.contains("wide") => "b64",
            ty if ty.ends_with("16") => "b16",
            _ => "b32",
        };
        let result = Reg(self.fresh());
        _ = writeln!(self.declarations.borrow_mut(), ".reg .{ty} {result};");
        self.set(result, mnemonic, sources);
        result
    }

    /// Emits an instruction whose result replaces a register's value.
    pub fn set(&self, result: Reg, mnemonic: &str, sources: &[Operand]) {
        let sources: String = sources.iter().map(|source| format!(", {source}")).collect();
        self.line(format_args!("{mnemonic} {result}{sources};"));
    }

    pub fn parameter(&self) -> Reg {
        self.word(self.parameters_read.replace(self.parameters_read.get() + 1))
    }

    pub fn parameters<const N: usize>(&self) -> [Reg; N] {
        [(); N].map(|()| self.parameter())
    }

    fn word(&self, index: usize) -> Reg {
        self.op("ld.param.b64", &[&format!("[words+{}]", 8 * index)])
    }

    /// A special register, in 64 bits.
    pub fn special(&self, name: &str) -> Reg {
        self.op("cvt.u64.u32", &[&self.op("mov.u32", &[&name])])
    }

    /// The address of a new array in shared memory.
    pub fn shared(&self, bytes: i64) -> Reg {
        let name = format!("shared{}", self.fresh());
        _ = writeln!(self.declarations.borrow_mut(), ".shared .align 16 .b8 {name}[{bytes}];");
        self.op("mov.u64", &[&name])
    }

    pub fn barrier(&self) {
        self.line("bar.sync 0;");
    }

    pub fn add(&self, a: impl Display, b: impl Display) -> Reg {
        self.op("add.s64", &[&a, &b])
    }

    pub fn sub(&self, a: impl Display, b: impl Display) -> Reg {
        self.op("sub.s64", &[&a, &b])
    }

    pub fn mad(&self, a: impl Display, b: impl Display, c: impl Display) -> Reg {
        self.op("mad.lo.s64", &[&a, &b, &c])
    }

    /// The quotient and the remainder of numbers that are not negative.
    pub fn divide(&self, a: Reg, b: Reg) -> (Reg, Reg) {
        let quotient = self.op("div.u64", &[&a, &b]);
        (quotient, self.sub(a, self.op("mul.lo.s64", &[&quotient, &b])))
    }

    /// Like [`Self::divide`], by a power of two.
    pub fn split(&self, a: Reg, b: i64) -> (Reg, Reg) {
        (self.op("shr.u64", &[&a, &b.ilog2()]), self.op("and.b64", &[&a, &(b - 1)]))
    }

    pub fn test(&self, a: impl Display, relation: &str, b: impl Display) -> Reg {
        self.op(&format!("setp.{relation}.s64"), &[&a, &b])
    }

    pub fn and(&self, a: Reg, b: Reg) -> Reg {
        self.op("and.pred", &[&a, &b])
    }

    pub fn not(&self, a: Reg) -> Reg {
        self.op("not.pred", &[&a])
    }

    pub fn select(&self, condition: Reg, a: impl Display, b: impl Display) -> Reg {
        self.op("selp.b64", &[&a, &b, &condition])
    }

    pub fn when(&self, condition: Reg, body: impl FnOnce()) {
        let end = self.fresh();
        self.line(format_args!("@!{condition} bra L{end};"));
        body();
        self.line(format_args!("L{end}:"));
    }

    /// `for (i = start; i < end; i += step) body(i)`
    pub fn repeat(&self, start: impl Display, end: impl Display, step: impl Display, body: impl FnOnce(Reg)) {
        let (index, top) = (self.op("mov.b64", &[&start]), self.fresh());
        self.when(self.test(index, "lt", &end), || {
            self.line(format_args!("L{top}:"));
            body(index);
            self.set(index, "add.s64", &[&index, &step]);
            self.line(format_args!("@{} bra L{top};", self.test(index, "lt", &end)));
        });
    }

    /// Runs `body` on the number of each piece of work that falls to the block.
    pub fn for_each_piece(&self, body: impl FnOnce(Reg)) {
        self.repeat(self.special("%ctaid.x"), self.word(self.parameters), self.special("%nctaid.x"), body);
    }
}

/// How many pieces of `size` cover `count`, which is not negative.
pub(crate) fn pieces(count: i64, size: i64) -> i64 {
    (count as u64).div_ceil(size as u64) as i64
}
