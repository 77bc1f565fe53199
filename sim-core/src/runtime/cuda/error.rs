//! The errors that calls return, with the numbers that CUDA has used since 10.1.

use crate::exec::FaultKind;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Error {
    InvalidValue = 1,
    OutOfMemory = 2,
    NotInitialized = 3,
    InvalidConfiguration = 9,
    InvalidPitch = 12,
    InvalidSymbol = 13,
    InvalidTexture = 18,
    InvalidTextureBinding = 19,
    InvalidChannels = 20,
    InvalidDirection = 21,
    InvalidFilter = 26,
    InvalidNormalization = 27,
    InvalidSurface = 37,
    MissingConfiguration = 52,
    InvalidFunction = 98,
    NoDevice = 100,
    InvalidDevice = 101,
    InvalidImage = 200,
    InvalidContext = 201,
    MapFailed = 205,
    NoKernelImage = 209,
    UnsupportedLimit = 215,
    PeerUnsupported = 217,
    InvalidPtx = 218,
    UnsupportedPtxVersion = 222,
    FileNotFound = 301,
    OperatingSystem = 304,
    InvalidHandle = 400,
    IllegalState = 401,
    NotFound = 500,
    NotReady = 600,
    IllegalAddress = 700,
    OutOfResources = 701,
    LaunchTimeout = 702,
    PeerAlreadyEnabled = 704,
    PeerNotEnabled = 705,
    ContextDestroyed = 709,
    Assert = 710,
    AlreadyRegistered = 712,
    NotRegistered = 713,
    IllegalInstruction = 715,
    Misaligned = 716,
    LaunchFailure = 719,
    CooperativeTooLarge = 720,
    NotPermitted = 800,
    NotSupported = 801,
    CaptureUnsupported = 900,
    CaptureInvalidated = 901,
    CaptureMerge = 902,
    CaptureUnmatched = 903,
    CaptureUnjoined = 904,
    CaptureIsolation = 905,
    CaptureImplicit = 906,
    CapturedEvent = 907,
    CaptureWrongThread = 908,
    GraphUpdateFailure = 910,
    Unknown = 999,
}

impl Error {
    /// `Ok` if the condition holds, else this error.
    pub fn unless(self, condition: bool) -> Result {
        if condition { Ok(()) } else { Err(self) }
    }

    /// The error that a fault leaves in its context, and whether hardware would have returned it too.
    pub(super) fn of_fault(kind: FaultKind) -> (Error, bool) {
        match kind {
            FaultKind::IllegalAddress | FaultKind::StackOverflow => (Error::IllegalAddress, true),
            FaultKind::Misaligned => (Error::Misaligned, true),
            FaultKind::Trap => (Error::LaunchFailure, true),
            FaultKind::Assert => (Error::Assert, true),
            FaultKind::IllegalInstruction => (Error::IllegalInstruction, true),
            FaultKind::Unsupported => (Error::IllegalInstruction, false),
            FaultKind::Deadlock | FaultKind::Limit => (Error::LaunchTimeout, false),
        }
    }
}
