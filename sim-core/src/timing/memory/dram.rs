//! One DRAM channel: banks with row buffers behind one data bus.
//!
//! Each bank takes the request that the scheduler picks, and opens its row if it must. The bank that can then use the
//! bus first sends all of that request's bursts. Turning the bus round takes time, so reads and writes come in runs.
//! The command bus is never the limit, and a refresh only blocks the channel.

use std::collections::VecDeque;

use crate::bits::Bits;
use crate::config::{Bytes, Config};
use crate::policy::dram_scheduler::{self, DramScheduler, Waiting};
use crate::policy::{self, Counters};
use crate::timing::line::{SECTOR_BYTES, Sectors};
use crate::timing::time::{Server, Tick};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Request {
    /// When it arrives, and afterwards when its data is done.
    pub time: Tick,
    pub row: u32,
    /// The slice's register that waits for a read. A write has none.
    pub mshr: Option<u32>,
    pub slice: u16,
    pub launch: u16,
    pub bank: u8,
    pub sectors: Sectors,
}

/// What serving a request took.
#[derive(Clone, Copy, Debug)]
pub(super) struct Work {
    pub bursts: u32,
    pub activated: bool,
}

struct Delays {
    burst: Tick,
    burst_in_group: Tick,
    rrd: Tick,
    rc: Tick,
    rcd: Tick,
    ras: Tick,
    rp: Tick,
    cl: Tick,
    /// From the end of a request's last burst slot.
    read_to_write: Tick,
    write_to_read: Tick,
    write_to_precharge: Tick,
    refresh_interval: Tick,
    refresh: Tick,
}

#[derive(Clone, Default)]
struct Bank {
    queue: Vec<Request>,
    rows: Vec<u32>,
    open_row: Option<u32>,
    served: u32,
    group: usize,
    /// The request that it is about to serve, if it is among the channel's `active` banks.
    current: Request,
    burst_at: Tick,
    precharge_at: Tick,
    activate_at: Tick,
}

pub(super) struct Channel {
    delays: Delays,
    burst_bytes: Bytes,
    shared_bursts: bool,
    scheduler: Box<dyn DramScheduler>,
    arrivals: VecDeque<Request>,
    /// Sectors that the scheduler can still take in.
    room: i64,
    banks: Vec<Bank>,
    active: Bits,
    group_free_at: Vec<Tick>,
    activations: Server,
    /// When the bus can next start a write and a read.
    bus_free_at: [Tick; 2],
    last_issue: Tick,
    refresh_offset: Tick,
}

impl Channel {
    pub fn new(config: &Config, index: u32) -> Channel {
        let (dram, t) = (&config.dram, &config.dram.timing);
        let ticks = |cycles: f64| Tick::of_clock(cycles, config.clock.dram, config);
        let whole = |cycles: u32| ticks(cycles.into());
        let burst = (f64::from(dram.burst_length) / f64::from(dram.transfers_per_cycle)).max(t.ccd.into());
        // Two cycles let the bus change direction.
        let read_to_write = whole((t.cl + 2).saturating_sub(t.wl));
        let bank = |bank| Bank { group: (bank % dram.bank_groups) as usize, ..Bank::default() };
        Channel {
            delays: Delays {
                burst: ticks(burst),
                burst_in_group: ticks(burst.max(t.ccd_long.into())),
                rrd: whole(t.rrd),
                rc: whole(t.rc),
                rcd: whole(t.rcd),
                ras: whole(t.ras),
                rp: whole(t.rp),
                cl: whole(t.cl),
                read_to_write,
                write_to_read: whole(t.wl + t.wtr),
                write_to_precharge: whole(t.wl + t.wr),
                refresh_interval: whole(t.refi),
                refresh: whole(t.rfc),
            },
            burst_bytes: Bytes((dram.bus_bytes * dram.burst_length).into()),
            shared_bursts: dram.shared_bursts,
            scheduler: policy::build(dram_scheduler::REGISTRY, &dram.scheduler, config),
            arrivals: VecDeque::new(),
            room: dram.queue.into(),
            banks: (0..dram.banks).map(bank).collect(),
            active: Bits::NONE,
            group_free_at: vec![Tick(0); dram.bank_groups as usize],
            activations: Server::default(),
            bus_free_at: [Tick(0); 2],
            last_issue: Tick(0),
            refresh_offset: ticks(f64::from(t.refi) * f64::from(index) / f64::from(dram.channels)),
        }
    }

    pub fn counters(&self) -> Counters {
        self.scheduler.counters()
    }

    /// Adds a request. Those of different slices need not come in the order of their times.
    #[inline]
    pub fn push(&mut self, request: Request) {
        let later = self.arrivals.iter().rev().take_while(|other| other.time > request.time).count();
        self.arrivals.insert(self.arrivals.len() - later, request);
    }

    /// Serves the requests whose bursts start before `end`.
    pub fn run(&mut self, end: Tick, mut done: impl FnMut(Request, Work)) {
        let mut next = self.first_ready();
        loop {
            if let Some(&request) = self.arrivals.front().filter(|first| self.room > 0 && first.time < end.min(next.0))
            {
                self.arrivals.pop_front();
                self.room -= i64::from(request.sectors.len());
                let index = usize::from(request.bank);
                self.banks[index].queue.push(request);
                self.banks[index].rows.push(request.row);
                if !self.active.has(index) {
                    self.prepare(index, request.time.max(self.last_issue));
                    next = next.min(self.bid(index));
                }
            } else if next.0 < end {
                let (request, work) = self.transfer(next.2, next.0);
                done(request, work);
                next = self.first_ready();
            } else {
                return;
            }
        }
    }

    /// When a bank could start its bursts. Ties go to the older request.
    #[inline]
    fn bid(&self, index: usize) -> (Tick, Tick, usize) {
        let bank = &self.banks[index];
        let bus = self.bus_free_at[usize::from(bank.current.mshr.is_some())];
        (bank.burst_at.max(bus).max(self.group_free_at[bank.group]), bank.current.time, index)
    }

    fn first_ready(&self) -> (Tick, Tick, usize) {
        self.active.into_iter().map(|index| self.bid(index)).min().unwrap_or((Tick::NEVER, Tick::NEVER, 0))
    }

    /// Has an idle bank take its next request, and open that row.
    fn prepare(&mut self, index: usize, now: Tick) {
        let (bank, delays) = (&mut self.banks[index], &self.delays);
        let choice = self.scheduler.pick(&Waiting { rows: &bank.rows, open_row: bank.open_row, served: bank.served });
        bank.current = bank.queue.remove(choice);
        let row = bank.rows.remove(choice);
        bank.burst_at = now;
        if bank.open_row != Some(row) {
            let closed = if bank.open_row.is_some() { now.max(bank.precharge_at) + delays.rp } else { now };
            let activate = closed.max(bank.activate_at).max(self.activations.book(now, delays.rrd));
            (bank.open_row, bank.served) = (Some(row), 0);
            bank.burst_at = activate + delays.rcd;
            bank.precharge_at = activate + delays.ras;
            bank.activate_at = activate + delays.rc;
        }
        self.active.insert(index);
    }

    fn bursts(&self, request: &Request) -> u32 {
        let bursts_for =
            |sectors: Sectors| (u64::from(sectors.len()) * SECTOR_BYTES).div_ceil(self.burst_bytes.0) as u32;
        if self.shared_bursts || request.mshr.is_none() {
            bursts_for(request.sectors.widened(self.burst_bytes))
        } else {
            request.sectors.len() * bursts_for(Sectors(1))
        }
    }

    fn after_refresh(&self, time: Tick) -> Tick {
        let phase = (time + self.refresh_offset).0.checked_rem(self.delays.refresh_interval.0);
        time + Tick(phase.map_or(0, |phase| self.delays.refresh.0.saturating_sub(phase)))
    }

    fn transfer(&mut self, index: usize, earliest: Tick) -> (Request, Work) {
        let request = self.banks[index].current;
        let (start, bursts) = (self.after_refresh(earliest), self.bursts(&request));
        let (bank, delays) = (&mut self.banks[index], &self.delays);
        let end = start + delays.burst * bursts;
        self.group_free_at[bank.group] = start + delays.burst_in_group * bursts;
        let (bus_free_at, recovery) = match request.mshr {
            Some(_) => ([end + delays.read_to_write, end], Tick(0)),
            None => ([end, end + delays.write_to_read], delays.write_to_precharge),
        };
        self.bus_free_at = bus_free_at;
        bank.precharge_at = bank.precharge_at.max(end + recovery);
        bank.served = bank.served.saturating_add(1);
        let outcome = (Request { time: end + delays.cl, ..request }, Work { bursts, activated: bank.served == 1 });
        self.last_issue = start;
        self.room += i64::from(request.sectors.len());
        self.active.remove(index);
        if !bank.queue.is_empty() {
            self.prepare(index, start);
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const READ: Option<u32> = Some(0);

    /// The row and last cycle of each whole-line request, given as (bank, row, kind), on GDDR5 at the core's clock:
    /// bursts of 2 cycles or 3 in a group, RCD = RP = CL = 12, RAS = 28 and WL = 4.
    fn serve(sets: &[&str], requests: &[(u8, u32, Option<u32>)]) -> Vec<(u32, u64)> {
        let common = ["clock.dram=700MHz", "dram.timing.refi=0"];
        let sets: Vec<String> = common.iter().chain(sets).map(|set| set.to_string()).collect();
        let mut channel = Channel::new(&Config::load("gtx480", &sets).unwrap(), 0);
        for &(bank, row, mshr) in requests {
            channel.push(Request { bank, row, mshr, sectors: Sectors::ALL, ..Request::default() });
        }
        let mut served = Vec::new();
        channel.run(Tick::of(1000), |request, _| served.push((request.row, request.time.cycle())));
        served
    }

    #[test]
    fn a_row_hit_skips_precharge_and_activation() {
        assert_eq!(serve(&[], &[(0, 7, READ), (0, 7, READ)]), [(7, 12 + 4 + 12), (7, 12 + 6 + 4 + 12)]);
        assert_eq!(serve(&[], &[(0, 7, READ), (0, 8, READ)])[1], (8, 28 + 12 + 12 + 4 + 12));
    }

    #[test]
    fn banks_open_their_rows_side_by_side() {
        assert_eq!(serve(&[], &[(0, 7, READ), (1, 8, READ)])[1], (8, 6 + 12 + 4 + 12));
    }

    #[test]
    fn the_open_row_goes_first_only_under_fr_fcfs() {
        let requests = [(0, 7, READ), (0, 8, READ), (0, 7, READ)];
        assert_eq!(serve(&[], &requests), [(7, 28), (7, 34), (8, 68)]);
        assert_eq!(serve(&["dram.scheduler=fifo"], &requests), [(7, 28), (8, 68), (7, 108)]);
    }

    #[test]
    fn a_read_after_a_write_waits_for_the_bus_to_turn() {
        assert_eq!(serve(&[], &[(0, 7, None), (0, 7, READ)])[1], (7, 12 + 4 + (4 + 5) + 4 + 12));
    }

    #[test]
    fn unshared_bursts_double_a_read() {
        assert_eq!(serve(&["dram.shared_bursts=false"], &[(0, 7, READ)]), [(7, 12 + 8 + 12)]);
    }

    #[test]
    fn a_refresh_blocks_the_channel() {
        assert_eq!(serve(&["dram.timing.refi=500", "dram.timing.rfc=50"], &[(0, 7, READ)]), [(7, 50 + 4 + 12)]);
    }
}
