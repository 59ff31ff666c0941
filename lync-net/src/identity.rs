//! The key by which clients recognise a server.

use crate::{
    NetError, private_file,
    renewal::Certificates,
    ticket::Hash,
    tls::{self, Presented},
};
use rcgen::{KeyPair, PublicKeyData};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, pem::PemObject};
use std::{fmt, path::Path, str::FromStr, sync::Arc, time::Duration};

const HEADING: &str = "lync identity, format ";
const VERSION: u32 = 1;

/// A server's private key, and the certificate that presents it.
///
/// A ticket pins a generated identity's public key, so keeping the identity keeps tickets valid across restarts.
#[derive(Clone)]
pub struct Identity(Arc<Kind>);

enum Kind {
    Generated(Arc<KeyPair>),
    Issued { chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static> },
}

impl Identity {
    /// A new identity. Its key is ECDSA P-256, the one kind that every browser must accept.
    pub fn generate() -> Result<Self, NetError> {
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
            .map_err(|cause| NetError::Credentials(format!("cannot make a key: {cause}")))?;
        Ok(Self(Arc::new(Kind::Generated(Arc::new(key)))))
    }

    /// An identity that a certificate authority vouches for, from the PEM text of its chain and of its key. Its ticket
    /// pins nothing, so it outlives renewals, and needs the certificate's host name in
    /// [`ListenOptions::advertise`](crate::ListenOptions::advertise).
    pub fn from_certificate(chain: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Result<Self, NetError> {
        let chain = tls::certificates(chain.as_ref())?;
        let key = PrivateKeyDer::from_pem_slice(key.as_ref()).map_err(|cause| {
            NetError::Credentials(format!("the key is not an unencrypted PEM private key: {cause}"))
        })?;
        tls::certified(chain.clone(), key.clone_key())?;
        Ok(Self(Arc::new(Kind::Issued { chain, key })))
    }

    /// Loads the identity at `path`, or generates one and saves it there if there is no such file.
    pub fn load_or_create(path: impl AsRef<Path>) -> Result<Self, NetError> {
        let path = path.as_ref();
        if !path.exists() {
            // Of two processes that get here together, one wins and both load its file.
            if let Err(error) = Self::generate()?.save(path)
                && !path.exists()
            {
                return Err(error);
            }
        }
        Self::load(path)
    }

    /// Loads a saved identity. On Unix, a file that other users can read is refused.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, NetError> {
        let path = path.as_ref();
        let text = private_file::read(path).map_err(|cause| file_error(path, cause))?;
        text.parse().map_err(|cause| file_error(path, cause))
    }

    /// Saves a generated identity in a new file that only its owner can read. The file appears whole or not at all,
    /// and one that exists is never replaced, since that would void its tickets.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), NetError> {
        let path = path.as_ref();
        let Kind::Generated(key) = &*self.0 else {
            return Err(file_error(path, "only a generated identity is saved; keep a certificate in its PEM files"));
        };
        private_file::create(path, &format!("{HEADING}{VERSION}\n{}", key.serialize_pem()))
            .map_err(|cause| file_error(path, cause))
    }

    /// What a ticket pins.
    pub(crate) fn key_hash(&self) -> Option<Hash> {
        match &*self.0 {
            Kind::Generated(key) => Some(tls::hash(&key.subject_public_key_info())),
            Kind::Issued { .. } => None,
        }
    }

    pub(crate) fn private_key(&self) -> PrivateKeyDer<'static> {
        match &*self.0 {
            Kind::Generated(key) => PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            Kind::Issued { key, .. } => key.clone_key(),
        }
    }

    /// What to present in a handshake. A generated identity has a new certificate in each `period`.
    pub(crate) fn presented(&self, period: Duration) -> Result<Presented, NetError> {
        match &*self.0 {
            Kind::Generated(key) => Certificates::new(key.clone(), period).map(Presented::Renewed),
            Kind::Issued { chain, key } => tls::certified(chain.clone(), key.clone_key()).map(Presented::Fixed),
        }
    }
}

/// Reads the text of a saved identity, for one that is kept in a store of secrets instead of a file.
impl FromStr for Identity {
    type Err = NetError;

    fn from_str(text: &str) -> Result<Self, NetError> {
        let refuse = |problem: &str| NetError::Credentials(problem.to_owned());
        let (version, pem) = (text.trim_start_matches('\u{feff}').trim_start().strip_prefix(HEADING))
            .and_then(|rest| rest.split_once(char::is_whitespace))
            .and_then(|(version, pem)| Some((version.parse::<u32>().ok()?, pem)))
            .ok_or_else(|| refuse("it is not a Lync identity, which starts with `lync identity`"))?;
        if version > VERSION {
            return Err(refuse(&format!(
                "the identity has format version {version}, and this program reads version {VERSION}; update the program"
            )));
        }
        let key = KeyPair::from_pem(pem).map_err(|_| refuse("the identity's key is damaged or cut short"))?;
        Ok(Self(Arc::new(Kind::Generated(Arc::new(key)))))
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").finish_non_exhaustive()
    }
}

fn file_error(path: &Path, problem: impl ToString) -> NetError {
    NetError::IdentityFile { path: path.to_owned(), problem: problem.to_string() }
}
