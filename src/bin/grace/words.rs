//! How the command talks. A closed pipe never stops it from finishing its job.

use grace::internal::printable;
use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::time::Duration;
use textwrap::core::display_width;

/// A result, on standard output.
pub fn say(text: impl Display) {
    let _ = writeln!(io::stdout(), "{text}");
}

/// Progress or trouble, on standard error.
pub fn warn(text: impl Display) {
    let _ = io::stderr().write_all(format!("grace: {text}\n").as_bytes());
}

/// A path or an argument, safe for a terminal.
pub fn shown(text: impl AsRef<OsStr>) -> String {
    printable(&text.as_ref().to_string_lossy()).into_owned()
}

pub fn span(duration: Duration) -> String {
    span_ms(duration.as_secs_f64() * 1000.0)
}

/// About three digits and a unit.
pub fn span_ms(ms: f64) -> String {
    let rounded = |value: f64, scale: f64| (value * scale).round() / scale;
    match ms {
        ..0.995 => format!("{} ms", rounded(ms, 100.0)),
        ..9.95 => format!("{} ms", rounded(ms, 10.0)),
        ..999.5 => format!("{ms:.0} ms"),
        ..9_995.0 => format!("{} s", rounded(ms / 1e3, 100.0)),
        ..120e3 => format!("{} s", rounded(ms / 1e3, 10.0)),
        ..7_200e3 => format!("{} min", rounded(ms / 60e3, 10.0)),
        ..172_800e3 => format!("{} h", rounded(ms / 3_600e3, 10.0)),
        ..86_400e7 => format!("{:.0} days", ms / 86_400e3),
        _ => "ages".into(),
    }
}

/// "1 step", "2 steps".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub fn some_of(items: impl ExactSizeIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 3;
    let more = items.len().saturating_sub(SHOWN);
    let list = items.take(SHOWN).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{list} and {more} more") } else { list }
}

/// The terminal's width, or 80 for anything else.
pub fn columns(stream: impl AsFd) -> usize {
    let size = rustix::termios::tcgetwinsize(stream).ok();
    size.map(|size| size.ws_col.into()).filter(|&columns| columns > 1).unwrap_or(80)
}

/// Shortens text to a number of columns, with an ellipsis where it was cut.
pub fn cut(text: &str, columns: usize) -> String {
    if display_width(text) <= columns {
        return text.into();
    }
    let mut used = 1;
    let fits = |c: &char| {
        used += display_width(c.encode_utf8(&mut [0; 4]));
        used <= columns
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
