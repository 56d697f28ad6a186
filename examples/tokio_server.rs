//! A line server on tokio that finishes the lines it has read: `tokio_server 127.0.0.1:8080`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

static SERVED: AtomicU64 = AtomicU64::new(0);

async fn serve(stream: TcpStream, _work: grace::Work) -> std::io::Result<()> {
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    loop {
        let line = tokio::select! {
            biased;
            line = lines.next_line() => line?,
            () = grace::stopping() => None,
        };
        let Some(line) = line else { return Ok(()) };
        writer.write_all(b"started\n").await?;
        tokio::time::sleep(Duration::from_millis(200)).await;
        writer.write_all(format!("{}\n", line.to_uppercase()).as_bytes()).await?;
        SERVED.fetch_add(1, Relaxed);
    }
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:8080".into());
    let listener = TcpListener::bind(address).await?;
    grace::register_hook("count", grace::phase::FLUSH, || println!("served {SERVED:?}"))?;
    grace::watch()?;
    println!("ready");
    loop {
        tokio::select! {
            accepted = listener.accept() => if let Some(work) = grace::continue_work() {
                tokio::spawn(serve(accepted?.0, work));
            },
            () = grace::stopping() => break,
        }
    }
    drop(listener);
    std::process::exit(grace::wait_async().await)
}
