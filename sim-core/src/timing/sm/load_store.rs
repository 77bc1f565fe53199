//! An SM's way to memory: its first-level caches, the queue in front of their tags, and the loads in flight.
//!
//! Lines go through the tags in order, and one that cannot get a way, a register or a credit stops them all until a
//! reply comes. Constant loads and instruction fetches go round the queue and never block.

use std::collections::VecDeque;

use super::tally::Tally;
use super::trace::{Action, Touch};
use crate::bits::prefetch;
use crate::config::{Bytes, Config, SetIndex, SmallCache, WritePolicy};
use crate::policy::bypass::{self, Bypass};
use crate::policy::{self, Counters, replacement};
use crate::timing::cache::{Cache, Dirty, Fetch, Read, Shape, Write};
use crate::timing::line::{LINE_BYTES, Line, Sectors, Words};
use crate::timing::machine::Entry;
use crate::timing::memory::{Kind, Mailbox, Packet};
use crate::timing::time::{Cycle, NEVER, Server, Tick};

/// Who sent a request: one of the caches, a warp's store, or a line that L1 evicted.
const DATA: u8 = 0;
const TEXTURE: u8 = 1;
const CONSTANT: u8 = 2;
const INSTRUCTIONS: u8 = 3;
const STORE: u8 = 4;
const WRITE_BACK: u8 = 5;

/// A warp's access that waits for data.
#[derive(Clone, Copy, Debug)]
pub(super) struct Load {
    pub warp: u8,
    pub result: Entry,
    /// The group of an asynchronous copy.
    pub copy_group: Option<u8>,
    /// From the tags, or from a reply, to the warp.
    pub latency: u16,
    pub lines_left: u32,
    pub ready: Cycle,
}

/// Something that a warp may have been waiting for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Loaded(Load),
    Stored { warp: u8, launch: u16 },
    Fetched { warp: u8 },
}

#[derive(Clone, Copy)]
struct Job {
    time: Tick,
    touch: Touch,
    /// The load that waits for the line, or the warp that stores it.
    owner: u32,
    launch: u16,
}

pub(super) struct LoadStore {
    /// When a line next reaches the tags, and when a reply next comes.
    pub next_lookup: Cycle,
    pub next_reply: Cycle,
    pub events: Vec<Event>,
    sm: u16,
    caches: [Cache<u32>; 4],
    write_policy: WritePolicy,
    bypass: Box<dyn Bypass>,
    queue: VecDeque<Job>,
    capacity: usize,
    is_blocked: bool,
    /// Whether all SMs' tags together are too many for a host core's cache.
    is_large: bool,
    tags: Server,
    pub line_interval: Tick,
    loads: Vec<Load>,
    free_loads: Vec<u32>,
    credits: i64,
    requests: Vec<Packet>,
    replies: VecDeque<Packet>,
    served: Vec<u32>,
}

impl LoadStore {
    pub fn new(config: &Config, sm: u16) -> LoadStore {
        let (l1, code) = (&config.l1, &config.instruction_cache);
        let cache = |shape, name: &str| Cache::new(shape, policy::build(replacement::REGISTRY, name, config));
        let plain = |lines, ways, fetch| {
            cache(Shape { lines, ways, fetch, set_index: SetIndex::Linear, mshrs: u32::MAX, merges: u32::MAX }, "lru")
        };
        let small = |model: &SmallCache| plain(model.size.0 / LINE_BYTES, model.ways, model.fetch);
        let data = Shape {
            lines: l1.size.0 / LINE_BYTES,
            ways: l1.ways,
            fetch: l1.fetch,
            set_index: l1.set_index,
            mshrs: l1.mshrs,
            merges: l1.merges,
        };
        LoadStore {
            next_lookup: NEVER,
            next_reply: NEVER,
            events: Vec::new(),
            sm,
            caches: [
                cache(data, &l1.replacement),
                small(&config.texture_cache),
                small(&config.constant_cache),
                plain((code.operations / code.line_operations).into(), code.ways, Bytes(LINE_BYTES)),
            ],
            write_policy: l1.write_policy,
            bypass: policy::build(bypass::REGISTRY, &l1.bypass, config),
            queue: VecDeque::new(),
            capacity: l1.queue as usize,
            is_blocked: false,
            is_large: l1.size.0 * u64::from(config.sm.count) > 2 << 20,
            tags: Server::default(),
            line_interval: Tick::of_fraction(l1.line_interval),
            loads: Vec::new(),
            free_loads: Vec::new(),
            credits: config.sm.max_requests.into(),
            requests: Vec::new(),
            replies: VecDeque::new(),
            served: Vec::new(),
        }
    }

    pub fn counters(&self) -> [Counters; 2] {
        [self.caches[usize::from(DATA)].counters(), self.bypass.counters()]
    }

    pub fn prefetch(&self) {
        self.loads.iter().step_by(3).for_each(prefetch);
        let fills = self.replies.iter().take(128).filter(|reply| reply.client == DATA);
        fills.for_each(|reply| self.caches[usize::from(DATA)].prefetch_fill(reply.token));
    }

    /// Empties the caches for a new launch that needs this much shared memory.
    pub fn reset(&mut self, shared_bytes: u64, config: &Config) {
        let carve_outs = config.l1.carve_outs.iter().map(|size| size.0);
        let taken = carve_outs.clone().filter(|&size| size >= shared_bytes).min().or(carve_outs.max());
        self.caches[usize::from(DATA)].clear(config.l1.size.0.saturating_sub(taken.unwrap_or(0)) / LINE_BYTES);
        for (client, model) in [(TEXTURE, &config.texture_cache), (CONSTANT, &config.constant_cache)] {
            if model.invalidate_at_launch {
                self.caches[usize::from(client)].clear(u64::MAX);
            }
        }
    }

    #[inline]
    pub fn exchange(&mut self, mailbox: &mut Mailbox) {
        if !self.requests.is_empty() {
            std::mem::swap(&mut self.requests, &mut mailbox.requests);
        }
        if let Some(first) = mailbox.replies.first() {
            self.next_reply = self.next_reply.min(first.time.cycle());
            self.replies.extend(&mailbox.replies);
            mailbox.replies.clear();
        }
    }

    /// Whether it can take no further access until a reply has come.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.queue.len() >= self.capacity
    }

    /// Starts an access whose first line reaches the tags at `time`. `load` says what to do when its data has come.
    #[inline]
    pub fn start(&mut self, touches: &[Touch], load: Load, launch: u16, time: Tick, now: Cycle, tally: &mut Tally) {
        let id = self.free_loads.last().copied().unwrap_or(self.loads.len() as u32);
        if load.lines_left > 0 {
            match self.free_loads.pop() {
                Some(_) => self.loads[id as usize] = load,
                None => self.loads.push(load),
            }
        }
        let bypasses = touches[0].action == Action::GlobalLoad && self.bypass.bypasses(touches.len());
        for &touch in touches {
            let owner = if touch.action.brings_data() { id } else { load.warp.into() };
            if self.is_large {
                self.caches[usize::from(DATA)].prefetch(touch.line.into());
            }
            match touch.action {
                Action::ConstantLoad => {
                    let read = self.read_past_queue(CONSTANT, touch.line, touch.words.touched(), id, launch, now);
                    tally.constant.accesses += 1;
                    tally.constant.misses += u64::from(matches!(read, Read::Miss(_)));
                    if read == Read::Hit {
                        self.arrive(id, time.cycle());
                    }
                }
                Action::GlobalLoad if bypasses => {
                    self.queue.push_back(Job {
                        time,
                        touch: Touch { action: Action::UncachedLoad, ..touch },
                        owner,
                        launch,
                    });
                }
                _ => self.queue.push_back(Job { time, touch, owner, launch }),
            }
        }
        self.plan_lookup();
    }

    /// Gives whether a line of code is there. If not, an [`Event::Fetched`] follows.
    #[inline]
    pub fn fetch_instructions(&mut self, line: Line, warp: usize, launch: u16, now: Cycle) -> bool {
        self.read_past_queue(INSTRUCTIONS, line, Sectors::ALL, warp as u32, launch, now) == Read::Hit
    }

    fn read_past_queue(
        &mut self,
        client: u8,
        line: Line,
        sectors: Sectors,
        waiter: u32,
        launch: u16,
        now: Cycle,
    ) -> Read {
        let cache = &mut self.caches[usize::from(client)];
        let read = match cache.exists().then(|| cache.read(line.into(), sectors, waiter, true)) {
            None => Read::Hit,
            Some(Read::Blocked) => Read::Miss(cache.pass_by(sectors, waiter)),
            Some(read) => read,
        };
        if let Read::Miss(fetch) = read {
            self.send_fetch(Packet { time: Tick::of(now), line, client, launch, ..Packet::default() }, fetch);
        }
        read
    }

    #[inline]
    fn plan_lookup(&mut self) {
        let first = self.queue.front().filter(|_| !self.is_blocked);
        self.next_lookup = first.map_or(NEVER, |job| job.time.max(self.tags.free_at).cycle());
    }

    /// Takes this cycle's lines through the tags.
    #[inline]
    pub fn look_up(&mut self, now: Cycle, tallies: &mut [Tally]) {
        while self.next_lookup <= now {
            let job = self.queue[0];
            if self.serve(job, now, &mut tallies[usize::from(job.launch)]) {
                self.queue.pop_front();
                self.tags.book(job.time.max(Tick::of(now)), self.line_interval);
            } else {
                self.is_blocked = true;
            }
            self.plan_lookup();
        }
    }

    /// Gives `false`, having changed nothing, if the line must wait.
    #[inline]
    fn serve(
        &mut self,
        Job { touch: Touch { line, words, action }, owner, launch, .. }: Job,
        now: Cycle,
        tally: &mut Tally,
    ) -> bool {
        let (sectors, has_credit) = (words.touched(), self.credits > 0);
        let has_own_cache = action == Action::TextureLoad && self.caches[usize::from(TEXTURE)].exists();
        let client = if has_own_cache { TEXTURE } else { DATA };
        let cache = &mut self.caches[usize::from(client)];
        let packet = Packet { time: Tick::of(now), line, words, sectors, client, launch, ..Packet::default() };
        let store = Packet { client: STORE, token: owner, kind: Kind::Write, ..packet };
        let missed = match action {
            Action::GlobalLoad | Action::LocalLoad | Action::TextureLoad | Action::ConstantLoad => {
                let read = cache.read(line.into(), sectors, owner, has_credit);
                match read {
                    Read::Hit => self.arrive(owner, now),
                    Read::Merged => {}
                    Read::Miss(fetch) => self.send_fetch(packet, fetch),
                    Read::Blocked => return false,
                }
                matches!(read, Read::Miss(_))
            }
            _ if !has_credit => return false,
            Action::UncachedLoad | Action::Atomic | Action::Reduction => {
                if action != Action::UncachedLoad {
                    cache.invalidate(line.into(), sectors);
                }
                let kind = if action == Action::UncachedLoad { Kind::Read } else { Kind::Atomic };
                let packet = match action {
                    Action::Reduction => Packet { kind, ..store },
                    _ => Packet { kind, token: cache.pass_by(sectors, owner).mshr, ..packet },
                };
                self.send(packet);
                return true;
            }
            Action::LocalStore if self.write_policy == WritePolicy::Evict && cache.holds(line.into(), sectors) => {
                cache.write(line.into(), words, true);
                self.events.push(Event::Stored { warp: owner as u8, launch });
                false
            }
            Action::GlobalStore | Action::LocalStore => {
                let missed = match self.write_policy {
                    WritePolicy::Evict => !cache.invalidate(line.into(), Sectors::ALL),
                    WritePolicy::Through if words.filled() != sectors => !cache.invalidate(line.into(), sectors),
                    WritePolicy::Through => {
                        !matches!(cache.write(line.into(), words, false), Write::Kept { missed: Sectors::NONE, .. })
                    }
                };
                self.send(store);
                missed
            }
        };
        tally.l1.accesses += 1;
        tally.l1.misses += u64::from(missed);
        true
    }

    #[inline]
    fn send(&mut self, packet: Packet) {
        self.credits -= 1;
        self.requests.push(Packet { sm: self.sm, ..packet });
    }

    #[inline]
    fn send_fetch(&mut self, packet: Packet, Fetch { mshr, sectors, evicted }: Fetch) {
        self.send(Packet { token: mshr, sectors, words: Words(0), ..packet });
        if let Some(Dirty { line, words, .. }) = evicted {
            self.send(Packet {
                line,
                words,
                sectors: words.touched(),
                kind: Kind::Write,
                client: WRITE_BACK,
                ..packet
            });
        }
    }

    /// Notes that one line of a load has its data.
    #[inline]
    fn arrive(&mut self, id: u32, now: Cycle) {
        let load = &mut self.loads[id as usize];
        load.ready = load.ready.max(now + Cycle::from(load.latency));
        load.lines_left -= 1;
        if load.lines_left == 0 {
            self.events.push(Event::Loaded(*load));
            self.free_loads.push(id);
        }
    }

    /// Takes this cycle's replies.
    #[inline]
    pub fn receive(&mut self, now: Cycle) {
        while let Some(&Packet { token, client, launch, sectors, .. }) =
            self.replies.front().filter(|reply| reply.time.cycle() <= now)
        {
            self.replies.pop_front();
            self.credits += 1;
            if std::mem::take(&mut self.is_blocked) {
                self.plan_lookup();
            }
            match client {
                WRITE_BACK => {}
                STORE => self.events.push(Event::Stored { warp: token as u8, launch }),
                _ => self.caches[usize::from(client)].fill(token, sectors, &mut self.served),
            }
            for at in 0..self.served.len() {
                match client {
                    INSTRUCTIONS => self.events.push(Event::Fetched { warp: self.served[at] as u8 }),
                    _ => self.arrive(self.served[at], now),
                }
            }
            self.served.clear();
        }
        self.next_reply = self.replies.front().map_or(NEVER, |reply| reply.time.cycle());
    }
}
