//! One slice of L2, with its atomic unit.
//!
//! It takes requests in order, and stops at one that cannot go on until data comes. In a partitioned L2 it also keeps
//! clean copies of its twin's lines, and passes misses, writes and atomics for those lines over the link.

use std::collections::VecDeque;

use super::dram::{self, Channel};
use super::layout::Layout;
use super::{Kind, Packet, Traffic};
use crate::config::Config;
use crate::policy::{self, Counters, replacement};
use crate::timing::cache::{Cache, Dirty, Fetch, Read, Shape, Write};
use crate::timing::line::{LINE_BYTES, Sectors};
use crate::timing::time::{Server, Tick};

/// An answer from DRAM or from the twin.
#[derive(Clone, Copy, Debug)]
pub(super) struct Answer {
    pub time: Tick,
    pub mshr: Option<u32>,
    pub sectors: Sectors,
}

/// What a slice sends to its twin.
pub(super) enum Message {
    Request(Packet),
    Answer(Answer),
    /// The twin's copy is out of date.
    Stale(Packet),
}

/// Everything outside a slice that it sends to.
pub(super) struct Neighbours<'a> {
    pub layout: &'a Layout,
    pub channel: &'a mut Channel,
    pub replies: &'a mut Vec<Packet>,
    pub twin: &'a mut Vec<Message>,
    pub traffic: &'a mut [Traffic],
}

pub(super) struct Slice {
    index: u16,
    cache: Cache<Packet>,
    port: Server,
    request_interval: Tick,
    /// For each sector, by [`Kind`].
    sector_intervals: [Tick; 3],
    link: Server,
    link_interval: Tick,
    link_delay: Tick,
    /// Sectors that can still be sent to DRAM or asked of it.
    credit: i64,
    read_modify_write: bool,
    /// From the SMs and from the twin.
    requests: [VecDeque<Packet>; 2],
    is_blocked: [bool; 2],
    /// From DRAM and from the twin.
    answers: [VecDeque<Answer>; 2],
    served: Vec<Packet>,
}

const OWN: usize = 0;
const TWIN: usize = 1;

impl Slice {
    pub fn new(config: &Config, index: u16, slices: u32) -> Slice {
        let l2 = &config.l2;
        let ticks = |cycles| Tick::of_clock(cycles, config.clock.l2, config);
        let lines = l2.size.0 / LINE_BYTES / u64::from(slices);
        let shape =
            Shape { lines, ways: l2.ways, fetch: l2.fetch, set_index: l2.set_index, mshrs: u32::MAX, merges: u32::MAX };
        Slice {
            index,
            cache: Cache::new(shape, policy::build(replacement::REGISTRY, &l2.replacement, config)),
            port: Server::default(),
            request_interval: ticks(l2.request_interval),
            sector_intervals: [l2.read_interval, l2.write_interval, l2.atomic_interval].map(ticks),
            link: Server::default(),
            link_interval: ticks(l2.link_interval),
            link_delay: Tick::of((l2.link_latency / 2).into()),
            credit: l2.pending_sectors.into(),
            read_modify_write: l2.read_modify_write,
            requests: Default::default(),
            is_blocked: [false; 2],
            answers: Default::default(),
            served: Vec::new(),
        }
    }

    pub fn counters(&self) -> Counters {
        self.cache.counters()
    }

    pub fn cache(&mut self) -> &mut Cache<Packet> {
        &mut self.cache
    }

    pub fn receive_request(&mut self, packet: Packet) {
        self.requests[OWN].push_back(packet);
    }

    pub fn receive_from_dram(&mut self, answer: Answer) {
        self.answers[OWN].push_back(answer);
    }

    pub fn receive_from_twin(&mut self, message: Message) {
        match message {
            Message::Request(packet) => self.requests[TWIN].push_back(packet),
            Message::Answer(answer) => self.answers[TWIN].push_back(answer),
            Message::Stale(packet) => _ = self.cache.invalidate(packet.key(), packet.sectors),
        }
    }

    /// Asks for the sets that the next window will need, so that the host's cache misses overlap.
    pub fn prefetch(&self) {
        for side in [OWN, TWIN] {
            self.requests[side].iter().take(48).for_each(|packet| self.cache.prefetch(packet.key()));
            self.answers[side]
                .iter()
                .take(32)
                .filter_map(|answer| answer.mshr)
                .for_each(|mshr| self.cache.prefetch_fill(mshr));
        }
    }

    /// Handles what is due before `end`, in the order of time.
    pub fn run(&mut self, end: Tick, out: &mut Neighbours) {
        loop {
            let answer_at = |side: usize| self.answers[side].front().map_or(Tick::NEVER, |answer| answer.time);
            let request_at = |side: usize| match self.requests[side].front() {
                Some(packet) if !self.is_blocked[side] => packet.time,
                _ => Tick::NEVER,
            };
            let (answer_time, answer_side) = (answer_at(OWN), OWN).min((answer_at(TWIN), TWIN));
            let (arrival, side) = (request_at(OWN), OWN).min((request_at(TWIN), TWIN));
            let now = arrival.max(self.port.free_at);
            if answer_time.min(now) >= end {
                return;
            } else if answer_time <= now {
                self.take_answer(answer_side, out);
            } else if self.serve(Packet { time: now, ..self.requests[side][0] }, out) {
                self.requests[side].pop_front();
            } else {
                self.is_blocked[side] = true;
            }
        }
    }

    fn take_answer(&mut self, side: usize, out: &mut Neighbours) {
        let Some(Answer { time, mshr, sectors }) = self.answers[side].pop_front() else { return };
        if side == OWN {
            self.credit += i64::from(sectors.len());
        }
        if std::mem::take(&mut self.is_blocked) != [false; 2] {
            self.port.book(time, Tick(0));
        }
        let Some(mshr) = mshr else { return };
        let mut served = std::mem::take(&mut self.served);
        self.cache.fill(mshr, sectors, &mut served);
        // A read on behalf of an evicted line has no sectors, and nobody waits for it.
        for packet in served.drain(..).filter(|packet| !packet.sectors.is_empty()) {
            self.reply(Packet { time, ..packet }, out);
        }
        self.served = served;
    }

    /// Gives `false`, having changed nothing, if the request must wait.
    fn serve(&mut self, packet: Packet, out: &mut Neighbours) -> bool {
        let sectors = packet.sectors.len();
        // What is only passed on to the twin takes no longer than a read.
        let kind = if packet.home == self.index { packet.kind } else { Kind::Read };
        let duration = (self.sector_intervals[kind as usize] * sectors).max(self.request_interval);
        let done = Packet { time: packet.time + duration, ..packet };
        match packet.kind {
            Kind::Read if self.read(done, out) => {}
            Kind::Write | Kind::Atomic if packet.home != self.index => self.pass_on(done, out),
            Kind::Write if self.credit > 0 || self.cache.holds(packet.key(), Sectors::NONE) => {
                let missed = self.keep(done, out);
                out.traffic[usize::from(packet.launch)].l2.misses += u64::from(missed.len());
                self.reply(done, out);
            }
            Kind::Atomic if self.read(done, out) => _ = self.keep(done, out),
            _ => return false,
        }
        self.port.book(packet.time, duration);
        let traffic = &mut out.traffic[usize::from(packet.launch)];
        traffic.l2.accesses += if packet.from_twin { 0 } else { sectors.into() };
        traffic.slices_busy += duration;
        true
    }

    /// Sends a write or an atomic on to its line's home. Only a write's words are known here, to update the copy.
    fn pass_on(&mut self, packet: Packet, out: &mut Neighbours) {
        if packet.kind == Kind::Atomic {
            self.cache.invalidate(packet.key(), packet.sectors);
        } else if self.cache.holds(packet.key(), Sectors::NONE) {
            self.cache.write(packet.key(), packet.words, false);
        }
        let fetch = self.cache.pass_by(packet.sectors, packet);
        self.fetch(packet, fetch, out);
    }

    fn read(&mut self, packet: Packet, out: &mut Neighbours) -> bool {
        let may_fetch = self.credit > 0 || packet.home != self.index;
        match self.cache.read(packet.key(), packet.sectors, packet, may_fetch) {
            Read::Hit => self.reply(packet, out),
            Read::Merged => {}
            Read::Miss(fetch) => self.fetch(packet, fetch, out),
            // The set's ways may all wait for the twin, which may in turn wait for this request.
            Read::Blocked if packet.from_twin && may_fetch => {
                let fetch = self.cache.pass_by(packet.sectors, packet);
                self.fetch(packet, fetch, out);
            }
            Read::Blocked => return false,
        }
        true
    }

    /// Puts a packet's words into the cache, or into DRAM if no way is free. Gives the sectors that were not there.
    fn keep(&mut self, packet: Packet, out: &mut Neighbours) -> Sectors {
        let (missed, dirty) = match self.cache.write(packet.key(), packet.words, true) {
            Write::Kept { missed, evicted } => (missed, evicted),
            Write::Refused => (
                packet.sectors,
                Some(Dirty { line: packet.line, words: packet.words, unknown: packet.sectors - packet.words.filled() }),
            ),
        };
        self.write_back(packet, dirty, out);
        if !packet.from_twin && out.layout.twin(self.index).is_some() {
            out.twin.push(Message::Stale(packet));
        }
        missed
    }

    fn fetch(&mut self, packet: Packet, fetch: Fetch, out: &mut Neighbours) {
        if packet.home == self.index {
            out.traffic[usize::from(packet.launch)].l2.misses += u64::from((fetch.sectors & packet.sectors).len());
            self.send_to_dram(packet, packet.index, fetch.sectors, Some(fetch.mshr), out);
        } else {
            let time = self.cross(packet, packet.kind != Kind::Read);
            let (token, sectors) = (fetch.mshr, fetch.sectors);
            out.twin.push(Message::Request(Packet { time, token, sectors, from_twin: true, ..packet }));
        }
        self.write_back(packet, fetch.evicted, out);
    }

    fn write_back(&mut self, cause: Packet, dirty: Option<Dirty>, out: &mut Neighbours) {
        if let Some(Dirty { line, words, unknown }) = dirty {
            let index = out.layout.home(line).1.index;
            if self.read_modify_write && !unknown.is_empty() {
                let fetch = self.cache.pass_by(unknown, Packet { sectors: Sectors::NONE, ..cause });
                self.send_to_dram(cause, index, unknown, Some(fetch.mshr), out);
            }
            self.send_to_dram(cause, index, words.touched(), None, out);
        }
    }

    fn send_to_dram(&mut self, cause: Packet, index: u32, sectors: Sectors, mshr: Option<u32>, out: &mut Neighbours) {
        let (bank, row) = out.layout.bank_and_row(self.index, index);
        self.credit -= i64::from(sectors.len());
        out.channel.push(dram::Request {
            time: cause.time,
            row,
            mshr,
            slice: self.index,
            launch: cause.launch,
            bank,
            sectors,
        });
    }

    /// When a message for a packet reaches the twin.
    fn cross(&mut self, packet: Packet, carries_data: bool) -> Tick {
        if !carries_data {
            return packet.time + self.link_delay;
        }
        let duration = self.link_interval * packet.sectors.len();
        self.link.book(packet.time, duration) + duration + self.link_delay
    }

    fn reply(&mut self, packet: Packet, out: &mut Neighbours) {
        if packet.from_twin {
            let time = self.cross(packet, packet.kind != Kind::Write);
            out.twin.push(Message::Answer(Answer { time, mshr: Some(packet.token), sectors: packet.sectors }));
        } else {
            out.replies.push(packet);
        }
    }
}
