//! Answers a GET or a HEAD of an object, with its conditions and ranges.

use std::ops::Range;

use http_range::{HttpRange, HttpRangeParseError};
use hyper::{Method, StatusCode};

use crate::content::Content;
use crate::reply::Reply;
use crate::request::Request;
use crate::store::Object;

/// Swift's own limit.
const MAX_RANGES: usize = 50;

/// The first of the metadata that a header names. Middleware says through these what a request means.
fn named_by<'a>(request: &Request, header: &str, object: &'a Object) -> Option<&'a str> {
    let mut names = request.header(header)?.split(',').map(str::trim);
    names.find_map(|name| object.system.get(name).or(object.user.get(name)))
}

fn unmet_condition(request: &Request, object: &Object) -> Option<StatusCode> {
    let etag = named_by(request, "x-backend-etag-is-at", object).unwrap_or(&object.etag);
    let modified_since = |header| {
        let date = httpdate::parse_http_date(request.header(header)?).ok()?;
        Some(object.changed.last_modified() > date)
    };
    let (same, failed) = (StatusCode::NOT_MODIFIED, StatusCode::PRECONDITION_FAILED);
    [
        (request.names_tag("if-none-match", etag), true, same),
        (request.names_tag("if-match", etag), false, failed),
        (modified_since("if-modified-since"), false, same),
        (modified_since("if-unmodified-since"), true, failed),
    ]
    .into_iter()
    .find_map(|(found, unmet, status)| (found == Some(unmet)).then_some(status))
}

/// The parts that are asked for, of which there may be none. A header that makes no sense asks for all.
fn ranges(request: &Request, object: &Object) -> Option<Vec<Range<usize>>> {
    let ignored = "x-backend-ignore-range-if-metadata-present";
    if request.method() == Method::HEAD || named_by(request, ignored, object).is_some() {
        return None;
    }
    let bounds = |part: &HttpRange| part.start as usize..(part.start + part.length) as usize;
    match HttpRange::parse(request.header("range")?, object.content.len() as u64) {
        // The last bytes of an empty object are a part of no length.
        Ok(parts) if parts.iter().all(|part| part.length == 0) => None,
        Ok(parts) if parts.len() <= MAX_RANGES => Some(parts.iter().map(bounds).collect()),
        Ok(_) | Err(HttpRangeParseError::NoOverlap) => Some(Vec::new()),
        Err(HttpRangeParseError::InvalidRange) => None,
    }
}

fn in_parts(reply: Reply, object: &Object, parts: &[Range<usize>]) -> Reply {
    let (size, mut content) = (object.content.len(), Content::default());
    let span = |part: &Range<usize>| format!("bytes {}-{}/{size}", part.start, part.end - 1);
    let reply = match parts {
        [] => {
            let reply = reply.header("content-range", format_args!("bytes */{size}"));
            return reply.status(StatusCode::RANGE_NOT_SATISFIABLE);
        }
        [part] => {
            content.push_part(&object.content, part.clone());
            reply.header("content-range", span(part))
        }
        _ => {
            let (boundary, kind) = (format!("{:032x}", fastrand::u128(..)), &object.content_type);
            for part in parts {
                let head = format!("Content-Type: {kind}\r\nContent-Range: {}", span(part));
                content.push(format!("--{boundary}\r\n{head}\r\n\r\n").as_bytes());
                content.push_part(&object.content, part.clone());
                content.push(b"\r\n");
            }
            content.push(format!("--{boundary}--").as_bytes());
            let kind = format!("multipart/byteranges;boundary={boundary}");
            reply.header("content-type", kind)
        }
    };
    reply.status(StatusCode::PARTIAL_CONTENT).content(content)
}

pub fn answer(request: &Request, object: &Object) -> Reply {
    let modified = httpdate::fmt_http_date(object.changed.last_modified());
    let reply = Reply::new(StatusCode::OK)
        .headers(object.system.headers())
        .headers(object.user.headers())
        .header("content-type", &object.content_type)
        .header("etag", format_args!("\"{}\"", object.etag))
        .header("last-modified", modified)
        .header("x-timestamp", object.changed.normal())
        .header("x-backend-timestamp", object.changed.internal())
        .header("x-backend-data-timestamp", object.written.internal())
        .header("x-backend-durable-timestamp", object.written.internal());
    if let Some(status) = unmet_condition(request, object) {
        return reply.status(status).text("");
    }
    match ranges(request, object) {
        Some(parts) => in_parts(reply, object, &parts),
        None => reply.content(object.content.clone()),
    }
}
