//! What a proxy asks of a storage server.

use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, StatusCode};
use percent_encoding::percent_decode_str;

use crate::reply::Reply;
use crate::timestamp::Timestamp;

pub struct Request {
    head: Parts,
    pub account: String,
    /// Both are empty where the path ends before them.
    pub container: String,
    pub object: String,
}

impl Request {
    /// Reads a path of the form `/device/partition/account[/container[/object]]`.
    pub fn parse(head: Parts) -> Result<Self, Reply> {
        let path = percent_decode_str(head.uri.path())
            .decode_utf8()
            .map_err(|_| Reply::new(StatusCode::PRECONDITION_FAILED))?;
        let mut parts = path.splitn(6, '/').skip(3).map(str::to_owned);
        Ok(Self {
            account: parts.next().ok_or_else(bad)?,
            container: parts.next().unwrap_or_default(),
            object: parts.next().unwrap_or_default(),
            head,
        })
    }

    pub fn method(&self) -> &Method {
        &self.head.method
    }

    pub fn headers(&self) -> &HeaderMap {
        &self.head.headers
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        std::str::from_utf8(self.head.headers.get(name)?.as_bytes()).ok()
    }

    pub fn timestamp(&self) -> Result<Timestamp, Reply> {
        let text = self.header("x-timestamp");
        text.and_then(Timestamp::parse).ok_or_else(bad)
    }

    /// A parameter of the query, or nothing if it is empty.
    pub fn parameter(&self, name: &str) -> Option<String> {
        self.given(name).filter(|value| !value.is_empty())
    }

    pub fn given(&self, name: &str) -> Option<String> {
        let mut pairs = form_urlencoded::parse(self.head.uri.query()?.as_bytes());
        Some(pairs.find(|(key, _)| key == name)?.1.into_owned())
    }

    /// Whether a header such as If-Match names this tag. None if there is no such header.
    pub fn names_tag(&self, header: &str, etag: &str) -> Option<bool> {
        let mut tags = self.header(header)?.split(',');
        Some(tags.any(|tag| [etag, "*"].contains(&tag.trim().trim_matches('"'))))
    }
}

fn bad() -> Reply {
    Reply::new(StatusCode::BAD_REQUEST)
}
