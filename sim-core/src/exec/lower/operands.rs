//! Resolves the operands of one function to slots, constants and addresses.

use ptx_frontend::Item;
use ptx_frontend::ast::{Operand, RegId, Space, Symbol, Type, Variable};
use rustc_hash::FxHashMap;

use super::layout::{Layout, Reached, is_dynamic_shared};
use crate::exec::call::Binding;
use crate::exec::op::Program;
use crate::exec::registers::{Aligned, Slot};
use crate::exec::special::Special;
use crate::exec::vector::File;
use crate::exec::{Address, Dst, Src, WARP_SIZE};
use crate::memory::{LOCAL_WINDOW, PARAM_WINDOW, SHARED_WINDOW};

/// The rows that the program's constant tables hold already.
#[derive(Default)]
pub(super) struct Constants {
    narrow: FxHashMap<u32, Slot>,
    wide: FxHashMap<u64, Slot>,
}

pub(crate) struct Operands<'a> {
    pub(super) layout: &'a Layout<'a>,
    pub(super) function: &'a Reached<'a>,
    pub(super) program: &'a mut Program,
    constants: &'a mut Constants,
}

impl<'a> Operands<'a> {
    pub(super) fn new(
        layout: &'a Layout,
        function: &'a Reached,
        program: &'a mut Program,
        constants: &'a mut Constants,
    ) -> Self {
        Operands { layout, function, program, constants }
    }

    /// A source of one value. A literal is converted to the type.
    pub fn src(&mut self, operand: &Operand, ty: Type) -> Result<Src, String> {
        Ok(match *operand {
            Operand::Reg(reg) | Operand::Selected { reg, .. } => self.register(reg).as_source(),
            Operand::Not(reg) => Src::Pred(self.predicate(reg)?.negated_if(true)),
            Operand::Special("WARP_SZ") => Src::Immediate(WARP_SIZE as u64),
            Operand::Special(name) => {
                Src::Special(Special::parse(name).ok_or_else(|| match name.contains("cluster") {
                    true => format!("`%{name}` belongs to thread block clusters, which are not implemented"),
                    false => format!("`%{name}` is not implemented"),
                })?)
            }
            Operand::Int(value) => Src::Immediate(match ty {
                Type::Pred => (value != 0).into(),
                Type::F32 => (value as f32).to_bits().into(),
                Type::F64 => (value as f64).to_bits(),
                _ => value as u64,
            }),
            Operand::F32(bits) if ty == Type::F64 => Src::Immediate(f64::from(f32::from_bits(bits)).to_bits()),
            Operand::F32(bits) => Src::Immediate(bits.into()),
            Operand::F64(bits) if ty.bytes() == 4 => Src::Immediate((f64::from_bits(bits) as f32).to_bits().into()),
            Operand::F64(bits) => Src::Immediate(bits),
            Operand::Symbol(symbol, offset) => match self.symbol(symbol)?.1 {
                Src::Frame(start) => Src::Frame(start.wrapping_add(offset as u32)),
                Src::Immediate(start) => Src::Immediate(start.wrapping_add_signed(offset)),
                other => other,
            },
            Operand::Vector(ref parts) if parts.len() == 1 => return self.src(&parts[0], ty),
            Operand::Sink => Src::Immediate(0),
            _ => return Err("a source operand is not a single value".to_owned()),
        })
    }

    /// The elements of a vector or a single value. A 128-bit register gives its halves.
    pub fn srcs(&mut self, operand: &Operand, ty: Type) -> Result<Vec<Src>, String> {
        let mut sources = Vec::new();
        for part in elements(operand) {
            sources.push(self.src(part, ty)?);
            if let Operand::Reg(reg) = *part
                && let Dst::Double(slot) = self.register(reg)
            {
                sources.push(Src::Wide(slot.next()));
            }
        }
        Ok(sources)
    }

    pub fn dst(&mut self, operand: &Operand) -> Result<Dst, String> {
        match *operand {
            Operand::Reg(reg) | Operand::Selected { reg, .. } => Ok(self.register(reg)),
            Operand::Vector(ref parts) if parts.len() == 1 => self.dst(&parts[0]),
            Operand::Sink => Ok(Dst::Sink),
            _ => Err("a result operand is not a register".to_owned()),
        }
    }

    /// As [`Operands::srcs`], for results.
    pub fn dsts(&mut self, operand: &Operand) -> Result<Vec<Dst>, String> {
        let mut results = Vec::new();
        for part in elements(operand) {
            match self.dst(part)? {
                Dst::Double(slot) => results.extend([Dst::Wide(slot), Dst::Wide(slot.next())]),
                dst => results.push(dst),
            }
        }
        Ok(results)
    }

    /// Both sides of `d|p`. The second is a sink if there is only `d`.
    pub fn pair(&mut self, operand: &Operand) -> Result<[Dst; 2], String> {
        match operand {
            Operand::Pair(pair) => Ok([self.dst(&pair[0])?, self.dst(&pair[1])?]),
            _ => Ok([self.dst(operand)?, Dst::Sink]),
        }
    }

    /// An address in a space, or a generic one.
    pub fn address(&mut self, operand: &Operand, space: Option<Space>) -> Result<Address, String> {
        let Operand::Address(base, offset) = operand else { return Err("an address needs its brackets".to_owned()) };
        let mut address = Address { base: self.src(base, Type::U64)?, offset: *offset, wraps: false };
        if let Operand::Symbol(symbol, _) = **base {
            let (own, _) = self.symbol(symbol)?;
            if space.is_none_or(|space| (space, own) == (Space::Global, Space::Const)) {
                address.offset = offset.wrapping_add(self.window(own) as i64);
            }
        }
        address.wraps = space.is_some_and(|space| space != Space::Global);
        Ok(address)
    }

    /// The space that an instruction's `.param` stands for: only a kernel's own parameters are not on the stack.
    pub fn space_behind(&self, operand: &Operand, space: Option<Space>) -> Option<Space> {
        let base = if let Operand::Address(base, _) = operand { base } else { operand };
        match (space, base) {
            (Some(Space::Param), Operand::Symbol(Symbol::Declared(_), _)) => Some(Space::Local),
            (Some(Space::Param), _) if !self.function.header.is_kernel && !matches!(operand, Operand::Reg(_)) => {
                Some(Space::Local)
            }
            _ => space,
        }
    }

    /// The generic address of offset 0 in a space.
    pub(super) fn window(&self, space: Space) -> u64 {
        match space {
            Space::Shared => SHARED_WINDOW,
            Space::Local => LOCAL_WINDOW,
            Space::Param => PARAM_WINDOW,
            Space::Const => self.layout.module.constant_base(),
            Space::Global | Space::Reg => 0,
        }
    }

    pub(super) fn predicate(&self, reg: RegId) -> Result<Slot, String> {
        match self.register(reg) {
            Dst::Pred(slot) => Ok(slot),
            _ => Err("a register that is used as a predicate is not one".to_owned()),
        }
    }

    /// The slot that holds a source in a given file, if there is one or it is a constant.
    pub(super) fn slot(&mut self, src: Src, file: File) -> Option<Slot> {
        fn intern<T: Copy + Eq + std::hash::Hash>(
            known: &mut FxHashMap<T, Slot>,
            table: &mut Vec<Aligned<T>>,
            value: T,
        ) -> Slot {
            *known.entry(value).or_insert_with(|| {
                table.push(Aligned([value; WARP_SIZE]));
                Slot::constant(table.len() as u32 - 1)
            })
        }
        match (src, file) {
            (Src::Narrow(slot), File::Narrow) | (Src::Wide(slot), File::Wide) | (Src::Pred(slot), File::Predicate) => {
                Some(slot)
            }
            (Src::Immediate(value), File::Narrow) => {
                Some(intern(&mut self.constants.narrow, &mut self.program.narrow_constants, value as u32))
            }
            (Src::Immediate(value), File::Wide) => {
                Some(intern(&mut self.constants.wide, &mut self.program.wide_constants, value))
            }
            (Src::Immediate(value), File::Predicate) => Some(Slot::TRUE.negated_if(value == 0)),
            // A kernel's frame starts at 0.
            (Src::Frame(offset), _) if self.function.header.is_kernel => self.slot(Src::Immediate(offset.into()), file),
            _ => None,
        }
    }

    /// Where a call keeps one of its arguments or results.
    pub(super) fn binding(&mut self, operand: &Operand) -> Result<Binding, String> {
        if let Operand::Symbol(symbol, _) = *operand
            && let Some(variable) = self.own_variable(symbol).filter(|variable| variable.space == Space::Param)
            && let (_, Src::Frame(offset)) = self.symbol(symbol)?
        {
            return Ok(Binding::Stack { offset, size: variable.size as u32 });
        }
        Ok(Binding::Value(self.src(operand, Type::B64)?, self.dst(operand).unwrap_or(Dst::Sink)))
    }

    /// Where a device function keeps its parameters and its results.
    pub(super) fn signature(&mut self) -> Result<(Vec<Binding>, Vec<Binding>), String> {
        let Reached { header, body, params, returns, .. } = self.function;
        let bind = |variables: &[Variable], offsets: &[u32], registers: &[Option<RegId>]| {
            let places = variables.iter().zip(offsets).enumerate();
            let bindings = places.map(|(index, (variable, &offset))| match registers.get(index).copied().flatten() {
                Some(reg) => Binding::Value(self.register(reg).as_source(), self.register(reg)),
                None => Binding::Stack { offset, size: variable.size as u32 },
            });
            bindings.collect()
        };
        Ok((
            bind(&header.params, params, &body.param_registers),
            bind(&header.returns, returns, &body.return_registers),
        ))
    }

    fn register(&self, reg: RegId) -> Dst {
        let index = self.function.allocation.slots[reg.0 as usize];
        match self.function.body.registers[reg.0 as usize] {
            Type::Pred => Dst::Pred(Slot::register(Slot::RESERVED + index)),
            Type::B128 => Dst::Double(Slot::register(index)),
            ty if ty.bytes() <= 4 => Dst::Narrow(Slot::register(index)),
            _ => Dst::Wide(Slot::register(index)),
        }
    }

    fn own_variable(&self, symbol: Symbol) -> Option<&'a Variable> {
        match symbol {
            Symbol::Param(index) => Some(&self.function.header.params[index]),
            Symbol::Return(index) => Some(&self.function.header.returns[index]),
            Symbol::Declared(index) => Some(&self.function.body.variables[index]),
            Symbol::Module(_) => None,
        }
    }

    /// The space in which a symbol lies, and its address there.
    fn symbol(&self, symbol: Symbol) -> Result<(Space, Src), String> {
        let (layout, function) = (self.layout, self.function);
        let constant = |space, offset: u32| Ok((space, Src::Immediate(offset.into())));
        match symbol {
            Symbol::Param(index) if function.header.is_kernel => constant(Space::Param, layout.params[index].offset),
            Symbol::Param(index) => Ok((Space::Local, Src::Frame(function.params[index]))),
            Symbol::Return(index) => {
                Ok((Space::Local, Src::Frame(*function.returns.get(index).ok_or("a kernel returns nothing")?)))
            }
            Symbol::Declared(index) => match &function.body.variables[index] {
                variable if is_dynamic_shared(variable) => constant(Space::Shared, layout.dynamic_shared_start),
                Variable { space: Space::Shared, .. } => constant(Space::Shared, function.variables[index]),
                Variable { space: Space::Local | Space::Param, .. } => {
                    Ok((Space::Local, Src::Frame(function.variables[index])))
                }
                Variable { name, .. } => {
                    Err(format!("`{name}` is global or constant, and must be declared outside its function"))
                }
            },
            Symbol::Module(name) => {
                let undefined = || format!("`{name}` is not defined in the program's PTX");
                let item = layout.module.linked().resolve(function.unit, name).ok_or_else(undefined)?;
                let variable =
                    if let Item::Variable { unit, index } = item { Some(layout.variable(unit, index)) } else { None };
                match variable.map_or(Space::Global, |variable| variable.space) {
                    Space::Shared => {
                        constant(Space::Shared, *layout.shared.get(&item).unwrap_or(&layout.dynamic_shared_start))
                    }
                    space => Ok((space, Src::Immediate(layout.module.address(item, false).ok_or_else(undefined)?))),
                }
            }
        }
    }
}

fn elements<'a, 'b>(operand: &'a Operand<'b>) -> &'a [Operand<'b>] {
    if let Operand::Vector(parts) = operand { parts } else { std::slice::from_ref(operand) }
}
