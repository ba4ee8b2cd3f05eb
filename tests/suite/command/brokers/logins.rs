//! Credentials and TLS, as NATS's own tools take them. No secret may show anywhere.

use std::process::Command;

use async_nats::ConnectOptions;

use super::super::live::Live;
use super::super::{Workdir, expect};
use super::{ROWS, RUN, Server, row, with};

const SECRET: &str = "hunter2";

/// Copies `in` to `out` with this login in the addresses and these variables, and looks for the secret everywhere.
#[track_caller]
fn copy(server: &Server, start: &str, variables: &[(&str, &str)], status: i32, phrase: &str) {
    let workdir = with(ROWS);
    let host = if variables.iter().any(|(name, _)| *name == "NATS_URL") {
        String::new()
    } else {
        format!("127.0.0.1:{}", server.port)
    };
    let options = format!("-i {start}{host}/in -o {start}{host}/out --once --checkpoint saved -vv");
    let mut command = workdir.command(&format!("{RUN} {options}"));
    command.envs(variables.iter().copied());
    let before = server.count("out");
    let mut live = Live::of(command);
    live.ends(status, &[phrase]);
    assert_eq!(server.count("out"), before + usize::from(status == 0));
    let files = ["s.json", "saved/checkpoint"].map(|name| std::fs::read(workdir.path(name)).unwrap_or_default());
    let all = live.errors() + &String::from_utf8_lossy(&files.concat());
    assert!(!all.contains(SECRET), "{all}");
}

fn serve(configuration: &str, options: impl Fn() -> ConnectOptions + 'static) -> Server {
    let server = Server::with(configuration, options);
    server.publish("in", [row(1)]);
    server
}

#[test]
#[ignore = "needs nats-server"]
fn a_password_or_a_token_comes_from_the_address_or_the_environment() {
    let users = "authorization { users = [{ user: me, password: 'hunter2@/' }, \
                 { user: guest, password: hunter2, permissions: { publish: '$JS.>' } }] }";
    let server = serve(users, || ConnectOptions::with_user_and_password("me".into(), "hunter2@/".into()));
    copy(&server, "nats://me:hunter2%40%2F@", &[("NATS_USER", "other")], 0, "1 out");
    copy(&server, "nats://", &[("NATS_USER", "me"), ("NATS_PASSWORD", "hunter2@/")], 0, "1 out");
    copy(
        &server,
        "nats://",
        &[("NATS_URL", &format!("nats://me:hunter2%40%2F@127.0.0.1:{}", server.port))],
        0,
        "1 out",
    );
    copy(&server, "nats://me:hunter2@", &[], 1, "refuses the login");
    copy(&server, "nats://guest:hunter2@", &[], 1, "Permissions Violation");
    copy(&server, "nats://", &[("NATS_CREDS", SECRET)], 1, "NATS_CREDS must name a file");

    let server = serve("authorization { token: hunter2 }", || ConnectOptions::with_token(SECRET.into()));
    copy(&server, "nats://hunter2@", &[], 0, "1 out");
    copy(&server, "nats://", &[("NATS_TOKEN", SECRET)], 0, "1 out");
    copy(&server, "nats://", &[("NATS_USER", SECRET)], 0, "1 out");
}

#[test]
fn a_misplaced_address_is_quoted_without_its_secret() {
    let workdir = with(ROWS);
    let address = "nats://me:hunter2@127.0.0.1:1/in";
    for words in ["run p.toml", "run p.toml --batch", "run p.toml --stats", "run", "init"] {
        let output = workdir.command(&format!("{words} {address}")).output().unwrap();
        assert!(!String::from_utf8_lossy(&output.stderr).contains(SECRET), "{words}");
        expect(output, 2, &["nats://***@127.0.0.1:1/in"]);
    }
}

/// A key pair that was made for this test, and opens nothing else.
const SEED: &str = "SUAEQCKYQZ6WFWDRVOOCGCU47VDZKXYIY3EWAS7TMRTSI24P2VEEVI64SU";
const PUBLIC_KEY: &str = "UCCWOAPPFVKO5YL7K5FVNTHVR5COF45X6K7VA4V6E7NRUODC6SYLEVHL";

#[test]
#[ignore = "needs nats-server"]
fn a_key_comes_from_the_file_that_a_variable_names() {
    let users = format!("authorization {{ users = [{{ nkey: {PUBLIC_KEY} }}] }}");
    let server = serve(&users, || ConnectOptions::with_nkey(SEED.into()));
    let files = Workdir::new();
    let saved = |text: String| files.write("key", text).path("key").display().to_string();
    copy(&server, "nats://", &[("NATS_NKEY", &saved(format!("\u{feff}{SEED}\r\n")))], 0, "1 out");
    copy(&server, "nats://", &[("NATS_NKEY", &saved(format!("SU{SECRET}")))], 1, "refuses the login");
    copy(&server, "nats://", &[("NATS_CREDS", &saved(SECRET.into()))], 1, "JWT and seed");
}

#[test]
#[ignore = "needs nats-server and openssl"]
fn tls_checks_the_broker_and_shows_a_certificate() {
    let files = Workdir::new();
    let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    for (name, more) in [("ca", ""), ("own", signed)] {
        let arguments = format!("{common} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}");
        let made = Command::new("openssl").args(arguments.split_whitespace()).current_dir(files.path(".")).output();
        expect(made.unwrap(), 0, &[]);
    }
    let [ca, certificate, key] = ["ca.pem", "own.pem", "own.key"].map(|name| files.path(name).display().to_string());
    let tls =
        format!("tls {{ cert_file: '{certificate}', key_file: '{key}', ca_file: '{ca}', verify: true, timeout: 60 }}");
    let paths = ["ca.pem", "own.pem", "own.key"].map(|name| files.path(name));
    let server = serve(&tls, move || {
        let [ca, certificate, key] = paths.clone();
        ConnectOptions::new().add_root_certificates(ca).add_client_certificate(certificate, key)
    });
    let variables = [("NATS_CA", &*ca), ("NATS_CERT", &certificate), ("NATS_KEY", &key)];
    copy(&server, "tls://", &variables, 0, "1 out");
    copy(&server, "nats://", &variables, 0, "1 out");
    copy(&server, "tls://", &variables[1..], 1, "NATS_CA");
    copy(&server, "tls://", &variables[..1], 1, "NATS_CERT");
    copy(&server, "tls://", &variables[..2], 1, "set both");
    copy(&serve("", ConnectOptions::new), "tls://", &variables, 1, "TLS");
}
