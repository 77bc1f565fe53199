//! What a deferring port hides until the end of an epoch.

use std::sync::Arc;

use crate::exec::testing::Fixture;
use crate::exec::{Block, Peek, Port};

fn started(fixture: &Fixture, buffer: u64) -> (Block, Port) {
    let mut block = Block::new(Arc::new(fixture.launch(1, 1, buffer)));
    block.start(0, 0);
    (block, Port::deferring())
}

fn run_until_blocked(block: &mut Block, port: &mut Port) -> Peek {
    while let Peek::Ready(_) = block.peek(0) {
        block.run(0, port, &mut 1).unwrap();
    }
    block.peek(0)
}

fn commit_all(block: &mut Block, port: &mut Port) {
    while port.next_effect().is_some() {
        port.commit(port.next_owner().map(|_| &mut *block)).unwrap();
    }
}

#[test]
fn a_store_waits_in_the_log_and_a_load_of_it_waits_too() {
    let fixture = Fixture::new(
        "",
        "st.u32 [%buffer], 5; ld.u32 %r1, [%buffer+64]; ld.u32 %r0, [%buffer]; add.u32 %r0, %r0, %r1; st.u32 [%buffer+4], %r0;",
    );
    let buffer = fixture.upload(&[1u32; 17]);
    let (mut block, mut port) = started(&fixture, buffer);
    assert_eq!(run_until_blocked(&mut block, &mut port), Peek::Deferred);
    assert_eq!((block.take_counts().warp_instructions, fixture.download::<u32>(buffer, 2)), (5, vec![1, 1]));
    commit_all(&mut block, &mut port);
    assert_eq!(run_until_blocked(&mut block, &mut port), Peek::Exited);
    commit_all(&mut block, &mut port);
    assert_eq!(fixture.download::<u32>(buffer, 2), [5, 6]);
}

#[test]
fn an_atomic_delivers_its_result_when_it_is_committed() {
    let fixture = Fixture::new("", "atom.add.u32 %r0, [%buffer], 2; membar.gl; st.u32 [%buffer+4], %r0;");
    let buffer = fixture.upload(&[40u32, 0]);
    let (mut block, mut port) = started(&fixture, buffer);
    for _ in 0..2 {
        run_until_blocked(&mut block, &mut port);
        commit_all(&mut block, &mut port);
    }
    assert_eq!(fixture.download::<u32>(buffer, 2), [42, 40]);
}
