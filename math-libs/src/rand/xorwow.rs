//! Marsaglia's XORWOW on the host, for placing streams: five words of xorshift, and a counter that is added to them.

use std::sync::LazyLock;

pub(super) const COUNTER_STEP: u32 = 362_437;

/// Streams start this power of two apart.
const SPACING: u32 = 67;

type Register = [u32; 5];

/// A linear map of the register, as the image of each of its bits.
#[derive(Clone)]
struct Jump(Vec<Register>);

fn step([oldest, a, b, c, newest]: Register) -> Register {
    let mixed = oldest ^ oldest >> 2;
    [a, b, c, newest, newest ^ newest << 4 ^ mixed ^ mixed << 1]
}

impl Jump {
    fn apply(&self, register: Register) -> Register {
        let images = self.0.iter().enumerate().filter(|(bit, _)| register[bit / 32] >> (bit % 32) & 1 == 1);
        images.fold([0; 5], |sum, (_, image)| std::array::from_fn(|word| sum[word] ^ image[word]))
    }
}

/// The jump by each power of two up to the spacing.
static JUMPS: LazyLock<Vec<Jump>> = LazyLock::new(|| {
    let one =
        Jump((0..160).map(|bit| step(std::array::from_fn(|word| u32::from(word == bit / 32) << (bit % 32)))).collect());
    let twice = |jump: &Jump| Some(Jump(jump.0.iter().map(|&image| jump.apply(image)).collect()));
    std::iter::successors(Some(one), twice).take(SPACING as usize + 1).collect()
});

/// The register and the counter of each stream, after `position` draws that went round them in turn.
pub(super) fn states(seed: u64, streams: u64, position: u64) -> Vec<u32> {
    // cuRAND's way from a seed to a state, which has to be the same to give the same numbers.
    let low = (seed as u32 ^ 0xaad2_6b49).wrapping_mul(1_099_087_573);
    let high = ((seed >> 32) as u32 ^ 0xf7dc_efdd).wrapping_mul(2_591_861_531);
    let start = [
        low.wrapping_add(123_456_789),
        low ^ 362_436_069,
        high.wrapping_add(521_288_629),
        high ^ 88_675_123,
        low.wrapping_add(5_783_321),
    ];
    let rounds = position / streams;
    let counter =
        low.wrapping_add(high).wrapping_add(6_615_241).wrapping_add((rounds as u32).wrapping_mul(COUNTER_STEP));
    let first = (0..64).filter(|bit| rounds >> bit & 1 == 1).fold(start, |register, bit| JUMPS[bit].apply(register));
    let registers = std::iter::successors(Some(first), |&register| Some(JUMPS[SPACING as usize].apply(register)));
    let state = |(stream, register): (u64, Register)| match stream < position % streams {
        true => step(register).into_iter().chain([counter.wrapping_add(COUNTER_STEP)]),
        false => register.into_iter().chain([counter]),
    };
    (0..streams).zip(registers).flat_map(state).collect()
}
