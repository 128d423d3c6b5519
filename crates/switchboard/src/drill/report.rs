//! The drill's table.

use std::{fmt, io::IsTerminal, time::Duration};

#[derive(Default)]
pub(super) struct Report {
    rows: Vec<(&'static str, Tally)>,
    /// Requests that the model's API or Slack would have refused.
    pub(super) refusals: Vec<String>,
}

#[derive(Default)]
pub(super) struct Tally {
    pub(super) crashes: usize,
    pub(super) finished: usize,
    pub(super) stuck: usize,
    pub(super) messages_lost: usize,
    pub(super) replies_repeated: usize,
    pub(super) effects_repeated: usize,
    pub(super) effects_lost: usize,
    pub(super) questions: usize,
    /// For each job that a crash cut into, the time from the crash to its answer.
    pub(super) resumes: Vec<Duration>,
}

/// A heading on two lines, its count, and whether anything but 0 fails the drill.
type Column = ([&'static str; 2], fn(&Tally) -> usize, bool);

const COLUMNS: [Column; 8] = [
    (["", "crashes"], |it| it.crashes, false),
    (["runs", "finished"], |it| it.finished, false),
    (["runs", "stuck"], |it| it.stuck, true),
    (["effects", "repeated"], |it| it.effects_repeated, true),
    (["effects", "lost"], |it| it.effects_lost, true),
    (["replies", "repeated"], |it| it.replies_repeated, true),
    (["messages", "lost"], |it| it.messages_lost, true),
    (["questions", "asked"], |it| it.questions, false),
];

impl Report {
    pub(super) fn row(&mut self, name: &'static str) -> &mut Tally {
        let index = self.rows.iter().position(|(its, _)| *its == name).unwrap_or_else(|| {
            self.rows.push((name, Tally::default()));
            self.rows.len() - 1
        });
        &mut self.rows[index].1
    }

    pub(super) fn crashes(&self) -> usize {
        self.rows.iter().map(|(_, tally)| tally.crashes).sum()
    }

    pub(super) fn has_passed(&self) -> bool {
        let is_clean = |tally: &Tally| COLUMNS.iter().all(|(_, count, is_fault)| !is_fault || count(tally) == 0);
        self.refusals.is_empty() && self.rows.iter().all(|(_, tally)| is_clean(tally))
    }

    pub(super) fn show_progress(&self, crashes: usize) {
        if std::io::stderr().is_terminal() {
            eprint!("{} of {crashes} crashes\r", self.crashes());
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (line, resume) in ["time to resume", "median   longest"].into_iter().enumerate() {
            write!(out, "{:20}", "")?;
            COLUMNS.iter().try_for_each(|(heading, ..)| write!(out, "{:>10}", heading[line]))?;
            writeln!(out, "{resume:>20}")?;
        }
        for (name, tally) in &self.rows {
            write_row(out, name, &[tally])?;
        }
        write_row(out, "all", &self.rows.iter().map(|(_, tally)| tally).collect::<Vec<_>>())?;
        self.refusals.iter().try_for_each(|refusal| write!(out, "\nRefused: {refusal}"))?;
        out.write_str(if self.has_passed() {
            "\nPassed: nothing was repeated, lost or left stuck."
        } else {
            "\nFAILED"
        })
    }
}

fn write_row(out: &mut fmt::Formatter<'_>, name: &str, tallies: &[&Tally]) -> fmt::Result {
    write!(out, "{name:20}")?;
    COLUMNS
        .iter()
        .try_for_each(|(_, count, _)| write!(out, "{:>10}", tallies.iter().copied().map(count).sum::<usize>()))?;
    let mut resumes: Vec<_> = tallies.iter().flat_map(|tally| &tally.resumes).collect();
    resumes.sort();
    let time = |it: Option<&&Duration>| it.map_or("-".into(), |it| format!("{} ms", it.as_millis()));
    writeln!(out, "{:>10}{:>10}", time(resumes.get(resumes.len() / 2)), time(resumes.last()))
}
