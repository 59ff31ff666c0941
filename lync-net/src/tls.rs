//! TLS settings, and the check that a server holds the key in its ticket.

use crate::{NetError, driver::PROTOCOLS, renewal::Certificates, ticket::Hash};
use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use rustls::{
    CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{
        CryptoProvider,
        ring::{cipher_suite, kx_group},
    },
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
    version::TLS13,
};
use std::{
    io,
    sync::{Arc, LazyLock},
};

/// The ciphers of every connection, those through the relay of `lync-rooms` included.
pub static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    // The cheapest first: every packet pays for the cipher.
    let cipher_suites = vec![
        cipher_suite::TLS13_AES_128_GCM_SHA256,
        cipher_suite::TLS13_AES_256_GCM_SHA384,
        cipher_suite::TLS13_CHACHA20_POLY1305_SHA256,
    ];
    // These are as strong as that cipher and the identity's key. A rustls server that has P-384 insists on it, which
    // takes most of a handshake's time, and costs a client that began with another a round trip more.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1];
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but unlike the rest it builds without cmake")]
    let ring = rustls::crypto::ring::default_provider();
    Arc::new(CryptoProvider { cipher_suites, kx_groups, ..ring })
});

pub(crate) fn hash(bytes: &[u8]) -> Hash {
    ring::digest::digest(&ring::digest::SHA256, bytes).as_ref().try_into().expect("SHA-256 has 32 bytes")
}

pub(crate) fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    PROVIDER.secure_random.fill(&mut bytes).map_err(|_| io::Error::other("the system gives no randomness"))?;
    Ok(bytes)
}

pub(crate) fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, NetError> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err(unusable("the text has no `BEGIN CERTIFICATE` block")),
        found => found.map_err(unusable),
    }
}

/// The certificate that a server presents.
pub(crate) enum Presented {
    Renewed(Arc<Certificates>),
    Fixed(CertifiedKey),
}

pub(crate) fn certified(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<CertifiedKey, NetError> {
    CertifiedKey::from_der(chain, key, &PROVIDER).map_err(|cause| match cause {
        rustls::Error::InconsistentKeys(_) => unusable("the key does not belong to the chain's first certificate"),
        cause => unusable(cause),
    })
}

pub(crate) fn server(presented: Presented) -> Result<Arc<QuicServerConfig>, NetError> {
    let mut config = rustls::ServerConfig::builder_with_provider(PROVIDER.clone())
        .with_protocol_versions(&[&TLS13])
        .map_err(unusable)?
        .with_no_client_auth()
        .with_cert_resolver(match presented {
            Presented::Renewed(certificates) => certificates,
            Presented::Fixed(certified) => Arc::new(SingleCertAndKey::from(certified)),
        });
    config.alpn_protocols = PROTOCOLS.map(Vec::from).into();
    config.send_tls13_tickets = 0;
    config.try_into().map(Arc::new).map_err(unusable)
}

/// Trusts the pinned `key`; without one, the `authorities`; without those, the authorities that Mozilla trusts.
pub(crate) fn client(key: Option<&Hash>, authorities: Option<&str>) -> Result<Arc<QuicClientConfig>, NetError> {
    let builder = rustls::ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_protocol_versions(&[&TLS13])
        .map_err(unusable)?;
    let builder = match (key, authorities) {
        (Some(key), _) => builder.dangerous().with_custom_certificate_verifier(Arc::new(Pinned(*key))),
        (None, Some(pem)) => {
            let mut roots = RootCertStore::empty();
            certificates(pem.as_bytes())?.into_iter().try_for_each(|root| roots.add(root)).map_err(unusable)?;
            builder.with_root_certificates(roots)
        }
        (None, None) => builder.with_root_certificates(RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.into() }),
    };
    let mut config = builder.with_no_client_auth();
    config.alpn_protocols = vec![PROTOCOLS[0].into()];
    config.resumption = rustls::client::Resumption::disabled();
    config.try_into().map(Arc::new).map_err(unusable)
}

fn unusable(cause: impl std::fmt::Display) -> NetError {
    NetError::Credentials(format!("cannot use the certificate: {cause}"))
}

/// Accepts any certificate for one public key. The handshake's signature proves that the server holds the private
/// half, so the certificate's names and dates add nothing.
#[derive(Debug)]
struct Pinned(Hash);

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if hash(&ParsedCertificate::try_from(certificate)?.subject_public_key_info()) == self.0 {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(CertificateError::ApplicationVerificationFailure.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        _message: &[u8],
        _certificate: &CertificateDer<'_>,
        _signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls13RequiredForQuic.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        rustls::crypto::verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
