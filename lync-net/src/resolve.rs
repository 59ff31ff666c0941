//! From names and interfaces to socket addresses.

use crate::{Address, address::Host};
use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
};

impl Address {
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
}
