//! TLS through the system's OpenSSL, whose codes tell one failure from another.

use std::error::Error;
use std::pin::Pin;

use anyhow::{Context, Result};
use openssl::error::ErrorStack;
use openssl::ssl::{self, SslConnector, SslFiletype, SslMethod, SslVerifyMode};
use serde::Serialize;
use tokio::net::TcpStream;
use tokio_openssl::SslStream;

use crate::plan::Target;

/// OpenSSL numbers the alerts that the other side sends from here on.
const FIRST_ALERT_REASON: i32 = 1000;

/// Why TLS failed, in OpenSSL's terms. `src/swiftlab/swift/causes.py` puts it into words.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Fault {
    /// The `X509_V_` code of the check of the server's certificate.
    verify_code: i32,
    /// OpenSSL's name for the error.
    reason: Option<&'static str>,
}

fn first_error(error: &ssl::Error) -> Option<&openssl::error::Error> {
    error.ssl_error()?.errors().first()
}

impl Fault {
    /// Finds the server's alert behind a lost connection. TLS 1.3 refuses a client's certificate
    /// only after the handshake, so that failure looks at first like a hang-up.
    pub fn behind(error: &hyper::Error) -> Option<Self> {
        let inner = error.source()?.downcast_ref::<std::io::Error>()?;
        let first = first_error(inner.get_ref()?.downcast_ref()?)?;
        (first.reason_code() >= FIRST_ALERT_REASON).then(|| Self {
            verify_code: 0,
            reason: first.reason(),
        })
    }
}

impl From<ErrorStack> for Fault {
    fn from(stack: ErrorStack) -> Self {
        Self {
            verify_code: 0,
            reason: stack.errors().first().and_then(|error| error.reason()),
        }
    }
}

/// Makes the handshakes with one target's servers.
pub struct Connector(SslConnector);

impl Connector {
    pub fn new(target: &Target) -> Result<Self> {
        let mut builder = SslConnector::builder(SslMethod::tls_client())?;
        let reading = |path: &std::path::Path| format!("reading {}", path.display());
        if let Some(path) = &target.ca_file {
            builder.set_ca_file(path).with_context(|| reading(path))?;
        }
        if let Some(path) = &target.cert_file {
            let key = target.key_file.as_ref().unwrap_or(path);
            (builder.set_certificate_chain_file(path)).with_context(|| reading(path))?;
            (builder.set_private_key_file(key, SslFiletype::PEM)).with_context(|| reading(key))?;
        }
        if target.insecure {
            builder.set_verify(SslVerifyMode::NONE);
        }
        Ok(Self(builder.build()))
    }

    pub async fn connect(&self, host: &str, tcp: TcpStream) -> Result<SslStream<TcpStream>, Fault> {
        let mut stream = SslStream::new(self.0.configure()?.into_ssl(host)?, tcp)?;
        match Pin::new(&mut stream).connect().await {
            Ok(()) => Ok(stream),
            Err(error) => Err(Fault {
                verify_code: stream.ssl().verify_result().as_raw(),
                reason: first_error(&error).and_then(|error| error.reason()),
            }),
        }
    }
}
