//! A resource's path says what it is.

use switchboard_engine::{Error, Result, text};

const PATH_BYTES: usize = 200;
const NAME_BYTES: usize = 64;

pub(super) const AGENTS: &str = "AGENTS.md";
pub(super) const LEARNINGS: &str = "LEARNINGS.md";
pub(crate) const MEMORY: &str = "memory/MEMORY.md";
const FOLDERS: [&str; 7] = ["agents", "context", "instructions", "jobs", "mcp-servers", "memory", "skills"];

/// What agents do with a resource.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind<'a> {
    /// `AGENTS.md` and `instructions/*.md`.
    Instructions,
    Learnings,
    Memory,
    /// Indexed, and read on demand.
    Context,
    Skill,
    Profile(&'a str),
    McpServer(&'a str),
    Job,
    Other,
}

impl<'a> Kind<'a> {
    pub(crate) fn of(path: &'a str) -> Self {
        let named = |file: &'a str, ending| file.strip_suffix(ending).filter(|name| is_name(name));
        match path.split_once('/') {
            _ if path == AGENTS => Self::Instructions,
            _ if path == LEARNINGS => Self::Learnings,
            _ if path == MEMORY => Self::Memory,
            Some(("instructions", file)) if file.ends_with(".md") => Self::Instructions,
            Some(("context", _)) => Self::Context,
            Some(("skills", file)) if named(file, "/SKILL.md").is_some() => Self::Skill,
            Some(("agents", file)) => named(file, ".md").map_or(Self::Other, Self::Profile),
            Some(("mcp-servers", file)) => named(file, ".json").map_or(Self::Other, Self::McpServer),
            Some(("jobs", file)) if named(file, ".md").is_some() => Self::Job,
            _ => Self::Other,
        }
    }

    pub(super) fn is_in_every_turn(self) -> bool {
        matches!(self, Self::Instructions | Self::Learnings | Self::Memory)
    }

    /// Whether a member's shared one works beside the workspace's at the same path.
    pub(super) fn adds_up(self) -> bool {
        matches!(self, Self::Learnings | Self::Job)
    }

    /// Whether it commands other people's agents, so that only an admin may share one.
    pub(crate) fn steers(self) -> bool {
        matches!(self, Self::Instructions | Self::Profile(_) | Self::McpServer(_))
    }
}

/// A path as it is stored. One that looks special but would do nothing is refused.
pub(crate) fn normalize(typed: &str) -> Result<String> {
    let refuse =
        |rule: &str| Error::invalid(format!("{:?} cannot be a path: {rule}", text::shorten(typed, PATH_BYTES)));
    let slashed = typed.trim().replace('\\', "/");
    let mut segments: Vec<_> = slashed.split('/').map(str::trim).filter(|it| !matches!(*it, "" | ".")).collect();
    let is_plain = |it: &&str| *it != ".." && it.chars().all(|it| it.is_alphanumeric() || " ._-()&+".contains(it));
    if segments.is_empty() || slashed.len() > PATH_BYTES || slashed.ends_with('/') || !segments.iter().all(is_plain) {
        return Err(refuse(&format!(
            "use up to {PATH_BYTES} letters, digits, spaces and . _ - /, as in context/pricing.md"
        )));
    }
    if let [folder, .., file] = &mut segments[..] {
        *folder = spelled(folder, &FOLDERS);
        *file = if *folder == "skills" { spelled(file, &["SKILL.md"]) } else { file };
    }
    let path = segments.join("/");
    let path = spelled(&path, &[AGENTS, LEARNINGS, MEMORY]);
    let form = match (Kind::of(path), &segments[..]) {
        (Kind::Other, ["instructions", _, ..]) => "instructions/NAME.md",
        (Kind::Other, ["agents", _, ..]) => "agents/NAME.md",
        (Kind::Other, ["jobs", _, ..]) => "jobs/NAME.md",
        (Kind::Other, ["mcp-servers", _, ..]) => "mcp-servers/NAME.json",
        (Kind::Other, ["skills", _] | ["skills", _, "SKILL.md"]) => "skills/NAME/SKILL.md",
        _ => return Ok(path.into()),
    };
    Err(refuse(&format!("it must be {form}, where NAME has up to {NAME_BYTES} of a-z A-Z 0-9 _ -")))
}

fn spelled<'a>(typed: &'a str, known: &[&'static str]) -> &'a str {
    known.iter().find(|known| known.eq_ignore_ascii_case(typed)).map_or(typed, |known| known)
}

fn is_name(name: &str) -> bool {
    (1..=NAME_BYTES).contains(&name.len()) && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it))
}

#[cfg(test)]
mod tests {
    use super::normalize;

    #[test]
    fn a_path_has_one_spelling_or_is_refused() {
        for (typed, path) in [
            (" ./agents.md ", "AGENTS.md"),
            ("/Memory//memory.md", "memory/MEMORY.md"),
            (r"Skills\pdf\skill.md", "skills/pdf/SKILL.md"),
            ("context/Café prices.md", "context/Café prices.md"),
        ] {
            assert_eq!(normalize(typed).unwrap(), path);
        }
        for typed in
            ["", "context/", "a/../b", "a\nb", "jobs/daily", "jobs/a/b.md", "skills/pdf.md", "instructions/a.txt"]
        {
            assert!(normalize(typed).is_err(), "{typed:?}");
        }
    }
}
