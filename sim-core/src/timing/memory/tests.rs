use super::*;
use crate::timing::tests::config;

/// The memory system with a clock.
struct Bench {
    memory: MemorySystem,
    window: Cycle,
    now: Cycle,
}

impl Bench {
    fn new(gpu: &str, sets: &[&str]) -> Bench {
        let config = config(gpu, sets);
        let mut memory = MemorySystem::new(&config);
        memory.traffic.push(Traffic::default());
        Bench { memory, window: MemorySystem::longest_window(&config), now: 0 }
    }

    /// Sends requests for the first sector of some lines all at once, and gives the cycles until each reply.
    fn ask(&mut self, sm: u16, kind: Kind, lines: impl IntoIterator<Item = u32>) -> Vec<Cycle> {
        let start = self.now;
        let request =
            Packet { time: Tick::of(start), sm, kind, words: Words(0xff), sectors: Sectors(1), ..Packet::default() };
        self.memory.mailboxes[usize::from(sm)]
            .requests
            .extend(lines.into_iter().map(|line| Packet { line: Line(line), ..request }));
        while self.now < start + 2000 {
            self.memory.run(self.now..self.now + self.window);
            self.now += self.window;
        }
        self.memory.mailboxes[usize::from(sm)].replies.drain(..).map(|reply| reply.time.cycle() - start).collect()
    }
}

#[test]
fn a_miss_adds_the_dram_latency_and_its_commands() {
    let mut bench = Bench::new("gtx480-gpgpusim", &["l2.latency=100", "dram.latency=200", "clock.dram=700MHz"]);
    assert_eq!(bench.ask(0, Kind::Read, [5]), [3 + 100 + 200 + (12 + 2 + 12)]);
    assert_eq!(bench.ask(0, Kind::Read, [5]), [3 + 100]);
    let Traffic { l2, dram, .. } = bench.memory.traffic[0];
    assert_eq!((l2.accesses, l2.misses, dram.reads, dram.activations), (2, 1, 1, 1));
}

#[test]
fn atomics_on_one_line_take_turns() {
    let mut bench = Bench::new("gtx480", &["l2.latency=100", "l2.atomic_interval=10"]);
    bench.memory.copied(0..128);
    assert_eq!(bench.ask(0, Kind::Atomic, [0; 3]), [112, 122, 132]);
}

#[test]
fn writes_reach_dram_only_when_they_are_evicted() {
    let mut bench = Bench::new("gtx480-gpgpusim", &["l2.size=12KiB"]);
    assert_eq!(bench.ask(0, Kind::Write, 0..96).len(), 96);
    assert_eq!(bench.memory.traffic[0].dram, DramStats::default());
    bench.ask(0, Kind::Write, 96..106);
    assert_eq!((bench.memory.traffic[0].dram.reads, bench.memory.traffic[0].dram.writes), (0, 10));
}

#[test]
fn the_far_partition_is_slower_until_the_near_one_has_a_copy() {
    let mut bench = Bench::new("gtx480-gpgpusim", &["l2.latency=100", "l2.partitions=2", "l2.link_latency=200"]);
    bench.memory.copied(0..128);
    assert_eq!(bench.ask(0, Kind::Read, [0]), [103]);
    assert_eq!(bench.ask(1, Kind::Read, [0]), [103 + 200 + 2]);
    assert_eq!(bench.ask(1, Kind::Read, [0]), [103]);
    bench.ask(0, Kind::Write, [0]);
    assert_eq!(bench.ask(1, Kind::Read, [0]), [103 + 200 + 2]);
}
