//! The async runtime of every command.

use std::{
    cell::Cell,
    io,
    time::{Duration, Instant},
};

use tokio::runtime::{Builder, Runtime};

const COLLECT_PERIOD: Duration = Duration::from_millis(500);

pub(crate) fn new() -> io::Result<Runtime> {
    Builder::new_multi_thread().enable_all().on_thread_park(give_memory_back).build()
}

/// The allocator returns free memory only while it is busy, so a server that fell quiet would keep its peak for good.
fn give_memory_back() {
    thread_local!(static LAST: Cell<Instant> = Cell::new(Instant::now()));
    if LAST.get().elapsed() >= COLLECT_PERIOD {
        LAST.set(Instant::now());
        mimalloc::collect(false);
    }
}
