//! Futures for any executor.

use super::call;
use crate::abi::wait;
use crate::error::ErrorKind;
use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::task::{Context, Poll, Waker};

fn wakers() -> MutexGuard<'static, BTreeMap<u64, Waker>> {
    static WAKERS: Mutex<BTreeMap<u64, Waker>> = Mutex::new(BTreeMap::new());
    WAKERS.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn wake_all() {
    let woken = std::mem::take(&mut *wakers());
    let _ = std::panic::catch_unwind(|| woken.into_values().for_each(Waker::wake));
}

/// A future's place among the wakers.
#[derive(Debug)]
struct Subscription(u64);

impl Subscription {
    fn new() -> Self {
        Self(call!(unique_id()) as u64)
    }

    /// Call it before looking, so that a change in between is not missed.
    fn renew(&self, context: &Context<'_>) {
        static SUBSCRIBED: Once = Once::new();
        SUBSCRIBED.call_once(|| call!(subscribe(wake_all)));
        // The waker before is dropped after the lock is, since that may drop other futures.
        let _before = wakers().insert(self.0, context.waker().clone());
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let _before = wakers().remove(&self.0);
    }
}

/// Ready once STOP begins. A main thread that polls it [`watch`](crate::watch)es.
pub fn stopping() -> Stopping {
    Stopping(Subscription::new())
}

/// The future of [`stopping`].
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct Stopping(Subscription);

impl Future for Stopping {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.0.renew(context);
        if super::keep_running() { Poll::Pending } else { Poll::Ready(()) }
    }
}

/// Like [`wait`](crate::wait), but the executor keeps running meanwhile, and hooks run on workers.
pub fn wait_async() -> WaitAsync {
    WaitAsync(Subscription::new())
}

/// The future of [`wait_async`].
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct WaitAsync(Subscription);

impl Future for WaitAsync {
    type Output = i32;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<i32> {
        self.0.renew(context);
        match call!(wait(wait::POLL | wait::NO_HOOKS, 0, self.0.0, -1)) {
            status @ 0.. => Poll::Ready(status),
            code if code == ErrorKind::Again as i32 => Poll::Pending,
            _ => Poll::Ready(1),
        }
    }
}

impl Drop for WaitAsync {
    fn drop(&mut self) {
        call!(leave(self.0.0));
    }
}
