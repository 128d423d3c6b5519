use switchboard_testkit::database::Database;

use crate::support::switchboard;

const FINISHED: usize = 2;
const QUESTIONS: usize = 8;

/// Returns the last row of the table.
async fn drill(arguments: &[&str]) -> Vec<String> {
    let output = switchboard().command(&[&["drill", "--seed", "7"], arguments].concat()).output().await.unwrap();
    let (table, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    println!("{table}{errors}");
    assert!(output.status.success());
    let all: Vec<_> = table.lines().find(|line| line.starts_with("all")).unwrap().split_whitespace().collect();
    assert_eq!(all[1], arguments[1]);
    all.into_iter().map(Into::into).collect()
}

#[tokio::test]
async fn a_short_drill_passes_on_sqlite() {
    assert_ne!(drill(&["--crashes", "32"]).await[QUESTIONS], "0", "no crash left an outcome unknown");
}

#[tokio::test]
async fn a_short_drill_passes_on_postgres() {
    assert_ne!(drill(&["--crashes", "32", "--postgres", Database::postgres().await.url()]).await[QUESTIONS], "0");
}

#[tokio::test]
async fn three_nodes_ride_out_a_restart_a_death_a_freeze_and_an_outage() {
    assert_ne!(drill(&["--crashes", "4", "--postgres", "--nodes", "3"]).await[FINISHED], "0");
}

#[tokio::test]
#[ignore = "run by ./test --full"]
async fn three_nodes_ride_out_a_hundred_faults() {
    drill(&["--crashes", "100", "--postgres", "--nodes", "3"]).await;
}

#[tokio::test]
#[ignore = "run by ./test --full"]
async fn a_thousand_crashes_on_each_database() {
    tokio::join!(drill(&["--crashes", "1000"]), drill(&["--crashes", "1000", "--postgres"]));
}
