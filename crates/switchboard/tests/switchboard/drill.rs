use switchboard_testkit::database::Database;

use crate::support::switchboard;

async fn drill(arguments: &[&str]) {
    let output = switchboard().command(&[&["drill", "--seed", "7"], arguments].concat()).output().await.unwrap();
    let (table, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    println!("{table}{errors}");
    assert!(output.status.success());
    let all: Vec<_> = table.lines().find(|line| line.starts_with("all")).unwrap().split_whitespace().collect();
    assert_eq!(all[1], arguments[1]);
    assert!(all[8] != "0", "no crash left an outcome unknown");
}

#[tokio::test]
async fn a_short_drill_passes_on_sqlite() {
    drill(&["--crashes", "32"]).await;
}

#[tokio::test]
async fn a_short_drill_passes_on_postgres() {
    drill(&["--crashes", "32", "--postgres", Database::postgres().await.url()]).await;
}

#[tokio::test]
#[ignore = "run by ./test --full"]
async fn a_thousand_crashes_on_each_database() {
    tokio::join!(drill(&["--crashes", "1000"]), drill(&["--crashes", "1000", "--postgres"]));
}
