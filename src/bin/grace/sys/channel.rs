//! Typed messages between two of our processes, a line of JSON each.

use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};
use serde::{Serialize, de::DeserializeOwned};
use std::io::{self, Write};
use std::marker::PhantomData;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

pub struct Channel<Out, In> {
    stream: UnixStream,
    unread: Vec<u8>,
    open: bool,
    messages: PhantomData<(Out, In)>,
}

impl<Out: Serialize + DeserializeOwned, In: Serialize + DeserializeOwned> Channel<Out, In> {
    pub fn new(stream: UnixStream) -> Self {
        Self { stream, unread: Vec::new(), open: true, messages: PhantomData }
    }

    pub fn pair() -> io::Result<(Self, Channel<In, Out>)> {
        UnixStream::pair().map(|(near, far)| (Self::new(near), Channel::new(far)))
    }

    /// If this fails, both ends find the channel closed once they have read what was sent.
    pub fn send(&self, message: &Out) {
        let line = serde_json::to_string(message).map_err(io::Error::from);
        if line.and_then(|line| (&self.stream).write_all((line + "\n").as_bytes())).is_err() {
            let _ = self.stream.shutdown(Shutdown::Both);
        }
    }

    /// The next message that has arrived. It never waits.
    pub fn receive(&mut self) -> Option<In> {
        let mut searched = 0;
        while self.open {
            if let Some(end) = self.unread[searched..].iter().position(|&byte| byte == b'\n') {
                let message =
                    serde_json::from_slice(self.unread.drain(..=searched + end).as_slice());
                self.open = message.is_ok();
                return message.ok();
            }
            searched = self.unread.len();
            let mut chunk = [0; 4096];
            match recv(&self.stream, &mut chunk, RecvFlags::DONTWAIT) {
                Err(Errno::AGAIN | Errno::INTR) => break,
                Ok((0, _)) | Err(_) => self.open = false,
                Ok((length, _)) => self.unread.extend(&chunk[..length]),
            }
        }
        None
    }

    /// False once `receive` has come to the end.
    pub fn is_open(&self) -> bool {
        self.open
    }

    /// What to sleep on, while more can come.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.open.then(|| self.stream.as_fd())
    }
}
