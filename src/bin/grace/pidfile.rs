//! Pid files: reading anyone's, and holding our own.
//!
//! Ours has only the supervisor's pid, so that `kill $(cat F)` works. Beside it, `F.state` names
//! the processes that would outlive a killed supervisor, and in the end how the program ended.

use crate::ending::Ending;
use crate::failure::{Context, Failure, Result};
use crate::sys::own_pid;
use crate::sys::process::{Process, proc_is_ours};
use crate::target::{self, Found};
use crate::trust;
use crate::words::shown;
use serde::{Deserialize, Serialize};
use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};
use tempfile::NamedTempFile;

const PID_MAX: i64 = 1 << 22;
const LONGEST_READ: u64 = 1 << 16;
/// A start that is taking the file over holds its lock for a moment.
const SETTLES_WITHIN: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(2);

pub fn parse_pid(text: &str) -> std::result::Result<i32, String> {
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\0');
    match text.parse::<i64>() {
        Ok(pid @ 1..=PID_MAX) => Ok(pid as i32),
        _ => {
            let start: String = text.chars().take(40).collect();
            Err(format!("{start:?} is not a pid (a number from 1 to {PID_MAX})"))
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    /// The boot and the pid namespace, outside which the rest names other processes.
    world: String,
    supervisor: Process,
    /// Each keeper, with its programs.
    trees: Vec<(Process, Vec<Process>)>,
}

fn world() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!("{} {}", boot.trim(), shown(fs::read_link("/proc/self/ns/pid").unwrap_or_default()))
}

fn state_path(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(".state");
    name.into()
}

struct Opened {
    file: File,
    metadata: Metadata,
    text: String,
}

fn open(path: &Path) -> io::Result<Option<Opened>> {
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = match OpenOptions::new().read(true).custom_flags(flags).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    (&file).take(LONGEST_READ).read_to_end(&mut bytes)?;
    Ok(Some(Opened { file, metadata, text: encoding_rs::UTF_8.decode(&bytes).0.into_owned() }))
}

fn open_pid_file(path: &Path) -> Result<Option<Opened>> {
    open(path)
        .map_err(|cause| Failure::bad_input(format_args!("cannot read {}: {cause}", shown(path))))
}

/// What `F.state` says.
#[derive(Default)]
struct History {
    record: Option<Record>,
    ending: Option<Ending>,
    metadata: Option<Metadata>,
}

impl History {
    fn read(path: &Path) -> Self {
        let Ok(Some(state)) = open(&state_path(path)) else { return Self::default() };
        let mut lines = state.text.lines();
        Self {
            record: lines.next().and_then(|line| serde_json::from_str(line).ok()),
            ending: lines.next().and_then(|line| serde_json::from_str(line).ok()),
            metadata: Some(state.metadata),
        }
    }

    fn of_this_world(&self) -> Option<&Record> {
        self.record.as_ref().filter(|record| record.world == world())
    }

    /// What still runs of a supervisor that the pid file no longer leads to.
    fn survivors(&self, path: &Path) -> Option<Found> {
        let record = self.of_this_world().filter(|_| self.ending.is_none())?;
        let (path, metadata) = (state_path(path), self.metadata.as_ref()?);
        let counts = |process: &Process| {
            process.is_alive() && trust::objection(&path, metadata, process.owner()).is_none()
        };
        if counts(&record.supervisor) {
            return Some(Found::Running(record.supervisor));
        }
        let alive = record.trees.iter().flat_map(|(keeper, programs)| match counts(keeper) {
            true => vec![*keeper],
            false => programs.iter().copied().filter(counts).collect(),
        });
        Some(alive.collect::<Vec<_>>()).filter(|alive| !alive.is_empty()).map(Found::Orphaned)
    }
}

/// What the pid file stands for now.
pub fn look(path: &Path) -> Result<Found> {
    let give_up = Instant::now() + SETTLES_WITHIN;
    loop {
        let opened = open_pid_file(path)?;
        let is_locked = |o: &Opened| matches!(flock(&o.file, false), Err(rustix::io::Errno::AGAIN));
        let locked = opened.as_ref().is_some_and(is_locked);
        let found = examine(path, opened.as_ref(), locked)?;
        drop(opened);
        if !locked || found.is_running() {
            return Ok(found);
        }
        if Instant::now() > give_up {
            return Err(Failure::failed(format_args!(
                "{} is locked, but not by a process that it names here; \
                 if its program runs in a container, run grace there",
                shown(path)
            )));
        }
        sleep(RETRY);
    }
}

fn flock(file: &File, exclusive: bool) -> rustix::io::Result<()> {
    use rustix::fs::FlockOperation::{NonBlockingLockExclusive, NonBlockingLockShared};
    rustix::fs::flock(
        file,
        if exclusive { NonBlockingLockExclusive } else { NonBlockingLockShared },
    )
}

fn examine(path: &Path, opened: Option<&Opened>, locked: bool) -> Result<Found> {
    let history = History::read(path);
    let found = match opened {
        Some(opened) => named_by(path, opened, locked, &history)?,
        None => Found::Absent(history.ending),
    };
    Ok(if found.is_running() { found } else { history.survivors(path).unwrap_or(found) })
}

fn named_by(path: &Path, opened: &Opened, locked: bool, history: &History) -> Result<Found> {
    let name = shown(path);
    let Some(line) = opened.text.split(['\n', '\r']).find(|line| !line.trim().is_empty()) else {
        return Ok(Found::Void(Failure::bad_input(format_args!(
            "{name} is empty; it should hold a pid"
        ))));
    };
    let pid = parse_pid(line).map_err(|cause| {
        Failure::bad_input(format_args!("{name}: {cause}; check the path, or remove the file"))
    })?;
    let Some(process) = target::living(pid)? else { return Ok(Found::Stale(pid)) };
    let void = |why: &str| {
        let message = format!("{name} is stale: {process} {why}, so it was left alone");
        Ok(Found::Void(Failure::failed(message)))
    };
    let on_record = history.of_this_world().is_some_and(|record| record.supervisor == process);
    if !(locked && on_record) {
        // A file that a supervisor holds, and that names a pid in its own container.
        let elsewhere = locked && history.record.as_ref().is_some_and(|r| r.supervisor.pid == pid);
        if pid == 1 || elsewhere {
            return void("does not hold its lock");
        }
        if started_after(process, &opened.metadata) {
            return void("started after it was written");
        }
    }
    if let Some(why) = trust::objection(path, &opened.metadata, process.owner()) {
        return Err(Failure::failed(format_args!(
            "{name} cannot be trusted to name {process}: {why}"
        )));
    }
    Ok(Found::Running(process))
}

fn started_after(process: Process, file: &Metadata) -> bool {
    // File times lag by up to a tick, and some file systems keep whole or even seconds.
    let slack = Duration::from_millis(if file.mtime_nsec() == 0 { 2020 } else { 20 });
    let age = process.age();
    let written = file.modified().ok().and_then(|time| SystemTime::now().duration_since(time).ok());
    written.is_some_and(|file_age| file_age > age + slack)
}

/// A pid file that names this process, which holds its lock.
pub struct Claim {
    path: PathBuf,
    file: File,
    state: Option<File>,
}

impl Claim {
    /// Fails if no pid file of ours can be put at this path.
    fn check(path: &Path) -> Result {
        let action = format!("write {}", shown(path));
        if path.is_symlink() {
            return Err("it is a symbolic link; remove it, or name the file itself").cannot(action);
        }
        if let Some(why) = trust::planted_link(path, None) {
            return Err(why).cannot(action);
        }
        if !proc_is_ours() {
            return Err("a pid file needs this pid namespace's /proc; mount it").cannot(action);
        }
        Ok(())
    }

    /// Also tries the folder, and leaves the file as it is.
    pub fn rehearse(path: &Path) -> Result {
        Self::check(path)?;
        draft(path, "").map(drop).cannot(format_args!("write {}", shown(path)))
    }

    /// `None` if the program is running already.
    pub fn take(path: &Path) -> Result<Option<Self>> {
        Self::check(path)?;
        let action = format!("write {}", shown(path));
        let give_up = Instant::now() + SETTLES_WITHIN;
        while Instant::now() < give_up {
            // Whoever locks the file that is at the path may replace it.
            let old = open_pid_file(path)?;
            if old
                .as_ref()
                .is_some_and(|old| flock(&old.file, true).is_err() || !is_at(&old.file, path))
            {
                drop(old);
                if look(path)?.is_running() {
                    return Ok(None);
                }
                sleep(RETRY);
                continue;
            }
            if examine(path, old.as_ref(), false)?.is_running() {
                return Ok(None);
            }
            let new = draft(path, &own_pid().to_string()).cannot(&action)?;
            flock(new.as_file(), true).cannot(&action)?;
            match if old.is_some() { new.persist(path) } else { new.persist_noclobber(path) } {
                Err(lost) if lost.error.kind() == ErrorKind::AlreadyExists => {}
                placed => {
                    let file = placed.map_err(|failed| failed.error).cannot(&action)?;
                    let mut claim = Self { path: path.to_owned(), file, state: None };
                    claim.record(Vec::new()).inspect_err(|_| claim.remove())?;
                    return Ok(Some(claim));
                }
            }
        }
        Err("another process keeps it locked").cannot(action)
    }

    pub fn record(&mut self, trees: Vec<(Process, Vec<Process>)>) -> Result {
        let record = Record { world: world(), supervisor: Process::child(own_pid()), trees };
        let path = state_path(&self.path);
        let write =
            || io::Result::Ok(draft(&path, &serde_json::to_string(&record)?)?.persist(&path)?);
        self.state = Some(write().cannot(format_args!("write {}", shown(&path)))?);
        Ok(())
    }

    pub fn give_up(self, ending: Ending) {
        // Appended, because replacing a file can wait for the disk while `grace stop` waits for us.
        if let (Some(mut state), Ok(line)) = (self.state.as_ref(), serde_json::to_string(&ending)) {
            let _ = state.write_all((line + "\n").as_bytes());
        }
        self.remove();
    }

    fn remove(&self) {
        if is_at(&self.file, &self.path) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    let identity = |metadata: Metadata| (metadata.dev(), metadata.ino());
    file.metadata().map(identity).ok() == fs::symlink_metadata(path).map(identity).ok()
}

/// A new file beside `path`. Renaming it into place never follows a link.
fn draft(path: &Path, line: &str) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    let created = tempfile::Builder::new().prefix(".grace").tempfile_in(folder);
    // The error would name the draft, which the user has never heard of.
    let mut draft = created.map_err(|error| match error.kind() {
        ErrorKind::NotFound => io::Error::other("its folder does not exist"),
        kind => kind.into(),
    })?;
    draft.as_file().set_permissions(Permissions::from_mode(0o644))?;
    draft.write_all(format!("{line}\n").as_bytes())?;
    Ok(draft)
}
