//! Saying what a command is waiting for: one live line on a terminal, plain lines in a pipe.

use crate::words::{span, warn};
use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

/// A shorter wait passes in silence.
const QUIET: Duration = Duration::from_millis(500);
const REDRAW: Duration = Duration::from_millis(100);
const BETWEEN_LINES: Duration = Duration::from_secs(1);
const REPEAT: Duration = Duration::from_secs(5);
const ERASE_LINE: &str = "\r\x1b[K";

pub struct Progress {
    began: Instant,
    next: Instant,
    is_live: bool,
    last: Option<(String, Instant)>,
}

impl Progress {
    pub fn new() -> Self {
        let is_live =
            stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|t| t != "dumb");
        Self { began: Instant::now(), next: Instant::now() + QUIET, is_live, last: None }
    }

    /// For when a program shares the terminal, and would write into a live line.
    pub fn plain() -> Self {
        let mut progress = Self::new();
        progress.is_live = false;
        progress
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Shows the line if it is time to, and says when to call again.
    pub fn show(&mut self, what: impl FnOnce() -> String) -> Option<Instant> {
        let now = Instant::now();
        if now >= self.next {
            let what = what();
            self.next = now + if self.is_live { REDRAW } else { BETWEEN_LINES };
            if self.is_live {
                draw(&format!("grace: [{:.1} s] {what}", self.elapsed().as_secs_f64()));
                self.last = Some((what, now));
            } else if self
                .last
                .as_ref()
                .is_none_or(|(said, at)| *said != what || now - *at >= REPEAT)
            {
                warn(format_args!("[{}] {what}", span(self.elapsed())));
                self.last = Some((what, now));
            }
        }
        Some(self.next)
    }

    /// Makes room for other output.
    pub fn clear(&mut self) {
        if self.is_live && self.last.take().is_some() {
            let _ = stderr().write_all(ERASE_LINE.as_bytes());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}

fn draw(line: &str) {
    // A line that wraps cannot be erased.
    let line = crate::words::cut(line, crate::words::columns(stderr()) - 1);
    let _ = stderr().write_all(format!("{ERASE_LINE}{line}").as_bytes());
}
