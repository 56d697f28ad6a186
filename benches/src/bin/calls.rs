//! `calls NAME THREADS`: see contestants/README.md.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

fn time(rounds: u32, call: impl Fn() + Sync) {
    let threads: u32 = std::env::args().nth(2).unwrap().parse().unwrap();
    let cores = std::thread::available_parallelism().unwrap().get() as u32;
    let started = Instant::now();
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| (0..rounds / threads).for_each(|_| call()));
        }
    });
    println!(
        "{}",
        started.elapsed().as_nanos() as f64 * f64::from(threads.min(cores)) / f64::from(rounds)
    );
}

fn main() {
    const MANY: u32 = 12_800_000;
    grace::watch().unwrap();
    let (tracker, shared) = (tokio_util::task::TaskTracker::new(), AtomicU64::new(0));
    match std::env::args().nth(1).unwrap().as_str() {
        "work" => time(4 * MANY, || drop(black_box(grace::work().unwrap()))),
        "TaskTracker" => time(MANY, || drop(black_box(tracker.token()))),
        "shared atomic" => time(MANY, || {
            shared.fetch_add(1, SeqCst);
            shared.fetch_sub(1, SeqCst);
        }),
        "keep_running" => time(10 * MANY, || assert!(black_box(grace::keep_running()))),
        "continue" => time(MANY, || drop(black_box(grace::continue_work().unwrap()))),
        "register" => time(MANY / 20, || {
            grace::register_hook("hook", 400, || {}).unwrap().unregister().unwrap()
        }),
        "phase" => time(MANY, || assert_eq!(grace::phase(), 0)),
        "remaining" => time(MANY, || assert_eq!(grace::remaining(), None)),
        "sleep" => time(MANY / 10, || grace::sleep(Duration::ZERO)),
        "ready" => time(MANY / 10, || grace::ready().unwrap()),
        "listen" => time(20_000, || drop(grace::listen("127.0.0.1:0").unwrap())),
        other => panic!("no call named {other}"),
    }
    assert!(grace::work_count() == 0 && tracker.is_empty() && shared.load(SeqCst) == 0);
}
