//! What the checks need to know of a kernel's code, worked out once.

use std::ops::Range;

use crate::exec::OpInfo;
use crate::tools::check::Class;

/// The unused bytes around each shared variable and after each function's local ones, while accesses are checked.
/// It is a multiple of any alignment in use, so that it moves nothing else.
pub(in crate::exec) const RED_ZONE: u32 = 1024;

/// How many operations a load's value is followed for, to see what it is for.
const LOOK_AHEAD: usize = 32;

#[derive(Default)]
pub(in crate::exec) struct Notes {
    pub operations: Vec<Note>,
    /// Where each shared variable lies, with its name, in ascending order.
    pub shared_variables: Vec<(Range<u64>, String)>,
    /// The bytes of local variables that each function has.
    pub local_bytes: Vec<u32>,
}

#[derive(Clone, Copy)]
pub(in crate::exec) struct Note {
    pub class: Class,
    /// Whether it has a fence of its own before it.
    pub releases: bool,
}

impl Notes {
    pub fn operations(info: &[OpInfo]) -> Vec<Note> {
        (0..info.len()).map(|pc| note(&info[pc..])).collect()
    }
}

fn note(from: &[OpInfo]) -> Note {
    let info = &from[0];
    let has = |words: &[&str]| info.mnemonic.split('.').any(|word| words.contains(&word));
    let is_load = info.opcode() == "ld";
    let is_volatile = has(&["volatile"]) || (matches!(info.opcode(), "ld" | "st") && has(&["cg", "cv", "wt"]));
    // Compilers peel the first turn off a loop.
    let is_repeated = || from.iter().take(LOOK_AHEAD).any(|next| next.in_loop && next.sources == info.sources);
    let class = if has(&["atom", "red", "sured", "mbarrier", "bulk"]) {
        Class::Atomic
    } else if has(&["relaxed", "acquire", "release"])
        || (is_load && feeds(from, |user| user.mnemonic.contains(".cas")))
        || (is_load && is_volatile && is_repeated() && feeds(from, |user| user.target.is_some()))
    {
        Class::Strong
    } else if is_volatile {
        Class::Volatile
    } else {
        Class::Plain
    };
    Note { class, releases: has(&["release", "acq_rel", "arrive", "arrive_drop", "bulk"]) }
}

/// Whether the first operation's result flows into a nearby one that passes a test.
fn feeds(from: &[OpInfo], test: impl Fn(&OpInfo) -> bool) -> bool {
    let mut carriers = from[0].results.to_vec();
    from[1..].iter().take(LOOK_AHEAD).any(|user| {
        let uses = user.guard.into_iter().chain(user.source_values()).any(|reg| carriers.contains(&reg));
        carriers.extend(user.results.iter().filter(|_| uses));
        uses && test(user)
    })
}
