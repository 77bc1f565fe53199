//! The names by which kernels call the device runtime, whose meaning the host's runtime supplies.

use crate::exec::{Context, Trap};

/// A function of `cuda_device_runtime_api.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeviceFunction {
    ParameterBuffer,
    /// The pair that `<<<>>>` stands for gives the launch's shape with the request for the buffer.
    ShapedParameterBuffer,
    Launch,
    ShapedLaunch,
    CreateStream,
    DestroyStream,
    WaitEvent,
    CreateEvent,
    DestroyEvent,
    RecordEvent,
    Malloc,
    Free,
    Copy,
    Copy2D,
    Copy3D,
    Fill,
    Fill2D,
    Fill3D,
    LastError,
    PeekAtLastError,
    ErrorName,
    ErrorString,
    Device,
    DeviceCount,
    Attribute,
    Limit,
    CacheConfig,
    SharedMemConfig,
    FunctionAttributes,
    Occupancy,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct DeviceCall {
    pub function: DeviceFunction,
    /// Whether the null stream is the thread's own, and not its block's.
    pub per_thread: bool,
}

pub(crate) trait DeviceRuntime: Send + Sync {
    /// Serves one lane, as an [`crate::exec::External`] does.
    fn serve(&self, call: DeviceCall, cx: &mut Context, lane: usize, arguments: &[u64]) -> Result<u64, Trap>;
}

/// A function's name without the prefix that CUDA 12's headers or the older ones give it.
fn stem(name: &str) -> Option<&str> {
    name.strip_prefix("__cudaCDP2").or_else(|| name.strip_prefix("cuda"))
}

impl DeviceCall {
    pub fn named(name: &str) -> Option<DeviceCall> {
        use DeviceFunction::*;
        let function = match stem(name)?.trim_end_matches("_ptsz") {
            "GetParameterBuffer" => ParameterBuffer,
            "GetParameterBufferV2" => ShapedParameterBuffer,
            "LaunchDevice" => Launch,
            "LaunchDeviceV2" => ShapedLaunch,
            "StreamCreateWithFlags" => CreateStream,
            "StreamDestroy" => DestroyStream,
            "StreamWaitEvent" => WaitEvent,
            "EventCreateWithFlags" => CreateEvent,
            "EventDestroy" => DestroyEvent,
            "EventRecord" | "EventRecordWithFlags" => RecordEvent,
            "Malloc" => Malloc,
            "Free" => Free,
            "MemcpyAsync" => Copy,
            "Memcpy2DAsync" => Copy2D,
            "Memcpy3DAsync" => Copy3D,
            "MemsetAsync" => Fill,
            "Memset2DAsync" => Fill2D,
            "Memset3DAsync" => Fill3D,
            "GetLastError" => LastError,
            "PeekAtLastError" => PeekAtLastError,
            "GetErrorName" => ErrorName,
            "GetErrorString" => ErrorString,
            "GetDevice" => Device,
            "GetDeviceCount" => DeviceCount,
            "DeviceGetAttribute" => Attribute,
            "DeviceGetLimit" => Limit,
            "DeviceGetCacheConfig" => CacheConfig,
            "DeviceGetSharedMemConfig" => SharedMemConfig,
            "FuncGetAttributes" => FunctionAttributes,
            "OccupancyMaxActiveBlocksPerMultiprocessor" | "OccupancyMaxActiveBlocksPerMultiprocessorWithFlags" => {
                Occupancy
            }
            _ => return None,
        };
        Some(DeviceCall { function, per_thread: name.ends_with("_ptsz") })
    }

    /// Why a name that is not [`DeviceCall::named`] cannot be called, if it belongs to the device runtime.
    pub fn refusal(name: &str) -> Option<String> {
        if name.contains("cudaDeviceSynchronize") {
            return Some("a kernel cannot wait for its children; launch what follows into cudaStreamTailLaunch".into());
        }
        stem(name).map(|stem| format!("the device runtime's `cuda{stem}` is not implemented"))
    }
}
