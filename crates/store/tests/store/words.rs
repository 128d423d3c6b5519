use std::collections::BTreeMap;

use switchboard_store::{Schema, sql};
use switchboard_testkit::on_both_databases;

use super::connect;

const WORDS: Schema =
    Schema { name: "words", migrations: &["CREATE TABLE words (id {serial}, terms TEXT); {word_index}"] };

on_both_databases! {
    async fn the_word_index_agrees_with_a_scan_whatever_order_rows_come_and_go_in(database) {
        let store = connect(&database).await;
        store.migrate(&[WORDS]).await.unwrap();
        let mut rows = BTreeMap::new();
        for round in 0..6_i64 {
            let mut tx = store.begin().await.unwrap();
            // Odd rounds fill the gaps that the round before left, as a restore may.
            for id in (0..150).map(|step| 1 + round / 2 * 3_000 + 2 * step + round % 2) {
                let terms = format!(" all ü{} n{id}e{round}", id % 7);
                sql!("INSERT INTO words (id, terms) VALUES ($1, $2)", id, terms).execute(&mut tx).await.unwrap();
                rows.insert(id, terms);
            }
            sql!("DELETE FROM words WHERE id % 11 = $1", round).execute(&mut tx).await.unwrap();
            rows.retain(|id, _| id % 11 != round);
            tx.commit().await.unwrap();

            for (one, other) in [("all", "all"), ("ü3", "n1"), ("n29", "absent"), ("ll", "e1")] {
                for (before, limit) in [(i64::MAX, 2_000), (i64::MAX, 60), (400, 5), (3_200, 2_000)] {
                    let has_one = |terms: &str| [one, other].iter().any(|start| terms.contains(&format!(" {start}")));
                    let scanned = rows.range(..before).rev().filter(|(_, terms)| has_one(terms)).map(|(id, _)| *id);
                    let query = sql!("SELECT id FROM ({word_matches}) m ORDER BY id DESC", one, other, before, limit);
                    let found: Vec<i64> = query.all(&store).await.unwrap();
                    assert_eq!(found, scanned.take(limit as usize).collect::<Vec<_>>(), "{round} {one} {before} {limit}");
                }
            }
        }
    }
}
