//! The errors that calls return, with the numbers that CUDA has used since 10.1.

use std::ffi::CString;
use std::sync::LazyLock;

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
    TooManyPendingLaunches = 69,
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

/// A line of `errors.txt`.
pub struct ErrorEntry {
    pub number: Option<u32>,
    pub old_number: Option<u32>,
    pub runtime_name: Option<CString>,
    pub driver_name: Option<CString>,
    pub description: Option<CString>,
}

/// Every error of every version, also those that warpsim never returns.
pub static ERRORS: LazyLock<Vec<ErrorEntry>> = LazyLock::new(|| {
    let lines = include_str!("errors.txt").lines().filter(|line| !line.starts_with('#'));
    let entry = |line: &str| {
        let mut fields = line.splitn(5, ' ').map(|field| Some(field).filter(|&field| field != "-"));
        let mut number = || fields.next().flatten().and_then(|field| field.parse().ok());
        let (number, old_number) = (number(), number());
        let mut text = || fields.next().flatten().and_then(|field| CString::new(field).ok());
        ErrorEntry { number, old_number, runtime_name: text(), driver_name: text(), description: text() }
    };
    lines.map(entry).collect()
});
