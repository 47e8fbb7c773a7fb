//! The database's URL.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::Context;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use url::Url;

/// `mysql://user[:password]@host[:port][/database][?option=value&…]`
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct MysqlUrl {
    /// Everything but the files.
    options: Box<MySqlConnectOptions>,
    /// `options` does not give it back.
    password: Option<String>,
    files: Vec<(File, PathBuf)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum File {
    Ca,
    Certificate,
    Key,
    Socket,
}

impl MysqlUrl {
    /// Makes the relative paths among the options start from `folder`.
    pub fn resolve_paths(&mut self, folder: &Path) {
        for (_, path) in &mut self.files {
            *path = folder.join(&path);
        }
    }

    pub(crate) fn password(&self) -> Option<&str> {
        self.password.as_deref()
    }

    pub(crate) fn file(&self, wanted: File) -> Option<PathBuf> {
        let found = self.files.iter().rfind(|(file, _)| *file == wanted);
        found.map(|(_, path)| path.clone())
    }

    pub(crate) fn options(&self) -> MySqlConnectOptions {
        let options = (*self.options).clone();
        (self.files.iter()).fold(options, |options, (file, path)| match file {
            File::Ca => options.ssl_ca(path),
            File::Certificate => options.ssl_client_cert(path),
            File::Key => options.ssl_client_key(path),
            File::Socket => options.socket(path),
        })
    }

    /// Whether the certificates and keys that a connection needs can be read.
    pub fn check_files(&self) -> anyhow::Result<()> {
        for (_, path) in self.files.iter().filter(|(file, _)| *file != File::Socket) {
            std::fs::File::open(path)
                .with_context(|| format!("cannot read {}, named in mysql.url", path.display()))?;
        }
        Ok(())
    }
}

impl fmt::Debug for MysqlUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.options.get_host(), self.options.get_port())
    }
}

impl TryFrom<String> for MysqlUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl FromStr for MysqlUrl {
    /// Never repeats any of the URL, since a password may have landed in any part of it.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text.trim()).map_err(|cause| invalid(&cause.to_string()))?;
        if !matches!(url.scheme(), "mysql" | "mariadb") {
            return Err(invalid("its scheme is not mysql or mariadb"));
        }
        let host = url.host_str().ok_or_else(|| invalid("it has no host"))?;
        let database = url.path().trim_matches('/');
        if url.fragment().is_some() || database.contains(['/', '@']) {
            return Err(invalid("it has more than a database after the host"));
        }
        if url.username().is_empty() {
            return Err(invalid("it names no user"));
        }
        let mut options = MySqlConnectOptions::new()
            .host(host.trim_matches(['[', ']']))
            .port(url.port().unwrap_or(3306))
            .username(&decode(url.username())?);
        let password = url.password().map(decode).transpose()?;
        if let Some(password) = &password {
            options = options.password(password);
        }
        if !database.is_empty() {
            options = options.database(&decode(database)?);
        }

        let (mut mode, mut files) = (None, Vec::new());
        for (name, value) in url.query_pairs() {
            match &*name.to_lowercase().replace(['-', '_'], "") {
                "sslmode" => mode = Some(value.to_lowercase().replace('-', "_")),
                "sslca" => files.push((File::Ca, PathBuf::from(&*value))),
                "sslcert" => files.push((File::Certificate, PathBuf::from(&*value))),
                "sslkey" => files.push((File::Key, PathBuf::from(&*value))),
                "socket" => files.push((File::Socket, PathBuf::from(&*value))),
                // Connections always use it, and URLs copied from applications often say so.
                "charset" if value.eq_ignore_ascii_case("utf8mb4") => {}
                _ => return Err(UNKNOWN_OPTION.into()),
            }
        }
        let has = |wanted| files.iter().any(|(file, _)| *file == wanted);
        if has(File::Certificate) != has(File::Key) {
            return Err("the URL needs both ssl-cert and ssl-key, or neither".into());
        }
        let mode = ssl_mode(mode.as_deref(), has(File::Ca) || has(File::Key))?;
        let options = Box::new(options.ssl_mode(mode));
        Ok(Self {
            options,
            password,
            files,
        })
    }
}

const UNKNOWN_OPTION: &str = "the URL has an unknown option after ?; the options are ssl-mode, \
    ssl-ca, ssl-cert, ssl-key and socket";

/// A URL that asks for TLS gets a verified server, even by `required`, which MySQL's own client
/// takes to mean encryption alone.
fn ssl_mode(name: Option<&str>, has_certificates: bool) -> Result<MySqlSslMode, &'static str> {
    match (name, has_certificates) {
        (Some("required" | "verify_identity"), _) | (None, true) => {
            Ok(MySqlSslMode::VerifyIdentity)
        }
        (Some("verify_ca"), _) => Ok(MySqlSslMode::VerifyCa),
        (Some("preferred") | None, false) => Ok(MySqlSslMode::Preferred),
        (Some("disabled"), false) => Ok(MySqlSslMode::Disabled),
        (Some("preferred" | "disabled"), true) => {
            Err("this ssl-mode verifies no certificate; remove it, or the certificates")
        }
        _ => Err("ssl-mode is one of disabled, preferred, required, verify_ca, verify_identity"),
    }
}

fn decode(part: &str) -> Result<String, String> {
    let text = percent_decode_str(part).decode_utf8();
    Ok(text
        .map_err(|_| invalid("a part of it is not UTF-8"))?
        .into())
}

fn invalid(cause: &str) -> String {
    format!(
        "not a MySQL URL: {cause}; write it like mysql://user:password@127.0.0.1:3306/shop, \
         and percent-encode any of / ? # % in a password"
    )
}
