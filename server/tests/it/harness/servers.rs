//! The real servers, started by the same code as `doorbuster up`. They end with the test process.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
    time::Duration,
};

use doorbuster::{
    infra::{redis::Redis, settings::Addresses},
    stack::{
        self, Child, Folder, Stack,
        programs::Programs,
        redis::{self as private_redis, Durability},
    },
};
use doorbuster_drill::check_passwords_cheaply;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

pub fn stack() -> &'static Stack {
    static STACK: LazyLock<Stack> = LazyLock::new(|| {
        let runs = Path::new(env!("CARGO_TARGET_TMPDIR")).join("runs");
        // Only a run that is over gives up its folder.
        for old in fs::read_dir(&runs).into_iter().flatten().flatten() {
            if Folder::at(&old.path()).is_ok_and(|folder| folder.claim().is_ok()) {
                let _ = fs::remove_dir_all(old.path());
            }
        }
        let data_dir = runs.join(rand::random::<u32>().to_string());
        let start = async move {
            let stack = Stack::start(&data_dir).await.unwrap();
            check_passwords_cheaply(&stack.folder, &stack.addresses.database_url).await.unwrap();
            stack
        };
        // On a thread of its own, because the first test to get here is inside a runtime.
        std::thread::spawn(move || tokio::runtime::Runtime::new().unwrap().block_on(start)).join().unwrap()
    });
    &STACK
}

/// An empty folder, which the next run of the tests removes.
pub fn scratch_dir() -> PathBuf {
    stack().folder.part(&format!("scratch-{}", rand::random::<u32>())).unwrap()
}

/// A new database is a new deployment, with Redis keys and queues of its own.
pub async fn new_database() -> Addresses {
    let (shared, name) = (&stack().addresses, format!("test_{}", rand::random::<u64>()));
    let mut connection = PgConnection::connect(&shared.database_url).await.unwrap();
    sqlx::query(AssertSqlSafe(format!("create database {name}"))).execute(&mut connection).await.unwrap();
    Addresses { database_url: shared.database_url.replace("/doorbuster?", &format!("/{name}?")), ..shared.clone() }
}

/// Waits until Redis's clock is past every lease that has been given on these gates.
pub async fn wait_out_leases(redis: &Redis, gates: &[String]) {
    let ms_left = redis::Script::new(
        "local time, gate = redis.call('TIME'), redis.call('HMGET', KEYS[1], 'lease_until', 'on_sale_at')
         return math.max(0, math.max(gate[1] or 0, gate[2] or 0) + 1 - time[1] * 1000 - time[2] / 1000)",
    );
    for gate in gates {
        tokio::time::sleep(Duration::from_millis(redis.run(&ms_left.key(gate)).await.unwrap())).await;
    }
}

/// A Redis that one test may wipe, kill or reconfigure.
pub struct PrivateRedis {
    pub url: String,
    pub port: u16,
    pub process: Child,
}

impl PrivateRedis {
    pub async fn start() -> Self {
        let (programs, folder) = (Programs::find_or_install().await.unwrap(), Folder::at(&scratch_dir()).unwrap());
        let (process, url) =
            private_redis::start(&programs, &folder, "redis", "sesame", Durability::AppendOnly).await.unwrap();
        Self { port: url.rsplit(':').next().unwrap().parse().unwrap(), url, process }
    }

    /// With the password `sesame`, like the others.
    pub async fn configured(settings: &str, arguments: &[&str]) -> Self {
        let (programs, folder) = (Programs::find_or_install().await.unwrap(), Folder::at(&scratch_dir()).unwrap());
        let port = stack::free_port().unwrap();
        let settings = format!("port {port}\nrequirepass sesame\n{settings}\n");
        let process = private_redis::run(&programs, &folder, "redis", &settings, arguments).unwrap();
        let url = format!("redis://:sesame@127.0.0.1:{port}");
        private_redis::wait_for(&process, &url).await.unwrap();
        Self { url, port, process }
    }

    pub async fn command<T: redis::FromRedisValue>(&self, words: &str) -> redis::RedisResult<T> {
        let mut connection = redis::Client::open(self.url.as_str())?.get_multiplexed_async_connection().await?;
        redis::Cmd::new().arg(Vec::from_iter(words.split(' '))).query_async(&mut connection).await
    }
}
