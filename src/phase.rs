//! When a hook runs. Any integer from 100 to 699 is a phase: `FLUSH + 10` runs after `FLUSH` and
//! shares its time.

/// Fail readiness checks and leave service discovery. The process is still serving.
pub const ANNOUNCE: i32 = 100;
/// Stop taking new work. In-flight work is awaited right after this phase.
pub const STOP: i32 = 200;
/// Empty pools and close connections.
pub const DRAIN: i32 = 300;
/// Save queues and caches.
pub const FLUSH: i32 = 400;
/// Release locks and close databases.
pub const CLOSE: i32 = 500;
/// Flush logs and telemetry.
pub const LOGS: i32 = 600;
