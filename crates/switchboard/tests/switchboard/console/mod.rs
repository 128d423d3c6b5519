//! The actions that the console stands on, and its files.

mod audit;
mod budgets;
mod files;
mod model;
mod people;
mod runs;

use serde_json::Value;

/// One field of each item in a list.
fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
