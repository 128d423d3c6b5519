//! `.env` files.

use switchboard_engine::{Error, Result};

/// The names and values in `text`, in order. An error gives the line, and never a value.
pub fn parse(text: &str) -> Result<Vec<(String, String)>> {
    let text = text.trim_start_matches('\u{feff}');
    dotenvy::from_read_iter(text.as_bytes()).collect::<Result<_, _>>().map_err(|error| {
        let line = match &error {
            dotenvy::Error::LineParse(bad, _) => text.find(bad.trim()).map(|at| text[..at].matches('\n').count() + 1),
            _ => None,
        };
        let place = line.map_or("a line".into(), |line| format!("line {line}"));
        Error::invalid(format!("{place} is not NAME=value; put a value that has spaces in quotes"))
    })
}
