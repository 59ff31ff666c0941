//! Where a server can be reached.

use crate::NetError;
use rustls_pki_types::DnsName;
use std::{
    fmt,
    net::{IpAddr, SocketAddr},
    str::FromStr,
};

/// An IP address or a host name, with a port: `203.0.113.7:4433`, `[::1]:4433` or `play.example.com:4433`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub(crate) host: Host,
    pub(crate) port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Host {
    Ip(IpAddr),
    /// Always a valid DNS name in lower case, so it is safe to print.
    Name(String),
}

impl Host {
    pub(crate) fn named(name: &str) -> Option<Self> {
        DnsName::try_from(name).ok().map(|_| Self::Name(name.to_ascii_lowercase()))
    }
}

impl Address {
    /// The IP address, unless the host is a name.
    pub fn ip(&self) -> Option<IpAddr> {
        match self.host {
            Host::Ip(ip) => Some(ip),
            Host::Name(_) => None,
        }
    }

    /// The host name, or the IP address as text.
    pub fn host(&self) -> String {
        match &self.host {
            Host::Ip(ip) => ip.to_string(),
            Host::Name(name) => name.clone(),
        }
    }

    /// The UDP port.
    pub fn port(&self) -> u16 {
        self.port
    }

    pub(crate) fn error(text: &str, problem: &'static str) -> NetError {
        NetError::Address { text: text.chars().take(80).collect(), problem }
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        Self { host: Host::Ip(address.ip()), port: address.port() }
    }
}

impl FromStr for Address {
    type Err = NetError;

    fn from_str(text: &str) -> Result<Self, NetError> {
        let text = text.trim();
        if let Ok(address) = text.parse::<SocketAddr>() {
            return Ok(address.into());
        }
        let refuse = |problem| Self::error(text, problem);
        let (host, port) = text.rsplit_once(':').ok_or_else(|| refuse("write it as `host:port`"))?;
        if host.contains(':') {
            return Err(refuse("write it as `host:port`, with an IPv6 address in brackets as in `[::1]:4433`"));
        }
        Ok(Self {
            port: port.parse().map_err(|_| refuse("the port must be a number from 0 to 65535"))?,
            host: Host::named(host).ok_or_else(|| refuse("the host is neither an IP address nor a valid name"))?,
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Ip(ip) => SocketAddr::new(*ip, self.port).fmt(f),
            Host::Name(name) => write!(f, "{name}:{}", self.port),
        }
    }
}
