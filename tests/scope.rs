//! The Rust API, through the test scope that users get. These run in parallel in one process.

use grace::report::{Outcome, Report};
use grace::{ErrorKind, phase, testing::Scope};
use std::io::{Read, Write};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

fn outcomes(report: &Report) -> Vec<(&str, Outcome)> {
    report.steps.iter().map(|step| (step.name.as_str(), step.outcome)).collect()
}

#[test]
fn scopes_are_independent() {
    for round in 0..50 {
        let scope = Scope::open().unwrap();
        assert!(grace::keep_running() && grace::phase() == 0 && grace::work_count() == 0);
        let name = round.to_string();
        grace::register_hook(&name, phase::FLUSH, || {}).unwrap();
        if round % 2 == 0 {
            std::mem::forget(grace::work());
            continue;
        }
        let report = scope.stop().unwrap();
        assert_eq!((report.status, outcomes(&report)), (0, vec![(name.as_str(), Outcome::Ok)]));
        assert!(!grace::keep_running());
    }
}

#[test]
fn errors_panics_and_timeouts_are_told_apart() {
    let scope = Scope::open().unwrap();
    grace::register_hook("error", 300, || std::fs::read("/no/such/file")).unwrap();
    grace::register_hook("panic", 400, || assert_eq!(grace::phase(), 0, "oops")).unwrap();
    let stuck = grace::hook("stuck").phase(500).timeout(Duration::from_millis(10));
    stuck.register(|| thread::sleep(Duration::MAX)).unwrap();
    let report = scope.stop().unwrap();
    let expected =
        [("error", Outcome::Failed), ("panic", Outcome::Failed), ("stuck", Outcome::TimedOut)];
    assert_eq!((report.status, outcomes(&report)), (124, expected.to_vec()));
    assert!(report.steps[0].error.as_ref().unwrap().contains("No such file"));
    assert!(report.steps[1].error.as_ref().unwrap().contains("oops"));
}

#[test]
fn a_closure_that_never_runs_is_dropped() {
    let (scope, shared) = (Scope::open().unwrap(), Arc::new(()));
    let register = |phase| {
        let held = shared.clone();
        grace::register_hook("", phase, move || drop(held))
    };
    assert_eq!(register(7).unwrap_err().kind(), ErrorKind::Phase);
    register(400).unwrap().unregister().unwrap();
    register(400).unwrap();
    assert_eq!(Arc::strong_count(&shared), 2);
    drop(scope);
    assert_eq!(Arc::strong_count(&shared), 1);
}

#[test]
fn a_scope_does_not_nest() {
    let _scope = Scope::open().unwrap();
    assert_eq!(Scope::open().unwrap_err().kind(), ErrorKind::Busy);
}

#[test]
fn the_futures_follow_the_stop_and_work_moves_between_threads() {
    let scope = Scope::open().unwrap();
    let (events, log) = mpsc::channel();
    let (work, flushed) = (grace::work().unwrap(), events.clone());
    grace::register_hook("flush", phase::FLUSH, move || flushed.send("flush")).unwrap();
    let status = tokio::runtime::Runtime::new().unwrap().block_on(async {
        tokio::spawn(async move {
            grace::stopping().await;
            assert!(grace::work().is_none() && grace::continue_work().is_some());
            events.send("work").unwrap();
            drop(work);
        });
        let waiting = tokio::spawn(grace::wait_async());
        grace::shutdown(7);
        waiting.await.unwrap()
    });
    assert_eq!((status, log.iter().collect::<Vec<_>>()), (7, vec!["work", "flush"]));
    assert_eq!(scope.stop().unwrap().cause, "shutdown");
}

#[test]
fn a_connection_is_work_until_it_is_dropped() {
    let scope = Scope::open().unwrap();
    let listener = grace::listen("127.0.0.1:0").unwrap();
    let mut client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    client.write_all(b"x").unwrap();
    let mut connection = grace::accept(&listener).unwrap().unwrap();
    assert!(grace::readable(&connection).unwrap() && grace::work_count() == 1);
    connection.read_exact(&mut [0]).unwrap();
    grace::shutdown(0);
    assert!(!grace::readable(&connection).unwrap() && grace::accept(&listener).unwrap().is_none());
    drop(connection);
    assert_eq!(scope.stop().unwrap().status, 0);
}
