//! Who besides us could have decided what a path holds.

use crate::sys::own_uid;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

fn is_stranger(uid: u32, also_trusted: Option<u32>) -> bool {
    uid != 0 && uid != own_uid() && Some(uid) != also_trusted
}

/// Names a symbolic link on the way that a stranger made.
pub fn planted_link(path: &Path, also_trusted: Option<u32>) -> Option<String> {
    /// As many as the kernel follows.
    const MOST_LINKS: usize = 40;
    let mut pending = vec![path.to_owned()];
    for _ in 0..MOST_LINKS {
        for step in pending.pop()?.ancestors() {
            let Ok(target) = fs::read_link(step) else { continue };
            let owner = fs::symlink_metadata(step).ok()?.uid();
            if is_stranger(owner, also_trusted) {
                return Some(format!("its path goes through a symbolic link of user {owner}"));
            }
            pending.push(step.parent()?.join(target));
        }
    }
    Some("its path has too many symbolic links".into())
}

/// Why a file must not aim a signal at a process of `owner`, who could signal it anyway.
pub fn objection(path: &Path, file: &Metadata, owner: Option<u32>) -> Option<String> {
    let others_may_write = file.mode() & 0o002 != 0 || file.mode() & 0o020 != 0 && file.gid() != 0;
    if is_stranger(file.uid(), owner) {
        Some(format!("it belongs to user {}, and the process does not", file.uid()))
    } else if own_uid() == 0 && others_may_write && !is_in_own_group(file, owner) {
        Some("other users may write to it (chmod go-w)".into())
    } else {
        planted_link(path, owner)
    }
}

/// With a umask of 002, a user's files are writable by a group that has only that user.
fn is_in_own_group(file: &Metadata, owner: Option<u32>) -> bool {
    file.mode() & 0o002 == 0 && Some(file.uid()) == owner && file.gid() == file.uid()
}
