//! Where the controller is. Only loopback and Unix sockets may go without TLS.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio_tungstenite::tungstenite::http::Uri;

use super::{Pin, tls};

const ROUTE: &str = "/api/v1/agent";

pub trait Transport: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Transport for T {}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Unix(PathBuf),
    Tcp { host: String, port: u16, tls: bool },
}

impl FromStr for Endpoint {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(path) = text.strip_prefix("unix:") {
            return Ok(Self::Unix(path.into()));
        }
        let uri: Uri = text.trim().parse()?;
        let tls = match uri.scheme_str() {
            Some("https") => true,
            Some("http") => false,
            _ => bail!("write it as https://HOST:PORT"),
        };
        let host = uri.host().context("the host is missing")?.to_owned();
        let address = unbracketed(&host).parse::<IpAddr>();
        let loopback = host == "localhost" || address.is_ok_and(|address| address.is_loopback());
        ensure!(tls || loopback, "http:// is for loopback only; use https://");
        Ok(Self::Tcp { host, port: uri.port_u16().unwrap_or(if tls { 443 } else { 80 }), tls })
    }
}

impl Endpoint {
    pub fn uses_tls(&self) -> bool {
        matches!(self, Self::Tcp { tls: true, .. })
    }

    pub(super) fn url(&self) -> String {
        match self {
            Self::Unix(_) => format!("ws://localhost{ROUTE}"),
            Self::Tcp { host, port, .. } => format!("ws://{host}:{port}{ROUTE}"),
        }
    }

    /// Also gives this end's address.
    pub(super) async fn dial(
        &self,
        pin: Option<Pin>,
    ) -> Result<(Box<dyn Transport>, Option<IpAddr>)> {
        match self {
            Self::Unix(path) => Ok((Box::new(UnixStream::connect(path).await?), None)),
            Self::Tcp { host, port, tls } => {
                let stream = TcpStream::connect((unbracketed(host), *port)).await?;
                stream.set_nodelay(true)?;
                let local = Some(stream.local_addr()?.ip());
                if !tls {
                    return Ok((Box::new(stream), local));
                }
                let pin = pin.context("the controller's key is unknown")?;
                Ok((Box::new(tls::connect(stream, unbracketed(host), pin).await?), local))
            }
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unix(path) => write!(formatter, "{}", path.display()),
            Self::Tcp { host, port, .. } => write!(formatter, "{host}:{port}"),
        }
    }
}

fn unbracketed(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_goes_without_tls() {
        for text in ["http://127.0.0.1:1", "http://[::1]:1", "http://localhost", "unix:a.sock"] {
            assert!(!text.parse::<Endpoint>().unwrap().uses_tls(), "{text}");
        }
        for text in ["http://192.0.2.1:1", "http://localhost.example", "ftp://x", "lab:8470"] {
            assert!(text.parse::<Endpoint>().is_err(), "{text}");
        }
        assert!("https://lab.example:8470".parse::<Endpoint>().unwrap().uses_tls());
    }
}
