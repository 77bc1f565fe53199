//! What the user asks of the tools.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::findings::stderr_identity;
use super::suppress::Suppressions;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Options {
    pub checks: Kinds,
    pub suppressions: Suppressions,
    /// The standard error that the user reads.
    pub stderr: Option<(u64, u64)>,
    pub sarif: Option<PathBuf>,
    pub shuffle: Option<u64>,
    pub lcov: Option<PathBuf>,
    pub cobertura: Option<PathBuf>,
    /// The least percentage of lines that must have run.
    pub fail_under: Option<f64>,
    pub cover_toolkit: bool,
}

impl Options {
    pub fn wants_coverage(&self) -> bool {
        self.lcov.is_some() || self.cobertura.is_some() || self.fail_under.is_some()
    }

    pub fn needs_folder(&self) -> bool {
        self.wants_coverage() || self.checks.any()
    }

    pub fn choose_checks(&mut self, list: &str) -> Result<(), String> {
        (self.checks, self.stderr) = (Kinds::parse(list)?, stderr_identity());
        Ok(())
    }

    pub fn read_suppressions(&mut self, path: &str) -> Result<(), String> {
        Suppressions::read(path.as_ref()).map(|rules| self.suppressions = rules)
    }
}

/// A kind of bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Kind {
    OutOfBounds,
    UseAfterFree,
    Misaligned,
    Uninitialized,
    Leak,
    Race,
    Lockstep,
    Barrier,
    WarpSync,
}

/// Each kind in the order of its declaration, with its name and what it finds.
pub(super) const KINDS: [(Kind, &str, &str); 9] = [
    (Kind::OutOfBounds, "out-of-bounds", "An access outside its allocation or variable"),
    (Kind::UseAfterFree, "use-after-free", "An access to memory that has been freed"),
    (Kind::Misaligned, "misaligned", "An access whose address is no multiple of its size"),
    (Kind::Uninitialized, "uninitialized", "A use of memory that nothing has written"),
    (Kind::Leak, "leak", "An allocation that is never freed"),
    (Kind::Race, "race", "Conflicting accesses by two threads that nothing orders"),
    (Kind::Lockstep, "lockstep", "Conflicting accesses within a warp that only lockstep execution orders"),
    (Kind::Barrier, "barrier", "A barrier that some threads skip while they go on working"),
    (Kind::WarpSync, "warp-sync", "A warp operation whose mask does not match its lanes"),
];

impl Kind {
    pub fn parse(name: &str) -> Result<Kind, String> {
        let name = name.trim().to_lowercase().replace('_', "-").replace("ised", "ized");
        KINDS.iter().find(|entry| entry.1 == name).map(|entry| entry.0).ok_or_else(|| {
            format!("`{name}` is not a kind of check; there are {}", KINDS.map(|entry| entry.1).join(", "))
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(KINDS[*self as usize].1)
    }
}

/// The checks that are on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Kinds {
    bits: u16,
    /// Many programs leave their memory to the end of the process, so that is a leak only if the user says so.
    pub leaks_at_exit: bool,
}

impl Kinds {
    /// Reads a list such as `race,leak`, in which `all` stands for every kind. A switch's words mean all or none.
    pub fn parse(list: &str) -> Result<Kinds, String> {
        let mut kinds = Kinds::default();
        for word in list.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            match &*word.to_lowercase() {
                "all" | "on" | "1" | "true" | "yes" => kinds.bits = (1 << KINDS.len()) - 1,
                "off" | "0" | "false" | "no" => return Ok(Kinds::default()),
                name => {
                    let kind = Kind::parse(name)?;
                    kinds.bits |= 1 << kind as u16;
                    kinds.leaks_at_exit |= kind == Kind::Leak;
                }
            }
        }
        if kinds.any() { Ok(kinds) } else { Err("name at least one kind of check".to_owned()) }
    }

    pub fn any(self) -> bool {
        self.bits != 0
    }

    #[inline]
    pub fn has(self, kind: Kind) -> bool {
        self.bits >> kind as u16 & 1 == 1
    }

    /// Whether accesses must be ordered against each other.
    #[inline]
    pub fn orders_accesses(self) -> bool {
        self.has(Kind::Race) || self.has(Kind::Lockstep)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_leak_that_is_named_counts_at_exit() {
        let (all, named) = (Kinds::parse("on").unwrap(), Kinds::parse(" Leak , out_of_bounds,").unwrap());
        assert!(all.has(Kind::Leak) && all.has(Kind::WarpSync) && !all.leaks_at_exit);
        assert!(named.leaks_at_exit && named.has(Kind::OutOfBounds) && !named.has(Kind::Race));
        assert!(Kinds::parse("races").unwrap_err().contains("`races` is not a kind of check; there are out-of-bounds"));
    }
}
