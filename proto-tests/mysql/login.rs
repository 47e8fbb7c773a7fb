use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::*;

pub const ONLY_TLS: &str = "ALTER USER shop@'127.0.0.1' REQUIRE SSL";

fn one() -> String {
    mapping("one", "SELECT 1")
}

#[test]
fn a_refused_login_stops_the_start_and_shows_no_password() {
    let schema = schema("");
    let url = schema.url().replace('@', "hunter2@");
    let refusal = Loading::refusal(&url, &one());
    assert!(refusal.starts_with("mysql.url: ") && refusal.contains("Access denied"));
    assert!(!refusal.contains("hunter2"), "{refusal}");
}

#[test]
fn any_password_works_with_and_without_tls() {
    let schema = schema("");
    let (user, address) = (schema.name(), database().address());
    let change = format!("ALTER USER {user}@'127.0.0.1' IDENTIFIED BY 'p@/#%41?:+ w'");
    schema.run(&change).unwrap();
    for mode in ["disabled", "PREFERRED"] {
        let url = format!("mysql://{user}:p%40%2F%23%2541%3F:+%20w@{address}?ssl-mode={mode}");
        assert_eq!(Loading::try_on(&url, &one()).unwrap().get("one"), "1");
    }
}

/// A server whose user must use TLS, and the URL options for its authority, certificate and key.
pub fn tls_server() -> (Database, Schema, [String; 3], Folder) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    (authority.distinguished_name).push(DnType::CommonName, "Test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let names = CertificateParams::new(["127.0.0.1".into()]).unwrap();
    let certificate = names.signed_by(&key, &authority).unwrap();
    let folder = Folder::new().unwrap();
    let [ca, cert, key] = [
        ("ca", authority.pem()),
        ("cert", certificate.pem()),
        ("key", key.serialize_pem()),
    ]
    .map(|(name, pem)| format!("ssl-{name}={}", folder.write(name, pem).unwrap().display()));
    let arguments = [&ca, &cert, &key].map(|option| format!("--{option}"));
    let database = Database::start(&arguments.each_ref().map(String::as_str)).unwrap();
    let schema = database.create_schema("shop").unwrap();
    schema.run(ONLY_TLS).unwrap();
    (database, schema, [ca, cert, key], folder)
}

#[test]
fn a_url_that_asks_for_tls_gets_a_verified_server() {
    let (_database, schema, [ca, cert, key], _folder) = tls_server();
    let right = schema.url();
    let misnamed = right.replace("127.0.0.1", "localhost");
    let works = |url: String| assert_eq!(Loading::try_on(&url, &one()).unwrap().get("one"), "1");
    works(right.clone());
    works(format!("{right}?{ca}"));
    works(format!("{misnamed}?ssl-mode=VERIFY_CA&{ca}"));
    for (url, expected) in [
        (
            format!("{right}?ssl-mode=required"),
            "invalid peer certificate",
        ),
        (format!("{misnamed}?{ca}"), "not valid for name"),
        (format!("{right}?ssl-mode=disabled"), "Access denied"),
        (format!("{right}?{ca}-missing"), "cannot read"),
    ] {
        let refusal = Loading::refusal(&url, &one());
        assert!(refusal.contains(expected), "{refusal}");
    }
    schema.run(&ONLY_TLS.replace("SSL", "X509")).unwrap();
    works(format!("{right}?{ca}&{cert}&{key}"));
}
