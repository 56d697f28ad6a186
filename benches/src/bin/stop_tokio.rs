use std::convert::Infallible;
use std::time::Duration;
use tokio_graceful_shutdown::{SubsystemBuilder, SubsystemHandle, Toplevel};

async fn subsystem(handle: &mut SubsystemHandle) -> Result<(), Infallible> {
    handle.on_shutdown_requested().await;
    grace_benches::hook();
    Ok(())
}

#[tokio::main]
async fn main() {
    Toplevel::new(async |top: &mut SubsystemHandle| {
        for _ in 0..grace_benches::hooks() {
            top.start(SubsystemBuilder::new("hook", subsystem));
        }
        println!("ready");
    })
    .catch_signals()
    .handle_shutdown_requests(Duration::from_secs(9))
    .await
    .unwrap();
}
