//! The container server.

use std::sync::Arc;

use hyper::{Method, StatusCode};

use crate::listing::{self, Fields};
use crate::metadata::Metadata;
use crate::reply::{HTML, Reply};
use crate::request::Request;
use crate::store::{Container, Object, Reported, Store, place};

const SAVED: [&str; 6] = [
    "x-container-meta-",
    "x-container-sysmeta-",
    "x-container-read",
    "x-container-write",
    "x-container-sync-key",
    "x-container-sync-to",
];
const POLICY: &str = "x-backend-storage-policy-index";

pub fn answer(store: &mut Store, request: &Request) -> Result<Reply, Reply> {
    match *request.method() {
        Method::PUT => put(store, request),
        Method::POST => post(store, request),
        Method::DELETE => delete(store, request),
        Method::GET | Method::HEAD => get(store, request),
        _ => Err(Reply::new(StatusCode::METHOD_NOT_ALLOWED)),
    }
}

fn not_found() -> Reply {
    Reply::new(StatusCode::NOT_FOUND)
}

fn put(store: &mut Store, request: &Request) -> Result<Reply, Reply> {
    let at = request.timestamp()?;
    let index = |header| request.header(header).and_then(|text| text.parse().ok());
    let account = store.accounts.get_mut(&request.account);
    let account = account.ok_or_else(not_found)?;
    let own = store.containers.entry(place(request)).or_insert(Container {
        created: at,
        ..Container::default()
    });
    if at <= own.deleted || (own.exists() && index(POLICY).is_some_and(|i| i != own.policy)) {
        return Err(Reply::new(StatusCode::CONFLICT).header(POLICY, own.policy));
    }
    if !own.exists() {
        let usual = index("x-backend-storage-policy-default");
        (own.policy, own.status_changed) = (index(POLICY).or(usual).unwrap_or(0), at);
    }
    own.put = own.put.max(at);
    own.metadata.update(Metadata::of(request.headers(), &SAVED));
    let reported = Reported {
        policy: own.policy,
        put: own.put,
        objects: own.objects.len(),
        bytes: own.bytes,
    };
    account
        .containers
        .insert(request.container.clone(), reported);
    let status = match own.status_changed == at {
        true => StatusCode::CREATED,
        false => StatusCode::ACCEPTED,
    };
    Ok(Reply::new(status).header(POLICY, own.policy))
}

fn post(store: &mut Store, request: &Request) -> Result<Reply, Reply> {
    let own = store.containers.get_mut(&place(request));
    let own = own.filter(|own| own.exists()).ok_or_else(not_found)?;
    own.put = own.put.max(request.timestamp()?);
    own.metadata.update(Metadata::of(request.headers(), &SAVED));
    Ok(Reply::new(StatusCode::NO_CONTENT))
}

fn delete(store: &mut Store, request: &Request) -> Result<Reply, Reply> {
    let at = request.timestamp()?;
    let own = store.containers.get_mut(&place(request));
    let own = own.filter(|own| own.exists() || own.deleted == at);
    let own = own.ok_or_else(not_found)?;
    if !own.objects.is_empty() || at <= own.put {
        return Err(Reply::new(StatusCode::CONFLICT));
    }
    (own.deleted, own.status_changed, own.metadata) = (at, at, Metadata::default());
    if let Some(account) = store.accounts.get_mut(&request.account) {
        account.containers.remove(&request.container);
    }
    Ok(Reply::new(StatusCode::NO_CONTENT))
}

fn fields(object: &Arc<Object>) -> Fields {
    // Middleware may want other values listed than those of the stored bytes, as for a large object.
    let listed = |name| {
        let header = format!("x-object-sysmeta-container-update-override-{name}");
        object.system.get(&header)
    };
    let kind = listed("content-type").unwrap_or(&object.content_type);
    let (kind, size) = match kind.split_once(";swift_bytes=") {
        Some((kind, size)) => (kind, Some(size)),
        None => (kind, listed("size")),
    };
    let size = size.and_then(|size| size.parse().ok());
    vec![
        ("hash", listed("etag").unwrap_or(&object.etag).into()),
        ("bytes", size.unwrap_or(object.content.len()).into()),
        ("content_type", kind.into()),
        ("last_modified", object.changed.iso().into()),
    ]
}

fn get(store: &Store, request: &Request) -> Result<Reply, Reply> {
    let none = Container::default();
    let own = store.containers.get(&place(request)).unwrap_or(&none);
    let reply = Reply::new(StatusCode::OK)
        .header("x-backend-timestamp", own.created.internal())
        .header("x-backend-put-timestamp", own.put.internal())
        .header("x-backend-delete-timestamp", own.deleted.internal())
        .header("x-backend-status-changed-at", own.status_changed.internal())
        .header(POLICY, own.policy);
    if !own.exists() {
        return Err(reply.status(StatusCode::NOT_FOUND));
    }
    let modified = httpdate::fmt_http_date(own.put.last_modified());
    let reply = reply
        .headers(own.metadata.headers())
        .header("x-container-object-count", own.objects.len())
        .header("x-container-bytes-used", own.bytes)
        .header("x-timestamp", own.created.normal())
        .header("x-put-timestamp", own.put.normal());
    let reply = listing::answer(request, reply, &own.objects, fields)?;
    // Swift gives an empty listing in plain text neither its type nor its date.
    let is_empty = request.method() == Method::GET && reply.is(StatusCode::NO_CONTENT);
    Ok(match is_empty {
        true => reply.header("content-type", HTML),
        false => reply.header("last-modified", modified),
    })
}
