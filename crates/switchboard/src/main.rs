//! The `switchboard` command.

use std::process::ExitCode;

use switchboard::{Allocator, Switchboard};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn main() -> ExitCode {
    Switchboard::workspace().run()
}
