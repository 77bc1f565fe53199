//! The front end through its public interface.

mod containers;
mod flow;
mod grammar;
mod linking;
mod refusals;

use ptx_frontend::Module;
use ptx_frontend::ast::Body;

const HEADER: &str = ".version 8.4\n.target sm_80\n.address_size 64\n";

fn module(declarations: &str) -> Module {
    Module::parse(format!("{HEADER}{declarations}")).unwrap_or_else(|error| panic!("{error}"))
}

/// The text of a kernel with the registers `%p0`, `%r0` and `%rd0` upwards. Its statements start on line 5.
fn kernel_text(statements: &str) -> String {
    format!(".entry k() {{ .reg .pred %p<9>; .reg .b32 %r<999999>; .reg .b64 %rd<9>;\n{statements}\n}}")
}

fn kernel(statements: &str) -> Module {
    module(&kernel_text(statements))
}

/// The body of the last function.
fn body(module: &Module) -> Body<'_> {
    module.body(module.functions.last().unwrap()).unwrap_or_else(|error| panic!("{error}"))
}
