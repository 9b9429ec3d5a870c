//! The private PostgreSQL.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::{fs::chown, process::CommandExt},
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use command_fds::{CommandFdExt, FdMapping};
use nix::{
    sys::signal::Signal,
    unistd::{User, geteuid},
};
use sqlx::{Connection, PgConnection};

use super::{Child, Folder, free_port, programs::Programs};

/// Durability stays at PostgreSQL's defaults: `fsync` and `synchronous_commit` are on.
const SETTINGS: [&str; 6] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "max_connections=400",
    "shared_buffers=256MB",
    "max_wal_size=4GB",
    // The details of an error quote rows, with buyers' email addresses in them.
    "log_error_verbosity=terse",
];

pub async fn start(programs: &Programs, folder: &Folder, password: &str) -> Result<(Child, String)> {
    let home = folder.part("postgres")?;
    if !home.join("data").exists() {
        let (initdb, home, password) = (programs.postgres.join("initdb"), home.clone(), password.to_owned());
        tokio::task::spawn_blocking(move || initialise(&initdb, &home, &password)).await??;
    }
    let port = free_port()?;
    let (mut command, seen_home) = as_database_user(&programs.postgres.join("postgres"), &home)?;
    command.arg("-D").arg(format!("{seen_home}/data")).args(["-p", &port.to_string()]);
    command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    // SIGINT is PostgreSQL's fast shutdown; SIGTERM would wait for its clients.
    let child = Child::start("postgres", folder, command, Signal::SIGINT)?;

    let url = |database| format!("postgres://doorbuster:{password}@127.0.0.1:{port}/{database}?sslmode=disable");
    let mut connection =
        child.wait_until_ready(|| async { Ok(PgConnection::connect(&url("postgres")).await?) }).await?;
    if sqlx::query("select from pg_database where datname = 'doorbuster'")
        .fetch_optional(&mut connection)
        .await?
        .is_none()
    {
        sqlx::query("create database doorbuster").execute(&mut connection).await?;
    }
    connection.close().await?;
    Ok((child, url("doorbuster")))
}

/// The data is made aside and then renamed, so that an interrupted first start leaves none.
pub fn initialise(initdb: &Path, home: &Path, password: &str) -> Result<()> {
    let (draft, password_file) = (home.join("draft"), home.join("password"));
    if draft.exists() {
        fs::remove_dir_all(&draft)?;
    }
    File::create(&password_file)?.write_all(password.as_bytes())?;
    let (mut command, seen_home) = as_database_user(initdb, home)?;
    command.args(["--username=doorbuster", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]);
    command.args([format!("--pgdata={seen_home}/draft"), format!("--pwfile={seen_home}/password")]);
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {}", initdb.display()))?;
    fs::remove_file(password_file)?;
    ensure!(output.status.success(), "initdb failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(fs::rename(draft, home.join("data"))?)
}

/// A command for one of PostgreSQL's programs, and the path by which it finds `home`.
///
/// PostgreSQL refuses to run as root, so root runs it as `nobody`. That user cannot enter the data
/// folder, and maybe not its parents either, so it is handed `home` already open.
pub fn as_database_user(program: &Path, home: &Path) -> Result<(Command, String)> {
    const HOME_FD: i32 = 9;
    let mut command = Command::new(program);
    command.current_dir("/").env_clear().env("PATH", "/usr/bin:/bin");
    if !geteuid().is_root() {
        return Ok((command, home.display().to_string()));
    }
    let nobody = User::from_name("nobody")?.context("PostgreSQL cannot run as root, and there is no user `nobody`")?;
    let (uid, gid) = (nobody.uid.as_raw(), nobody.gid.as_raw());
    for path in [home.to_owned(), home.join("password")].iter().filter(|path| path.exists()) {
        chown(path, Some(uid), Some(gid))?;
    }
    command
        .uid(uid)
        .gid(gid)
        .fd_mappings(vec![FdMapping { parent_fd: File::open(home)?.into(), child_fd: HOME_FD }])?;
    Ok((command, format!("/proc/self/fd/{HOME_FD}")))
}
