//! Swift's API over keep-alive HTTP/1.1 connections.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context as TaskContext, Poll};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, SizeHint};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::{CONTENT_LENGTH, HOST, HeaderMap, HeaderValue};
use hyper::http::request::Builder;
use hyper::{Method, Request, Uri};
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::net::TcpStream;

use crate::plan::Plan;
use crate::record::{Outcome, now_ns};
use crate::workload::{Job, Object, Operation};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// Large objects get time beyond the plan's time-out, as if they moved this slowly.
const SLOWEST_BYTES_PER_S: f64 = 100_000.0;
const BLOCK: usize = 65_536;
/// ssbench's fill bytes.
static CREATED: [u8; BLOCK] = [b'A'; BLOCK];
static UPDATED: [u8; BLOCK] = [b'B'; BLOCK];

/// A body of any length that takes no memory.
#[derive(Default)]
pub struct Filler {
    block: &'static [u8],
    remaining: u64,
}

impl Body for Filler {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut TaskContext,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let length = self.remaining.min(self.block.len() as u64);
        self.remaining -= length;
        let data = Bytes::from_static(&self.block[..length as usize]);
        Poll::Ready((length > 0).then(|| Ok(Frame::data(data))))
    }

    fn is_end_stream(&self) -> bool {
        self.remaining == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.remaining)
    }
}

/// As much of a response as arrived.
pub struct Reply {
    pub outcome: Outcome,
    pub status: u16,
    pub headers: HeaderMap,
    pub first_byte_ns: u64,
    pub bytes: u64,
}

impl Reply {
    pub fn require_success(&self) -> Result<()> {
        ensure!(
            self.outcome != Outcome::HttpError,
            "HTTP status {}",
            self.status
        );
        ensure!(self.outcome == Outcome::Ok, "{:?}", self.outcome);
        Ok(())
    }

    pub fn header(&self, name: &str) -> Result<&str> {
        let value = self.headers.get(name);
        Ok(value
            .with_context(|| format!("the reply has no {name}"))?
            .to_str()?)
    }
}

/// Opens on first use, and again whenever the server has closed it.
pub struct Connection {
    address: String,
    timeout_s: f64,
    sender: Option<SendRequest<Filler>>,
}

impl Connection {
    fn new(url: &Uri, timeout_s: f64) -> Self {
        let address = format!(
            "{}:{}",
            url.host().unwrap_or_default(),
            url.port_u16().unwrap_or(80)
        );
        Self {
            address,
            timeout_s,
            sender: None,
        }
    }

    pub async fn send(&mut self, request: Request<Filler>, size: u64) -> Reply {
        let mut reply = Reply {
            outcome: Outcome::Timeout,
            status: 0,
            headers: HeaderMap::new(),
            first_byte_ns: 0,
            bytes: 0,
        };
        let limit = Duration::from_secs_f64(self.timeout_s + size as f64 / SLOWEST_BYTES_PER_S);
        if let Ok(result) = tokio::time::timeout(limit, self.exchange(request, &mut reply)).await {
            reply.outcome = result.err().unwrap_or(Outcome::Ok);
        }
        reply
    }

    async fn exchange(
        &mut self,
        request: Request<Filler>,
        reply: &mut Reply,
    ) -> Result<(), Outcome> {
        // Taken out, so that a connection is kept only after a complete response.
        let mut kept = self.sender.take();
        if let Some(sender) = &mut kept {
            if sender.ready().await.is_err() {
                kept = None;
            }
        }
        let mut sender = match kept {
            Some(sender) => sender,
            None => self.open().await?,
        };
        let response = sender.send_request(request).await;
        let (head, mut body) = response.map_err(|_| Outcome::ConnectionLost)?.into_parts();
        reply.first_byte_ns = now_ns();
        reply.status = head.status.as_u16();
        reply.headers = head.headers;
        while let Some(frame) = body.frame().await {
            // The body ended before its Content-Length.
            let frame = frame.map_err(|_| Outcome::WrongLength)?;
            reply.bytes += frame.data_ref().map_or(0, |data| data.len() as u64);
        }
        self.sender = Some(sender);
        head.status
            .is_success()
            .then_some(())
            .ok_or(Outcome::HttpError)
    }

    async fn open(&self) -> Result<SendRequest<Filler>, Outcome> {
        let stream =
            TcpStream::connect(&self.address)
                .await
                .map_err(|error| match error.kind() {
                    ErrorKind::AddrNotAvailable => Outcome::PortsExhausted,
                    _ => Outcome::ConnectFailed,
                })?;
        stream
            .set_nodelay(true)
            .map_err(|_| Outcome::ConnectFailed)?;
        let (sender, driver) = handshake(TokioIo::new(stream))
            .await
            .map_err(|_| Outcome::ConnectFailed)?;
        tokio::spawn(driver);
        Ok(sender)
    }
}

/// A Swift account, reached through one proxy.
pub struct Account {
    plan: Arc<Plan>,
    auth_url: Uri,
    storage_url: Uri,
    host: HeaderValue,
    container_paths: Vec<String>,
    class_names: Vec<String>,
    /// The token, and when one was last asked for.
    token: Mutex<(HeaderValue, Instant)>,
}

fn host_of(url: &Uri) -> Result<HeaderValue> {
    ensure!(url.scheme_str() == Some("http"), "{url} is not an http URL");
    Ok(url
        .authority()
        .context("the URL has no host")?
        .as_str()
        .parse()?)
}

async fn authenticate(plan: &Plan, url: &Uri) -> Result<(Uri, HeaderValue)> {
    let request = Request::get(url.path())
        .header(HOST, host_of(url)?)
        .header("x-auth-user", &plan.user)
        .header("x-auth-key", &plan.key)
        .body(Filler::default())?;
    let reply = Connection::new(url, plan.timeout_s).send(request, 0).await;
    reply.require_success()?;
    let token = reply
        .header("x-storage-token")
        .or(reply.header("x-auth-token"))?;
    Ok((reply.header("x-storage-url")?.parse()?, token.parse()?))
}

impl Account {
    pub async fn log_in(plan: &Arc<Plan>, auth_url: &str) -> Result<Self> {
        let auth_url = auth_url.parse()?;
        let answer = authenticate(plan, &auth_url).await;
        let (storage_url, token) = answer.with_context(|| format!("logging in at {auth_url}"))?;
        let encode = |name: &str| utf8_percent_encode(name, RESERVED).to_string();
        let root = storage_url.path().trim_end_matches('/');
        Ok(Self {
            container_paths: plan
                .containers
                .iter()
                .map(|name| format!("{root}/{}", encode(name)))
                .collect(),
            class_names: plan
                .classes
                .iter()
                .map(|class| encode(&class.name))
                .collect(),
            host: host_of(&storage_url)?,
            token: Mutex::new((token, Instant::now())),
            plan: plan.clone(),
            auth_url,
            storage_url,
        })
    }

    /// After a 401. At most one attempt a second, however many users ask.
    pub async fn renew_token(&self) {
        {
            let mut token = self.token.lock().unwrap();
            if token.1.elapsed() < Duration::from_secs(1) {
                return;
            }
            token.1 = Instant::now();
        }
        if let Ok((_, token)) = authenticate(&self.plan, &self.auth_url).await {
            self.token.lock().unwrap().0 = token;
        }
    }

    pub fn connection(&self) -> Connection {
        Connection::new(&self.storage_url, self.plan.timeout_s)
    }

    pub fn container_path(&self, container: usize) -> String {
        self.container_paths[container].clone()
    }

    pub fn object_path(&self, object: &Object) -> String {
        let container = &self.container_paths[object.container];
        format!(
            "{container}/{}_{:06}",
            self.class_names[object.class], object.number
        )
    }

    pub fn request(&self, method: Method, path: String) -> Builder {
        let token = self.token.lock().unwrap().0.clone();
        let builder = Request::builder().method(method).uri(path);
        builder
            .header(HOST, self.host.clone())
            .header("x-auth-token", token)
    }

    pub async fn perform(&self, connection: &mut Connection, job: &Job) -> Reply {
        let path = self.object_path(&job.object);
        let request = match job.operation {
            Operation::Read => self.request(Method::GET, path).body(Filler::default()),
            Operation::Delete => self.request(Method::DELETE, path).body(Filler::default()),
            Operation::Create => self.upload(path, &CREATED, job.size),
            Operation::Update => self.upload(path, &UPDATED, job.size),
        };
        let request = request.expect("paths are percent-encoded");
        let mut reply = connection.send(request, job.size).await;
        match job.operation {
            _ if reply.outcome != Outcome::Ok => {}
            Operation::Read if !job.object.possible_sizes().contains(&reply.bytes) => {
                reply.outcome = Outcome::WrongLength;
            }
            Operation::Create | Operation::Update => reply.bytes = job.size,
            _ => {}
        }
        reply
    }

    fn upload(
        &self,
        path: String,
        block: &'static [u8],
        size: u64,
    ) -> hyper::http::Result<Request<Filler>> {
        let mut builder = self.request(Method::PUT, path).header(CONTENT_LENGTH, size);
        if let Some(seconds) = self.plan.delete_after_s {
            builder = builder.header("x-delete-after", seconds);
        }
        builder.body(Filler {
            block,
            remaining: size,
        })
    }
}
