//! Everything beyond the SMs: the crossbars, the L2 slices and the DRAM channels.
//!
//! It runs a window of time stage by stage. That is exact, because whatever flows against the order of the stages
//! takes at least a window to arrive. The fixed part of each latency is added on the way back, all at once.

mod crossbar;
mod dram;
mod layout;
mod slice;
#[cfg(test)]
mod tests;

use std::ops::Range;

use crossbar::Crossbar;
use dram::Channel;
use layout::Layout;
use slice::{Answer, Message, Neighbours, Slice};

use super::cache::Key;
use super::line::{LINE_BYTES, Line, SECTOR_BYTES, Sectors, Words};
use super::time::{Cycle, Tick};
use crate::config::Config;
use crate::policy::Counters;
use crate::stats::{CacheStats, DramStats};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Read,
    Write,
    Atomic,
}

/// A request for part of a line. Its reply is the same packet with a later time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Packet {
    pub time: Tick,
    pub line: Line,
    /// What a write or an atomic changes.
    pub words: Words,
    /// The sender's own note, as `client` is.
    pub token: u32,
    pub client: u8,
    pub sm: u16,
    /// The slot of the launch whose statistics count it.
    pub launch: u16,
    pub sectors: Sectors,
    pub kind: Kind,
    /// The line's slice and its index there, which the memory system fills in.
    pub home: u16,
    pub index: u32,
    pub from_twin: bool,
}

impl Packet {
    fn key(&self) -> Key {
        Key { line: self.line, index: self.index }
    }
}

/// What passes between an SM and the memory system when they meet, in the order of time.
#[derive(Default)]
pub(super) struct Mailbox {
    pub requests: Vec<Packet>,
    pub replies: Vec<Packet>,
}

/// What one launch has asked of the memory system.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traffic {
    pub l2: CacheStats,
    pub dram: DramStats,
    /// Time on the ports of each crossbar and of the slices, summed over the ports.
    pub requests_busy: Tick,
    pub replies_busy: Tick,
    pub slices_busy: Tick,
}

/// How long a packet holds a port, by its kind and its number of sectors.
type Durations = [[Tick; 5]; 3];

pub(super) struct MemorySystem {
    pub mailboxes: Vec<Mailbox>,
    /// By the launch's slot.
    pub traffic: Vec<Traffic>,
    layout: Layout,
    requests: Crossbar,
    replies: Crossbar,
    request_durations: Durations,
    reply_durations: Durations,
    mask_duration: Tick,
    slices: Vec<Slice>,
    channels: Vec<Channel>,
    l2_latency: Tick,
    dram_latency: Tick,
    burst_bytes: u64,
    /// The most lines that a copy can leave in L2.
    copied_lines: u64,
    /// Whether the tags are too many for a host core's cache.
    is_large: bool,
    outgoing: Vec<Packet>,
    messages: Vec<Message>,
}

impl MemorySystem {
    pub fn new(config: &Config) -> MemorySystem {
        let layout = Layout::new(config);
        let (sms, slices, crossbar) = (config.sm.count as usize, layout.slices as usize, &config.crossbar);
        let flit = Tick::of_clock(1.0 + crossbar.arbitration, config.clock.crossbar, config);
        let durations = |flits: &dyn Fn(Kind, u64) -> u64| {
            [Kind::Read, Kind::Write, Kind::Atomic]
                .map(|kind| [0, 1, 2, 3, 4].map(|n| flit * flits(kind, n).max(1) as u32))
        };
        let header = crossbar.header.0;
        MemorySystem {
            mailboxes: (0..sms).map(|_| Mailbox::default()).collect(),
            traffic: Vec::new(),
            requests: Crossbar::new(sms, slices, crossbar.head_of_line_blocking),
            replies: Crossbar::new(slices, sms, crossbar.head_of_line_blocking),
            request_durations: durations(&|kind, sectors| {
                (header + if kind == Kind::Read { 0 } else { sectors * SECTOR_BYTES }).div_ceil(crossbar.request_flit.0)
            }),
            reply_durations: durations(&|kind, sectors| {
                let each = header + if kind == Kind::Write { 0 } else { SECTOR_BYTES };
                if header == 0 {
                    (sectors * each).div_ceil(crossbar.reply_flit.0)
                } else {
                    sectors * each.div_ceil(crossbar.reply_flit.0)
                }
            }),
            mask_duration: flit * crossbar.mask_flit.into(),
            slices: (0..layout.slices).map(|index| Slice::new(config, index as u16, layout.slices)).collect(),
            channels: (0..config.dram.channels).map(|index| Channel::new(config, index)).collect(),
            l2_latency: Tick::of(config.l2.latency.into()),
            dram_latency: Tick::of(config.dram.latency.into()),
            burst_bytes: (config.dram.bus_bytes * config.dram.burst_length).into(),
            copied_lines: if config.l2.filled_by_copies { config.l2.size.0 / LINE_BYTES } else { 0 },
            is_large: config.l2.size.0 > 2 << 20,
            layout,
            outgoing: Vec::new(),
            messages: Vec::new(),
        }
    }

    /// The longest window that [`MemorySystem::run`] can take, if SMs are to run the next window meanwhile.
    pub fn longest_window(config: &Config) -> Cycle {
        let link = if config.l2.partitions == 2 { config.l2.link_latency / 2 } else { u32::MAX };
        (config.l2.latency / 2).min(config.dram.latency).min(link).into()
    }

    /// Takes the mailboxes' requests, works through a window, and leaves replies in the mailboxes.
    pub fn run(&mut self, Range { start, end }: Range<Cycle>) {
        let MemorySystem { layout, slices, channels, traffic, mailboxes, .. } = self;
        for (sm, mailbox) in mailboxes.iter_mut().enumerate() {
            for packet in mailbox.requests.drain(..) {
                let (home, key) = layout.home(packet.line);
                self.requests.push(sm, Packet { home, index: key.index, ..packet });
            }
        }
        let route = |packet: &Packet| {
            let has_mask = match packet.kind {
                Kind::Read => false,
                Kind::Write => packet.words.filled() != packet.sectors,
                Kind::Atomic => packet.sectors.len() > 1,
            };
            let duration = self.request_durations[packet.kind as usize][packet.sectors.len() as usize]
                + self.mask_duration * has_mask.into();
            traffic[usize::from(packet.launch)].requests_busy += duration;
            (layout.nearest(packet.sm, packet.home).into(), duration)
        };
        self.requests.run(start, end, route, |slice, packet| slices[slice].receive_request(packet));

        for (index, channel) in (0..slices.len()).zip((0..channels.len()).cycle()) {
            slices.get(index + 1).filter(|_| self.is_large).inspect(|next| next.prefetch());
            let (replies, twin) = (&mut self.outgoing, &mut self.messages);
            slices[index].run(
                Tick::of(end),
                &mut Neighbours { layout, channel: &mut channels[channel], replies, twin, traffic },
            );
            self.outgoing.drain(..).for_each(|packet| self.replies.push(index, packet));
            if let Some(twin) = layout.twin(index as u16) {
                self.messages.drain(..).for_each(|message| slices[usize::from(twin)].receive_from_twin(message));
            }
        }

        for channel in channels {
            channel.run(Tick::of(end), |dram::Request { time, mshr, sectors, slice, launch, .. }, work| {
                let (counts, bursts) = (&mut traffic[usize::from(launch)].dram, u64::from(work.bursts));
                *(if mshr.is_some() { &mut counts.reads } else { &mut counts.writes }) += bursts;
                counts.activations += u64::from(work.activated);
                counts.bytes += bursts * self.burst_bytes;
                slices[usize::from(slice)].receive_from_dram(Answer { time: time + self.dram_latency, mshr, sectors });
            });
        }

        let route = |packet: &Packet| {
            let duration = self.reply_durations[packet.kind as usize][packet.sectors.len() as usize];
            traffic[usize::from(packet.launch)].replies_busy += duration;
            (packet.sm.into(), duration)
        };
        let deliver = |sm: usize, packet: Packet| {
            mailboxes[sm].replies.push(Packet { time: packet.time + self.l2_latency, ..packet })
        };
        self.replies.run(start, end, route, deliver);
    }

    /// Leaves the end of a copied range in L2, as clean lines and at no cost.
    pub fn copied(&mut self, physical: Range<u64>) {
        let end = physical.end.div_ceil(LINE_BYTES);
        for number in (physical.start / LINE_BYTES).max(end.saturating_sub(self.copied_lines))..end {
            let (home, key) = self.layout.home(Line::of(number * LINE_BYTES));
            let (later_home, later) = self.layout.home(Line::of((number + 8) * LINE_BYTES));
            for slice in
                [Some(later_home), self.layout.twin(later_home)].into_iter().flatten().filter(|_| self.is_large)
            {
                self.slices[usize::from(slice)].cache().prefetch(later);
            }
            self.slices[usize::from(home)].cache().write(key, Words::ALL, false);
            if let Some(twin) = self.layout.twin(home) {
                self.slices[usize::from(twin)].cache().invalidate(key, Sectors::ALL);
            }
        }
    }

    pub fn counters(&self) -> impl Iterator<Item = Counters> {
        let (slices, channels) = (self.slices.iter().map(Slice::counters), self.channels.iter().map(Channel::counters));
        slices.chain(channels).chain([self.layout.counters()])
    }
}
