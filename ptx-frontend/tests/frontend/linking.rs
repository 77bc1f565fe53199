use ptx_frontend::{Item, LinkError, Linked};

use crate::module;

fn link(units: &[&str]) -> Result<Linked, LinkError> {
    Linked::new(units.iter().map(|text| module(text)).collect())
}

#[test]
fn names_bind_to_the_strongest_definition_and_internal_ones_stay_home() {
    let linked = link(&[
        ".weak .func f() {} .extern .func g(); .extern .func vprintf(); .global .u8 own; .common .global .u8 c[1];",
        ".visible .func f() {} .visible .func g(); .alias g, f; .visible .global .u8 own; .common .global .u8 c[2];",
    ])
    .unwrap();
    let strong = Some(Item::Function { unit: 1, index: 0 });
    assert_eq!([linked.resolve(0, "f"), linked.resolve(0, "g"), linked.find("f")], [strong; 3]);
    assert_eq!(linked.resolve(0, "vprintf"), Some(Item::Function { unit: 0, index: 2 }));
    assert_eq!(linked.resolve(0, "own"), Some(Item::Variable { unit: 0, index: 0 }));
    assert_eq!(linked.resolve(0, "c"), Some(Item::Variable { unit: 1, index: 1 }));
    assert_eq!(linked.resolve(1, "vprintf"), None);
}

#[test]
fn clashes_are_refused() {
    assert_eq!(link(&[".visible .func f() {}"; 2]).unwrap_err(), LinkError::Duplicate("f".into()));
    assert_eq!(
        link(&[".visible .func f() {}", ".extern .global .u8 f;"]).unwrap_err(),
        LinkError::Mismatch("f".into())
    );
}
