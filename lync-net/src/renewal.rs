//! The certificates of a generated identity.
//!
//! A browser pins a whole certificate, and only one that is valid for two weeks at most. So time is cut into periods,
//! each with a certificate of its own for the same key. A certificate follows from the key and the period alone, so a
//! ticket can name the next one, and a restarted server presents the same ones again.

use crate::{NetError, ticket::Hash, tls};
use parking_lot::Mutex;
use rcgen::{CertificateParams, Issuer, KeyPair, PublicKeyData, SignatureAlgorithm, SigningKey};
use ring::signature::{Ed25519KeyPair, KeyPair as _};
use rustls::{
    pki_types::PrivatePkcs8KeyDer,
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use std::{
    fmt,
    ops::RangeInclusive,
    sync::Arc,
    time::{Duration, SystemTime},
};

const HOUR: u64 = 60 * 60;
pub(crate) const PERIODS: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(12 * 24 * HOUR);
/// How long a certificate is valid before and after its period, for a player whose clock is wrong.
const MARGIN: u64 = 23 * HOUR;

pub(crate) struct Certificates {
    key: Arc<KeyPair>,
    issuer: Issuer<'static, Stamp>,
    /// In seconds.
    period: u64,
    /// A period's number, its certificate and the next one's.
    latest: Mutex<Option<(u64, [Arc<CertifiedKey>; 2])>>,
}

impl Certificates {
    pub(crate) fn new(key: Arc<KeyPair>, period: Duration) -> Result<Arc<Self>, NetError> {
        let seed = tls::hash(&[b"lync certificate issuer", key.serialized_der()].concat());
        let stamp = Stamp(Ed25519KeyPair::from_seed_unchecked(&seed).map_err(failed)?);
        let issuer = Issuer::new(CertificateParams::default(), stamp);
        let certificates = Self { key, issuer, period: period.as_secs(), latest: Mutex::default() };
        certificates.at(now())?;
        Ok(Arc::new(certificates))
    }

    /// The hashes of the present certificate and the next.
    pub(crate) fn hashes(&self) -> Option<[Hash; 2]> {
        Some(self.at(now()).ok()?.map(|certified| tls::hash(&certified.cert[0])))
    }

    fn at(&self, time: u64) -> Result<[Arc<CertifiedKey>; 2], NetError> {
        let (number, mut latest) = (time / self.period, self.latest.lock());
        let pair = match latest.take_if(|(cached, _)| *cached == number) {
            Some((_, pair)) => pair,
            None => [self.issue(number)?, self.issue(number + 1)?],
        };
        Ok(latest.insert((number, pair)).1.clone())
    }

    fn issue(&self, number: u64) -> Result<Arc<CertifiedKey>, NetError> {
        let date = |seconds| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(seconds);
        let mut params = CertificateParams::new([tls::PINNED_NAME.to_owned()]).map_err(failed)?;
        params.serial_number = Some((number + 1).into());
        params.not_before = date((number * self.period).saturating_sub(MARGIN));
        params.not_after = date((number + 1) * self.period + MARGIN);
        let certificate = params.signed_by(&*self.key, &self.issuer).map_err(failed)?;
        tls::certified(vec![certificate.into()], PrivatePkcs8KeyDer::from(self.key.serialize_der()).into())
            .map(Arc::new)
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let [present, _] = self.at(now()).inspect_err(|error| tracing::error!(%error, "cannot renew")).ok()?;
        Some(present)
    }
}

impl fmt::Debug for Certificates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificates").finish_non_exhaustive()
    }
}

/// Signs the certificates. No client looks at who did, and unlike the key's own ECDSA, Ed25519 signs the same way twice.
struct Stamp(Ed25519KeyPair);

impl SigningKey for Stamp {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        Ok(self.0.sign(message).as_ref().to_vec())
    }
}

impl PublicKeyData for Stamp {
    fn der_bytes(&self) -> &[u8] {
        self.0.public_key().as_ref()
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &rcgen::PKCS_ED25519
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

fn failed(cause: impl fmt::Display) -> NetError {
    NetError::Credentials(format!("cannot make a certificate: {cause}"))
}
