//! Lets a server's answer be read after it has hung up on an upload.
//!
//! A front end may refuse a large PUT and close without reading it. The next write then fails, and
//! hyper would report that, although the answer with the real cause is waiting to be read.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// A stream on which a write to a closed peer never ends. Reading then ends the exchange, with the
/// answer or with the same failure.
pub struct LastWords<S>(pub S);

fn leave_to_reader<T>(written: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
    let hung_up = [ErrorKind::BrokenPipe, ErrorKind::ConnectionReset];
    match written {
        Poll::Ready(Err(error)) if hung_up.contains(&error.kind()) => Poll::Pending,
        other => other,
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for LastWords<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for LastWords<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        leave_to_reader(Pin::new(&mut self.0).poll_write(context, data))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        leave_to_reader(Pin::new(&mut self.0).poll_write_vectored(context, parts))
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
