//! The key by which clients recognise a server.

use crate::{
    NetError, private_file,
    renewal::Certificates,
    ticket::Hash,
    tls::{self, Presented},
};
use data_encoding::BASE64;
use lync_runtime::__private::clean_pasted;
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

/// Reads the text of a saved identity, for one that is kept in a store of secrets instead of a file. It may be
/// in quotes, indented, after a name, or on one line with spaces or `\n` for its line ends.
impl FromStr for Identity {
    type Err = NetError;

    fn from_str(text: &str) -> Result<Self, NetError> {
        let refuse = |problem: &str| NetError::Credentials(problem.to_owned());
        let text = clean_pasted(text).split_whitespace().collect::<Vec<_>>().join(" ");
        let (version, pem) = (text.split_once(HEADING))
            .map(|(_, rest)| rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())))
            .and_then(|(version, pem)| Some((version.parse::<u32>().ok()?, pem)))
            .ok_or_else(|| refuse("it is not a Lync identity, which starts with `lync identity`"))?;
        if version > VERSION {
            return Err(refuse(&format!(
                "the identity has format version {version}, and this program reads version {VERSION}; update the program"
            )));
        }
        let key = read_key(pem).ok_or_else(|| refuse("the identity's key is damaged or cut short"))?;
        Ok(Self(Arc::new(Kind::Generated(Arc::new(key)))))
    }
}

/// Reads PEM whose lines and dashes may be lost, which a PEM parser would refuse.
fn read_key(pem: &str) -> Option<KeyPair> {
    let (_, rest) = pem.split_once("BEGIN PRIVATE KEY")?;
    let (body, _) = rest.split_once("END PRIVATE KEY")?;
    let base64: Vec<u8> = body.bytes().filter(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte)).collect();
    KeyPair::try_from(BASE64.decode(&base64).ok()?).ok()
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").finish_non_exhaustive()
    }
}

fn file_error(path: &Path, problem: impl ToString) -> NetError {
    NetError::IdentityFile { path: path.to_owned(), problem: problem.to_string() }
}
