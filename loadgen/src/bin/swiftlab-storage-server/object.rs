//! The object server: changes to an object. [`crate::download`] reads one.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{Method, StatusCode};
use openssl::hash::{Hasher, MessageDigest};

use crate::content::Content;
use crate::metadata::Metadata;
use crate::reply::Reply;
use crate::request::Request;
use crate::store::{Entry, Object, Store};
use crate::timestamp::Timestamp;
use crate::{Server, download};

const SYSTEM: [&str; 2] = ["x-object-sysmeta-", "x-static-large-object"];
const USER: [&str; 6] = [
    "x-object-meta-",
    "x-object-transient-sysmeta-",
    "content-disposition",
    "content-encoding",
    "x-delete-at",
    "x-object-manifest",
];

pub async fn answer(server: &Server, request: &Request, body: Incoming) -> Result<Reply, Reply> {
    match *request.method() {
        Method::PUT => put(server, request, body).await,
        Method::POST => post(&mut server.store(), request),
        Method::DELETE => delete(&mut server.store(), request),
        Method::GET | Method::HEAD => {
            let found = live(&mut server.store(), request);
            match found {
                Ok(object) => Ok(download::answer(request, &object)),
                Err(_) if request.header("if-match") == Some("*") => {
                    Err(Reply::new(StatusCode::PRECONDITION_FAILED))
                }
                Err(absent) => Err(absent),
            }
        }
        _ => Err(Reply::new(StatusCode::METHOD_NOT_ALLOWED)),
    }
}

fn stamped(status: StatusCode, at: Timestamp) -> Reply {
    Reply::new(status).header("x-backend-timestamp", at.internal())
}

fn has_expired(object: &Object) -> bool {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let at = object
        .user
        .get("x-delete-at")
        .and_then(|at| at.parse().ok());
    at.is_some_and(|at| now.unwrap_or_default().as_secs() >= at)
}

/// The object, or the reply that says that there is none.
fn live(store: &mut Store, request: &Request) -> Result<Arc<Object>, Reply> {
    match store.object(request) {
        Some(Entry::Live(object)) if !has_expired(&object) => Ok(object),
        Some(Entry::Live(object)) => Err(stamped(StatusCode::NOT_FOUND, object.changed)),
        Some(Entry::Deleted { at, .. }) => Err(stamped(StatusCode::NOT_FOUND, at)),
        None => Err(Reply::new(StatusCode::NOT_FOUND)),
    }
}

fn last_written(store: &mut Store, request: &Request) -> Timestamp {
    match store.object(request) {
        Some(Entry::Live(object)) => object.written,
        Some(Entry::Deleted { at, .. }) => at,
        None => Timestamp::default(),
    }
}

/// Refuses a PUT before its body is asked for, as the proxy expects.
fn admit(store: &mut Store, request: &Request, at: Timestamp) -> Result<(), Reply> {
    // Erasure coding and encryption send metadata after the body.
    if request.header("x-backend-obj-metadata-footer").is_some() {
        return Err(Reply::new(StatusCode::NOT_IMPLEMENTED));
    }
    let other = live(store, request).ok().filter(|old| old.written != at);
    if other.is_some_and(|old| request.names_tag("if-none-match", &old.etag) == Some(true)) {
        return Err(Reply::new(StatusCode::PRECONDITION_FAILED));
    }
    match last_written(store, request) {
        last if last > at => Err(stamped(StatusCode::CONFLICT, last)),
        _ => Ok(()),
    }
}

async fn put(server: &Server, request: &Request, mut body: Incoming) -> Result<Reply, Reply> {
    let at = request.timestamp()?;
    admit(&mut server.store(), request, at)?;
    let broken = |_| Reply::new(StatusCode::INTERNAL_SERVER_ERROR);
    let mut md5 = Hasher::new(MessageDigest::md5()).map_err(broken)?;
    let (mut content, mut share) = (Content::default(), server.uploads.begin());
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| Reply::new(StatusCode::BAD_REQUEST))?;
        let data = frame.into_data().unwrap_or_default();
        md5.update(&data).map_err(broken)?;
        if !share.grow(content.push(&data)) {
            return Err(Reply::new(StatusCode::INSUFFICIENT_STORAGE));
        }
    }
    let digest = md5.finish().map_err(broken)?;
    let digest = digest[..].try_into().expect("MD5 has 16 bytes");
    let etag = format!("{:032x}", u128::from_be_bytes(digest));
    let given = request.header("etag").map(|tag| tag.trim_matches('"'));
    if given.is_some_and(|tag| !tag.eq_ignore_ascii_case(&etag)) {
        return Err(Reply::new(StatusCode::UNPROCESSABLE_ENTITY));
    }

    let reply = Reply::new(StatusCode::CREATED).header("etag", format_args!("\"{etag}\""));
    let mut store = server.store();
    // Another replica, or a later PUT, may have finished meanwhile.
    if last_written(&mut store, request) < at {
        let object = Object {
            content,
            content_bytes: share.bytes,
            etag,
            content_type: request.header("content-type").unwrap_or("").to_owned(),
            written: at,
            changed: at,
            system: Metadata::of(request.headers(), &SYSTEM),
            user: Metadata::of(request.headers(), &USER),
        };
        store.set_object(request, Entry::Live(Arc::new(object)));
    }
    Ok(reply)
}

fn post(store: &mut Store, request: &Request) -> Result<Reply, Reply> {
    let at = request.timestamp()?;
    let mut object = Object::clone(&*live(store, request)?);
    if object.changed > at {
        return Err(stamped(StatusCode::CONFLICT, object.changed));
    }
    object.changed = at;
    object.user = Metadata::of(request.headers(), &USER);
    if let Some(given) = request.header("content-type") {
        // A large object's true size, which listings show.
        let size = object.content_type.find(";swift_bytes=");
        let size = size.map_or("", |at| &object.content_type[at..]);
        object.content_type = format!("{given}{size}");
    }
    let reply = Reply::new(StatusCode::ACCEPTED).headers(object.system.headers());
    store.set_object(request, Entry::Live(Arc::new(object)));
    Ok(reply)
}

fn delete(store: &mut Store, request: &Request) -> Result<Reply, Reply> {
    let (at, last) = (request.timestamp()?, last_written(store, request));
    let existed = match store.object(request) {
        Some(Entry::Deleted { existed, .. }) => existed && last == at,
        _ => live(store, request).is_ok(),
    };
    if last < at {
        store.set_object(request, Entry::Deleted { at, existed });
    }
    let status = match existed {
        true if last > at => StatusCode::CONFLICT,
        true => StatusCode::NO_CONTENT,
        false => StatusCode::NOT_FOUND,
    };
    Ok(stamped(status, at.max(last)))
}
