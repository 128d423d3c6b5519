//! The benchmark still runs, and finds every answer right. No figure is looked at.

use std::process::Command;

fn bench(arguments: &str) -> String {
    let tiny = "--clients 4 --count 10 --streams 8 --waiting 8 --stored 180 --seconds 0.01 --minutes 0.005";
    let output = Command::new(env!("CARGO_BIN_EXE_bench")).args(tiny.split(' ').chain(arguments.split(' '))).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn every_suite_runs_on_sqlite() {
    let table = bench("--only start,turn,read,write,mcp,slack,streams,waiting,growth,mixed");
    for measure in ["Idle memory", "Slack acknowledgement", "8 runs waiting", "with 180", "Mixed load"] {
        assert!(table.contains(measure), "{table}");
    }
}

#[test]
fn postgres_is_measured_and_seeded() {
    let table = bench("--postgres --only start,growth");
    assert!(table.contains("PostgreSQL has") && table.contains("with 180"), "{table}");
}

#[test]
fn the_wide_suites_run() {
    let table = bench("--wide --scale 0.002");
    for measure in ["A2A", "Telegram", "TypeScript", "A long thread", "10 resources", "a dream pass"] {
        assert!(table.contains(measure), "{table}");
    }
}
