//! Builds a reply as Swift's servers would. The proxy hands much of it on, even the text of an error.

use std::fmt::Display;

use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue};
use hyper::{HeaderMap, Response, StatusCode};

use crate::content::Content;

pub const HTML: &str = "text/html; charset=UTF-8";

pub struct Reply(Box<Response<Option<Content>>>);

fn explanation(status: StatusCode) -> Option<(&'static str, &'static str)> {
    Some(match status.as_u16() {
        202 => ("Accepted", "The request is accepted for processing."),
        404 => ("Not Found", "The resource could not be found."),
        409 => (
            "Conflict",
            "There was a conflict when trying to complete your request.",
        ),
        416 => (
            "Requested Range Not Satisfiable",
            "The Range requested is not available.",
        ),
        422 => (
            "Unprocessable Entity",
            "Unable to process the contained instructions",
        ),
        _ => return None,
    })
}

impl Reply {
    pub fn new(status: StatusCode) -> Self {
        let html = HeaderValue::from_static(HTML);
        let mut response = Box::new(Response::new(None));
        response.headers_mut().insert(CONTENT_TYPE, html);
        Self(response).status(status)
    }

    pub fn status(mut self, status: StatusCode) -> Self {
        *self.0.status_mut() = status;
        self
    }

    pub fn is(&self, status: StatusCode) -> bool {
        self.0.status() == status
    }

    /// Sets a header, unless HTTP cannot carry it.
    pub fn header(mut self, name: &str, value: impl Display) -> Self {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value.to_string().try_into()) {
            self.0.headers_mut().insert(name, value);
        }
        self
    }

    pub fn headers(mut self, headers: HeaderMap) -> Self {
        self.0.headers_mut().extend(headers);
        self
    }

    pub fn content(mut self, content: Content) -> Self {
        *self.0.body_mut() = Some(content);
        self
    }

    pub fn text(self, text: impl Into<String>) -> Self {
        self.content(text.into().into())
    }

    pub fn finish(mut self) -> Response<Content> {
        let page = |(title, text)| format!("<html><h1>{title}</h1><p>{text}</p></html>");
        let content = self.0.body_mut().take().unwrap_or_else(|| {
            let text = explanation(self.0.status()).map(page);
            text.unwrap_or_default().into()
        });
        // hyper would leave it out of some replies to HEAD.
        let headers = self.0.headers_mut();
        headers.insert(CONTENT_LENGTH, content.len().into());
        self.0.map(|_| content)
    }
}
