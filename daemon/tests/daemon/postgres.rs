//! SQL over the PostgreSQL protocol, with real clients, and with a bare socket for what they would never send.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use crate::access::{certificate, guarded, secret, tls};
use crate::sql::{fed, writes};
use crate::support::feed::{MINUTE, ago, latencies, rfc3339};
use crate::support::{Daemon, Process, answer, eventually, finish, python, sigtag, stdout};

const RUNAWAY: &str = "SELECT sum(sin(a * b)) FROM generate_series(1, 1000000) a, generate_series(1, 1000000) b";

/// psql, deaf to the developer's own variables and files, printing bare rows.
pub fn psql(address: &str, user: &str, commands: &[&str]) -> Command {
    let mut psql = Command::new("psql");
    psql.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", "/nonexistent");
    psql.args(["-XwAt", "-v", "ON_ERROR_STOP=1", &format!("postgresql://{user}@{address}/sigtag")]);
    psql.args(commands.iter().flat_map(|command| ["-c", command]));
    psql
}

#[track_caller]
fn assert_fails(command: &mut Command, cause: &str) {
    let finished = finish(command);
    assert!(finished.code != Some(0) && finished.stderr.contains(cause), "{command:?}: {}", finished.stderr);
}

struct Socket(TcpStream);

impl Socket {
    fn start(address: &str) -> Self {
        let mut socket = Self(TcpStream::connect(address).unwrap());
        socket.send("", b"\0\x03\0\0user\0team\0\0");
        socket
    }

    fn send(&mut self, kind: &str, body: &[u8]) {
        self.0.write_all(&[kind.as_bytes(), &(body.len() as u32 + 4).to_be_bytes(), body].concat()).unwrap();
    }

    /// The messages up to the next of kind `last`, or until the server closes the connection.
    fn until(&mut self, last: u8) -> Vec<(u8, Vec<u8>)> {
        let (mut messages, mut head) = (Vec::new(), [0; 5]);
        while head[0] != last && self.0.read_exact(&mut head).is_ok() {
            let mut body = vec![0; u32::from_be_bytes(head[1..].try_into().unwrap()) as usize - 4];
            self.0.read_exact(&mut body).unwrap();
            messages.push((head[0], body));
        }
        messages
    }

    /// The kinds of the messages until it is ready again, then their text.
    fn exchange(&mut self) -> String {
        let (kinds, bodies): (Vec<_>, Vec<_>) = self.until(b'Z').into_iter().unzip();
        format!("{} {}", String::from_utf8_lossy(&kinds), String::from_utf8_lossy(&bodies.concat()))
    }
}

#[test]
fn psql_lists_and_describes_the_tables_and_drivers_bind_parameters() {
    let (daemon, start) = fed("");
    let address = daemon.sql_address();
    let ask = |command| stdout(&mut psql(&address, "anyone", &[command]));
    for (command, expected) in [
        (r"\dt", "public|baselines|table|sigtag\n"),
        (r"\d", "public|top_sql|table|sigtag\n"),
        (r"\dt+ tags", "An episode of a tag"),
        (r"\d signals", "time|timestamp with time zone|"),
        (r"\d+ baselines", "The upper edge of the normal band"),
        (r"\l", "sigtag|sigtag|"),
        (r"\du", ""),
        ("SHOW server_version", "15.0\n"),
        ("-- ping", ""),
    ] {
        assert!(ask(command).contains(expected), "{command}: {}", ask(command));
    }
    // The library would put a null in place of this subquery.
    assert_eq!(ask("SELECT (SELECT count(*) FROM sources s WHERE s.cluster = t.cluster) FROM tags t LIMIT 1"), "5\n");
    let mut clients = python("daemon/tests/daemon/support/postgres_clients.py");
    assert_eq!(stdout(clients.args([address, rfc3339(start + 25 * MINUTE)])), "");
}

#[test]
fn no_client_writes_touches_a_file_or_changes_anothers_settings() {
    let daemon = Daemon::start(&[]);
    let mut socket = Socket::start(&daemon.sql_address());
    socket.exchange();
    for sql in writes(&daemon).into_iter().chain(["DECLARE c CURSOR FOR SELECT 1".into()]) {
        socket.send("Q", format!("{sql}\0").as_bytes());
        let simple = socket.exchange();
        for (kind, body) in
            [("P", format!("\0{sql}\0\0\0")), ("B", "\0".repeat(8)), ("E", "\0".repeat(5)), ("S", String::new())]
        {
            socket.send(kind, body.as_bytes());
        }
        let extended = socket.exchange();
        assert!(simple.starts_with("EZ") && simple.contains("read-only"), "{sql}: {simple}");
        assert!(extended.starts_with("12EZ") && extended.contains("read-only"), "{sql}: {extended}");
    }
    assert!(!daemon.folder.path().join("target.csv").exists());

    socket.send("Q", format!("SET statement_timeout = '50ms'; {RUNAWAY}\0").as_bytes());
    assert!(socket.exchange().contains("statement timeout"));
    assert_eq!(stdout(&mut psql(&daemon.sql_address(), "other", &["SHOW statement_timeout"])), "0\n");
    assert_fails(&mut psql(&daemon.sql_address(), "other", &["SET TIME ZONE 'Asia/Tokyo'"]), "AT TIME ZONE");
}

#[test]
fn a_token_logs_in_by_scram_and_sees_only_its_clusters() {
    let (daemon, _secrets) = guarded(&["--manifest", "generic"]);
    for cluster in ["team-a", "other"] {
        let request = daemon.request("POST", &format!("/api/v1/write?cluster={cluster}"));
        assert!(answer(request.bearer_auth(secret("sender")).body(latencies(ago(0), false))).0 < 300);
    }
    let address = daemon.sql_address();
    let login = |user, password: &str, sql| {
        let mut psql = psql(&address, user, &[sql]);
        psql.env("PGPASSWORD", password);
        psql
    };
    let clusters = "SELECT DISTINCT cluster FROM sources ORDER BY 1";
    eventually("both", || {
        (stdout(&mut login("reader", &secret("reader"), clusters)) == "other\nteam-a\n").then_some(())
    });
    assert_eq!(stdout(&mut login("team", &secret("team"), clusters)), "team-a\n");
    let named = "SELECT current_user, count(*) FROM sources WHERE cluster IN ('other', 'absent')";
    assert_eq!(stdout(&mut login("team", &secret("team"), named)), "team|0\n");
    for (user, password) in [("team", secret("reader")), ("postgres", secret("reader")), ("team", "x".into())] {
        assert_fails(&mut login(user, &password, clusters), "password authentication failed");
    }
    assert_fails(&mut login("postgres", "", clusters), "no password supplied");
    assert_fails(&mut login("sender", &secret("sender"), clusters), "lacks the role read");

    let mut socket = Socket::start(&address);
    assert!(socket.until(b'R')[0].1.starts_with(b"\0\0\0\x0aSCRAM-SHA-256\0"));
    socket.send("Q", b"SELECT 1\0");
    assert!(socket.exchange().starts_with("E "), "a query in place of the password ends the connection");
    assert!(!daemon.process.log().contains("hunter2"));
}

#[test]
fn with_a_certificate_nothing_goes_in_the_clear() {
    let files = certificate();
    let daemon = Daemon::configured(&tls(files.path(), files.path()), &[]);
    let ask = || psql(&daemon.sql_address(), "anyone", &["SELECT 1"]);
    assert_eq!(stdout(ask().env("PGSSLMODE", "verify-full").env("PGSSLROOTCERT", files.path().join("ca.pem"))), "1\n");
    assert_fails(ask().env("PGSSLMODE", "disable"), "takes only TLS");
    std::fs::remove_file(files.path().join("key.pem")).unwrap();
    assert_fails(daemon.twin().args(["--state", "other"]), "cannot read");
}

#[test]
fn the_address_is_guarded_and_a_second_daemon_still_starts() {
    let (folder, taken) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let run = || {
        let mut run = sigtag();
        run.current_dir(&folder).args(["run", "--listen", "127.0.0.1:0"]);
        run
    };
    assert_fails(run().args(["--sql-listen", "0.0.0.0:0"]), "--sql-listen 0.0.0.0:0 is not loopback");
    assert_fails(run().env("SIGTAG_SQL_LISTEN", taken.local_addr().unwrap().to_string()), "another with --sql-listen");
    assert!(!Daemon::configured("sql_listen: 'off'", &[]).process.log().contains("postgresql://"));
    let [one, other] = [(); 2].map(|()| Daemon::start(&[]));
    assert_ne!(one.sql_address(), other.sql_address());
    assert_fails(
        Command::new("psql").args(["-Xw", &format!("postgresql://x@{}/postgres", one.sql_address())]),
        "connect to sigtag",
    );
}

#[test]
fn a_cancel_or_a_disconnect_stops_the_work() {
    // With one turn and no timeout in sight, a query can only run once the one before it has really stopped.
    let daemon = Daemon::configured("sql: {timeout_seconds: 3600, max_concurrent: 1}", &[]);
    let address = daemon.sql_address();
    let run_away = || {
        let client = Process::start(&mut psql(&address, "anyone", &[RUNAWAY]));
        let mut probe = psql(&address, "anyone", &["SET statement_timeout = 2000", "SELECT 1"]);
        eventually("the turn to be taken", || finish(&mut probe).stderr.contains("statement timeout").then_some(()));
        client
    };
    daemon.sql("SELECT 1");
    let mut client = run_away();
    daemon.send("/api/v1/write?cluster=c", latencies(ago(0), false));
    client.signal("INT");
    client.after("due to user request");
    daemon.sql("SELECT 1");
    client = run_away();
    client.kill();
    daemon.sql("SELECT 1");
}

#[test]
fn connections_that_never_log_in_keep_no_client_out() {
    let daemon = Daemon::configured("sql: {max_connections: 1}", &[]);
    let address = daemon.sql_address();
    let silent = Vec::from_iter((0..100).map(|_| TcpStream::connect(&address).unwrap()));
    assert!(Socket::start(&address).exchange().starts_with('R'));
    silent.iter().for_each(|socket| socket.set_nonblocking(true).unwrap());
    let is_open = |position: usize| silent[position].peek(&mut [0]).is_err();
    assert!(!is_open(0) && is_open(50), "only the oldest were closed, and none had to time out");
}

#[test]
fn connections_messages_rows_and_time_are_capped() {
    let daemon = Daemon::configured("sql: {max_connections: 1, max_rows: 10, timeout_seconds: 5}", &[]);
    let address = daemon.sql_address();
    let connect = || {
        eventually("a free place", || {
            let mut socket = Socket::start(&address);
            socket.exchange().starts_with('R').then_some(socket)
        })
    };
    let mut socket = connect();
    assert!(Socket::start(&address).exchange().contains("max_connections"));
    for (sql, cause) in [("SELECT generate_series(1, 11)", "max_rows"), (RUNAWAY, "timeout_seconds")] {
        socket.send("Q", format!("{sql}\0").as_bytes());
        let said = socket.exchange();
        assert!(said.starts_with("EZ") && said.contains(cause), "{said}");
    }
    socket.send("P", b"\0SELECT generate_series(1, 3)\0\0\0");
    for (kind, body) in [("B", &[0; 8][..]), ("E", &[0, 0, 0, 0, 2]), ("E", &[0, 0, 0, 0, 2]), ("S", &[])] {
        socket.send(kind, body);
    }
    assert!(socket.exchange().starts_with("12DDsDCZ"), "a portal is fetched in parts");
    socket.0.write_all(b"Q\x3f\0\0\0").unwrap();
    assert!(socket.exchange().contains("256 KiB"));

    for (kind, body) in [("B", &b"\0\0\0\x09"[..]), ("P", b"\0"), ("E", b""), ("?", b"")] {
        let mut socket = connect();
        socket.send(kind, body);
        assert!(socket.exchange().starts_with("E "), "{kind}");
    }
    connect();
    assert!(!daemon.process.log().contains("panicked"), "{}", daemon.process.log());
}
