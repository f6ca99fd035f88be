//! Checksums, told apart by their length.

use std::io::{self, BufReader, Read};

use openssl::hash::{Hasher, MessageDigest};

#[derive(Clone, Debug, PartialEq)]
pub struct Checksum(Vec<u8>);

impl Checksum {
    /// Hex digits, perhaps after the algorithm's name as in `sha256:9f86…`.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.rsplit([':', '=']).next()?.replace([' ', '-'], "");
        let sum = Checksum(hex::decode(digits.trim_start_matches("0x")).ok()?);
        matches!(sum.0.len(), 4 | 16 | 20 | 28 | 32 | 48 | 64).then_some(sum)
    }

    pub fn algorithm(&self) -> &'static str {
        match self.0.len() {
            4 => "CRC-32",
            16 => "MD5",
            20 => "SHA-1",
            28 => "SHA-224",
            32 => "SHA-256",
            48 => "SHA-384",
            _ => "SHA-512",
        }
    }

    /// The checksum of `content` by the same algorithm.
    pub fn of(&self, content: impl Read) -> io::Result<Checksum> {
        let mut content = BufReader::with_capacity(256 * 1024, content);
        let Some(digest) = MessageDigest::from_name(self.algorithm()) else {
            let mut crc = flate2::CrcWriter::new(io::sink());
            io::copy(&mut content, &mut crc)?;
            return Ok(Checksum(crc.crc().sum().to_be_bytes().to_vec()));
        };
        let mut hasher = Hasher::new(digest)?;
        io::copy(&mut content, &mut hasher)?;
        Ok(Checksum(hasher.finish()?.to_vec()))
    }
}

impl std::fmt::Display for Checksum {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&hex::encode(&self.0))
    }
}
