//! One app on the Switchboard library.

fn main() {}
