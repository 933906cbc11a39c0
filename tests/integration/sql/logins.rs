//! Passwords and TLS, as users' URIs spell them.

use std::sync::LazyLock;

use crate::harness::Engine;
use crate::harness::{
    MySql, Postgres, Project, SecuredServer, TableKind, Tabular, make_certificates,
};

const PASSWORD: &str = SecuredServer::PASSWORD;

/// Held in memory, because a static never removes its temporary folder.
static PEM_FILES: LazyLock<Vec<(&str, Vec<u8>)>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    make_certificates(folder.path());
    let names = ["ca.pem", "other-ca.pem", "server.pem", "server.key", "client.pem", "client.key"];
    names.map(|name| (name, std::fs::read(folder.path().join(name)).unwrap())).into()
});

pub fn pem_files() -> Vec<(&'static str, &'static [u8])> {
    PEM_FILES.iter().map(|(name, contents)| (*name, contents.as_slice())).collect()
}

/// On both servers `writer` needs TLS and the password, and `client` needs its certificate.
/// `reader` has the same password and may not write.
static POSTGRES: LazyLock<Postgres> = LazyLock::new(|| {
    let access = "host all postgres 127.0.0.1/32 trust\n\
        hostssl all client 127.0.0.1/32 cert\n\
        hostssl all all 127.0.0.1/32 scram-sha-256\n";
    let files = [pem_files(), vec![("pg_hba.conf", access.as_bytes())]].concat();
    let args = ["--fsync=off", "--ssl=on", "--ssl_cert_file=server.pem", "--ssl_ca_file=ca.pem"];
    let server = Postgres::start_with_files(&args, &files);
    let users = format!(
        "CREATE USER writer PASSWORD '{PASSWORD}'; CREATE USER client IN ROLE writer;
         CREATE USER reader PASSWORD '{PASSWORD}'; CREATE DATABASE shop OWNER writer;
         \\connect shop
         REVOKE CREATE ON SCHEMA public FROM PUBLIC; GRANT CREATE ON SCHEMA public TO writer;
         ALTER USER client SET ROLE writer"
    );
    server.sql("postgres", &users);
    server
});

static MYSQL: LazyLock<MySql> = LazyLock::new(|| {
    let args = ["--ssl-ca=ca.pem", "--ssl-cert=server.pem", "--ssl-key=server.key"];
    let server = MySql::start_with_files(&args, &pem_files());
    let users = format!(
        "CREATE DATABASE shop; CREATE USER client REQUIRE X509;
         CREATE USER writer IDENTIFIED BY '{PASSWORD}', reader IDENTIFIED BY '{PASSWORD}' REQUIRE SSL;
         GRANT ALL ON shop.* TO writer, client; GRANT SELECT ON shop.* TO reader"
    );
    server.sql("mysql", &users);
    server
});

/// `login` is the URI's user, with any password, and its host.
pub fn secured_uri(engine: Engine, login: &str, query: &str) -> String {
    match engine {
        Engine::Postgres => format!("postgresql://{login}:{}/shop?{query}", POSTGRES.port()),
        _ => format!("mysql://{login}:{}/shop?{query}", MYSQL.port()),
    }
}

fn project(engine: Engine, login: &str, query: &str) -> Project<()> {
    let uri = secured_uri(engine, login, query);
    let project = Project::of_lines("{\"_id\": 1}\n").with("target.uri", uri);
    project.unset("target.path");
    pem_files().into_iter().for_each(|(name, contents)| project.write(name, contents));
    project
}

fn writer(engine: Engine, host: &str, query: &str) -> Project<()> {
    project(engine, &format!("writer@{host}"), query).with("target.password", PASSWORD)
}

#[test]
fn postgres_checks_as_much_of_the_certificate_as_sslmode_asks() {
    for (host, query) in [
        ("localhost", ""),
        ("localhost", "sslmode=require&channel_binding=require&application_name=mine"),
        ("localhost", "sslmode=verify-ca&sslrootcert=ca.pem"),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=ca.pem"),
    ] {
        assert_eq!(writer(Engine::Postgres, host, query).run().written, 1, "{query}");
    }
    for (host, query) in [
        ("localhost", "sslmode=verify-full&sslrootcert=ca.pem"),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=other-ca.pem"),
        ("127.0.0.1", "sslmode=require&sslrootcert=other-ca.pem"),
        ("127.0.0.1", "sslmode=verify-full"),
    ] {
        writer(Engine::Postgres, host, query).fails("run", 1, &["certificate", "sslmode"]);
    }
}

#[test]
fn mysql_checks_as_much_of_the_certificate_as_ssl_mode_asks() {
    for (host, query) in [
        ("localhost", ""),
        ("localhost", "ssl-mode=REQUIRED&charset=utf8mb4"),
        ("localhost", "ssl-mode=VERIFY_CA&ssl-ca=ca.pem"),
        ("127.0.0.1", "sslMode=VERIFY_IDENTITY&ssl_ca=ca.pem"),
    ] {
        assert_eq!(writer(Engine::MySql, host, query).run().written, 1, "{query}");
    }
    for (host, query) in [
        ("localhost", "ssl-mode=VERIFY_IDENTITY&ssl-ca=ca.pem"),
        ("127.0.0.1", "ssl-mode=VERIFY_CA&ssl-ca=other-ca.pem"),
        ("localhost", "ssl-mode=VERIFY_CA&ssl-ca=other-ca.pem"),
        ("127.0.0.1", "ssl-mode=VERIFY_IDENTITY"),
    ] {
        writer(Engine::MySql, host, query).fails("run", 1, &["certificate", "ssl-mode"]);
    }
}

const SERVERS: [Engine; 2] = [Engine::Postgres, Engine::MySql];

#[test]
fn tls_can_be_turned_off_and_a_misspelt_mode_or_missing_file_is_refused() {
    for engine in SERVERS {
        writer(engine, "127.0.0.1", "sslmode=disable").fails("run", 1, &["writer"]);
        writer(engine, "127.0.0.1", "sslmode=verify").fails("run", 2, &["verify-full"]);
        writer(engine, "127.0.0.1", "sslrootcert=absent.pem").fails("run", 2, &["absent.pem"]);
    }
}

#[test]
fn required_tls_never_falls_back_to_the_clear() {
    let table = Tabular::of(TableKind::Sql(Engine::Postgres), [bson::doc! {"_id": 1}]);
    table.set("target.uri", table.database().uri() + "?sslmode=require");
    table.fails("run", 1, &["TLS"]);
}

#[test]
fn a_client_certificate_logs_in_from_the_uri_or_from_the_jobs_keys() {
    for engine in SERVERS {
        project(engine, "client@127.0.0.1", "").fails("run", 1, &[]);
        project(engine, "client@127.0.0.1", "sslcert=client.pem&sslkey=client.key").run();
        let by_keys = project(engine, "client@127.0.0.1", "")
            .with("target.tls_ca", "ca.pem")
            .with("target.tls_cert", "client.pem")
            .with("target.tls_key", "client.key");
        by_keys.run();
    }
}

#[test]
fn a_password_that_works_is_never_shown_or_stored() {
    for engine in SERVERS {
        let encoded = SecuredServer::ENCODED_PASSWORD;
        let project = project(engine, &format!("writer:{encoded}@127.0.0.1"), "");
        project.crash_at("intended");
        let stored =
            project.files_under("state").into_iter().flat_map(|file| std::fs::read(file).unwrap());
        let stored = String::from_utf8_lossy(&Vec::from_iter(stored)).into_owned();
        assert!(!stored.contains(PASSWORD) && !stored.contains(encoded));
        for command in
            ["run -vv", "run --dry-run", "check -vv", "verify", "status", "history --all"]
        {
            project.ok(command).hides(PASSWORD).hides(encoded);
        }
    }
}

#[test]
fn a_wrong_or_unescaped_password_gets_a_short_error_that_does_not_show_it() {
    for engine in SERVERS {
        project(engine, "writer:hunter2@127.0.0.1", "")
            .fails("run -vv", 1, &["password"])
            .hides("hunter2");
        for password in ["hun/ter2", "hun?ter2", "hun@ter2", "hun#ter2"] {
            let project = project(engine, &format!("writer:{password}@127.0.0.1"), "");
            project.fails("run -vv", 2, &["`password`"]).hides("ter2");
        }
        project(engine, "writer:hunter2@127.0.0.1", "colour=red")
            .fails("run", 2, &["colour"])
            .hides("hunter2");
    }
}

#[test]
fn a_user_who_may_not_write_is_told_so() {
    for engine in SERVERS {
        let project = project(engine, "reader@127.0.0.1", "").with("target.password", PASSWORD);
        // First with tables that may be missing, and then with some that exist.
        for _ in 0..2 {
            for command in ["check", "run"] {
                project.fails(command, 1, &["denied", "let this user"]);
            }
            let writer = writer(engine, "127.0.0.1", "");
            writer.run();
            writer.ok("check");
        }
        project.set("target.schema", "absent");
        project.fails("check", 1, &["denied", "let this user"]);
    }
}
