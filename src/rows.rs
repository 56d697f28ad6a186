//! The time table: its rows, their reserved shares, and where a hook stands in it.

use crate::abi::moment;
use crate::error::{ErrorKind, Result};

/// Nanoseconds: a length of time, or a reading of the monotonic clock.
pub type Nanos = u64;
pub const NEVER: Nanos = Nanos::MAX;
pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1000 * MILLISECOND;

/// The percentage of the time that is kept for the runtime's own exit.
pub const EXIT_SHARE: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Row {
    Announce,
    Stop,
    Work,
    Drain,
    Flush,
    Close,
    Logs,
    Audit,
}

impl Row {
    /// Name, first rank and reserved percentage.
    const TABLE: [(Row, &str, u16, u64); 8] = [
        (Row::Announce, "ANNOUNCE", 400, 0),
        (Row::Stop, "STOP", 800, 5),
        (Row::Work, "WORK", 1198, 25),
        (Row::Drain, "DRAIN", 1200, 10),
        (Row::Flush, "FLUSH", 1600, 15),
        (Row::Close, "CLOSE", 2000, 5),
        (Row::Logs, "LOGS", 2400, 5),
        (Row::Audit, "AUDIT", 2798, 0),
    ];
    pub const COUNT: usize = Self::TABLE.len();

    pub fn name(self) -> &'static str {
        Self::TABLE[self as usize].1
    }

    pub fn first_rank(self) -> Rank {
        Rank(Self::TABLE[self as usize].2)
    }

    pub fn share(self) -> u64 {
        Self::TABLE[self as usize].3
    }

    pub fn later(self) -> impl Iterator<Item = Row> {
        Self::TABLE[self as usize + 1..].iter().map(|entry| entry.0)
    }
}

/// A place in the order: four times the phase plus one, which leaves room for the moments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(u16);

impl Rank {
    pub const FIRST: Rank = Rank(0);
    /// After every hook.
    pub const END: Rank = Rank(2799);

    pub fn of_phase(phase: i32) -> Result<Self> {
        match phase {
            100..=699 => Ok(Self(phase as u16 * 4 + 1)),
            _ => Err(ErrorKind::Phase.because(format!("phase {phase} is not from 100 to 699"))),
        }
    }

    pub fn of_moment(moment: i32) -> Result<Self> {
        match moment {
            moment::STOP_BEGINS => Ok(Row::Stop.first_rank()),
            moment::IN_FLIGHT => Ok(Row::Work.first_rank()),
            moment::AUDIT => Ok(Row::Audit.first_rank()),
            _ => Err(ErrorKind::Phase.into()),
        }
    }

    pub fn phase(self) -> i32 {
        i32::from(self.0 / 4)
    }

    pub fn row(self) -> Row {
        Row::TABLE.iter().rev().find(|entry| entry.2 <= self.0).map_or(Row::Announce, |e| e.0)
    }
}
