//! The ways in which a kernel fails.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FaultKind {
    IllegalAddress,
    Misaligned,
    /// The `trap` instruction.
    Trap,
    Assert,
    StackOverflow,
    /// An operand that the instruction forbids, or a jump to nowhere.
    IllegalInstruction,
    /// Something that hardware can do and warpsim cannot.
    Unsupported,
    Deadlock,
    /// The launch ran past a limit that the user set.
    Limit,
}

/// Why a launch ended early, with a message that names the kernel, the thread and the instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

/// A fault as an operation sees it, before the block adds where it happened.
#[derive(Debug)]
pub(crate) struct Trap(pub(super) Box<Cause>);

#[derive(Debug)]
pub(super) struct Cause {
    pub kind: FaultKind,
    pub lane: usize,
    pub detail: String,
}

impl Trap {
    #[cold]
    pub fn new(kind: FaultKind, lane: usize, detail: impl Into<String>) -> Trap {
        Trap(Box::new(Cause { kind, lane, detail: detail.into() }))
    }
}
