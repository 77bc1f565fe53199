use super::*;
use crate::config::Config;
use crate::policy::{self, replacement};

/// Two sets of two ways, with three registers of two waiters each.
fn cache(fetch: u64, policy: &str) -> Cache<char> {
    let shape = Shape { lines: 4, ways: 2, fetch: Bytes(fetch), set_index: SetIndex::Linear, mshrs: 3, merges: 2 };
    Cache::new(shape, policy::build(replacement::REGISTRY, policy, &Config::load("gtx480", &[]).unwrap()))
}

fn read(cache: &mut Cache<char>, line: u32, sectors: u8, waiter: char) -> Read {
    cache.read(Line(line).into(), Sectors(sectors), waiter, true)
}

fn answer(cache: &mut Cache<char>, miss: Read) -> String {
    let Read::Miss(fetch) = miss else { panic!("{miss:?} is no miss") };
    let mut served = Vec::new();
    cache.fill(fetch.mshr, fetch.sectors, &mut served);
    served.into_iter().collect()
}

/// `H` or `M` for each line, with every miss answered at once.
fn pattern(policy: &str, lines: &[u32]) -> String {
    let mut cache = cache(128, policy);
    let outcome = |&line| match read(&mut cache, line, 1, 'M') {
        Read::Hit => "H".into(),
        miss => answer(&mut cache, miss),
    };
    lines.iter().map(outcome).collect()
}

#[test]
fn each_policy_gives_up_its_own_line() {
    assert_eq!(pattern("lru", &[0, 2, 0, 4, 0, 2]), "MMHMHM");
    assert_eq!(pattern("fifo", &[0, 2, 0, 4, 2, 0]), "MMHMHM");
    assert_eq!(pattern("lru", &[0, 0, 2, 4, 6, 0]), "MHMMMM");
    assert_eq!(pattern("srrip", &[0, 0, 2, 4, 6, 0]), "MHMMMH");
}

#[test]
fn accesses_merge_until_the_register_is_full() {
    let mut cache = cache(128, "lru");
    let miss = read(&mut cache, 0, 0b0001, 'a');
    assert_eq!(read(&mut cache, 0, 0b1000, 'b'), Read::Merged);
    assert_eq!(read(&mut cache, 0, 0b0001, 'c'), Read::Blocked);
    assert_eq!(answer(&mut cache, miss), "ab");
    assert_eq!(read(&mut cache, 0, 0b1111, 'c'), Read::Hit);
}

#[test]
fn misses_block_when_ways_or_registers_run_out() {
    let mut cache = cache(128, "lru");
    let first = read(&mut cache, 0, 1, 'a');
    read(&mut cache, 2, 1, 'b');
    assert_eq!(read(&mut cache, 4, 1, 'c'), Read::Blocked);
    assert!(matches!(read(&mut cache, 1, 1, 'd'), Read::Miss(_)));
    assert_eq!(read(&mut cache, 3, 1, 'e'), Read::Blocked);
    answer(&mut cache, first);
    assert!(matches!(read(&mut cache, 4, 1, 'c'), Read::Miss(_)));
}

#[test]
fn an_access_waits_for_all_its_sectors() {
    let mut cache = cache(32, "lru");
    let (first, second) = (read(&mut cache, 0, 0b0001, 'a'), read(&mut cache, 0, 0b0011, 'b'));
    assert!(matches!(second, Read::Miss(Fetch { sectors: Sectors(0b0010), .. })));
    assert_eq!(answer(&mut cache, second), "");
    assert_eq!(answer(&mut cache, first), "ab");
}

#[test]
fn written_words_add_up_to_a_sector_and_leave_with_their_line() {
    let mut cache = cache(32, "lru");
    let key = Line(0).into();
    assert_eq!(cache.write(key, Words(0x0f), true), Write::Kept { missed: Sectors(1), evicted: None });
    assert!(!cache.holds(key, Sectors(1)));
    cache.write(key, Words(0xf0), true);
    assert!(cache.holds(key, Sectors(1)));
    read(&mut cache, 2, 1, 'a');
    let evicted = Some(Dirty { line: Line(0), words: Words(0xff), unknown: Sectors::NONE });
    assert!(matches!(read(&mut cache, 4, 1, 'b'), Read::Miss(fetch) if fetch.evicted == evicted));
}
