//! A tokio program with its own SIGTERM and SIGHUP streams, made before or after grace's first use.

use tokio::signal::unix::{SignalKind, signal};

#[tokio::main]
async fn main() -> std::io::Result<()> {
    if std::env::args().any(|argument| argument == "grace-first") {
        grace::init()?;
    }
    let (mut terminate, mut hangup) =
        (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    grace::register_hook("hook", grace::phase::FLUSH, || println!("hook"))?;
    println!("up");
    hangup.recv().await;
    assert_eq!(grace::phase(), 0);
    println!("reloaded");
    terminate.recv().await;
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    println!("terminated");
    Ok(())
}
