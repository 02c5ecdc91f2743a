//! The account server. An account cannot be deleted.

use std::collections::BTreeMap;

use hyper::{Method, StatusCode};

use crate::listing;
use crate::metadata::Metadata;
use crate::reply::Reply;
use crate::request::Request;
use crate::store::{Account, Reported, Store};

const SAVED: [&str; 2] = ["x-account-meta-", "x-account-sysmeta-"];

pub fn answer(
    store: &mut Store,
    request: &Request,
    policies: &BTreeMap<u32, String>,
) -> Result<Reply, Reply> {
    if request.method() == Method::PUT {
        let at = request.timestamp()?;
        let own = store.accounts.entry(request.account.clone());
        let own = own.or_insert(Account {
            created: at,
            ..Account::default()
        });
        own.put = own.put.max(at);
        own.metadata.update(Metadata::of(request.headers(), &SAVED));
        return Ok(Reply::new(match own.created == at {
            true => StatusCode::CREATED,
            false => StatusCode::ACCEPTED,
        }));
    }
    let own = store.accounts.get_mut(&request.account);
    let own = own.ok_or_else(|| Reply::new(StatusCode::NOT_FOUND).text(""))?;
    match *request.method() {
        Method::POST => {
            own.metadata.update(Metadata::of(request.headers(), &SAVED));
            Ok(Reply::new(StatusCode::NO_CONTENT))
        }
        Method::GET | Method::HEAD => get(own, request, policies),
        _ => Err(Reply::new(StatusCode::METHOD_NOT_ALLOWED)),
    }
}

fn with_totals(reply: Reply, prefix: &str, containers: &[&Reported]) -> Reply {
    let objects: usize = containers.iter().map(|each| each.objects).sum();
    let bytes: usize = containers.iter().map(|each| each.bytes).sum();
    reply
        .header(&format!("{prefix}-container-count"), containers.len())
        .header(&format!("{prefix}-object-count"), objects)
        .header(&format!("{prefix}-bytes-used"), bytes)
}

fn get(own: &Account, request: &Request, policies: &BTreeMap<u32, String>) -> Result<Reply, Reply> {
    let all: Vec<_> = own.containers.values().collect();
    let mut reply = with_totals(Reply::new(StatusCode::OK), "x-account", &all)
        .headers(own.metadata.headers())
        .header("x-timestamp", own.created.normal())
        .header("x-put-timestamp", own.put.normal());
    for (&index, name) in policies {
        let mut under = all.clone();
        under.retain(|each| each.policy == index);
        if !under.is_empty() {
            reply = with_totals(reply, &format!("x-account-storage-policy-{name}"), &under);
        }
    }
    listing::answer(request, reply, &own.containers, |each| {
        vec![
            ("count", each.objects.into()),
            ("bytes", each.bytes.into()),
            ("last_modified", each.put.iso().into()),
        ]
    })
}
