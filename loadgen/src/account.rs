//! Swift's API: paths, the token, and retries.

use std::fmt::Write;
use std::sync::RwLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bytes::Bytes;
use fastrand::Rng;
use hyper::header::{CONTENT_LENGTH, HOST, HeaderName, HeaderValue};
use hyper::{Method, Request, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::Mutex;
use tokio_native_tls::TlsConnector;

use crate::connection::{Connection, Endpoint, Reader, Reply};
use crate::content::{CREATED, Content, Source, UPDATED, matches_fill, matches_random};
use crate::plan::{BodyKind, Login, Plan, Target};
use crate::record::{Cause, Outcome};
use crate::workload::{Job, Object, Operation, mix};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const TOKEN: HeaderName = HeaderName::from_static("x-auth-token");
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const LOGIN_REPLY_BYTES: usize = 16 << 20;

/// A Swift account, and the proxies through which it is reached.
pub struct Account {
    plan: &'static Plan,
    /// Each with the account's path on it.
    proxies: Vec<(Endpoint, String)>,
    login: Option<(&'static Login, Endpoint)>,
    token: RwLock<HeaderValue>,
    last_login: Mutex<Option<Instant>>,
    container_names: Vec<String>,
    class_names: Vec<String>,
    created: Bytes,
    updated: Bytes,
}

fn connector(target: &Target) -> Result<TlsConnector> {
    let mut builder = native_tls::TlsConnector::builder();
    if let Some(path) = &target.ca_file {
        let pem = std::fs::read(path).with_context(|| format!("reading {}", path.display()))?;
        for certificate in native_tls::Certificate::stack_from_pem(&pem)? {
            builder.add_root_certificate(certificate);
        }
    }
    builder.danger_accept_invalid_certs(target.insecure);
    Ok(builder.build()?.into())
}

impl Account {
    pub fn new(plan: &'static Plan, target: &'static Target) -> Result<&'static Self> {
        let endpoint = |url: &str| -> Result<(Endpoint, String)> {
            let url: Uri = url.parse()?;
            let path = url.path().trim_end_matches('/').into();
            Ok((Endpoint::new(&url, plan, || connector(target))?, path))
        };
        let mut login = None;
        if let Some(request) = &target.login {
            let (mut server, _) = endpoint(&request.url)?;
            server.buffer_bytes = 1 << 16;
            login = Some((request, server));
        }
        let encode = |name: &String| utf8_percent_encode(name, RESERVED).to_string();
        let block = plan.block_size.get().min(plan.buffer_bytes());
        let proxies = target.storage_urls.iter().map(|url| endpoint(url));
        Ok(Box::leak(Box::new(Self {
            plan,
            proxies: proxies.collect::<Result<_>>()?,
            login,
            token: RwLock::new(target.token.parse().context("the token is not valid")?),
            last_login: Mutex::new(None),
            container_names: plan.containers.iter().map(encode).collect(),
            class_names: plan.classes.iter().map(|c| encode(&c.name)).collect(),
            created: vec![CREATED; block].into(),
            updated: vec![UPDATED; block].into(),
        })))
    }

    /// After a 401. At most one attempt a second, however many users ask.
    async fn renew_token(&'static self) -> Option<()> {
        let (login, endpoint) = self.login.as_ref()?;
        let mut last = self.last_login.lock().await;
        if last.is_some_and(|last| last.elapsed() < Duration::from_secs(1)) {
            return None;
        }
        let token = log_in(login, endpoint).await;
        *last = Some(Instant::now());
        *self.token.write().unwrap() = token?;
        Some(())
    }

    /// Versions of equal size are equal, since a read cannot know which one it will get.
    fn content_key(&self, object: &Object, size: u64) -> u64 {
        mix((self.plan.seed, object.class, object.number, size))
    }

    fn content(&self, job: &Job) -> Content {
        let source = match (self.plan.body, job.operation) {
            (BodyKind::Random, _) => Source::Random {
                key: self.content_key(&job.object, job.size),
                block: self.created.len(),
            },
            (BodyKind::Fill, Operation::Update) => Source::Repeat(self.updated.clone()),
            (BodyKind::Fill, _) => Source::Repeat(self.created.clone()),
        };
        Content::new(source, job.size)
    }

    fn checker<'a>(&'a self, call: &'a Call) -> impl Reader + 'a {
        let mut letter = None;
        move |data, offset, declared| {
            let Call::Perform(job) = call else {
                return Ok(());
            };
            if job.operation != Operation::Read {
                return Ok(());
            }
            // Or an endless body would hold its user for good.
            let largest = self.plan.classes[usize::from(job.object.class)].size_max;
            if offset + data.len() as u64 > largest {
                return Err(Outcome::WrongLength);
            }
            let key = || self.content_key(&job.object, declared.unwrap_or(job.size));
            let right = match self.plan.body {
                _ if !self.plan.verify => true,
                BodyKind::Fill => matches_fill(&mut letter, data),
                BodyKind::Random => matches_random(key(), offset, data),
            };
            right.then_some(()).ok_or(Outcome::WrongContent)
        }
    }

    fn request(&self, call: &Call, proxy: usize) -> Request<Content> {
        let (method, container, object) = match call {
            Call::FindContainer(index) => (Method::HEAD, *index, None),
            Call::MakeContainer(index) => (Method::PUT, *index, None),
            Call::FindObject(object) => (Method::HEAD, object.container, Some(*object)),
            Call::RemoveObject(object) => (Method::DELETE, object.container, Some(*object)),
            Call::Perform(job) => {
                let methods = [Method::PUT, Method::GET, Method::PUT, Method::DELETE];
                let method = methods[job.operation as usize].clone();
                (method, job.object.container, Some(&job.object))
            }
        };
        let (endpoint, root) = &self.proxies[proxy];
        let mut path = String::with_capacity(128);
        path.extend([root, "/", &self.container_names[container as usize]]);
        if let Some(object) = object {
            let class = &self.class_names[usize::from(object.class)];
            write!(path, "/{class}_{:06}", object.number).unwrap();
        }

        let mut request = Request::new(Content::empty());
        *request.uri_mut() = path.try_into().expect("paths are percent-encoded");
        let headers = request.headers_mut();
        headers.insert(HOST, endpoint.host_header.clone());
        headers.insert(TOKEN, self.token.read().unwrap().clone());
        match call {
            Call::MakeContainer(_) => {
                headers.insert(CONTENT_LENGTH, 0.into());
                let policy = self.plan.policy.as_ref();
                if let Some(Ok(name)) = policy.map(|name| HeaderValue::from_bytes(name.as_bytes()))
                {
                    headers.insert("x-storage-policy", name);
                }
            }
            Call::Perform(job) if method == Method::PUT => {
                headers.insert(CONTENT_LENGTH, job.size.into());
                if let Some(seconds) = self.plan.delete_after_s {
                    headers.insert("x-delete-after", seconds.into());
                }
                *request.body_mut() = self.content(job);
            }
            _ => {}
        }
        *request.method_mut() = method;
        request
    }

    fn is_worth_retrying(&self, call: &Call, cause: Cause) -> bool {
        match (cause.outcome, cause.status) {
            // A second try must not hide wrong data.
            (Outcome::Ok | Outcome::WrongLength | Outcome::WrongContent, _) => false,
            (Outcome::HttpError, 401) => self.login.is_some(),
            // An object that was just written may not have reached every replica.
            (Outcome::HttpError, 404) => call.is(Operation::Read) || call.is(Operation::Delete),
            (Outcome::HttpError, status) => status == 503,
            _ => true,
        }
    }
}

async fn log_in(login: &Login, endpoint: &'static Endpoint) -> Option<HeaderValue> {
    let url: Uri = login.url.parse().ok()?;
    let mut builder = Request::builder()
        .method(login.method.as_str())
        .uri(url.path_and_query()?.as_str())
        .header(HOST, endpoint.host_header.clone());
    for (name, value) in &login.headers {
        builder = builder.header(name, value.as_bytes());
    }
    let content = Content::new(
        Source::Repeat(login.body.clone().into()),
        login.body.len() as u64,
    );
    let mut body = Vec::new();
    let collect = |data: &[u8], _, _| {
        body.extend_from_slice(data);
        (body.len() < LOGIN_REPLY_BYTES)
            .then_some(())
            .ok_or(Outcome::WrongLength)
    };
    let request = builder.body(content).ok()?;
    let reply = Connection::new(endpoint).send(request, collect).await;
    if !login.token_at.starts_with('/') {
        return reply.headers.get(&login.token_at).cloned();
    }
    let document: serde_json::Value = serde_json::from_slice(&body).ok()?;
    document.pointer(&login.token_at)?.as_str()?.parse().ok()
}

pub enum Call<'a> {
    FindContainer(u32),
    MakeContainer(u32),
    FindObject(&'a Object),
    RemoveObject(&'a Object),
    Perform(&'a Job),
}

impl Call<'_> {
    fn is(&self, operation: Operation) -> bool {
        matches!(self, Call::Perform(job) if job.operation == operation)
    }
}

/// The last attempt of a call, and what went before it.
#[derive(Default)]
pub struct Answer {
    pub reply: Reply,
    pub retried: Vec<Cause>,
    pub reconnects: u8,
}

/// One user: a connection to each proxy.
pub struct Client {
    account: &'static Account,
    connections: Vec<Connection>,
    rng: Rng,
}

impl Client {
    pub fn new(account: &'static Account, user: usize) -> Self {
        let proxies = account.proxies.iter();
        Self {
            account,
            connections: proxies.map(|proxy| Connection::new(&proxy.0)).collect(),
            rng: Rng::with_seed(mix((account.plan.seed, user))),
        }
    }

    pub async fn call(&mut self, call: Call<'_>) -> Answer {
        let account = self.account;
        let (mut retried, mut reconnects) = (Vec::new(), 0_u8);
        let mut proxy = self.rng.usize(..self.connections.len());
        let mut may_have_happened = false;
        loop {
            let request = account.request(&call, proxy);
            let sending = self.connections[proxy].send(request, account.checker(&call));
            let mut reply = sending.await;
            if reply.cause.status == 404 && may_have_happened && call.is(Operation::Delete) {
                // The attempt whose reply was lost did the work.
                reply.cause.outcome = Outcome::Ok;
            }
            may_have_happened |= reply.sent_ns != 0 && matches!(reply.cause.status, 0 | 503);
            if reply.stale {
                reconnects = reconnects.saturating_add(1);
                continue;
            }
            if reply.cause.status == 401 {
                Box::pin(account.renew_token()).await;
            }
            if retried.len() >= usize::from(account.plan.retries)
                || !account.is_worth_retrying(&call, reply.cause)
            {
                return Answer {
                    reply,
                    retried,
                    reconnects,
                };
            }
            let pause = FIRST_PAUSE * (1 << retried.len().min(8));
            tokio::time::sleep(pause.min(LONGEST_PAUSE)).await;
            retried.push(reply.cause);
            proxy = self.rng.usize(..self.connections.len());
        }
    }
}
