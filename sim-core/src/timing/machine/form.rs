//! What a PTX instruction is to the timing model: its class of cost, and its part in the pipeline.

use ptx_frontend::ast::Type;

use crate::config::{Cost, Ops};
use crate::exec::{OpInfo, Source};

macro_rules! classes {
    ($($class:ident $key:ident,)*) => {
        /// A row of the model's `ops` table.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Class { $($class,)* }

        impl Class {
            pub fn cost(self, ops: &Ops) -> &Cost {
                match self { $(Class::$class => &ops.$key,)* }
            }
        }
    };
}

classes! {
    Simple simple, Compare compare, IntAdd int_add, IntMax int_max, IntMul int_mul, IntMad int_mad, IntDiv int_div,
    Fp32Add fp32_add, Fp32Max fp32_max, Fp32Mul fp32_mul, Fp32Mad fp32_mad, Fp32Div fp32_div,
    Fp64Add fp64_add, Fp64Max fp64_max, Fp64Mul fp64_mul, Fp64Mad fp64_mad, Fp64Div fp64_div,
    Sfu special_function, Convert convert, BitCount bit_count, SpecialRegister special_register, Shuffle shuffle,
    Tensor tensor, Branch branch, Barrier barrier, Fence fence,
    Shared shared, Global global, Constant constant, Texture texture,
}

/// What happens when an operation issues, beyond holding its unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::timing) enum Role {
    #[default]
    Compute,
    /// Never issues. It carries the operands that do not fit in the next operation.
    Wait,
    Access,
    /// Holds its warp for its latency.
    Branch,
    Barrier,
    Fence,
    /// Closes a group of asynchronous copies.
    CommitCopies,
    /// Waits until no more than [`super::Op::site`] groups are unfinished.
    AwaitCopies,
}

/// One instruction, with its mnemonic taken apart.
#[derive(Clone, Copy)]
pub(super) struct Form<'a> {
    pub info: &'a OpInfo,
    pub opcode: &'a str,
    /// The first and the last type named. They differ in a conversion, whose result comes first.
    pub result: Type,
    pub operand: Type,
}

impl<'a> Form<'a> {
    pub fn new(info: &'a OpInfo) -> Form<'a> {
        let mut words = info.mnemonic.split('.');
        let opcode = words.next().unwrap_or_default();
        let mut types = words.filter_map(Type::from_name);
        let result = types.next().unwrap_or(Type::B32);
        Form { info, opcode, result, operand: types.next_back().unwrap_or(result) }
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.info.mnemonic.split('.').skip(1).any(|word| word.split("::").next() == Some(modifier))
    }

    pub fn has_any(&self, modifiers: &[&str]) -> bool {
        modifiers.iter().any(|modifier| self.has(modifier))
    }

    pub fn is_float(&self) -> bool {
        is_float(self.operand)
    }

    pub fn is_wide(&self) -> bool {
        self.operand.bytes() == 8
    }

    pub fn is_integer_conversion(&self) -> bool {
        self.opcode == "cvt" && !is_float(self.result) && !self.is_float()
    }

    pub fn special(&self) -> Option<&str> {
        self.info
            .sources
            .iter()
            .find_map(|source| if let Source::Special(name) = source { Some(&**name) } else { None })
    }

    pub fn is_store(&self) -> bool {
        matches!(self.opcode, "st" | "stmatrix" | "sust") || self.has("store")
    }

    pub fn is_atomic(&self) -> bool {
        matches!(self.opcode, "atom" | "red" | "sured" | "mbarrier")
    }

    pub fn is_increment(&self) -> bool {
        self.has("add")
            && !self.is_float()
            && !self.is_wide()
            && self.info.sources.get(1) == Some(&Source::Immediate(1))
    }

    /// Whether a load must see other SMs' stores, and so cannot use L1.
    pub fn is_coherent(&self) -> bool {
        self.has_any(&["cg", "cv", "volatile", "gpu", "sys"])
    }

    /// Whether it must run when its turn comes and not before, because other warps or the clock can tell.
    pub fn is_punctual(&self) -> bool {
        matches!(self.opcode, "bar" | "barrier" | "membar" | "fence" | "nanosleep" | "mbarrier")
            || self.info.reads_clock()
    }

    /// Whether the next operation may belong to other lanes or stand elsewhere.
    pub fn may_switch(&self) -> bool {
        matches!(self.opcode, "bra" | "brx" | "call" | "ret" | "exit" | "trap")
            || self.has("sync") && !self.has("aligned")
    }

    pub fn role(&self, class: Class) -> Role {
        match class {
            Class::Branch => Role::Branch,
            Class::Barrier => Role::Barrier,
            Class::Fence => Role::Fence,
            Class::Shared | Class::Global | Class::Constant | Class::Texture => Role::Access,
            _ if self.opcode != "cp" => Role::Compute,
            _ if self.has("commit_group") => Role::CommitCopies,
            _ => Role::AwaitCopies,
        }
    }

    /// The groups of copies that a wait leaves unfinished.
    pub fn groups_left(&self) -> u16 {
        if let Some(&Source::Immediate(groups)) = self.info.sources.first() { groups.clamp(0, 255) as u16 } else { 0 }
    }

    /// The class of the instruction taken as one operation.
    pub fn class(&self, in_kernel: bool) -> Class {
        use Class::*;
        let by_type = |[int, fp32, fp64]: [Class; 3]| match self.operand {
            Type::F64 => fp64,
            _ if self.is_float() => fp32,
            _ => int,
        };
        let memory = || if self.has("shared") && !self.has("global") { Shared } else { Global };
        match self.opcode {
            "add" | "sub" | "addc" | "subc" => by_type([IntAdd, Fp32Add, Fp64Add]),
            "min" | "max" => by_type([IntMax, Fp32Max, Fp64Max]),
            "mul" | "mul24" => by_type([IntMul, Fp32Mul, Fp64Mul]),
            "mad" | "madc" | "mad24" | "fma" | "dp4a" | "dp2a" => by_type([IntMad, Fp32Mad, Fp64Mad]),
            "div" | "rem" => by_type([IntDiv, Fp32Div, Fp64Div]),
            "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => Sfu,
            "cvt" if !self.is_integer_conversion() => Convert,
            "popc" | "clz" | "bfind" | "brev" | "fns" => BitCount,
            "mov" | "cvt" if self.special().is_some() && !self.info.reads_clock() => SpecialRegister,
            "shfl" | "match" | "redux" | "movmatrix" => Shuffle,
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" => Branch,
            "bar" if self.has("warp") => Simple,
            "bar" | "barrier" => Barrier,
            "membar" | "fence" if !self.has("cta") => Fence,
            "ld" if self.has("const") || self.has("param") && in_kernel && self.is_unindexed() => Constant,
            "ld" | "st" if self.has("param") => Simple,
            "ld" | "ldu" | "st" | "atom" | "red" => memory(),
            "ldmatrix" | "stmatrix" | "mbarrier" => Shared,
            "wmma" if self.has_any(&["load", "store"]) => memory(),
            "mma" | "wmma" => Tensor,
            "cp" if self.has("global") => Global,
            "tex" | "tld4" | "suld" | "sust" | "sured" => Texture,
            _ => Simple,
        }
    }

    /// Whether its address is a constant.
    pub fn is_unindexed(&self) -> bool {
        matches!(self.info.sources.first(), Some(Source::Address(None, _)))
    }

    /// The work of a matrix product, as a multiple of 16 x 8 x 16 in half precision.
    pub fn tensor_work(&self) -> f64 {
        let is_shape = |word: &&str| word.starts_with('m') && word[1..].starts_with(|c: char| c.is_ascii_digit());
        let shape = self.info.mnemonic.split('.').find(is_shape).unwrap_or_default();
        let products: f64 = shape.split(['m', 'n', 'k']).filter_map(|size| size.parse::<f64>().ok()).product();
        let slowdowns: [(&[&str], f64); 5] = [
            (&["f64"], 16.0),
            (&["tf32"], 2.0),
            (&["s8", "u8", "e4m3", "e5m2"], 0.5),
            (&["s4", "u4"], 0.25),
            (&["b1"], 0.0625),
        ];
        products / 2048.0 * slowdowns.iter().find(|(types, _)| self.has_any(types)).map_or(1.0, |&(_, factor)| factor)
    }
}

fn is_float(ty: Type) -> bool {
    matches!(ty, Type::F16 | Type::F16x2 | Type::Bf16 | Type::Bf16x2 | Type::F32 | Type::F64)
}
