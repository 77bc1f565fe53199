//! Joins separately compiled modules by name. Nothing is copied or renamed: a name resolves to a place in a unit.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::Module;
use crate::ast::Linkage;
use crate::module::Declared;

/// A function or a variable of one unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Function { unit: usize, index: usize },
    Variable { unit: usize, index: usize },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    #[error("`{0}` is defined in more than one of the linked PTX modules")]
    Duplicate(String),
    #[error("`{0}` is a function in one of the linked PTX modules and a variable in another")]
    Mismatch(String),
}

/// Modules that see each other's external names.
#[derive(Debug)]
pub struct Linked {
    units: Vec<Module>,
    /// The definition that wins for each external name.
    exported: FxHashMap<String, Item>,
}

impl Linked {
    /// Links modules. A name that none defines stays a declaration: the device may supply it, as it does `vprintf`.
    ///
    /// NVIDIA's `libcudadevrt` is left out, so its functions stay declarations too. It only leads into the driver.
    pub fn new(mut units: Vec<Module>) -> Result<Linked, LinkError> {
        units.retain(|unit| !unit.is_device_runtime());
        let mut linked = Linked { units, exported: FxHashMap::default() };
        let mut exported = FxHashMap::default();
        for (name, item) in linked.items() {
            let Some(linkage) = linked.definition(item).filter(|&linkage| linkage != Linkage::Internal) else {
                continue;
            };
            match exported.entry(name.to_owned()) {
                Entry::Vacant(free) => drop(free.insert(item)),
                Entry::Occupied(mut taken) => {
                    if linkage == Linkage::Visible && linked.definition(*taken.get()) == Some(Linkage::Visible) {
                        return Err(LinkError::Duplicate(name.to_owned()));
                    }
                    if linked.strength(item) > linked.strength(*taken.get()) {
                        taken.insert(item);
                    }
                }
            }
        }
        linked.exported = exported;
        let is_function = |item| matches!(item, Item::Function { .. });
        let mismatch = linked.items().find(|&(name, item)| is_function(linked.bind(name, item)) != is_function(item));
        match mismatch.map(|(name, _)| name.to_owned()) {
            Some(name) => Err(LinkError::Mismatch(name)),
            None => Ok(linked),
        }
    }

    pub fn units(&self) -> &[Module] {
        &self.units
    }

    /// What a name means inside a unit: its definition if there is one, else the unit's declaration.
    pub fn resolve(&self, unit: usize, name: &str) -> Option<Item> {
        let item = match *self.units.get(unit)?.names.get(name)? {
            Declared::Function(index) => Item::Function { unit, index },
            Declared::Variable(index) => Item::Variable { unit, index },
        };
        Some(match self.bind(name, item) {
            Item::Function { unit, index } => {
                Item::Function { unit, index: self.units[unit].aliases.get(&index).copied().unwrap_or(index) }
            }
            variable => variable,
        })
    }

    /// What a name means to the host, which also sees each unit's internal names.
    pub fn find(&self, name: &str) -> Option<Item> {
        let mut meanings = (0..self.units.len()).filter_map(|unit| self.resolve(unit, name));
        meanings.clone().find(|&item| self.definition(item).is_some()).or_else(|| meanings.next())
    }

    fn items(&self) -> impl Iterator<Item = (&str, Item)> {
        self.units.iter().enumerate().flat_map(|(unit, module)| {
            let functions = module.functions.iter().enumerate();
            let variables = module.variables.iter().enumerate();
            (functions.map(move |(index, function)| (&*function.name, Item::Function { unit, index })))
                .chain(variables.map(move |(index, variable)| (&*variable.name, Item::Variable { unit, index })))
        })
    }

    fn bind(&self, name: &str, item: Item) -> Item {
        match self.definition(item) {
            Some(Linkage::Internal) => item,
            _ => self.exported.get(name).copied().unwrap_or(item),
        }
    }

    /// The linkage of an item, unless it is only a declaration.
    fn definition(&self, item: Item) -> Option<Linkage> {
        match item {
            Item::Function { unit, index } => {
                let (module, function) = (&self.units[unit], &self.units[unit].functions[index]);
                (function.body.is_some() || module.aliases.contains_key(&index)).then_some(function.linkage)
            }
            Item::Variable { unit, index } => {
                Some(self.units[unit].variables[index].linkage).filter(|&linkage| linkage != Linkage::Extern)
            }
        }
    }

    /// Orders the definitions of one name. The largest of several common variables wins.
    fn strength(&self, item: Item) -> (u8, u64) {
        match (self.definition(item), item) {
            (Some(Linkage::Visible), _) => (2, 0),
            (Some(Linkage::Common), Item::Variable { unit, index }) => (1, self.units[unit].variables[index].size),
            _ => (0, 0),
        }
    }
}
