//! Which lane holds which element of a matrix, and in which register.
//!
//! For `mma` the PTX manual fixes this. It calls `wmma` fragments opaque, but programs rely on their layout all the
//! same, so they follow an H100.

use ptx_frontend::ast::Type;

use crate::exec::WARP_SIZE;
use crate::exec::scalar::float::Format;
use crate::exec::scalar::ones;

/// One register, across the warp.
pub(super) type Register = [u64; WARP_SIZE];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Element {
    Integer { bits: u32, signed: bool },
    Float(Format),
}

impl Element {
    pub fn from_name(word: &str) -> Option<Element> {
        Some(match word {
            "f16" => Element::Float(Format::F16),
            "bf16" => Element::Float(Format::BF16),
            "tf32" => Element::Float(Format::TF32),
            "f32" => Element::Float(Format::F32),
            "f64" => Element::Float(Format::F64),
            "e4m3" => Element::Float(Format::E4M3),
            "e5m2" => Element::Float(Format::E5M2),
            "b1" | "u4" | "s4" | "u8" | "s8" | "s32" => {
                Element::Integer { bits: word[1..].parse().ok()?, signed: word.starts_with('s') }
            }
            _ => return None,
        })
    }

    /// The room that it takes in a register or in memory.
    pub fn bits(self) -> usize {
        match self {
            Element::Integer { bits, .. } => bits as usize,
            Element::Float(format) => format.bits().next_power_of_two() as usize,
        }
    }

    pub fn per_register(self) -> usize {
        (32 / self.bits()).max(1)
    }

    /// The type to which a literal in a register's place is converted.
    pub fn register_type(self) -> Type {
        match self {
            Element::Float(Format::F64) => Type::F64,
            Element::Float(Format::F32) => Type::F32,
            _ => Type::B32,
        }
    }
}

/// D (m by n) = A (m by k) times B (k by n) plus C.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Shape {
    /// Reads a word such as `m16n8k16`.
    pub fn from_name(word: &str) -> Option<Shape> {
        let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        let size = |text: &str, least, most| {
            text.parse().ok().filter(|n: &usize| n.is_power_of_two() && (least..=most).contains(n))
        };
        Some(Shape { m: size(m, 8, 32)?, n: size(n, 8, 32)?, k: size(k, 4, 256)? })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    A,
    B,
    Accumulator,
}

/// A matrix spread over a warp. B is kept transposed, so that a row of A and a column of B are both contiguous.
pub(super) struct Fragment {
    pub element: Element,
    pub rows: usize,
    pub columns: usize,
    /// For each of a lane's elements in turn, where each lane's lies in the row-major matrix.
    pub places: Vec<[u16; WARP_SIZE]>,
}

impl Fragment {
    fn new(element: Element, rows: usize, columns: usize, place: impl Fn(usize, usize) -> (usize, usize)) -> Fragment {
        let index = |(row, column)| (row * columns + column) as u16;
        let places = (0..rows * columns / WARP_SIZE).map(|slot| std::array::from_fn(|lane| index(place(slot, lane))));
        Fragment { element, rows, columns, places: places.collect() }
    }

    /// The usual layout: tiles of eight rows, in which four lanes share each row. There is none if a row is shorter
    /// than a tile's, or for an accumulator of less than 16 bits.
    pub fn tiled(role: Role, shape: Shape, element: Element) -> Option<Fragment> {
        let Shape { m, n, k } = shape;
        // Hardware computes a product of eight long rows as its transpose.
        let transposed = n == 32;
        let (rows, columns, run) = match role {
            Role::A => (m, k, element.per_register()),
            Role::B => (n, k, element.per_register()),
            Role::Accumulator => (m, n, 2),
        };
        let flipped = transposed && role == Role::Accumulator;
        let (height, width) = if flipped { (columns, rows) } else { (rows, columns) };
        let stacked = if role == Role::B && !transposed { 1 } else { (height / 8).min(2) };
        let across = Some(width / (4 * run)).filter(|&tiles| tiles > 0 && run >= element.per_register())?;
        Some(Fragment::new(element, rows, columns, |slot, lane| {
            let tile = slot / run;
            let row = 8 * (tile % stacked + tile / (stacked * across) * stacked) + lane / 4;
            let column = (4 * (tile / stacked % across) + lane % 4) * run + slot % run;
            if flipped { (column, row) } else { (row, column) }
        }))
    }

    /// Volta's `m8n8k4`, in which each pair of quads has matrices of its own. They are stacked, eight rows each.
    /// `along_k` says that a lane's elements of A or B differ in k.
    pub fn quad_pairs(role: Role, element: Element, along_k: bool) -> Fragment {
        Fragment::new(element, 32, if role == Role::Accumulator { 8 } else { 4 }, |slot, lane| {
            let (row, column) = match role {
                Role::Accumulator if element.bits() == 32 => (lane & 1 | slot & 2, slot & 5 | lane & 2),
                Role::A | Role::B if !along_k => (slot, lane % 4),
                _ => (lane % 4, slot),
            };
            (lane / 4 % 4 * 8 + lane / 16 * 4 + row, column)
        })
    }

    pub fn registers(&self) -> usize {
        self.places.len() / self.element.per_register()
    }

    /// The matrix in `registers`, each element's bits passed through `decode`.
    #[inline]
    pub fn gather<T: Copy + Default>(&self, registers: &[Register], decode: impl Fn(u64) -> T) -> Vec<T> {
        let (bits, packed) = (self.element.bits(), self.element.per_register());
        let mut matrix = vec![T::default(); self.rows * self.columns];
        for (slot, places) in self.places.iter().enumerate() {
            for (&place, word) in places.iter().zip(&registers[slot / packed]) {
                matrix[usize::from(place)] = decode(word >> (slot % packed * bits) & ones(bits as u32));
            }
        }
        matrix
    }

    /// The registers that hold a matrix.
    pub fn scatter(&self, matrix: &[u64]) -> Vec<Register> {
        let (bits, packed) = (self.element.bits(), self.element.per_register());
        let mut registers = vec![[0; WARP_SIZE]; self.registers()];
        for (slot, places) in self.places.iter().enumerate() {
            for (&place, word) in places.iter().zip(&mut registers[slot / packed]) {
                *word |= (matrix[usize::from(place)] & ones(bits as u32)) << (slot % packed * bits);
            }
        }
        registers
    }
}
