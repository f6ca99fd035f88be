//! The listeners' certificate, which is taken up again when its files change.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum_server::tls_openssl::OpenSSLConfig;
use openssl::pkey::PKey;
use openssl::ssl::{SslAcceptor, SslMethod};
use openssl::x509::X509;

use crate::config::Tls;

const LOOK_EVERY: Duration = Duration::from_secs(2);

pub struct Certificate {
    files: Tls,
    contents: [Vec<u8>; 2],
    pub served: OpenSSLConfig,
}

impl Certificate {
    pub fn load(files: &Tls) -> Result<Certificate> {
        let contents = read(files)?;
        Ok(Certificate { served: OpenSSLConfig::from_acceptor(acceptor(&contents)?), files: files.clone(), contents })
    }

    /// A pair that does not load, such as one that is half renewed, leaves the last good one in use.
    pub async fn keep_renewed(mut self) {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let Some(contents) = read(&self.files).ok().filter(|contents| *contents != self.contents) else { continue };
            match acceptor(&contents) {
                Ok(acceptor) => self.served.reload_from_acceptor(acceptor),
                Err(error) => tracing::warn!("keeping the earlier certificate: {error:#}"),
            }
            self.contents = contents;
        }
    }
}

fn read(Tls { cert, key, .. }: &Tls) -> Result<[Vec<u8>; 2]> {
    let read = |path: &std::path::Path| {
        std::fs::read(path).with_context(|| format!("security.tls: cannot read {}", path.display()))
    };
    Ok([read(cert)?, read(key)?])
}

fn acceptor([chain, key]: &[Vec<u8>; 2]) -> Result<Arc<SslAcceptor>> {
    const NO_CERTIFICATE: &str = "security.tls.cert holds no PEM certificate";
    let mut chain = X509::stack_from_pem(chain).context(NO_CERTIFICATE)?.into_iter();
    // With no passphrase at all, OpenSSL would ask for one on the terminal.
    let key =
        PKey::private_key_from_pem_passphrase(key, b"").context("security.tls.key holds no unencrypted PEM key")?;
    let mut builder = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server())?;
    builder.set_certificate(chain.next().context(NO_CERTIFICATE)?.as_ref())?;
    chain.try_for_each(|intermediate| builder.add_extra_chain_cert(intermediate))?;
    let paired = builder.set_private_key(&key).and_then(|()| builder.check_private_key());
    paired.context("security.tls.key is not the key of security.tls.cert")?;
    Ok(Arc::new(builder.build()))
}
