//! `load PORT REQUESTS`: one-shot requests to loopback, from two threads, until stdin closes and
//! that many have been made. It prints how many were made and failed, and the longest gap in ns.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

const LONGEST_RUN: Duration = Duration::from_secs(120);

fn request(port: u16) -> std::io::Result<bool> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_read_timeout(Some(Duration::from_secs(10)))?;
    stream.write_all(b"ping")?;
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer)?;
    Ok(answer == b"ping")
}

fn main() {
    let number = |position| std::env::args().nth(position).unwrap().parse::<u64>().unwrap();
    let (port, least, started) = (number(1) as u16, number(2), Instant::now());
    let (made, failed, told) = (AtomicU64::new(0), AtomicU64::new(0), AtomicBool::new(false));
    let gaps = Mutex::new((started, Duration::ZERO));
    let client = || {
        while (!told.load(Relaxed) || made.load(Relaxed) < least) && started.elapsed() < LONGEST_RUN
        {
            made.fetch_add(1, Relaxed);
            if request(port).unwrap_or(false) {
                let (last, longest) = &mut *gaps.lock().unwrap();
                (*longest, *last) = (last.elapsed().max(*longest), Instant::now());
            } else {
                failed.fetch_add(1, Relaxed);
                std::thread::sleep(Duration::from_millis(2));
            }
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(client);
        scope.spawn(client);
        let _ = std::io::stdin().read_line(&mut String::new());
        told.store(true, Relaxed);
    });
    println!("{made:?} {failed:?} {}", gaps.lock().unwrap().1.as_nanos());
}
