//! Lists a container's objects or an account's containers, as text, JSON or XML.

use std::collections::BTreeMap;
use std::fmt::Write;

use hyper::{Method, StatusCode};
use serde_json::Value;

use crate::reply::Reply;
use crate::request::Request;

const MOST_ROWS: usize = 10_000;
const TRUE: [&str; 6] = ["true", "1", "yes", "on", "t", "y"];

/// A row's fields besides its name, in the order of Swift's XML.
pub type Fields = Vec<(&'static str, Value)>;
/// A row with no fields stands for all the names in a pseudo-folder.
type Row<'a> = (&'a str, Option<Fields>);

fn select<'a, T>(
    request: &Request,
    all: &'a BTreeMap<String, T>,
    fields: impl Fn(&T) -> Fields,
) -> Result<Vec<Row<'a>>, Reply> {
    let limit = request.parameter("limit").and_then(|n| n.parse().ok());
    if limit.is_some_and(|limit| limit > MOST_ROWS) {
        let reply = Reply::new(StatusCode::PRECONDITION_FAILED);
        return Err(reply.text(format!("Maximum limit is {MOST_ROWS}")));
    }
    let reverse = request.parameter("reverse").unwrap_or_default();
    let reverse = TRUE.contains(&reverse.to_lowercase().as_str());
    let (marker, end) = (request.parameter("marker"), request.parameter("end_marker"));
    let (after, before) = if reverse {
        (&end, &marker)
    } else {
        (&marker, &end)
    };
    // `path` lists one folder, without its pseudo-folders.
    let path = request.given("path");
    let (prefix, delimiter) = match path.as_deref() {
        Some("") => (None, Some("/".into())),
        Some(path) => (
            Some(format!("{}/", path.trim_end_matches('/'))),
            Some("/".into()),
        ),
        None => (request.parameter("prefix"), request.parameter("delimiter")),
    };
    let prefix = prefix.unwrap_or_default();

    let mut names = all.iter().filter(|&(name, _)| {
        name.starts_with(&prefix)
            && after.as_ref().is_none_or(|after| name > after)
            && before.as_ref().is_none_or(|before| name < before)
    });
    let mut rows: Vec<Row> = Vec::new();
    while rows.len() < limit.unwrap_or(MOST_ROWS) {
        let next = if reverse {
            names.next_back()
        } else {
            names.next()
        };
        let Some((name, item)) = next else { break };
        let folder = delimiter.as_ref().and_then(|delimiter| {
            let at = name[prefix.len()..].find(delimiter.as_str())?;
            Some(&name[..prefix.len() + at + delimiter.len()])
        });
        if path.is_some() {
            if *name != prefix && folder.is_none_or(|folder| folder == name) {
                rows.push((name, Some(fields(item))));
            }
        } else if let Some(folder) = folder {
            let seen = [rows.last().map(|row| row.0), marker.as_deref()];
            rows.extend((!seen.contains(&Some(folder))).then_some((folder, None)));
        } else {
            rows.push((name, Some(fields(item))));
        }
    }
    Ok(rows)
}

fn media_type(request: &Request) -> &'static str {
    let accepts = |kind: &&str| {
        request
            .header("accept")
            .is_some_and(|all| all.contains(kind))
    };
    match request.parameter("format").map(|name| name.to_lowercase()) {
        Some(name) if name == "json" => "application/json",
        Some(name) if name == "xml" => "application/xml",
        Some(_) => "text/plain",
        None => ["application/json", "application/xml", "text/xml"]
            .into_iter()
            .find(accepts)
            .unwrap_or("text/plain"),
    }
}

fn as_json(rows: Vec<Row>) -> String {
    let object = |(name, fields): Row| match fields {
        Some(fields) => Value::from_iter(fields.into_iter().chain([("name", name.into())])),
        None => Value::from_iter([("subdir", name)]),
    };
    Value::from_iter(rows.into_iter().map(object)).to_string()
}

fn escaped(text: &str) -> String {
    let entities = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&quot;"),
    ];
    let replace = |text: String, (raw, entity)| text.replace(raw, entity);
    entities.into_iter().fold(text.to_owned(), replace)
}

fn as_xml(request: &Request, rows: Vec<Row>) -> String {
    let (outer, own, inner) = match request.container.as_str() {
        "" => ("account", request.account.as_str(), "container"),
        container => ("container", container, "object"),
    };
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    let _ = write!(xml, "<{outer} name=\"{}\">", escaped(own));
    for (name, fields) in rows {
        let name = escaped(name);
        let Some(fields) = fields else {
            let _ = match outer {
                "account" => write!(xml, "<subdir name=\"{name}\"/>"),
                _ => write!(xml, "<subdir name=\"{name}\"><name>{name}</name></subdir>"),
            };
            continue;
        };
        let _ = write!(xml, "<{inner}><name>{name}</name>");
        for (field, value) in fields {
            let text = value.as_str().map_or_else(|| value.to_string(), escaped);
            let _ = write!(xml, "<{field}>{text}</{field}>");
        }
        let _ = write!(xml, "</{inner}>");
    }
    xml + &format!("</{outer}>")
}

/// Completes the reply to a GET or a HEAD, which has the headers of the account or the container.
pub fn answer<T>(
    request: &Request,
    reply: Reply,
    all: &BTreeMap<String, T>,
    fields: impl Fn(&T) -> Fields,
) -> Result<Reply, Reply> {
    let kind = media_type(request);
    let reply = reply.header("content-type", format_args!("{kind}; charset=utf-8"));
    if request.method() == Method::HEAD {
        return Ok(reply.status(StatusCode::NO_CONTENT));
    }
    let rows = select(request, all, fields)?;
    Ok(match kind {
        "text/plain" if rows.is_empty() => reply.status(StatusCode::NO_CONTENT),
        "text/plain" => reply.text(
            rows.iter()
                .flat_map(|row| [row.0, "\n"])
                .collect::<String>(),
        ),
        "application/json" => reply.text(as_json(rows)),
        _ => reply.text(as_xml(request, rows)),
    })
}
