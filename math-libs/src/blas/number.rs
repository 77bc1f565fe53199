//! Element types, and the code that computes on real and complex numbers.

use crate::ptx::{Ptx, Reg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    F16,
    Bf16,
    F32,
    F64,
    C32,
    C64,
    I8,
    I32,
}

impl Type {
    /// From a `cudaDataType`.
    pub fn from_code(code: i32) -> Option<Type> {
        Some(match code {
            0 => Type::F32,
            1 => Type::F64,
            2 => Type::F16,
            3 => Type::I8,
            4 => Type::C32,
            5 => Type::C64,
            10 => Type::I32,
            14 => Type::Bf16,
            _ => return None,
        })
    }

    /// As in the names of routines and kernels.
    pub fn letter(self) -> char {
        ['h', 't', 's', 'd', 'c', 'z', 'b', 'i'][self as usize]
    }

    pub fn bytes(self) -> i64 {
        [2, 2, 4, 8, 8, 16, 1, 4][self as usize]
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Type::C32 | Type::C64)
    }

    /// The type in which numbers of this one are multiplied and summed.
    pub fn widened(self) -> Type {
        match self {
            Type::F16 | Type::Bf16 => Type::F32,
            Type::I8 => Type::I32,
            other => other,
        }
    }

    /// The bits of a real number in the widened type.
    pub fn encode(self, value: f64) -> u64 {
        match self.widened() {
            Type::F64 | Type::C64 => value.to_bits(),
            Type::I32 => u64::from(value as i32 as u32),
            _ => (value as f32).to_bits().into(),
        }
    }

    /// The real part of a float of this type.
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Type::F64 | Type::C64 => f64::from_bits(bits),
            Type::F16 => half::f16::from_bits(bits as u16).into(),
            _ => f32::from_bits(bits as u32).into(),
        }
    }
}

/// A factor such as alpha: in device memory, or else by value in the widened type.
#[derive(Clone, Copy)]
pub(super) struct Scalar {
    pub address: u64,
    pub bits: u128,
}

impl Scalar {
    pub fn constant(ty: Type, value: f64) -> Scalar {
        Scalar { address: 0, bits: ty.encode(value).into() }
    }

    pub fn words(self) -> [u64; 3] {
        [self.address, self.bits as u64, (self.bits >> 64) as u64]
    }
}

/// A number in registers. A real one has no second part.
#[derive(Clone, Copy)]
pub(super) struct Value(pub Reg, Option<Reg>);

impl Value {
    pub fn real(reg: Reg) -> Value {
        Value(reg, None)
    }

    fn parts(self) -> impl Iterator<Item = Reg> {
        [self.0].into_iter().chain(self.1)
    }
}

/// Writes arithmetic in a widened type.
#[derive(Clone, Copy)]
pub(super) struct Arithmetic<'a> {
    pub p: &'a Ptx,
    pub ty: Type,
}

impl<'a> Arithmetic<'a> {
    pub fn new(p: &'a Ptx, ty: Type) -> Self {
        Arithmetic { p, ty: ty.widened() }
    }

    /// The PTX type of one part.
    pub fn part(self) -> &'static str {
        match self.ty {
            Type::F64 | Type::C64 => "f64",
            Type::I32 => "s32",
            _ => "f32",
        }
    }

    pub fn part_bits(self) -> i64 {
        if self.part() == "f64" { 64 } else { 32 }
    }

    /// An instruction on one part.
    pub fn op(self, opcode: &str, sources: &[crate::ptx::Operand]) -> Reg {
        self.p.op(&format!("{opcode}.{}", self.part()), sources)
    }

    fn build(self, mut part: impl FnMut(i64) -> Reg) -> Value {
        Value(part(0), self.ty.is_complex().then(|| part(1)))
    }

    pub fn constant(self, value: f64) -> Value {
        let mnemonic = format!("mov.b{}", self.part_bits());
        self.build(|part| self.p.op(&mnemonic, &[&format!("{:#x}", if part == 0 { self.ty.encode(value) } else { 0 })]))
    }

    pub fn assign(self, to: Value, from: Value) {
        to.parts()
            .zip(from.parts())
            .for_each(|(to, from)| self.p.set(to, &format!("mov.b{}", self.part_bits()), &[&from]));
    }

    /// Reads the words of a [`Scalar`], which has the type `stored` if it is in memory.
    pub fn scalar(self, stored: Type) -> Value {
        let [address, low, high] = self.p.parameters();
        let value = self.build(|part| match self.part_bits() {
            64 => [low, high][part as usize],
            _ => self.p.op("cvt.u32.u64", &[&self.p.op("shr.u64", &[&low, &(32 * part)])]),
        });
        self.p.when(self.p.test(address, "ne", 0), || self.assign(value, self.load("global", stored, address, 0)));
        value
    }

    pub fn load(self, space: &str, stored: Type, address: Reg, offset: i64) -> Value {
        let p = self.p;
        self.build(|part| {
            let place = format!("[{address}+{}]", offset + part * self.part_bits() / 8);
            let load = |ty: &str| p.op(&format!("ld.{space}.{ty}"), &[&place]);
            match stored {
                Type::F16 => p.op("cvt.f32.f16", &[&load("b16")]),
                Type::Bf16 => p.op("shl.b32", &[&p.op("cvt.u32.u16", &[&load("b16")]), &16]),
                Type::I8 if self.ty == Type::F32 => p.op("cvt.rn.f32.s32", &[&load("s8")]),
                Type::I8 => load("s8"),
                _ => load(self.part()),
            }
        })
    }

    pub fn store(self, space: &str, stored: Type, address: Reg, offset: i64, value: Value) {
        for (index, part) in (0..).zip(value.parts()) {
            let (ty, part) = match stored {
                Type::F16 => ("b16", self.p.op("cvt.rn.f16.f32", &[&part])),
                Type::Bf16 => ("b16", self.p.op("cvt.rn.bf16.f32", &[&part])),
                _ => (self.part(), part),
            };
            self.p.line(format_args!("st.{space}.{ty} [{address}+{}], {part};", offset + index * self.part_bits() / 8));
        }
    }

    /// `sum += a * b`
    pub fn accumulate(self, sum: Value, a: Value, b: Value) {
        let fused = if self.ty == Type::I32 { "mad.lo.s32".to_owned() } else { format!("fma.rn.{}", self.part()) };
        let add = |sum: Reg, a: Reg, b: Reg| self.p.set(sum, &fused, &[&a, &b, &sum]);
        add(sum.0, a.0, b.0);
        if let (Some(sum_imaginary), Some(a_imaginary), Some(b_imaginary)) = (sum.1, a.1, b.1) {
            add(sum.0, self.op("neg", &[&a_imaginary]), b_imaginary);
            add(sum_imaginary, a.0, b_imaginary);
            add(sum_imaginary, a_imaginary, b.0);
        }
    }

    pub fn product(self, a: Value, b: Value) -> Value {
        // Adding to -0 keeps the sign of a zero product.
        let product = self.constant(-0.0);
        self.accumulate(product, a, b);
        product
    }

    pub fn sum(self, a: Value, b: Value) -> Value {
        Value(self.op("add", &[&a.0, &b.0]), a.1.zip(b.1).map(|(a, b)| self.op("add", &[&a, &b])))
    }

    pub fn is_nonzero(self, value: Value) -> Reg {
        let (zero, relation) = (self.constant(0.0).0, if self.ty == Type::I32 { "setp.ne" } else { "setp.neu" });
        let test = |part: Reg| self.op(relation, &[&part, &zero]);
        value.1.map_or_else(|| test(value.0), |imaginary| self.p.op("or.pred", &[&test(value.0), &test(imaginary)]))
    }

    pub fn conjugate_if(self, condition: Reg, value: Value) -> Value {
        Value(value.0, value.1.map(|part| self.op("selp", &[&self.op("neg", &[&part]), &part, &condition])))
    }
}
