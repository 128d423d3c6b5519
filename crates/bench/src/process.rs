//! What a process and its descendants have used, from `/proc`.

use std::{fs, time::Duration};

/// The fields of `/proc/PID/stat` from the third on, with 0 for any that is not a count.
fn stat(pid: u32) -> Option<Vec<u64>> {
    let line = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some(line.rsplit_once(") ")?.1.split(' ').map(|field| field.parse().unwrap_or(0)).collect())
}

pub(crate) fn parent(pid: u32) -> Option<u32> {
    Some(stat(pid)?[1] as u32)
}

fn family(pid: u32) -> Vec<u32> {
    let pids = fs::read_dir("/proc").expect("Linux").filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let parents: Vec<(u32, u32)> = pids.filter_map(|pid| Some((pid, parent(pid)?))).collect();
    let (mut family, mut next) = (vec![pid], 0);
    while let Some(&member) = family.get(next) {
        family.extend(parents.iter().filter(|(_, parent)| *parent == member).map(|(child, _)| child));
        next += 1;
    }
    family
}

/// User and system time, with that of descendants that have ended. Linux counts it in hundredths of a second.
pub(crate) fn cpu(pid: u32) -> Duration {
    let ticks = family(pid).into_iter().filter_map(stat).map(|fields| fields[11..15].iter().sum::<u64>());
    Duration::from_millis(10 * ticks.sum::<u64>())
}

/// The time of this process alone, since the servers are its children.
pub(crate) fn own_cpu() -> Duration {
    Duration::from_millis(10 * stat(std::process::id()).expect("Linux")[11..13].iter().sum::<u64>())
}

pub(crate) fn resident_megabytes(pid: u32) -> f64 {
    megabytes(pid, "status", "VmRSS:")
}

pub(crate) fn peak_megabytes(pid: u32) -> f64 {
    megabytes(pid, "status", "VmHWM:")
}

/// Counts a shared page once, for a family that shares most of its memory.
pub(crate) fn proportional_megabytes(pid: u32) -> f64 {
    megabytes(pid, "smaps_rollup", "Pss:")
}

fn megabytes(pid: u32, file: &str, field: &str) -> f64 {
    let kilobytes = |pid| {
        let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
        text.split_once(field)?.1.split_whitespace().next()?.parse::<f64>().ok()
    };
    family(pid).into_iter().filter_map(kilobytes).sum::<f64>() / 1024.0
}
