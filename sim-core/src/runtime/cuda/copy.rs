//! Copies and memsets of up to three dimensions: what is refused, and when the host waits.

use super::queue::{TaskId, Tasks, Work};
use super::transfer::{Route, Source, Strided, Transfer};
use super::{Api, Error, Handle, Operation, Result};
use crate::memory::Kind;

/// An asynchronous copy from pageable memory returns at once up to this size, having saved the bytes.
const STAGING_LIMIT: u64 = 1 << 20;

/// The values of `cudaMemcpyKind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    HostToHost,
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    Inferred,
}

#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// Rows that lie `pitch` bytes apart, `rows` to a slice.
    Linear {
        address: u64,
        pitch: u64,
        rows: u64,
    },
    Array(Handle),
}

/// One end of a copy. In origins and extents the first number counts bytes.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    pub place: Place,
    pub origin: [u64; 3],
}

#[derive(Clone, Copy, Debug)]
pub struct Copy {
    pub from: Side,
    pub to: Side,
    pub extent: [u64; 3],
    pub direction: Direction,
}

/// A memset with a value of 1, 2 or 4 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Fill {
    pub address: u64,
    pub pitch: u64,
    pub rows: u64,
    pub extent: [u64; 3],
    pub value: u32,
    pub element: u32,
}

impl Side {
    pub fn rows(address: u64, pitch: u64, rows: u64) -> Side {
        Side { place: Place::Linear { address, pitch, rows }, origin: [0; 3] }
    }

    pub fn array(array: Handle, x: u64, y: u64) -> Side {
        Side { place: Place::Array(array), origin: [x, y, 0] }
    }
}

impl Copy {
    pub fn bytes(to: u64, from: u64, bytes: u64, direction: Direction) -> Copy {
        Copy { from: Side::rows(from, bytes, 1), to: Side::rows(to, bytes, 1), extent: [bytes, 1, 1], direction }
    }
}

impl Api<'_> {
    /// The kind of memory that holds a whole box, or `None` for pageable memory.
    fn locate(&mut self, side: Strided, extent: [u64; 3]) -> Result<Option<Kind>> {
        let (memory, address) = (&self.runtime.memory, side.address);
        let span = side.span(extent).filter(|&span| address != 0 && address.checked_add(span).is_some());
        let span = span.ok_or(Error::InvalidValue)?;
        let why = match (memory.allocation(address), memory.device_at(address)) {
            (Some(found), _) if found.kind == Kind::Internal && !self.thread.is_kernel => {
                "lies in the device heap, which only kernels reach".into()
            }
            (Some(found), _) if found.contains(address, span) || memory.is_allocated(address, span) => {
                return Ok(Some(found.kind));
            }
            (Some(found), _) => format!("ends {} bytes past {found}", address + span - found.end()),
            (None, None) => return Ok(None),
            (None, Some(device)) => match device.freed(address) {
                Some(freed) => format!("lies in {freed}, which has been freed"),
                None => "starts in no allocation".into(),
            },
        };
        Err(self.explain(Error::InvalidValue, format!("a copy or memset of {span} bytes at {address:#x} {why}")))
    }

    fn strided(&self, side: &Side, extent: [u64; 3]) -> Result<Strided> {
        let fits =
            |axis: usize, limit: u64| side.origin[axis].checked_add(extent[axis]).is_some_and(|end| end <= limit);
        let base = match side.place {
            Place::Linear { address, pitch, rows } => {
                match extent[1..] {
                    [1, 1] => Error::InvalidValue.unless(extent[0] <= pitch || pitch == 0)?,
                    _ => Error::InvalidPitch.unless(extent[0] <= pitch)?,
                }
                Error::InvalidValue.unless(fits(1, rows) || (extent[2] == 1 && side.origin[2] == 0))?;
                Strided { address, pitches: [pitch, pitch.saturating_mul(rows)] }
            }
            Place::Array(array) => {
                let array = self.state.arrays.get(array)?;
                let (level, texel) = (array.levels[0], u64::from(array.format.bytes()));
                let [width, height, depth] = level.extent.map(u64::from);
                Error::InvalidValue.unless(fits(0, width * texel) && fits(1, height) && fits(2, depth))?;
                Strided { address: level.address, pitches: [level.row_pitch, level.slice_pitch] }
            }
        };
        let [x, y, z] = side.origin;
        let offset = base.span([x, y.saturating_add(1), z.saturating_add(1)]);
        let address = offset.and_then(|offset| base.address.checked_add(offset)).filter(|_| base.address != 0);
        Ok(Strided { address: address.ok_or(Error::InvalidValue)?, ..base })
    }

    pub(super) fn resolve_copy(&mut self, copy: &Copy) -> Result<Transfer> {
        self.plan_copy(copy).map(|(transfer, _)| transfer)
    }

    /// Also returns the kinds of memory at the source and the destination.
    fn plan_copy(&mut self, copy: &Copy) -> Result<(Transfer, [Option<Kind>; 2])> {
        let (extent, memory) = (copy.extent, &self.runtime.memory);
        if extent.contains(&0) {
            let nothing =
                Transfer { from: Source::Pattern([0; 4]), to: Strided::default(), extent, route: Route::Within };
            return Ok((nothing, [Some(Kind::Device); 2]));
        }
        let (from, to) = (self.strided(&copy.from, extent)?, self.strided(&copy.to, extent)?);
        let kinds = [self.locate(from, extent)?, self.locate(to, extent)?];
        // With unified addressing, a direction only rules out pageable memory where it says "device".
        let claims = match copy.direction {
            Direction::HostToDevice => [false, true],
            Direction::DeviceToHost => [true, false],
            Direction::DeviceToDevice => [true, true],
            Direction::HostToHost | Direction::Inferred => [false, false],
        };
        let contradicted =
            |end: usize| kinds[end] == Some(Kind::Array) && !claims[end] && copy.direction != Direction::Inferred;
        Error::InvalidDirection.unless(!contradicted(0) && !contradicted(1))?;
        Error::InvalidValue.unless((0..2).all(|end| kinds[end].is_some() || !claims[end]))?;
        let route = match [from, to].map(|side| memory.device_at(side.address).map(|device| device.index())) {
            [Some(source), Some(target)] if source == target => Route::Within,
            [Some(_), _] => Route::Out,
            [None, _] => Route::In,
        };
        Ok((Transfer { from: Source::Memory(from), to, extent, route }, kinds))
    }

    /// Copies in a stream. Whether the host waits depends on the kinds of memory too, as on hardware.
    ///
    /// # Safety
    /// The host memory that the copy names must stay valid until the copy has run.
    pub unsafe fn copy(&mut self, stream: Handle, copy: Copy, asynchronous: bool) -> Result {
        let stream = self.stream_for_work(stream)?;
        if self.state.streams.get(stream)?.capture.is_some() {
            return if asynchronous {
                self.capture(stream, Operation::Copy(copy))
            } else {
                self.forbid_if_capturing(stream)
            };
        }
        let (mut transfer, [source, target]) = self.plan_copy(&copy)?;
        if transfer.bytes() == 0 {
            return Ok(());
        }
        let on_device = |kind: Option<Kind>| kind.is_some_and(|kind| !kind.on_host());
        let mut waits = match asynchronous {
            true => source.is_none() || target.is_none(),
            false => !(on_device(source) && on_device(target)),
        };
        if let Source::Memory(from) = transfer.from
            && let Some(span) = from.span(copy.extent).filter(|&span| span <= STAGING_LIMIT)
            && asynchronous
            && source.is_none()
            && on_device(target)
        {
            // SAFETY: the caller vouches for the source.
            let bytes = unsafe { std::slice::from_raw_parts(from.address as *const u8, span as usize) };
            (transfer.from, waits) = (Source::Saved(bytes.to_vec(), from.pitches), false);
        }
        let owners_work = self.work_of_other_owners(stream, &transfer, asynchronous)?;
        self.transfer(
            stream,
            transfer,
            waits || (!asynchronous && owners_work.is_some()),
            &owners_work.unwrap_or_default(),
        )
    }

    /// A copy outside a stream of its own is also ordered with the default stream of each other context whose device
    /// memory it touches. Returns the work there, if there is such a context.
    fn work_of_other_owners(&self, stream: Handle, transfer: &Transfer, asynchronous: bool) -> Result<Option<Tasks>> {
        let (stream, state) = (self.state.streams.get(stream)?, &*self.state);
        if state.contexts.0.len() == 1 || (asynchronous && !stream.is_legacy()) {
            return Ok(None);
        }
        let allocations =
            transfer.touched().filter_map(|range| self.runtime.memory.device_at(range.start)?.allocation(range.start));
        let owners =
            allocations.filter_map(|it| Some(state.owners.get(&it.start)?.context)).filter(|&it| it != stream.context);
        let work = owners.map(|owner| {
            let legacy = state.contexts.get(owner)?.legacy_stream;
            Ok(state.queue.outstanding(legacy, state.streams.get(legacy)?))
        });
        Ok(work.collect::<Result<Vec<_>>>()?.into_iter().reduce(|all, more| all.into_iter().chain(more).collect()))
    }

    fn transfer(&mut self, stream: Handle, transfer: Transfer, waits: bool, after: &[TaskId]) -> Result {
        let context = self.state.streams.get(stream)?.context;
        // A transfer that the host cannot wait for must not be left behind with the host's pointers.
        Error::NotPermitted.unless(!waits || !self.inside_host_function())?;
        let task = self.enqueue(stream, Work::Transfer(Box::new(transfer)), after)?;
        if waits { self.wait(&[task]).and_then(|()| self.healthy(context)) } else { Ok(()) }
    }

    pub(super) fn check_fill(&mut self, fill: &Fill) -> Result {
        let (element, [width, height, depth]) = (u64::from(fill.element), fill.extent);
        Error::InvalidValue.unless(matches!(element, 1 | 2 | 4))?;
        if fill.extent.contains(&0) {
            return Ok(());
        }
        let rows_fit = [height, depth] == [1, 1] || (width <= fill.pitch && fill.pitch.is_multiple_of(element));
        Error::InvalidValue
            .unless(fill.address.is_multiple_of(element) && rows_fit && (depth == 1 || height <= fill.rows))?;
        self.locate(Transfer::from(*fill).to, fill.extent)?.map(drop).ok_or(Error::InvalidValue)
    }

    /// Even without `asynchronous`, the host waits only for a memset of memory that it can read.
    pub fn fill(&mut self, stream: Handle, fill: Fill, asynchronous: bool) -> Result {
        let stream = self.stream_for_work(stream)?;
        if self.state.streams.get(stream)?.capture.is_some() {
            return self.capture(stream, Operation::Fill(fill));
        }
        self.check_fill(&fill)?;
        if fill.extent.contains(&0) {
            return Ok(());
        }
        let waits = !asynchronous && self.runtime.memory.device_at(fill.address).is_none();
        self.transfer(stream, fill.into(), waits, &[])
    }
}
