//! The tokens that requests carry, and their renewal.
//!
//! Logging in is left to the caller, which has OpenStack's libraries for the many ways of doing it.
//! The generator asks for a token by writing a newline to a socket that it inherits. The answer is
//! a line of JSON: the token, or null if the login failed.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;
use std::sync::RwLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fastrand::Rng;
use hyper::header::HeaderValue;
use tokio::sync::Mutex;
use tokio::task::{spawn, spawn_blocking};
use tokio::time::timeout;

use crate::plan::Target;

const BETWEEN_RENEWALS: Duration = Duration::from_secs(1);

/// One token, and those that replace it.
pub struct Token {
    value: RwLock<HeaderValue>,
    last_renewal: Mutex<Option<Instant>>,
}

impl Token {
    pub fn value(&self) -> HeaderValue {
        self.value.read().unwrap().clone()
    }
}

pub struct Tokens {
    all: Vec<Token>,
    caller: Option<Mutex<BufReader<UnixStream>>>,
}

fn ask(caller: &mut BufReader<UnixStream>) -> Option<HeaderValue> {
    caller.get_mut().write_all(b"\n").ok()?;
    let mut line = String::new();
    caller.read_line(&mut line).ok()?;
    serde_json::from_str::<String>(&line).ok()?.parse().ok()
}

impl Tokens {
    pub fn new(target: &Target) -> Result<Self> {
        let token = |text: &String| {
            Ok(Token {
                value: RwLock::new(text.parse().context("the token is not valid")?),
                last_renewal: Mutex::new(None),
            })
        };
        // SAFETY: the caller opened this descriptor for this target alone, and it is never closed.
        let socket = |fd| unsafe { UnixStream::from_raw_fd(fd) };
        let texts = std::iter::once(&target.token).chain(&target.further_tokens);
        Ok(Self {
            all: texts.map(token).collect::<Result<_>>()?,
            caller: (target.renewal_fd).map(|fd| Mutex::new(BufReader::new(socket(fd)))),
        })
    }

    pub fn first(&self) -> &Token {
        &self.all[0]
    }

    /// Picks one, each with the same chance.
    pub fn draw(&self, rng: &mut Rng) -> &Token {
        match self.all.as_slice() {
            [only] => only,
            all => &all[rng.usize(..all.len())],
        }
    }

    pub fn can_renew(&self) -> bool {
        self.caller.is_some()
    }

    /// Replaces a token that was refused, at most once a second however many users ask.
    ///
    /// A user waits no longer than `limit`. The login goes on without it, and serves later requests.
    pub async fn renew(&'static self, token: &'static Token, limit: Duration) {
        let Some(caller) = &self.caller else {
            return;
        };
        let renewal = spawn(async move {
            let mut last = token.last_renewal.lock().await;
            if last.is_some_and(|last| last.elapsed() < BETWEEN_RENEWALS) {
                return;
            }
            let mut caller = caller.lock().await;
            if let Ok(Some(value)) = spawn_blocking(move || ask(&mut caller)).await {
                *token.value.write().unwrap() = value;
            }
            *last = Some(Instant::now());
        });
        let _ = timeout(limit, renewal).await;
    }
}
