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

/// The name in a certificate. Nothing checks it.
const NAME: &str = "lync.invalid";

pub(crate) struct Certificates {
    key: Arc<KeyPair>,
    issuer: Issuer<'static, IssuerKey>,
    /// In seconds.
    period: u64,
    /// A period's number, its certificate and the next one's.
    latest: Mutex<Option<(u64, [Arc<CertifiedKey>; 2])>>,
}

impl Certificates {
    pub(crate) fn new(key: Arc<KeyPair>, period: Duration) -> Result<Arc<Self>, NetError> {
        let seed = tls::hash(&[b"lync certificate issuer", key.serialized_der()].concat());
        let stamp = IssuerKey(Ed25519KeyPair::from_seed_unchecked(&seed).map_err(failed)?);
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
        let mut params = CertificateParams::new([NAME.to_owned()]).map_err(failed)?;
        let (start, end) = ((number * self.period).saturating_sub(MARGIN), (number + 1) * self.period + MARGIN);
        (params.not_before, params.not_after) = (date(start), date(end));
        // Firefox refuses a certificate whose issuer and serial it has seen on another, so the serial must differ from
        // server to server. But the saved tickets of a P-384 key name certificates whose serials count the periods.
        let hash =
            tls::hash(&[&self.key.subject_public_key_info(), &start.to_be_bytes()[..], &end.to_be_bytes()].concat());
        let counts = self.key.algorithm() == &rcgen::PKCS_ECDSA_P384_SHA384;
        params.serial_number = Some(if counts { number + 1 } else { u64::from_be_bytes(hash.as_chunks().0[0]) }.into());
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

/// Signs the certificates. No client looks at who did, and unlike the key's own ECDSA, Ed25519 signs the same way
/// twice.
struct IssuerKey(Ed25519KeyPair);

impl SigningKey for IssuerKey {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        Ok(self.0.sign(message).as_ref().to_vec())
    }
}

impl PublicKeyData for IssuerKey {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Identity, tls::Presented};
    use data_encoding::HEXLOWER;

    /// No server uses these keys.
    const P256: &str = "lync identity, format 1
-----BEGIN PRIVATE KEY-----
MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQg/LqJGhef7SZpj+gF
i28ivl+Qhzmy/PYDggR38meOXY+hRANCAAR+HjYeEwA+xe/U+B7+YwncTd55JGj2
IL0YleQ33FWemvjSpYL3ybVx9HnCsRIrRtgOrGO1YhvPSp9qrNrfzWZy
-----END PRIVATE KEY-----
";
    const P384: &str = "lync identity, format 1
-----BEGIN PRIVATE KEY-----
MIG2AgEAMBAGByqGSM49AgEGBSuBBAAiBIGeMIGbAgEBBDBhA97AUtHeg06+FZ4T
lxqW/UQeLP+x6k5tbFZ/4rEa5Ksqz+cqs5OtOnlnP2R6DVGhZANiAAQpQxiGDjS/
dExIR8xsIQquRshaCa3iB/cOo4hKKvpt8dFEcdhyvu+yuOygFK4TnZrGXvIRsQED
o4H1RfbZ4hOtm25sjB0B26c+ljCm4MmnKjKPmypNn26vaYy3CGnXpQo=
-----END PRIVATE KEY-----
";

    fn certificate(identity: &Identity, period: u64, time: u64) -> Vec<u8> {
        let Ok(Presented::Renewed(certificates)) = identity.presented(Duration::from_secs(period)) else { panic!() };
        certificates.at(time).unwrap()[0].cert[0].to_vec()
    }

    #[test]
    fn a_saved_identity_has_the_key_and_the_certificates_that_its_tickets_name() {
        for text in [P384, &P384.replace('\n', " ")] {
            let identity: Identity = text.parse().unwrap();
            assert!(HEXLOWER.encode(&identity.key_hash().unwrap()).starts_with("8a01ebb8c7c6521135b4d7c1"));
            for (period, time, hash) in [
                (288 * HOUR, 1_800_000_000, "3b37fcec58cec3e73024b8e6"),
                (288 * HOUR, 1_835_481_600, "66e6a151e6b0c3c820479b22"),
                (288 * HOUR, 2_524_608_000, "7ba50ac5dd7d05be9e5dcdb7"),
                (1, 1_800_000_000, "6d7dfdfecd2c87e148644177"),
                (1, 2_200_000_000, "635c160ca6197bb9e29537af"),
                (HOUR, 0, "9c786f3c8f99b38e2c3b4bb5"),
                (24 * HOUR, 4_107_542_400, "fb522196b98aecae04696289"),
            ] {
                let found = HEXLOWER.encode(&tls::hash(&certificate(&identity, period, time)));
                assert!(found.starts_with(hash), "every {period} s, at {time}: {found}");
            }
        }
        let found = tls::hash(&certificate(&P256.parse().unwrap(), 288 * HOUR, 1_800_000_000));
        assert_eq!(HEXLOWER.encode(&found[..12]), "aa2fad1ae3517a16f19f046d");
    }

    #[test]
    fn a_new_identity_meets_the_rules_that_browsers_have_for_a_pinned_certificate() {
        const CURVE: &[u8] = &[0x06, 0x08, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07];
        let is_p256 = |identity| certificate(&identity, HOUR, now()).windows(CURVE.len()).any(|bytes| bytes == CURVE);
        assert!(is_p256(Identity::generate().unwrap()) && !is_p256(P384.parse().unwrap()));
        assert!(PERIODS.end().as_secs() + 2 * MARGIN < 14 * 24 * HOUR);
    }
}
