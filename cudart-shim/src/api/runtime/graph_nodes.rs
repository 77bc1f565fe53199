//! The parameters of each kind of node, and the calls that add, read and change nodes.
//!
//! A kind is a type that implements [`Parameters`]. The tables of exports name the generic functions below with it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use sim_core::runtime::cuda::{Copy as CopyOperation, Operation};

use super::{Access, Arguments, Copy3D, HostFunction, Location, PoolProperties};
use crate::api::prelude::*;

/// What a node's calls take by pointer.
pub trait Parameters: Copy {
    fn operation(self, api: &mut Api) -> Result<Operation>;
    /// Fails if the node is of another kind.
    fn of(api: &mut Api, node: Handle) -> Result<Self>;
}

/// `cudaKernelNodeParams`, and the start of the driver's `CUDA_KERNEL_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct KernelNode {
    pub function: Ptr<u8>,
    grid: Dim3,
    block: Dim3,
    shared: u32,
    arguments: Arguments,
    extra: Ptr<Ptr<u8>>,
}

impl Parameters for KernelNode {
    fn operation(self, api: &mut Api) -> Result<Operation> {
        let shape = super::shaped(self.grid, self.block, self.shared.into());
        super::complete(api, shape, self.function, self.arguments, self.extra).map(Operation::Kernel)
    }

    fn of(api: &mut Api, node: Handle) -> Result<KernelNode> {
        /// The pointers to the arguments of each node that has been read, which the program may keep.
        static LENT: Mutex<BTreeMap<Handle, Vec<u64>>> = Mutex::new(BTreeMap::new());
        let Operation::Kernel(call) = api.node_operation(node)? else { return Err(Error::InvalidValue) };
        let (kernel, packed) = (call.kernel, call.arguments.as_ptr() as u64);
        let (grid, block, shared) = (Triple(call.grid), Triple(call.block), call.dynamic_shared as u32);
        let pointers = api.parameters(kernel)?.into_iter().map(|(offset, _)| packed + offset);
        let mut lent = LENT.lock().map_err(|_| Error::Unknown)?;
        if lent.len().is_power_of_two() {
            lent.retain(|&node, _| api.node_operation(node).is_ok());
        }
        let kept = lent.entry(node).or_default();
        kept.splice(.., pointers);
        let stub = programs()?.stub_of(kernel).filter(|_| Export::current().runtime().is_some());
        let (function, arguments) = (Ptr::lend(stub.unwrap_or(kernel.0)), Ptr::lend(kept.as_ptr() as u64));
        Ok(KernelNode { function, grid, block, shared, arguments, extra: Ptr::NULL })
    }
}

impl Parameters for Copy3D {
    fn operation(self, api: &mut Api) -> Result<Operation> {
        self.describe(api).map(Operation::Copy)
    }

    fn of(api: &mut Api, node: Handle) -> Result<Copy3D> {
        let Operation::Copy(copy) = api.node_operation(node)? else { return Err(Error::InvalidValue) };
        Copy3D::describing(api, copy)
    }
}

/// `cudaMemsetParams`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MemsetNode {
    address: u64,
    pitch: u64,
    value: u32,
    element: u32,
    width: u64,
    height: u64,
}

impl Parameters for MemsetNode {
    fn operation(self, _: &mut Api) -> Result<Operation> {
        Ok(Operation::Fill(super::rows_of(self.element, self.address, self.pitch, self.value, self.width, self.height)))
    }

    fn of(api: &mut Api, node: Handle) -> Result<MemsetNode> {
        let &Operation::Fill(fill) = api.node_operation(node)? else { return Err(Error::InvalidValue) };
        let (width, height) = (fill.extent[0] / u64::from(fill.element), fill.extent[1]);
        Ok(MemsetNode {
            address: fill.address,
            pitch: fill.pitch,
            value: fill.value,
            element: fill.element,
            width,
            height,
        })
    }
}

/// `cudaHostNodeParams`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HostNode(HostFunction, u64);

impl Parameters for HostNode {
    fn operation(self, _: &mut Api) -> Result<Operation> {
        super::host_call(self.0, self.1).map(Operation::Host)
    }

    fn of(api: &mut Api, node: Handle) -> Result<HostNode> {
        let Operation::Host(call) = api.node_operation(node)? else { return Err(Error::InvalidValue) };
        // SAFETY: `raw` was made from these two fields, or is zero.
        Ok(unsafe { std::mem::transmute::<[u64; 2], HostNode>(call.raw) })
    }
}

/// A node whose one parameter is a handle or an address, by its number in `cudaGraphNodeType`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Single<const TYPE: u32>(Handle);

pub type ChildNode = Single<4>;
pub type WaitNode = Single<6>;
pub type RecordNode = Single<7>;
pub type FreeNode = Single<11>;

impl<const TYPE: u32> Parameters for Single<TYPE> {
    fn operation(self, _: &mut Api) -> Result<Operation> {
        let kinds =
            [Operation::Child(self.0), Operation::Wait(self.0), Operation::Record(self.0), Operation::Free(self.0.0)];
        kinds.into_iter().find(|operation| operation.node_type() == TYPE).ok_or(Error::InvalidValue)
    }

    fn of(api: &mut Api, node: Handle) -> Result<Self> {
        match *Some(api.node_operation(node)?).filter(|it| it.node_type() == TYPE).ok_or(Error::InvalidValue)? {
            Operation::Child(handle) | Operation::Wait(handle) | Operation::Record(handle) => Ok(Single(handle)),
            Operation::Free(address) => Ok(Single(Handle(address))),
            _ => Err(Error::InvalidValue),
        }
    }
}

/// `cudaMemAllocNodeParams`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AllocationNode {
    pool: PoolProperties,
    access: Ptr<Access>,
    access_count: usize,
    size: u64,
    address: u64,
}

/// Allocates, and tells the program the address through its own struct.
fn allocation(api: &mut Api, parameters: Ptr<AllocationNode>) -> Result<Operation> {
    let asked = parameters.get()?;
    let device = super::pool_device(api, asked.pool.location, asked.pool.allocation_type)?;
    let pool = api.device_pool(device, false);
    for Access { location, .. } in asked.access.read(asked.access_count)? {
        api.set_pool_access(pool, api.device(location.ordinal()?)?, true)?;
    }
    let (address, operation) = api.allocate_for_graph(device, asked.size)?;
    parameters.set(AllocationNode { address, ..asked }).map(|()| operation)
}

pub extern "C" fn cudaGraphMemAllocNodeGetParams(node: Handle, parameters: Ptr<AllocationNode>) -> Status {
    call(|api| {
        let &Operation::Allocate { address, size, .. } = api.node_operation(node)? else {
            return Err(Error::InvalidValue);
        };
        let location = Location::of_device(api.pointer_info(address).ok_or(Error::InvalidValue)?.device as i32);
        let pool = PoolProperties { allocation_type: 1, handle_types: 0, location, rest: [0; 9] };
        parameters.set(AllocationNode { pool, access: Ptr::NULL, access_count: 0, size, address })
    })
}

/// The frame of a call that adds a node.
fn add(
    node: Ptr<Handle>,
    graph: Handle,
    after: Ptr<Handle>,
    count: usize,
    make: impl FnOnce(&mut Api) -> Result<Operation>,
) -> Status {
    call(|api| {
        let (operation, after) = (make(api)?, after.read(count)?);
        // SAFETY: CUDA asks the same of the program.
        node.fill(|| unsafe { api.add_node(graph, &after, operation) })
    })
}

/// The frame of a call that changes a node, in its graph or in an executable one.
fn set(executable: Option<Handle>, node: Handle, make: impl FnOnce(&mut Api) -> Result<Operation>) -> Status {
    // SAFETY: CUDA asks the same of the program.
    call(|api| unsafe {
        match (make(api)?, executable) {
            (operation, Some(executable)) => api.set_executable_operation(executable, node, operation),
            (operation, None) => api.set_node_operation(node, operation),
        }
    })
}

pub extern "C" fn add_node<P: Parameters>(
    node: Ptr<Handle>,
    graph: Handle,
    after: Ptr<Handle>,
    count: usize,
    with: Ptr<P>,
) -> Status {
    add(node, graph, after, count, |api| with.get()?.operation(api))
}

pub extern "C" fn add_node_by_value<P: Parameters>(
    node: Ptr<Handle>,
    graph: Handle,
    after: Ptr<Handle>,
    count: usize,
    with: P,
) -> Status {
    add(node, graph, after, count, |api| with.operation(api))
}

pub extern "C" fn get_node<P: Parameters>(node: Handle, parameters: Ptr<P>) -> Status {
    call(|api| parameters.set(P::of(api, node)?))
}

pub extern "C" fn set_node<P: Parameters>(node: Handle, to: Ptr<P>) -> Status {
    set(None, node, |api| to.get()?.operation(api))
}

pub extern "C" fn set_node_by_value<P: Parameters>(node: Handle, to: P) -> Status {
    set(None, node, |api| to.operation(api))
}

pub extern "C" fn set_executable<P: Parameters>(executable: Handle, node: Handle, to: Ptr<P>) -> Status {
    set(Some(executable), node, |api| to.get()?.operation(api))
}

pub extern "C" fn set_executable_by_value<P: Parameters>(executable: Handle, node: Handle, to: P) -> Status {
    set(Some(executable), node, |api| to.operation(api))
}

pub extern "C" fn cudaGraphAddEmptyNode(node: Ptr<Handle>, graph: Handle, after: Ptr<Handle>, count: usize) -> Status {
    add(node, graph, after, count, |_| Ok(Operation::Empty))
}

pub extern "C" fn cudaGraphAddMemAllocNode(
    node: Ptr<Handle>,
    graph: Handle,
    after: Ptr<Handle>,
    count: usize,
    with: Ptr<AllocationNode>,
) -> Status {
    add(node, graph, after, count, |api| allocation(api, with))
}

/// Reads a `cudaGraphNodeParams`: a type, and from its 16th byte that type's parameters.
fn tagged(api: &mut Api, parameters: Ptr<[u32; 4]>) -> Result<Operation> {
    fn read<P: Parameters>(api: &mut Api, body: Ptr<[u32; 4]>) -> Result<Operation> {
        body.cast::<P>().get()?.operation(api)
    }
    let body = parameters.at(1);
    match parameters.get()?[0] {
        0 => read::<KernelNode>(api, body),
        1 => read::<Copy3D>(api, body.at(1)),
        2 => read::<MemsetNode>(api, body),
        3 => read::<HostNode>(api, body),
        4 => read::<ChildNode>(api, body),
        5 => Ok(Operation::Empty),
        6 => read::<WaitNode>(api, body),
        7 => read::<RecordNode>(api, body),
        10 => allocation(api, body.cast()),
        11 => read::<FreeNode>(api, body),
        8 | 9 | 13 => {
            Err(api.give_up(Error::NotSupported, "semaphore and conditional nodes of graphs are not supported"))
        }
        _ => Err(Error::InvalidValue),
    }
}

pub extern "C" fn cudaGraphAddNode(
    node: Ptr<Handle>,
    graph: Handle,
    after: Ptr<Handle>,
    count: usize,
    with: Ptr<[u32; 4]>,
) -> Status {
    add(node, graph, after, count, |api| tagged(api, with))
}

pub extern "C" fn cudaGraphAddNode_v2(
    node: Ptr<Handle>,
    graph: Handle,
    after: Ptr<Handle>,
    _: u64,
    count: usize,
    with: Ptr<[u32; 4]>,
) -> Status {
    cudaGraphAddNode(node, graph, after, count, with)
}

pub extern "C" fn cudaGraphNodeSetParams(node: Handle, to: Ptr<[u32; 4]>) -> Status {
    set(None, node, |api| tagged(api, to))
}

pub extern "C" fn cudaGraphExecNodeSetParams(executable: Handle, node: Handle, to: Ptr<[u32; 4]>) -> Status {
    set(Some(executable), node, |api| tagged(api, to))
}

/// Defines the three calls of a kind of copy whose parameters are plain arguments.
macro_rules! copy_node {
    ($add:ident, $set:ident, $set_executable:ident, |$api:tt, $($name:ident: $kind:ty),*| $copy:expr) => {
        pub extern "C" fn $add(node: Ptr<Handle>, graph: Handle, after: Ptr<Handle>, count: usize, $($name: $kind),*) -> Status {
            add(node, graph, after, count, |$api| $copy.map(Operation::Copy))
        }

        pub extern "C" fn $set(node: Handle, $($name: $kind),*) -> Status {
            set(None, node, |$api| $copy.map(Operation::Copy))
        }

        pub extern "C" fn $set_executable(executable: Handle, node: Handle, $($name: $kind),*) -> Status {
            set(Some(executable), node, |$api| $copy.map(Operation::Copy))
        }
    };
}

copy_node!(
    cudaGraphAddMemcpyNode1D,
    cudaGraphMemcpyNodeSetParams1D,
    cudaGraphExecMemcpyNodeSetParams1D,
    |_, to: u64, from: u64, bytes: u64, kind: u32| super::direction(kind)
        .map(|way| CopyOperation::bytes(to, from, bytes, way))
);
copy_node!(
    cudaGraphAddMemcpyNodeToSymbol,
    cudaGraphMemcpyNodeSetParamsToSymbol,
    cudaGraphExecMemcpyNodeSetParamsToSymbol,
    |api, symbol: Ptr<u8>, from: u64, bytes: u64, offset: u64, kind: u32| super::to_symbol(
        api, symbol, from, bytes, offset, kind
    )
);
copy_node!(
    cudaGraphAddMemcpyNodeFromSymbol,
    cudaGraphMemcpyNodeSetParamsFromSymbol,
    cudaGraphExecMemcpyNodeSetParamsFromSymbol,
    |api, to: u64, symbol: Ptr<u8>, bytes: u64, offset: u64, kind: u32| super::from_symbol(
        api, to, symbol, bytes, offset, kind
    )
);

fn kernel_call(api: &Api, node: Handle) -> Result<sim_core::runtime::cuda::KernelCall> {
    if let Operation::Kernel(call) = api.node_operation(node)? { Ok(call.clone()) } else { Err(Error::InvalidValue) }
}

/// Of a kernel node's attributes, only those that change the simulation are kept. The others read as zero.
pub extern "C" fn cudaGraphKernelNodeSetAttribute(node: Handle, attribute: u32, value: Ptr<i32>) -> Status {
    set(None, node, |api| super::with_attribute(api, kernel_call(api, node)?, attribute, value).map(Operation::Kernel))
}

pub extern "C" fn cudaGraphKernelNodeGetAttribute(node: Handle, attribute: u32, value: Ptr<i32>) -> Status {
    call(|api| match (kernel_call(api, node)?, attribute) {
        (call, super::COOPERATIVE_ATTRIBUTE) => value.set(call.cooperative.into()),
        (call, super::PRIORITY_ATTRIBUTE) => value.set(call.priority.unwrap_or(0)),
        _ => value.cast().write(&vec![0u8; super::attribute_bytes(attribute)]),
    })
}

/// The destination comes first, as the header of CUDA 13 has it. That of 12 names the two the other way round.
pub extern "C" fn cudaGraphKernelNodeCopyAttributes(to: Handle, from: Handle) -> Status {
    set(None, to, |api| {
        let (source, mut call) = (kernel_call(api, from)?, kernel_call(api, to)?);
        (call.cooperative, call.priority) = (source.cooperative, source.priority);
        Ok(Operation::Kernel(call))
    })
}
