//! A connection's messages, in and out, within bounds on size and time.

use std::io::ErrorKind;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use datafusion_postgres::pgwire::messages::{
    DecodeContext, PgWireBackendMessage, PgWireFrontendMessage, ProtocolVersion,
};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::error::PgError;

const MESSAGE_BYTES: usize = 256 << 10;
/// An answer takes memory from all queries until it is sent.
const SEND_WITHIN: Duration = Duration::from_secs(60);

pub trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

pub struct Wire {
    socket: Box<dyn Socket>,
    input: BytesMut,
    output: BytesMut,
}

impl Wire {
    pub fn new(socket: impl Socket + 'static) -> Self {
        Self { socket: Box::new(socket), input: BytesMut::new(), output: BytesMut::new() }
    }

    /// Nothing, if the client has sent more already: what came in the clear must not pass for encrypted.
    pub fn into_socket(self) -> Option<Box<dyn Socket>> {
        self.input.is_empty().then_some(self.socket)
    }

    /// One of the messages that open a connection, which have no byte for their type.
    pub async fn receive_opening(&mut self) -> Result<PgWireFrontendMessage, PgError> {
        let frame = self.frame(0).await?;
        let mut context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        // The codes of the requests for TLS and for GSS encryption.
        context.awaiting_frontend_ssl = matches!(frame[4..], [4, 210, 22, 47 | 48]);
        decode(frame, &context)
    }

    pub async fn receive(&mut self) -> Result<PgWireFrontendMessage, PgError> {
        let mut context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        (context.awaiting_frontend_ssl, context.awaiting_frontend_startup) = (false, false);
        decode(self.frame(1).await?, &context)
    }

    async fn frame(&mut self, length_at: usize) -> Result<BytesMut, PgError> {
        self.fill(length_at + 4).await?;
        let length = u32::from_be_bytes(self.input[length_at..][..4].try_into().expect("they are four")) as usize;
        if !(4..=MESSAGE_BYTES).contains(&length) {
            return Err(PgError::violation(format!("a message of {length} bytes is outside the limit of 256 KiB")));
        }
        self.fill(length_at + length).await?;
        Ok(self.input.split_to(length_at + length))
    }

    async fn fill(&mut self, bytes: usize) -> std::io::Result<()> {
        while self.input.len() < bytes {
            self.input.reserve(4096);
            if self.socket.read_buf(&mut self.input).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(())
    }

    /// Returns when the client has left. What it sends meanwhile is kept, as far as there is room.
    pub async fn closed(&mut self) -> PgError {
        match self.fill(2 * MESSAGE_BYTES).await {
            Ok(()) => std::future::pending().await,
            Err(error) => error.into(),
        }
    }

    pub fn queue(&mut self, message: PgWireBackendMessage) -> Result<(), PgError> {
        message.encode(&mut self.output).map_err(|error| PgError::fatal("54000", error))
    }

    pub fn has_much_queued(&self) -> bool {
        self.output.len() > MESSAGE_BYTES
    }

    /// Queues messages that are encoded already, or sends them if they are long.
    pub async fn queue_encoded(&mut self, messages: &[u8]) -> Result<(), PgError> {
        if messages.len() > MESSAGE_BYTES {
            return self.send_with(messages).await;
        }
        self.output.extend_from_slice(messages);
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<(), PgError> {
        self.send_with(&[]).await
    }

    async fn send_with(&mut self, more: &[u8]) -> Result<(), PgError> {
        let queued = std::mem::take(&mut self.output);
        let send = async {
            self.socket.write_all(&queued).await?;
            self.socket.write_all(more).await?;
            self.socket.flush().await
        };
        Ok(tokio::time::timeout(SEND_WITHIN, send).await.map_err(std::io::Error::from)??)
    }

    /// Says why the connection ends, if the client still listens.
    pub async fn end(mut self, error: &PgError) {
        if self.queue(error.message()).is_ok() {
            tokio::time::timeout(Duration::from_secs(1), self.flush()).await.ok();
        }
    }
}

fn decode(mut frame: BytesMut, context: &DecodeContext) -> Result<PgWireFrontendMessage, PgError> {
    let is_cut_short = !context.awaiting_frontend_startup && check_parts(frame[0], &frame[5..]).is_none();
    let decoded = if is_cut_short {
        None
    } else {
        PgWireFrontendMessage::decode(&mut frame, context).map_err(PgError::violation)?
    };
    decoded.ok_or_else(|| PgError::violation("a message is cut short"))
}

/// pgwire would panic on a message whose parts are shorter than they say.
fn check_parts(kind: u8, mut body: &[u8]) -> Option<()> {
    // Text, a byte, an integer, and lists of short integers, integers and values.
    let parts = match kind {
        b'P' => "ttI",
        b'B' => "ttSVS",
        b'D' | b'C' => "bt",
        b'E' => "ti",
        _ => "",
    };
    for part in parts.chars() {
        for _ in 0..if part.is_uppercase() { body.try_get_u16().ok()? } else { 1 } {
            let length = match part {
                't' => body.iter().position(|&byte| byte == 0)? + 1,
                'b' => 1,
                'S' => 2,
                'V' => body.try_get_i32().ok()?.max(0) as usize,
                _ => 4,
            };
            body = body.get(length..)?;
        }
    }
    Some(())
}
