//! All that is stored. Every replica is the same copy, so a change arrives once for each of them.
//!
//! A change that has the timestamp of the last one is therefore that change again, and gets the same reply.

use std::collections::BTreeMap;
use std::sync::Arc;

use lru::LruCache;

use crate::content::Content;
use crate::metadata::Metadata;
use crate::request::Request;
use crate::timestamp::Timestamp;

/// What an object takes besides its name, its content and its metadata. It errs on the high side.
const ENTRY_BYTES: usize = 1024;

#[derive(Clone)]
pub struct Object {
    pub content: Content,
    pub content_bytes: usize,
    pub etag: String,
    pub content_type: String,
    /// Of the PUT, and of the last PUT or POST.
    pub written: Timestamp,
    pub changed: Timestamp,
    /// What only a PUT can set, and what a POST replaces.
    pub system: Metadata,
    pub user: Metadata,
}

#[derive(Clone)]
pub enum Entry {
    Live(Arc<Object>),
    /// `existed` says whether the DELETE found an object.
    Deleted {
        at: Timestamp,
        existed: bool,
    },
}

#[derive(Default)]
pub struct Container {
    pub policy: u32,
    pub created: Timestamp,
    pub put: Timestamp,
    pub deleted: Timestamp,
    /// When it was last made or deleted.
    pub status_changed: Timestamp,
    pub metadata: Metadata,
    pub objects: BTreeMap<String, Arc<Object>>,
    pub bytes: usize,
}

impl Container {
    pub fn exists(&self) -> bool {
        self.put > self.deleted
    }
}

/// What an account knows of a container. The lab runs no updater, so that is what its last PUT reported.
pub struct Reported {
    pub policy: u32,
    pub put: Timestamp,
    pub objects: usize,
    pub bytes: usize,
}

#[derive(Default)]
pub struct Account {
    pub created: Timestamp,
    pub put: Timestamp,
    pub metadata: Metadata,
    pub containers: BTreeMap<String, Reported>,
}

/// An account, and a container in it.
type Place = (String, String);

pub fn place(request: &Request) -> Place {
    (request.account.clone(), request.container.clone())
}

pub struct Store {
    pub accounts: BTreeMap<String, Account>,
    pub containers: BTreeMap<Place, Container>,
    objects: LruCache<(Place, String), Entry>,
    held_bytes: usize,
    limit_bytes: usize,
}

fn weight(((account, container), name): &(Place, String), entry: &Entry) -> usize {
    let own = match entry {
        Entry::Live(object) => {
            let metadata = object.system.weight() + object.user.weight();
            object.content_bytes + object.content_type.len() + metadata
        }
        Entry::Deleted { .. } => 0,
    };
    ENTRY_BYTES + account.len() + container.len() + 2 * name.len() + own
}

impl Store {
    pub fn new(limit_bytes: usize) -> Self {
        Self {
            accounts: BTreeMap::new(),
            containers: BTreeMap::new(),
            objects: LruCache::unbounded(),
            held_bytes: 0,
            limit_bytes,
        }
    }

    pub fn object(&mut self, request: &Request) -> Option<Entry> {
        let key = (place(request), request.object.clone());
        self.objects.get(&key).cloned()
    }

    /// Stores an entry, and makes room by forgetting the objects that have gone unused the longest.
    pub fn set_object(&mut self, request: &Request, entry: Entry) {
        let key = (place(request), request.object.clone());
        if let Some(old) = self.objects.pop(&key) {
            self.forget(&key, &old);
        }
        self.held_bytes += weight(&key, &entry);
        // While a JIT warms for real storage, the containers are there and not here.
        if let (Entry::Live(object), Some(container)) = (&entry, self.containers.get_mut(&key.0)) {
            container.bytes += object.content.len();
            container.objects.insert(key.1.clone(), object.clone());
        }
        self.objects.put(key, entry);
        while self.held_bytes > self.limit_bytes && self.objects.len() > 1 {
            let (key, old) = self.objects.pop_lru().expect("it is not empty");
            self.forget(&key, &old);
        }
    }

    fn forget(&mut self, key: &(Place, String), entry: &Entry) {
        self.held_bytes -= weight(key, entry);
        if let Some(container) = self.containers.get_mut(&key.0) {
            let listed = container.objects.remove(&key.1);
            container.bytes -= listed.map_or(0, |object| object.content.len());
        }
    }
}
