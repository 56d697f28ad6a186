//! The Rust actor: see README.md.

use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

static HOOKS: Mutex<Vec<(String, grace::Hook)>> = Mutex::new(Vec::new());
static STATUS: AtomicI32 = AtomicI32::new(0);

fn word<'a>(rest: &mut &'a str) -> &'a str {
    let (first, others) = rest.split_once(' ').unwrap_or((rest, ""));
    *rest = others;
    first
}

fn ms(text: &str) -> Duration {
    Duration::from_millis(text.parse().unwrap())
}

fn add_hook(mut rest: &str) {
    let name = word(&mut rest).to_owned();
    let builder = grace::hook(&name).phase(word(&mut rest).parse().unwrap());
    let builder = match word(&mut rest) {
        "-" => builder,
        "concurrent" => builder.concurrent(),
        timeout => builder.timeout(ms(timeout)),
    };
    let (label, body) = (name.clone(), rest.to_owned());
    match builder.register(move || {
        println!("{label}");
        run(&body)
    }) {
        Ok(hook) => HOOKS.lock().unwrap().push((name, hook)),
        Err(_) => println!("refused {name}"),
    }
}

fn remove_hook(name: &str) {
    let hook = HOOKS.lock().unwrap().iter().find(|hook| hook.0 == name).unwrap().1;
    println!("{} {name}", if hook.unregister().is_ok() { "unregistered" } else { "busy" });
}

fn run_as_work(work: Option<grace::Work>, body: &str) -> Result<(), String> {
    if work.is_none() {
        println!("refused work");
        return Ok(());
    }
    run(body)
}

fn run(mut rest: &str) -> Result<(), String> {
    while !rest.is_empty() {
        match word(&mut rest) {
            "," => {}
            "say" | "buffer" => println!("{}", word(&mut rest)),
            "read" => drop(std::io::stdin().read_line(&mut String::new())),
            "nap" => thread::sleep(ms(word(&mut rest))),
            "hang" => thread::sleep(Duration::MAX),
            "fail" => return Err("boom".into()),
            "hook" => add_hook(std::mem::take(&mut rest)),
            "unregister" => remove_hook(word(&mut rest)),
            "wait" => {
                STATUS.store(grace::wait(), SeqCst);
                println!("waited {}", STATUS.load(SeqCst));
            }
            "init" => grace::init().unwrap(),
            "watch" => grace::watch().unwrap(),
            "ready" => grace::ready().unwrap(),
            "shutdown" => grace::shutdown(word(&mut rest).parse().unwrap()),
            "deadline" => grace::set_deadline(ms(word(&mut rest))).unwrap(),
            "delay" => grace::set_delay(ms(word(&mut rest))).unwrap(),
            "loop" => {
                while grace::keep_running() {
                    grace::sleep(Duration::MAX);
                }
            }
            "work" => return run_as_work(grace::work(), rest),
            "continue" => return run_as_work(grace::continue_work(), rest),
            "phase" => println!("phase {}", grace::phase()),
            "remaining" => {
                println!("remaining {}", grace::remaining().map_or(-1, |t| t.as_millis() as i64))
            }
            "where" => println!("on {}", if is_main() { "main" } else { "worker" }),
            "exit" => std::process::exit(word(&mut rest).parse().unwrap_or(STATUS.load(SeqCst))),
            "thread" => {
                let body = std::mem::take(&mut rest).to_owned();
                thread::spawn(move || run(&body));
            }
            other => panic!("unknown command {other}"),
        }
    }
    Ok(())
}

fn is_main() -> bool {
    std::fs::read_link("/proc/thread-self").unwrap().ends_with(std::process::id().to_string())
}

fn main() -> Result<(), String> {
    std::env::args().skip(1).try_for_each(|script| run(&script))
}
