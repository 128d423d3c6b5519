//! A query's result, within its caps, as the browser draws it.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use switchboard_engine::text;

pub(super) const ROWS: usize = 1_000;
pub(super) const CELL_BYTES: usize = 10_000;
const TABLE_BYTES: usize = 1 << 20;
const BARS: usize = 40;
const SERIES: usize = 4;
/// Up to here, a double holds every integer.
const SAFE_INTEGER: u64 = (1 << 53) - 1;

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Table {
    r#type: Shape,
    columns: Vec<String>,
    /// A number that a double cannot hold exactly is a string of its digits.
    rows: Vec<Vec<Value>>,
    /// Something was left out, and `note` says what.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chart: Option<Chart>,
    #[serde(skip)]
    bytes: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Shape {
    DataTable,
    DataChart,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Chart {
    kind: ChartKind,
    x: String,
    y: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ChartKind {
    Bar,
    Line,
}

impl Table {
    pub(super) fn new(columns: Vec<String>) -> Self {
        Self {
            r#type: Shape::DataTable,
            columns,
            rows: Vec::new(),
            truncated: false,
            note: None,
            chart: None,
            bytes: 0,
        }
    }

    /// A cell of text, cut if it is long.
    pub(super) fn text(&mut self, text: &str) -> Value {
        if text.len() > CELL_BYTES && !self.truncated {
            self.cut(format!("Values over {CELL_BYTES} bytes were cut, and end in …"));
        }
        self.bytes += text.len().min(CELL_BYTES);
        text::shorten(text, CELL_BYTES).into()
    }

    /// Adds a row, and returns whether there was room for it.
    pub(super) fn push(&mut self, row: Vec<Value>) -> bool {
        self.bytes += row.len() * 8;
        let has_room = self.rows.len() < ROWS && self.bytes <= TABLE_BYTES;
        if has_room {
            self.rows.push(row);
        } else {
            let (shown, cut_values) = (self.rows.len(), self.note.take().unwrap_or_default());
            let note =
                format!("There are more rows than these first {shown}; aggregate or filter in SQL. {cut_values}");
            self.cut(note.trim().into());
        }
        has_room
    }

    /// Makes it a chart, if it plainly is one.
    pub(super) fn finish(self) -> Self {
        match self.as_chart() {
            Some(chart) => Self { r#type: Shape::DataChart, chart: Some(chart), ..self },
            None => self,
        }
    }

    fn cut(&mut self, note: String) {
        (self.truncated, self.note) = (true, Some(note));
    }

    /// Distinct labels, then a few measures. Dates in order make a line.
    fn as_chart(&self) -> Option<Chart> {
        let (x, y) = self.columns.split_first()?;
        let labels: Vec<_> = self.rows.iter().map(|row| row[0].as_str()).collect::<Option<_>>()?;
        let is_key = |name: &String| name.eq_ignore_ascii_case("id") || name.ends_with("_id") || name.ends_with("Id");
        let has_measures = (1..=SERIES).contains(&y.len())
            && !y.iter().any(is_key)
            && self.rows.iter().flat_map(|row| &row[1..]).all(Value::is_number);
        if self.truncated || labels.len() < 2 || !has_measures || !are_distinct(&labels) || !are_distinct(&self.columns)
        {
            return None;
        }
        let kind = match labels.iter().all(|label| starts_with_year(label)) && labels.is_sorted() {
            true => ChartKind::Line,
            false => (labels.len() <= BARS).then_some(ChartKind::Bar)?,
        };
        Some(Chart { kind, x: x.clone(), y: y.into() })
    }
}

pub(super) fn integer(number: i64) -> Value {
    if number.unsigned_abs() <= SAFE_INTEGER { number.into() } else { number.to_string().into() }
}

/// A decimal numeral as a number, if reading that back gives the same digits.
pub(super) fn decimal(numeral: &str) -> Value {
    let has_exponent = numeral.contains(['e', 'E']);
    let digits = match numeral.contains('.') && !has_exponent {
        true => numeral.trim_end_matches('0').trim_end_matches('.'),
        false => numeral,
    };
    match (digits.parse::<i64>(), digits.parse::<f64>()) {
        (Ok(number), _) => integer(number),
        (_, Ok(number)) if digits.contains('.') && number.to_string() == digits => number.into(),
        (_, Ok(number)) if has_exponent && number.is_normal() => number.into(),
        _ => numeral.into(),
    }
}

fn are_distinct(names: &[impl AsRef<str>]) -> bool {
    names.iter().map(AsRef::as_ref).collect::<HashSet<_>>().len() == names.len()
}

fn starts_with_year(label: &str) -> bool {
    label.split_once('-').is_some_and(|(year, _)| year.len() == 4 && year.parse::<u16>().is_ok())
}
