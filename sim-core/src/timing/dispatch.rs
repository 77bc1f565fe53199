//! Hands blocks to SMs. A launch gets them only when those ahead of it have no blocks left to start.

use super::Gpu;
use super::time::{Cycle, Server, Tick};
use crate::config::Config;
use crate::policy::block_scheduler::{self, BlockScheduler, Room};
use crate::policy::{self, Counters};

pub(super) struct Dispatcher {
    policy: Box<dyn BlockScheduler>,
    server: Server,
    interval: Tick,
    rooms: Vec<Room>,
    /// Whether a block waits for nothing but time.
    pub is_busy: bool,
}

impl Dispatcher {
    pub fn new(config: &Config) -> Dispatcher {
        Dispatcher {
            policy: policy::build(block_scheduler::REGISTRY, &config.launch.scheduler, config),
            server: Server::default(),
            interval: Tick::of_fraction(config.launch.block_interval),
            rooms: Vec::new(),
            is_busy: false,
        }
    }

    pub fn counters(&self) -> Counters {
        self.policy.counters()
    }
}

impl Gpu {
    /// Places the blocks that start before `end`.
    pub(super) fn dispatch(&mut self, end: Cycle) {
        let Dispatcher { policy, server, interval, rooms, is_busy } = &mut self.dispatcher;
        *is_busy = false;
        for running in &mut self.running {
            let (slot, code) = (running.slot, &self.codes[usize::from(running.slot)]);
            let ready = self.now.max(running.start + Cycle::from(self.config.launch.latency));
            *is_busy |= ready >= end;
            if ready >= end || running.dispatched == code.launch.blocks() {
                continue;
            }
            rooms.clear();
            let with_room = self.sms.iter().enumerate().filter(|(_, sm)| sm.has_room(slot, code, &self.config));
            rooms.extend(with_room.map(|(index, sm)| Room { sm: index, warps: sm.resident_warps() }));
            while running.dispatched < code.launch.blocks() {
                *is_busy |= !rooms.is_empty();
                if rooms.is_empty() || server.free_at >= Tick::of(end) {
                    return;
                }
                let choice = policy.place(rooms);
                let sm = &mut self.sms[rooms[choice].sm];
                sm.admit(slot, code, running.dispatched, server.book(Tick::of(ready), *interval).cycle(), &self.config);
                running.dispatched += 1;
                rooms[choice].warps = sm.resident_warps();
                if !sm.has_room(slot, code, &self.config) {
                    rooms.remove(choice);
                }
            }
        }
    }
}
