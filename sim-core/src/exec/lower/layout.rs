//! Finds the functions that a kernel can reach, and gives every register and variable of theirs a place.

use std::ops::Range;

use ptx_frontend::Item;
use ptx_frontend::ast::{Body, Function, Linkage, Operand, RegId, Space, Symbol, Type, Variable};
use ptx_frontend::flow::{Allocation, Flow, accesses};
use rustc_hash::FxHashMap;

use super::contract::{Contracted, contract};
use super::control::may_poll;
use crate::exec::call::STACK_LIMIT;
use crate::exec::registers::{Frame, Slot};
use crate::exec::special::{RESERVED_PREFIX, RESERVED_SHARED};
use crate::exec::watch::RED_ZONE;
use crate::exec::{Module, Param};

/// Bounds that no GPU comes near. The runtime applies the model's own.
const SHARED_LIMIT: u32 = 1 << 30;
const PARAM_LIMIT: u32 = 1 << 20;

/// The alignment of stack frames and of dynamic shared memory, unless a variable asks for more.
const LEAST_ALIGNMENT: u32 = 16;

pub(super) struct Layout<'a> {
    pub module: &'a Module,
    /// The kernel comes first.
    pub functions: Vec<Reached<'a>>,
    pub numbers: FxHashMap<Item, usize>,
    /// The offsets of the module's shared variables that have a size.
    pub shared: FxHashMap<Item, u32>,
    pub static_shared: u32,
    pub dynamic_shared_start: u32,
    /// The part of that which is reserved or red zones, and the variables between them.
    pub shared_padding: u32,
    pub shared_variables: Vec<(Range<u64>, String)>,
    pub params: Vec<Param>,
    /// Whether any function but the kernel has an instruction that may wait for another thread.
    pub callees_poll: bool,
}

pub(super) struct Reached<'a> {
    pub unit: usize,
    pub index: usize,
    pub header: &'a Function,
    pub body: Body<'a>,
    pub contracted: FxHashMap<usize, Contracted<'a>>,
    pub flow: Flow,
    pub allocation: Allocation,
    /// For each register, whether anything uses its value.
    pub is_read: Vec<bool>,
    /// Whether direct calls lead here. What only a pointer may reach is refused when it runs, and not before.
    pub is_certain: bool,
    pub entry: u32,
    pub size: Frame,
    pub declared_local_bytes: u32,
    /// Offsets in the stack frame, or in shared memory for variables of that space.
    pub params: Vec<u32>,
    pub returns: Vec<u32>,
    pub variables: Vec<u32>,
}

/// Hands out aligned offsets up to a limit.
struct Arena {
    end: u32,
    limit: u32,
    what: &'static str,
}

impl Arena {
    fn new(limit: u32, what: &'static str) -> Arena {
        Arena { end: 0, limit, what }
    }

    fn place(&mut self, variable: &Variable) -> Result<u32, String> {
        let start = u64::from(self.end).next_multiple_of(variable.align.max(1).into());
        match start.checked_add(variable.size).filter(|&end| end <= self.limit.into()) {
            Some(end) => self.end = end as u32,
            None => {
                return Err(format!("`{}` needs more than {} KiB of {}", variable.name, self.limit >> 10, self.what));
            }
        }
        Ok(start as u32)
    }
}

impl<'a> Layout<'a> {
    pub fn new(module: &'a Module, unit: usize, index: usize) -> Result<Layout<'a>, String> {
        let (functions, numbers, shared) = Default::default();
        let mut layout = Layout {
            module,
            functions,
            numbers,
            shared,
            static_shared: 0,
            dynamic_shared_start: 0,
            shared_padding: 0,
            shared_variables: Vec::new(),
            params: Vec::new(),
            callees_poll: false,
        };
        if module.linked().units()[unit].address_size != 64 {
            return Err("PTX with 32-bit addresses is not implemented: build for a 64-bit host".to_owned());
        }
        layout.reach(unit, index, true)?;
        if layout.functions[0].header.tuning.clustered {
            return Err("thread block clusters are not implemented".to_owned());
        }
        layout.follow_calls()?;
        layout.callees_poll = layout.functions[1..].iter().flat_map(|f| &f.body.instructions).any(may_poll);
        layout.place_shared()?;
        layout.place_frames()?;
        Ok(layout)
    }

    pub fn unit(&self, function: &Reached) -> &'a ptx_frontend::Module {
        &self.module.linked().units()[function.unit]
    }

    pub fn variable(&self, unit: usize, index: usize) -> &'a Variable {
        &self.module.linked().units()[unit].variables[index]
    }

    fn reach(&mut self, unit: usize, index: usize, is_certain: bool) -> Result<(), String> {
        let source = &self.module.linked().units()[unit];
        let (header, item) = (&source.functions[index], Item::Function { unit, index });
        if header.body.is_none() || self.numbers.contains_key(&item) {
            return Ok(());
        }
        let mut body = source.body(header).map_err(|error| error.to_string())?;
        let flow = Flow::new(&body);
        let contracted = if source.is_debug { FxHashMap::default() } else { contract(&mut body, &flow) };
        let allocation = Allocation::new(&body, &flow);
        let mut is_read = vec![false; body.registers.len()];
        let reads = body.instructions.iter().flat_map(|instruction| accesses(instruction).reads);
        reads.chain(body.return_registers.iter().flatten().copied()).for_each(|reg| is_read[reg.0 as usize] = true);
        let entry = self.functions.last().map_or(0, |last| last.entry + last.body.instructions.len() as u32 + 1);
        let size = Frame {
            predicates: Slot::RESERVED + allocation.predicates,
            narrow: allocation.narrow,
            wide: allocation.wide,
            stack: 0,
        };
        let (params, returns, variables) = Default::default();
        self.numbers.insert(item, self.functions.len());
        self.functions.push(Reached {
            unit,
            index,
            header,
            body,
            contracted,
            flow,
            allocation,
            is_read,
            is_certain,
            entry,
            size,
            declared_local_bytes: 0,
            params,
            returns,
            variables,
        });
        Ok(())
    }

    /// Reaches all direct callees first, and then whatever has as many parameters as a call through a pointer.
    fn follow_calls(&mut self) -> Result<(), String> {
        let linked = self.module.linked();
        let (mut next, mut arities, mut searched) = (0, Vec::new(), 0);
        while next < self.functions.len() || searched < arities.len() {
            let Some(caller) = self.functions.get(next) else {
                for (unit, source) in linked.units().iter().enumerate() {
                    for (index, function) in source.functions.iter().enumerate() {
                        if !function.is_kernel && function.params.len() == arities[searched] {
                            self.reach(unit, index, false)?;
                        }
                    }
                }
                searched += 1;
                continue;
            };
            let (is_certain, mut callees) = (caller.is_certain, Vec::new());
            for call in caller.body.instructions.iter().filter(|instruction| instruction.opcode() == "call") {
                match &call.operands[..] {
                    [_, Operand::Symbol(Symbol::Module(name), _), _] => {
                        callees.extend(linked.resolve(caller.unit, name))
                    }
                    [_, _, Operand::List(arguments)] if !arities.contains(&arguments.len()) => {
                        arities.push(arguments.len())
                    }
                    _ => {}
                }
            }
            for callee in callees {
                if let Item::Function { unit, index } = callee {
                    self.reach(unit, index, is_certain)?;
                }
            }
            next += 1;
        }
        Ok(())
    }

    fn red_zone(&self) -> u32 {
        if self.module.tools().checker.is_some() { RED_ZONE } else { 0 }
    }

    fn place_shared(&mut self) -> Result<(), String> {
        let mut arena = Arena::new(SHARED_LIMIT, "shared memory");
        let (red_zone, mut variables) = (self.red_zone(), Vec::new());
        let mut operands = self.functions.iter().flat_map(|f| &f.body.instructions).flat_map(|i| &i.operands);
        let asks =
            operands.any(|operand| matches!(operand, Operand::Special(name) if name.starts_with(RESERVED_PREFIX)));
        let reserved = if asks { RESERVED_SHARED } else { 0 };
        arena.end = reserved;
        let mut place = |variable: &Variable| {
            arena.end += red_zone;
            let start = arena.place(variable)?;
            variables.push((start.into()..arena.end.into(), variable.name.clone()));
            Ok::<_, String>(start)
        };
        let mut dynamic_alignment = LEAST_ALIGNMENT;
        for number in 0..self.functions.len() {
            let function = &self.functions[number];
            let mut offsets = Vec::new();
            for variable in &function.body.variables {
                offsets.push(if variable.space == Space::Shared && !is_dynamic_shared(variable) {
                    place(variable)?
                } else {
                    0
                });
            }
            for operand in function.body.instructions.iter().flat_map(|instruction| &instruction.operands) {
                let base = if let Operand::Address(base, _) = operand { base } else { operand };
                let Operand::Symbol(Symbol::Module(name), _) = base else { continue };
                let Some(item @ Item::Variable { unit, index }) = self.module.linked().resolve(function.unit, name)
                else {
                    continue;
                };
                let variable = self.variable(unit, index);
                if is_dynamic_shared(variable) {
                    dynamic_alignment = dynamic_alignment.max(variable.align.min(SHARED_LIMIT));
                } else if variable.space == Space::Shared && !self.shared.contains_key(&item) {
                    self.shared.insert(item, place(variable)?);
                }
            }
            self.functions[number].variables = offsets;
        }
        self.static_shared = arena.end - reserved - red_zone * variables.len() as u32;
        self.shared_padding = reserved + red_zone * (variables.len() as u32 + 1);
        self.dynamic_shared_start = (arena.end + red_zone).next_multiple_of(dynamic_alignment);
        variables.splice(..0, asks.then(|| (0..reserved.into(), "reserved".to_owned())));
        self.shared_variables = variables;
        Ok(())
    }

    fn place_frames(&mut self) -> Result<(), String> {
        let mut arena = Arena::new(PARAM_LIMIT, "parameters");
        for param in &self.functions[0].header.params {
            self.params.push(Param { offset: arena.place(param)?, size: param.size as u32 });
        }
        let variables = self.functions.iter().flat_map(|function| &function.body.variables);
        let alignment =
            variables.filter(|v| v.space == Space::Local).fold(LEAST_ALIGNMENT, |most, v| most.max(v.align));
        let red_zone = self.red_zone();
        for function in &mut self.functions {
            let mut arena = Arena::new(STACK_LIMIT, "local memory");
            let of_space = |space| function.body.variables.iter().enumerate().filter(move |(_, v)| v.space == space);
            for (index, variable) in of_space(Space::Local) {
                function.variables[index] = arena.place(variable)?;
            }
            function.declared_local_bytes = arena.end;
            arena.end += if arena.end == 0 { 0 } else { red_zone };
            if !function.header.is_kernel {
                function.params = function.header.params.iter().map(|v| arena.place(v)).collect::<Result<_, _>>()?;
                function.returns = function.header.returns.iter().map(|v| arena.place(v)).collect::<Result<_, _>>()?;
            }
            // Every call declares parameters of its own. Compilers reuse the names, and those of one name and size
            // belong to different calls, so they share a place.
            let mut places = FxHashMap::default();
            for (index, variable) in of_space(Space::Param) {
                let key = (&variable.name, variable.size, variable.align);
                function.variables[index] = match places.get(&key) {
                    Some(&offset) => offset,
                    None => *places.entry(key).or_insert(arena.place(variable)?),
                };
            }
            function.size.stack = arena.end.next_multiple_of(alignment.min(STACK_LIMIT));
        }
        Ok(())
    }
}

pub(super) fn is_dynamic_shared(variable: &Variable) -> bool {
    variable.space == Space::Shared && variable.linkage == Linkage::Extern
}

impl Reached<'_> {
    /// A number for a register's slot that is unique across the three files.
    pub fn scoreboard_slot(&self, reg: RegId) -> u32 {
        self.allocation.slots[reg.0 as usize]
            + match self.body.registers[reg.0 as usize] {
                Type::Pred => Slot::RESERVED,
                ty if ty.bytes() <= 4 => self.size.predicates,
                _ => self.size.predicates + self.size.narrow,
            }
    }
}
