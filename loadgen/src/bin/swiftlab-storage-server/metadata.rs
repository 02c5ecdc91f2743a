//! The headers that Swift stores with an account, a container or an object.

use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};

/// A list, since a map's table would be most of a small object's memory.
#[derive(Clone, Default)]
pub struct Metadata(Vec<(HeaderName, HeaderValue)>);

impl Metadata {
    /// The headers whose names have one of these beginnings.
    pub fn of(headers: &HeaderMap, beginnings: &[&str]) -> Self {
        let wanted = |name: &HeaderName| beginnings.iter().any(|b| name.as_str().starts_with(b));
        // A copy, since the original would keep the request's whole buffer alive.
        let copy = |value: &HeaderValue| HeaderValue::from_bytes(value.as_bytes()).ok();
        let found = headers.iter().filter(|(name, _)| wanted(name));
        Self(
            found
                .filter_map(|(name, value)| Some((name.clone(), copy(value)?)))
                .collect(),
        )
    }

    /// Takes over the other's items. An empty value removes one.
    pub fn update(&mut self, other: Self) {
        self.0
            .retain(|(name, _)| other.0.iter().all(|(new, _)| new != name));
        self.0
            .extend(other.0.into_iter().filter(|(_, value)| !value.is_empty()));
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        let named = |name: &HeaderName| name.as_str().eq_ignore_ascii_case(wanted);
        let (_, value) = self.0.iter().find(|(name, _)| named(name))?;
        std::str::from_utf8(value.as_bytes()).ok()
    }

    pub fn headers(&self) -> HeaderMap {
        self.0.iter().cloned().collect()
    }

    /// Roughly the memory that it takes.
    pub fn weight(&self) -> usize {
        let each = |(name, value): &(HeaderName, HeaderValue)| name.as_str().len() + value.len();
        self.0.iter().map(|item| each(item) + 160).sum()
    }
}
