//! Settings: what the code chose, overridden by what the environment says.

use crate::error::{ErrorKind, Result};
use crate::rows::{MILLISECOND, Nanos, SECOND};
use crate::sequence::Timing;
use crate::text::{parse_duration, seconds};
use std::ffi::OsString;
use std::path::PathBuf;

const DEFAULT_DEADLINE: Nanos = 9 * SECOND;
const LONGEST: Nanos = 365 * 24 * 3600 * SECOND;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    Off,
    #[default]
    Warn,
    Info,
}

#[derive(Clone, Copy, Debug, Default)]
struct Times {
    deadline: Option<Nanos>,
    delay: Option<Nanos>,
}

#[derive(Clone, Debug, Default)]
pub struct Config {
    code: Times,
    environment: Times,
    pub report: Option<PathBuf>,
    pub log: LogLevel,
}

impl Config {
    /// Also returns a complaint for each value that it had to ignore.
    pub fn from_environment(variable: impl Fn(&str) -> Option<OsString>) -> (Self, Vec<String>) {
        let mut complaints = Vec::new();
        let text = |name: &str| {
            let text = variable(name)?.to_string_lossy().trim().to_owned();
            (!text.is_empty()).then_some(text)
        };
        let mut time = |name: &str, least: Nanos| {
            let nanos =
                parse_duration(&text(name)?).and_then(|time| checked(time.as_nanos(), least));
            nanos.map_err(|cause| complaints.push(format!("ignoring {name}: {cause}"))).ok()
        };
        let environment =
            Times { deadline: time("GRACE_DEADLINE", MILLISECOND), delay: time("GRACE_DELAY", 0) };
        let log = match text("GRACE_LOG").map(|level| level.to_lowercase()).as_deref() {
            None | Some("warn") => LogLevel::Warn,
            Some("off") => LogLevel::Off,
            Some("info") => LogLevel::Info,
            Some(other) => {
                complaints.push(format!("ignoring GRACE_LOG: {other:?} is not off, warn or info"));
                LogLevel::Warn
            }
        };
        // Absolute, because a daemon changes its folder.
        let report =
            text("GRACE_REPORT").map(|path| std::path::absolute(&path).unwrap_or(path.into()));
        (Self { code: Times::default(), environment, report, log }, complaints)
    }

    pub fn set_deadline(&mut self, ms: u64) -> Result<()> {
        let deadline = from_code("deadline", ms, MILLISECOND)?;
        self.choose(Times { deadline: Some(deadline), ..self.code })
    }

    pub fn set_delay(&mut self, ms: u64) -> Result<()> {
        self.choose(Times { delay: Some(from_code("delay", ms, 0)?), ..self.code })
    }

    /// Code that is right by itself is never refused for what the environment says.
    fn choose(&mut self, code: Times) -> Result<()> {
        let deadline = code.deadline.unwrap_or(DEFAULT_DEADLINE);
        if let Some(delay) = code.delay
            && delay >= deadline.max(self.environment.deadline.unwrap_or(0))
        {
            return Err(ErrorKind::Invalid.because(too_long(delay, deadline)));
        }
        self.code = code;
        Ok(())
    }

    fn wanted(&self) -> Timing {
        let deadline = self.environment.deadline.or(self.code.deadline);
        Timing {
            deadline: deadline.unwrap_or(DEFAULT_DEADLINE),
            chosen: deadline.is_some(),
            delay: self.environment.delay.or(self.code.delay).unwrap_or(0),
        }
    }

    pub fn timing(&self) -> Timing {
        let wanted = self.wanted();
        Timing { delay: if wanted.delay < wanted.deadline { wanted.delay } else { 0 }, ..wanted }
    }

    /// Why the delay is being ignored, if it is.
    pub fn conflict(&self) -> Option<String> {
        let Timing { deadline, delay, .. } = self.wanted();
        let name = if self.environment.delay.is_some() { "GRACE_DELAY" } else { "the delay" };
        (delay >= deadline).then(|| format!("ignoring {name}: {}", too_long(delay, deadline)))
    }
}

fn too_long(delay: Nanos, deadline: Nanos) -> String {
    let (delay, deadline) = (seconds(delay), seconds(deadline));
    format!("the delay ({delay}) must be shorter than the deadline ({deadline})")
}

fn checked(nanos: u128, least: Nanos) -> std::result::Result<Nanos, String> {
    match Nanos::try_from(nanos) {
        Ok(nanos) if nanos < least => Err(format!("{} is less than 1ms", seconds(nanos))),
        Ok(nanos) if nanos <= LONGEST => Ok(nanos),
        _ => Err(format!("{}s is more than a year", nanos / u128::from(SECOND))),
    }
}

fn from_code(name: &str, ms: u64, least: Nanos) -> Result<Nanos> {
    checked(u128::from(ms) * u128::from(MILLISECOND), least)
        .map_err(|cause| ErrorKind::Invalid.because(format!("bad {name}: {cause}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> (Config, Vec<String>) {
        Config::from_environment(|name| variables.iter().find(|v| v.0 == name).map(|v| v.1.into()))
    }

    #[test]
    fn the_environment_overrides_the_code() {
        let (mut config, _) = read(&[("GRACE_DEADLINE", " 1M30S\r"), ("GRACE_DELAY", "")]);
        config.set_deadline(2000).unwrap();
        config.set_delay(500).unwrap();
        assert_eq!((config.timing().deadline, config.timing().delay), (90 * SECOND, SECOND / 2));
    }

    #[test]
    fn bad_values_are_named_and_ignored() {
        let (config, complaints) =
            read(&[("GRACE_DEADLINE", "0"), ("GRACE_DELAY", "soon"), ("GRACE_LOG", "loud")]);
        assert_eq!(complaints.len(), 3);
        assert!(complaints[1].contains("GRACE_DELAY") && complaints[1].contains("soon"));
        let timing = config.timing();
        assert_eq!((timing.deadline, timing.chosen, timing.delay), (9 * SECOND, false, 0));
    }

    #[test]
    fn a_delay_that_the_operator_made_too_long_is_dropped_not_refused() {
        let (mut config, _) = read(&[("GRACE_DEADLINE", "2")]);
        config.set_delay(5000).unwrap();
        assert_eq!(config.timing().delay, 0);
        assert!(config.conflict().is_some());
        assert_eq!(config.set_delay(9000).unwrap_err().kind(), ErrorKind::Invalid);
    }
}
