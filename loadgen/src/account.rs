//! Swift's API: paths, the token, and retries.

use std::fmt::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use fastrand::Rng;
use hyper::header::{CONTENT_LENGTH, HOST, HeaderName, HeaderValue, USER_AGENT};
use hyper::{Method, Request, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::connection::{Connection, Endpoint, Reply};
use crate::content::{CREATED, Check, Content, Pattern, UPDATED};
use crate::mix::mix;
use crate::outcome::{Cause, Outcome};
use crate::patience::is_rate_limit;
use crate::plan::{BodyKind, Plan, Target};
use crate::source::{Job, Object, Operation};
use crate::tls::Connector;
use crate::tokens::{Token, Tokens};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const TOKEN: HeaderName = HeaderName::from_static("x-auth-token");
/// Sets the seed of a user's token draws apart from that of its other draws.
const TOKEN_DRAWS: &[u8] = b"tokens\xff";
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// A Swift account, and the proxies through which it is reached.
pub struct Account {
    plan: &'static Plan,
    /// Each proxy, with the account's path on it.
    proxies: Vec<(Endpoint, String)>,
    storage_urls: &'static [String],
    tokens: Tokens,
    user_agent: HeaderValue,
    container_names: Vec<String>,
    class_names: Vec<String>,
    created: Bytes,
    updated: Bytes,
}

impl Account {
    pub fn new(plan: &'static Plan, target: &'static Target) -> Result<&'static Self> {
        let endpoint = |url: &str| -> Result<(Endpoint, String)> {
            let url: Uri = url.parse()?;
            let path = url.path().trim_end_matches('/').into();
            Ok((Endpoint::new(&url, plan, || Connector::new(target))?, path))
        };
        HeaderValue::from_str(&plan.user_agent).context("the user agent is not valid")?;
        let encode = |name: &String| utf8_percent_encode(name, RESERVED).to_string();
        let block = plan.block_size.get().min(plan.buffer_bytes());
        let proxies = target.storage_urls.iter().map(|url| endpoint(url));
        Ok(Box::leak(Box::new(Self {
            plan,
            proxies: proxies.collect::<Result<_>>()?,
            storage_urls: &target.storage_urls,
            tokens: Tokens::new(target)?,
            // Static values are copied into each request without a reference count.
            user_agent: HeaderValue::from_static(&plan.user_agent),
            container_names: plan.containers.iter().map(encode).collect(),
            class_names: plan.classes.iter().map(|c| encode(&c.name)).collect(),
            created: vec![CREATED; block].into(),
            updated: vec![UPDATED; block].into(),
        })))
    }

    fn content_key(&self, object: &Object) -> u64 {
        mix(&[
            &self.plan.seed.to_le_bytes(),
            &object.class.to_le_bytes(),
            &object.number.to_le_bytes(),
        ])
    }

    fn content(&self, job: &Job) -> Content {
        let pattern = match (self.plan.body, job.operation) {
            (BodyKind::Random, _) => Pattern::Random {
                key: self.content_key(&job.object),
                block: self.created.len(),
            },
            (BodyKind::Fill, Operation::Update) => Pattern::Repeat(self.updated.clone()),
            (BodyKind::Fill, _) => Pattern::Repeat(self.created.clone()),
        };
        Content::new(pattern, job.size)
    }

    /// How a reply's body is checked, and the most bytes that it may have.
    fn check(&self, call: &Call) -> (Check, u64) {
        let job = match call {
            Call::Perform(job) if job.operation == Operation::Read => job,
            _ => return (Check::Nothing, u64::MAX),
        };
        let check = match self.plan.body {
            _ if !self.plan.verify => Check::Nothing,
            BodyKind::Fill => Check::Fill { letter: None },
            BodyKind::Random => Check::random(self.content_key(&job.object)),
        };
        (
            check,
            self.plan.classes[usize::from(job.object.class)].size_max,
        )
    }

    fn request(&self, call: &Call, proxy: usize, token: &Token) -> Request<Content> {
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
        headers.insert(USER_AGENT, self.user_agent.clone());
        headers.insert(TOKEN, token.value());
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
            (Outcome::HttpError, 401) => self.tokens.can_renew(),
            // An object that was just written may not have reached every replica.
            (Outcome::HttpError, 404) => call.is(Operation::Read) || call.is(Operation::Delete),
            (Outcome::HttpError, status) => status == 503,
            _ => true,
        }
    }
}

#[derive(Clone, Copy)]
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
    pub storage_url: &'static str,
}

/// What a client is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Load,
    /// Set-up or clean-up, which is not measured.
    Chores,
}

/// One user: a connection to each proxy.
pub struct Client {
    account: &'static Account,
    role: Role,
    connections: Vec<Connection>,
    rng: Rng,
    /// Draws tokens. It is separate from `rng`, so that the number of tokens changes no other draw.
    token_rng: Rng,
}

impl Client {
    pub fn new(account: &'static Account, user: usize, role: Role) -> Self {
        let proxies = account.proxies.iter();
        let (seed, user) = (account.plan.seed.to_le_bytes(), (user as u64).to_le_bytes());
        Self {
            account,
            role,
            connections: proxies.map(|proxy| Connection::new(&proxy.0)).collect(),
            rng: Rng::with_seed(mix(&[&seed, &user])),
            token_rng: Rng::with_seed(mix(&[&seed, &user, TOKEN_DRAWS])),
        }
    }

    pub fn hang_up(&mut self) {
        self.connections.iter_mut().for_each(Connection::close);
    }

    fn may_retry(&self, reply: &Reply, retries: usize) -> bool {
        let allowed = usize::from(self.account.plan.retries);
        match (self.role, reply.cause.status) {
            (Role::Load, _) => retries < allowed,
            // The caller waits for as long as the server asks.
            (Role::Chores, status) if is_rate_limit(status, &reply.headers) => false,
            // A set-up that waits may outlast its token, even where the load has no retries.
            (Role::Chores, 401) => retries < allowed.max(1),
            (Role::Chores, _) => retries < allowed,
        }
    }

    pub async fn call(&mut self, call: Call<'_>) -> Answer {
        let account = self.account;
        let (mut retried, mut reconnects) = (Vec::new(), 0_u8);
        let mut proxy = self.rng.usize(..self.connections.len());
        let token = match self.role {
            Role::Load => account.tokens.draw(&mut self.token_rng),
            // The others stay out of the proxy's cache until the load uses them.
            Role::Chores => account.tokens.first(),
        };
        let mut may_have_happened = false;
        loop {
            let request = account.request(&call, proxy, token);
            let (mut check, largest) = account.check(&call);
            let reader = |data: &[u8], offset| {
                // Or an endless body would hold its user for good.
                if offset + data.len() as u64 > largest {
                    return Err(Outcome::WrongLength);
                }
                check.part(data, offset)
            };
            let mut reply = self.connections[proxy].send(request, reader).await;
            if reply.cause.outcome == Outcome::Ok {
                reply.cause.outcome = check.end(reply.bytes);
            }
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
                let limit_s = account.plan.connect_timeout_s + account.plan.network_timeout_s;
                Box::pin(
                    account
                        .tokens
                        .renew(token, Duration::from_secs_f64(limit_s)),
                )
                .await;
            }
            if !account.is_worth_retrying(&call, reply.cause)
                || !self.may_retry(&reply, retried.len())
            {
                return Answer {
                    reply,
                    retried,
                    reconnects,
                    storage_url: &account.storage_urls[proxy],
                };
            }
            let pause = FIRST_PAUSE * (1 << retried.len().min(8));
            tokio::time::sleep(pause.min(LONGEST_PAUSE)).await;
            retried.push(reply.cause);
            proxy = self.rng.usize(..self.connections.len());
        }
    }
}
