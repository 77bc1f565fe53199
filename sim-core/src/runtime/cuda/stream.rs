//! Streams: their making, the default ones, and waiting for them.

use rustc_hash::FxHashMap;

use super::{Api, Error, Handle, Result};

const NON_BLOCKING: u32 = 1;

pub(super) struct Stream {
    pub context: Handle,
    /// Counts streams in order of creation. Every legacy stream has 0.
    pub number: u64,
    pub flags: u32,
    pub priority: i32,
    pub capture: Option<super::graph::Position>,
    /// Hints such as the L2 access window, which are kept only to be read back.
    attributes: FxHashMap<u32, Vec<u8>>,
}

impl Stream {
    fn new(context: Handle, number: u64, flags: u32, priority: i32) -> Stream {
        Stream { context, number, flags, priority, capture: None, attributes: FxHashMap::default() }
    }

    pub fn is_legacy(&self) -> bool {
        self.number == 0
    }

    /// Whether the legacy stream waits for this one, and this one for it.
    pub fn is_blocking(&self) -> bool {
        self.flags & NON_BLOCKING == 0
    }
}

impl Api<'_> {
    pub(super) fn open_legacy_stream(&mut self, context: Handle) -> Handle {
        let handle = self.new_handle();
        self.state.streams.insert(handle, Stream::new(context, 0, 0, 0))
    }

    /// The least and the greatest priority. Lower numbers go first.
    pub fn priority_range(&self) -> (i32, i32) {
        (0, 1 - self.config().device.stream_priorities as i32)
    }

    pub fn create_stream(&mut self, flags: u32, priority: i32) -> Result<Handle> {
        let (context, handle, (least, greatest)) = (self.context()?, self.new_handle(), self.priority_range());
        Error::InvalidValue.unless(flags <= NON_BLOCKING)?;
        let number = super::next(&mut self.state.counts.streams);
        Ok(self.state.streams.insert(handle, Stream::new(context, number, flags, priority.clamp(greatest, least))))
    }

    /// Work that is queued in the stream still runs.
    pub fn destroy_stream(&mut self, stream: Handle) -> Result {
        self.healthy(self.state.streams.get(stream)?.context)?;
        self.abandon_capture(stream);
        self.state.streams.remove(stream).map(drop)
    }

    /// The stream that a handle means, with the default ones resolved. Its context must be free of faults.
    pub(super) fn stream(&mut self, handle: Handle) -> Result<Handle> {
        if handle > Handle::PER_THREAD_STREAM {
            return self.healthy(self.state.streams.get(handle)?.context).map(|()| handle);
        }
        let (thread, per_thread) = (self.thread.id, self.dialect.per_thread);
        let context = self.context_mut()?;
        if handle == Handle::LEGACY_STREAM || (handle.is_null() && !per_thread) {
            return Ok(context.legacy_stream);
        }
        if let Some(&stream) = context.thread_streams.get(&thread) {
            return Ok(stream);
        }
        let stream = self.create_stream(0, 0)?;
        self.context_mut()?.thread_streams.insert(thread, stream);
        Ok(stream)
    }

    /// Resolves a stream that is about to be used, which for the legacy stream must not disturb a capture.
    pub(super) fn stream_for_work(&mut self, handle: Handle) -> Result<Handle> {
        let stream = self.stream(handle)?;
        self.check_implicit_capture(stream).map(|()| stream)
    }

    fn stream_ref(&mut self, handle: Handle) -> Result<&mut Stream> {
        let stream = self.stream(handle)?;
        self.state.streams.get_mut(stream)
    }

    pub fn is_legacy_stream(&mut self, stream: Handle) -> Result<bool> {
        Ok(self.stream_ref(stream)?.is_legacy())
    }

    pub fn stream_flags(&mut self, stream: Handle) -> Result<u32> {
        Ok(self.stream_ref(stream)?.flags)
    }

    pub fn stream_priority(&mut self, stream: Handle) -> Result<i32> {
        Ok(self.stream_ref(stream)?.priority)
    }

    pub fn set_stream_priority(&mut self, stream: Handle, priority: i32) -> Result {
        let (least, greatest) = self.priority_range();
        self.stream_ref(stream).map(|stream| stream.priority = priority.clamp(greatest, least))
    }

    /// A number that no other stream of the process has.
    pub fn stream_id(&mut self, stream: Handle) -> Result<u64> {
        self.stream(stream).map(|stream| (stream.0 - Handle::numbered(0).0) / 16)
    }

    pub fn stream_context(&mut self, stream: Handle) -> Result<Handle> {
        Ok(self.stream_ref(stream)?.context)
    }

    pub fn stream_device(&mut self, stream: Handle) -> Result<usize> {
        let context = self.stream_context(stream)?;
        self.device_of(context)
    }

    pub fn stream_attributes(&mut self, stream: Handle) -> Result<&mut FxHashMap<u32, Vec<u8>>> {
        Ok(&mut self.stream_ref(stream)?.attributes)
    }

    /// Waits for a stream, or with `block` false only lets time pass a little and says whether it is done.
    pub fn await_stream(&mut self, handle: Handle, block: bool) -> Result {
        let stream = self.stream_for_work(handle)?;
        self.forbid_if_capturing(stream)?;
        let entry = self.state.streams.get(stream)?;
        let (context, tasks) = (entry.context, self.state.queue.outstanding(stream, entry));
        let outcome = if block { self.wait(&tasks) } else { self.poll(&tasks) };
        self.healthy(context).and(outcome)
    }

    /// Waits for everything in the current context.
    pub fn synchronize(&mut self) -> Result {
        let context = self.context()?;
        self.synchronize_context(context)
    }

    pub fn synchronize_context(&mut self, context: Handle) -> Result {
        self.healthy(context)?;
        self.forbid_captures_in(context)?;
        let tasks = self.state.queue.tails_of(context);
        self.wait(&tasks)?;
        self.healthy(context)
    }

    /// Waits for a context's work on the runtime's own behalf, before something that it may use goes away.
    pub(super) fn drain(&mut self, context: Handle) {
        let tasks = self.state.queue.tails_of(context);
        _ = self.wait(&tasks);
    }
}
