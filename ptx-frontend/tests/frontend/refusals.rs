use ptx_frontend::{Module, ParseError};

use crate::{HEADER, kernel_text};

fn refusal(declarations: &str) -> ParseError {
    Module::parse(format!("{HEADER}{declarations}")).and_then(|module| module.validate()).expect_err(declarations)
}

#[test]
fn an_error_points_at_the_text() {
    let wanted = "PTX line 6: `%q2` is not declared\n    add.u32 %r1, %q2, 1;\n                 ^";
    assert_eq!(refusal(&kernel_text("ret;\n\tadd.u32 %r1, %q2, 1;")).to_string(), wanted);
}

#[test]
fn mistakes_are_named() {
    let cases = [
        (kernel_text("frob.u32 %r1;"), "`frob` is not a PTX instruction"),
        (kernel_text("mov.u32 %r1, 1 ret;"), "expected `,` or `;`, found `ret`"),
        (kernel_text("mov.u32 %p9, 1;"), "`%p9` is not declared"),
        (kernel_text("@%r1 ret;"), "expected a predicate register"),
        (kernel_text("{ L: ret; } bra L;"), "there is no label `L` here"),
        (kernel_text("L: L: ret;"), "`L` is already defined"),
        (kernel_text("mov.u32 %r1, 1 / 0;"), "`/` is not defined"),
        (kernel_text("mov.u32 %r1, 99999999999999999999;"), "expected a 64-bit number"),
        (kernel_text("mov.u32 %r1, é;"), "found `é`"),
        (".entry k() { ret;".into(), "never closed"),
        ("/* open".into(), "never closed"),
        (".global .u8 a[2] = {1, 2, 3};".into(), "more values than `a` holds"),
        (".global .align 3 .u8 a;".into(), "power of two"),
        (".global .u8 a; .entry a() {}".into(), "already defined"),
    ];
    for (text, wanted) in cases {
        assert!(refusal(&text).message().contains(wanted), "{text}: {}", refusal(&text));
    }
    assert!(Module::parse("int main() {}").unwrap_err().message().contains("`.version`"));
}

#[test]
fn input_past_the_limits_is_refused() {
    let deep = 100_000;
    let cases = [
        kernel_text(&format!("{}{}", "{".repeat(deep), "}".repeat(deep))),
        kernel_text(&format!("mov.u32 %r1, {}1;", "-(".repeat(deep))),
        kernel_text(&format!("mov.u32 %r1, {}1;", "1?1:".repeat(deep))),
        kernel_text("L: t: .branchtargets L<4000000000>; brx.idx %r1, t;"),
        format!(".global .u8 a[1] = {};", "{".repeat(deep)),
        ".global .u8 a[2][4000000000] = {{1}, {2}};".into(),
        ".global .u64 a[0xffffffff][0xffffffff][9];".into(),
        ".global .u8 a<4000000000>;".into(),
    ];
    for text in cases {
        assert!(refusal(&text).message().contains("limit"), "{text:.60}");
    }
}
