//! Where a server can be reached.

use crate::NetError;
use rustls::pki_types::DnsName;
use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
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

    /// The answer, where it needs no look-up. RFC 6761 reserves `localhost` and `invalid`, and asks that neither be
    /// sent to a name server.
    pub(crate) fn resolve_locally(&self) -> Option<Vec<SocketAddr>> {
        let ips = match &self.host {
            Host::Ip(ip) => vec![*ip],
            Host::Name(name) => match name.trim_end_matches('.').rsplit('.').next() {
                Some("localhost") => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
                Some("invalid") => Vec::new(),
                _ => return None,
            },
        };
        Some(ips.into_iter().map(|ip| SocketAddr::new(ip, self.port)).collect())
    }

    /// At least one socket address, or a sentence that says why there is none.
    pub(crate) async fn resolve(&self) -> Result<Vec<SocketAddr>, String> {
        let found = match self.resolve_locally() {
            Some(found) => Ok(found),
            None => {
                let query = (self.host(), self.port);
                let lookup = tokio::task::spawn_blocking(move || query.to_socket_addrs().map(Vec::from_iter));
                lookup.await.unwrap_or_else(|stopped| Err(io::Error::other(stopped)))
            }
        };
        match found {
            Ok(found) if !found.is_empty() => Ok(found),
            Ok(_) => Err(format!("the name {} does not resolve", self.host())),
            Err(cause) => Err(format!("the name {} does not resolve: {cause}", self.host())),
        }
    }

    /// The addresses at which a socket bound to `local` can be reached, the most widely useful first. It asks the
    /// system for its interfaces and sends nothing.
    pub(crate) fn of_socket(local: SocketAddr, limit: usize) -> io::Result<Vec<Self>> {
        if !local.ip().is_unspecified() {
            return Ok(vec![local.into()]);
        }
        let mut ips: Vec<IpAddr> = if_addrs::get_if_addrs()?
            .iter()
            .filter(|interface| interface.is_oper_up())
            .map(if_addrs::Interface::ip)
            .filter(|ip| match ip {
                IpAddr::V4(ip) => !ip.is_loopback(),
                IpAddr::V6(ip) => local.is_ipv6() && !ip.is_loopback() && !ip.is_unicast_link_local(),
            })
            .collect();
        ips.sort_by_key(|ip| match ip {
            IpAddr::V4(ip) => (ip.is_link_local(), ip.is_private()),
            IpAddr::V6(ip) => (false, ip.is_unique_local()),
        });
        ips.truncate(limit - 1);
        ips.push(Ipv4Addr::LOCALHOST.into());
        Ok(ips.into_iter().map(|ip| SocketAddr::new(ip, local.port()).into()).collect())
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
