//! TLS for the listener, and between replicas.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::client::Resumption;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::{ClientHello, ResolvesServerCert};
use tokio_rustls::rustls::sign::CertifiedKey;
use tokio_rustls::rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, ServerConfig, SignatureScheme,
};

/// The `tls:` section: two PEM files.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsFiles {
    certificate: PathBuf,
    key: PathBuf,
}

impl TlsFiles {
    fn modified(&self) -> [Option<SystemTime>; 2] {
        [&self.certificate, &self.key].map(|path| path.metadata().and_then(|file| file.modified()).ok())
    }

    fn read(&self, provider: &CryptoProvider) -> Result<Arc<CertifiedKey>> {
        let read = |path: &PathBuf| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let (certificate, key) = (self.certificate.display(), self.key.display());
        // The parser's own errors quote the file.
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(&self.certificate)?).collect();
        let chain = chain.unwrap_or_default();
        ensure!(!chain.is_empty(), "{certificate} holds no PEM certificate");
        let private = PrivateKeyDer::from_pem_slice(&read(&self.key)?)
            .map_err(|_| anyhow!("{key} holds no PEM private key without a passphrase"))?;
        let pair = CertifiedKey::from_der(chain, private, provider);
        pair.map(Arc::new).with_context(|| format!("{certificate} and {key} are no usable pair"))
    }
}

/// The daemon's certificate. It follows its files, since a certificate expires sooner than a daemon restarts.
#[derive(Debug)]
pub(super) struct ServerCertificate {
    files: TlsFiles,
    provider: Arc<CryptoProvider>,
    loaded: Mutex<LoadedKeys>,
}

#[derive(Debug)]
struct LoadedKeys {
    modified: [Option<SystemTime>; 2],
    current: Arc<CertifiedKey>,
    /// Replicas that have not seen the new files yet still show this one.
    previous: Arc<CertifiedKey>,
}

impl ServerCertificate {
    pub(super) fn load(files: &TlsFiles) -> Result<Self> {
        #[allow(deprecated, reason = "the HTTP clients use ring, and a second provider would build a second C library")]
        let provider = Arc::new(crypto::ring::default_provider());
        let (modified, current) = (files.modified(), files.read(&provider)?);
        let loaded = Mutex::new(LoadedKeys { modified, previous: current.clone(), current });
        Ok(Self { files: files.clone(), provider, loaded })
    }

    fn algorithms(&self) -> &WebPkiSupportedAlgorithms {
        &self.provider.signature_verification_algorithms
    }

    fn loaded(&self) -> MutexGuard<'_, LoadedKeys> {
        let mut loaded = self.loaded.lock().expect("loading does not panic");
        let modified = self.files.modified();
        if std::mem::replace(&mut loaded.modified, modified) != modified {
            match self.files.read(&self.provider) {
                Ok(new) if new.cert == loaded.current.cert => {}
                Ok(new) => {
                    loaded.previous = std::mem::replace(&mut loaded.current, new);
                    tracing::info!("tls: serving the new certificate");
                }
                Err(error) => tracing::error!("tls: {error:#}; the old certificate stays in use"),
            }
        }
        loaded
    }
}

impl ResolvesServerCert for ServerCertificate {
    fn resolve(&self, _hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.loaded().current.clone())
    }
}

/// Replicas reach each other at addresses that no certificate names, so a replica is whoever holds our own key.
impl ServerCertVerifier for ServerCertificate {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let loaded = self.loaded();
        let is_ours = [&loaded.current, &loaded.previous].iter().any(|key| key.cert[0] == *shown);
        is_ours.then(ServerCertVerified::assertion).ok_or(CertificateError::UnknownIssuer.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, self.algorithms())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, self.algorithms())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms().supported_schemes()
    }
}

pub(super) fn acceptor(certificate: Arc<ServerCertificate>) -> TlsAcceptor {
    let config =
        ServerConfig::builder_with_provider(certificate.provider.clone()).with_safe_default_protocol_versions();
    Arc::new(config.expect("ring has the default versions").with_no_client_auth().with_cert_resolver(certificate))
        .into()
}

pub(super) fn trusting_only(certificate: Arc<ServerCertificate>) -> ClientConfig {
    let config =
        ClientConfig::builder_with_provider(certificate.provider.clone()).with_safe_default_protocol_versions();
    let config = config.expect("ring has the default versions").dangerous();
    let mut config = config.with_custom_certificate_verifier(certificate).with_no_client_auth();
    // A resumed session shows no certificate, so the holder of a retired key would stay trusted.
    config.resumption = Resumption::disabled();
    config
}
