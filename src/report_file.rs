//! Putting a report where `GRACE_REPORT` says.

use crate::report::{Outcome, Report, Step};
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// Kubernetes keeps only so much of a termination log.
const TERMINATION_LOG_BYTES: usize = 4096;

pub fn json(report: &Report) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(report).expect("a report is plain data");
    bytes.push(b'\n');
    bytes
}

pub fn write(pattern: &Path, report: Report) -> io::Result<()> {
    let path = PathBuf::from(pattern.to_string_lossy().replace("%p", &report.pid.to_string()));
    let existing = fs::metadata(&path).ok();
    let own_stream =
        [("/dev/stdout", 1), ("/dev/stderr", 2)].into_iter().find(|s| path == Path::new(s.0));
    // The journal's is a socket, which cannot be opened by name.
    if let Some((_, fd)) = own_stream {
        return append(fd, &report);
    }
    // These may lead to a log file, which is not the report's to replace.
    let is_stream = path.starts_with("/dev/fd") || path.starts_with("/proc");
    if is_stream || existing.as_ref().is_some_and(|file| !file.is_file()) {
        return append(open(OpenOptions::new().append(true), &path)?.as_raw_fd(), &report);
    }
    let folder = path.parent().and_then(|folder| fs::metadata(folder).ok());
    // Kubernetes mounts the file by itself, under whatever name the pod chose.
    let is_mounted =
        !path.is_symlink() && existing.zip(folder).is_some_and(|(a, b)| a.dev() != b.dev());
    let is_termination_log = is_mounted || path.ends_with("termination-log");
    let bytes =
        json(&if is_termination_log { fitted(report, TERMINATION_LOG_BYTES) } else { report });
    if !is_mounted && !path.is_symlink() {
        use ErrorKind::{PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
        match replace(&path, &bytes) {
            Err(error)
                if matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem | ResourceBusy) => {
            }
            result => return result,
        }
    }
    write_with(OpenOptions::new().write(true).create(true).truncate(true), &path, &bytes)
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft =
        path.with_file_name(format!(".grace-{}-{}.tmp", std::process::id(), crate::sys::now()));
    write_with(OpenOptions::new().write(true).create_new(true), &draft, bytes)
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn append(fd: RawFd, report: &Report) -> io::Result<()> {
    let is_whole = crate::sys::fd::write_or_drop(fd, &json(report));
    is_whole.then_some(()).ok_or(io::Error::other("it has no room, or no reader"))
}

fn write_with(options: &mut OpenOptions, path: &Path, bytes: &[u8]) -> io::Result<()> {
    open(options, path)?.write_all(bytes)
}

fn open(options: &mut OpenOptions, path: &Path) -> io::Result<fs::File> {
    // A pipe without a reader must not hold up the exit.
    options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
}

/// If the report is too long: the failures first, then the slowest of the other steps.
fn fitted(mut report: Report, limit: usize) -> Report {
    if json(&report).len() <= limit {
        return report;
    }
    let size = |step: &Step| serde_json::to_vec(step).map_or(limit, |bytes| bytes.len() + 1);
    let (mut failed, mut clean): (Vec<_>, Vec<_>) =
        std::mem::take(&mut report.steps).into_iter().partition(|step| step.outcome != Outcome::Ok);
    report.omitted_steps = (failed.len() + clean.len()) as u64;
    let mut room = limit - json(&report).len();
    for characters in [2000, 1000, 500, 250, 120, 60] {
        if failed.iter().map(size).sum::<usize>() > room {
            failed.iter_mut().for_each(|step| shorten(step, characters));
        }
    }
    clean.sort_by(|a, b| b.duration_ms.total_cmp(&a.duration_ms));
    clean.iter_mut().for_each(|step| shorten(step, 120));
    for steps in [&mut failed, &mut clean] {
        steps.retain(|step| room.checked_sub(size(step)).inspect(|left| room = *left).is_some());
    }
    clean.sort_by(|a, b| a.start_ms.total_cmp(&b.start_ms));
    report.steps = [failed, clean].concat();
    report.omitted_steps -= report.steps.len() as u64;
    report
}

fn shorten(step: &mut Step, characters: usize) {
    for text in
        [Some(&mut step.name), step.error.as_mut(), step.stack.as_mut()].into_iter().flatten()
    {
        if let Some((cut, _)) = text.char_indices().nth(characters) {
            text.replace_range(cut.., "…");
        }
    }
}
