//! Text as people type it and as they read it.

use std::borrow::Cow;
use std::time::Duration;

/// Reads `30` (seconds), `1.5s`, `500ms` or `1m30s`, whatever the spaces and letter case.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let mut clean = text.trim().to_lowercase();
    if clean.starts_with('.') {
        clean.insert(0, '0');
    }
    if clean.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        clean.push('s');
    }
    humantime::parse_duration(&clean)
        .map_err(|_| format!("{text:?} is not a duration such as 30, 1.5s, 500ms or 1m30s"))
}

/// `9s`, `1.25s` or `40ms`.
pub fn seconds(nanos: u64) -> String {
    match nanos / 1_000_000 {
        ms @ 0..1000 => format!("{ms}ms"),
        ms => format!("{}s", (ms / 10) as f64 / 100.0),
    }
}

/// Escapes whatever could end a line, or steer a terminal, in somebody else's text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if steers(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// `SIGTERM` for 15; `SIG40` for a signal without a name.
pub fn signal_name(signal: i32) -> Cow<'static, str> {
    macro_rules! name_of {
        ($($name:ident)*) => {
            match signal {
                $(libc::$name => stringify!($name).into(),)*
                _ => format!("SIG{signal}").into(),
            }
        };
    }
    name_of!(SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV
        SIGUSR2 SIGPIPE SIGALRM SIGTERM SIGCHLD SIGCONT SIGSTOP SIGTSTP SIGTTIN SIGTTOU SIGURG
        SIGXCPU SIGXFSZ SIGVTALRM SIGPROF SIGWINCH SIGIO SIGPWR SIGSYS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_type_them() {
        for (text, ms) in [
            ("30", 30_000),
            ("0", 0),
            ("0.25", 250),
            (".5", 500),
            ("1.5s", 1500),
            (" 500 MS\r\n", 500),
            ("2M", 120_000),
            ("1m30s", 90_000),
            ("1m 30s", 90_000),
        ] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(ms)), "{text:?}");
        }
    }

    #[test]
    fn a_bad_duration_is_named() {
        for text in ["", "soon", "-1", "1,5", "1e400", "1m30", "99999999999999999999999"] {
            assert!(parse_duration(text).unwrap_err().contains(&format!("{text:?}")));
        }
    }

    #[test]
    fn control_characters_become_visible() {
        assert_eq!(printable("a\nREADY=1\x1b[2J é"), "a\\nREADY=1\\u{1b}[2J é");
    }
}
