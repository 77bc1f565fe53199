//! One direction of the interconnect: a crossbar with a queue at each input.
//!
//! A packet holds its input and its output for as long as its flits take. Outputs serve packets in the order in which
//! they reached the head of their queues. The wires' delay is part of `l2.latency`, and is not added here.

use std::collections::VecDeque;

use super::Packet;
use crate::timing::time::{Cycle, Server, Tick};

const NONE: u32 = u32::MAX;

#[derive(Default)]
struct Input {
    queue: VecDeque<Packet>,
    port: Server,
    /// The next input in the same list of `due`.
    next: u32,
}

pub(super) struct Crossbar {
    inputs: Vec<Input>,
    outputs: Vec<Server>,
    head_of_line_blocking: bool,
    queued: usize,
    /// For each cycle of the window, a list of the inputs whose first packet asks for its output then.
    due: Vec<u32>,
}

impl Crossbar {
    pub fn new(inputs: usize, outputs: usize, head_of_line_blocking: bool) -> Crossbar {
        let inputs = (0..inputs).map(|_| Input::default()).collect();
        Crossbar {
            inputs,
            outputs: vec![Server::default(); outputs],
            head_of_line_blocking,
            queued: 0,
            due: Vec::new(),
        }
    }

    #[inline]
    pub fn push(&mut self, input: usize, packet: Packet) {
        self.inputs[input].queue.push_back(packet);
        self.queued += 1;
    }

    #[inline]
    fn enlist(&mut self, index: usize, start: Cycle) {
        let input = &mut self.inputs[index];
        let Some(packet) = input.queue.front() else { return };
        let cycle = packet.time.max(input.port.free_at).cycle();
        if let Some(list) = self.due.get_mut(cycle.saturating_sub(start) as usize) {
            input.next = std::mem::replace(list, index as u32);
        }
    }

    /// Switches the packets whose turn comes in `start..end`. `route` gives a packet's output and how long it takes.
    /// `deliver` receives each with the time of its last flit, in order for any one output.
    #[inline]
    pub fn run(
        &mut self,
        start: Cycle,
        end: Cycle,
        mut route: impl FnMut(&Packet) -> (usize, Tick),
        mut deliver: impl FnMut(usize, Packet),
    ) {
        if self.queued == 0 {
            return;
        }
        self.due.resize((end - start) as usize, NONE);
        for index in 0..self.inputs.len() {
            self.enlist(index, start);
        }
        for cycle in 0..self.due.len() {
            while self.due[cycle] != NONE {
                let index = self.due[cycle] as usize;
                let input = &mut self.inputs[index];
                self.due[cycle] = input.next;
                let Some(packet) = input.queue.pop_front() else { continue };
                let (output, duration) = route(&packet);
                let asked = input.port.book(packet.time, duration);
                let time = self.outputs[output].book(asked, duration) + duration;
                if self.head_of_line_blocking {
                    input.port.free_at = time;
                }
                self.queued -= 1;
                deliver(output, Packet { time, ..packet });
                self.enlist(index, start);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bits::scramble;

    /// The cycles at which packets of four flits arrive, given each input's outputs.
    fn arrivals(blocking: bool, queues: &[Vec<u16>]) -> Vec<(usize, Cycle)> {
        let mut crossbar = Crossbar::new(queues.len(), 16, blocking);
        for (input, outputs) in queues.iter().enumerate() {
            outputs.iter().for_each(|&sm| crossbar.push(input, Packet { sm, ..Packet::default() }));
        }
        let mut arrived = Vec::new();
        for start in (0..20_000).step_by(50) {
            let route = |packet: &Packet| (packet.sm.into(), Tick::of(4));
            crossbar.run(start, start + 50, route, |output, packet| arrived.push((output, packet.time.cycle())));
        }
        arrived
    }

    #[test]
    fn a_waiting_packet_holds_up_the_next_only_with_blocking() {
        let queues = [vec![0, 1], vec![0]];
        assert_eq!(arrivals(true, &queues), [(0, 4), (0, 8), (1, 12)]);
        assert_eq!(arrivals(false, &queues), [(0, 4), (0, 8), (1, 8)]);
    }

    /// Karol, Hluchyj and Morgan (1987) give 60% for 16 ports.
    #[test]
    fn random_traffic_saturates_as_theory_says() {
        let queues: Vec<Vec<u16>> =
            (0..16).map(|input| (0..2000).map(|i| (scramble(input * 2000 + i) >> 28) as u16).collect()).collect();
        let share =
            |blocking| 8000.0 / arrivals(blocking, &queues).iter().map(|&(_, cycle)| cycle).max().unwrap() as f64;
        assert!((0.57..0.63).contains(&share(true)), "{}", share(true));
        assert!(share(false) > 0.93);
    }
}
