//! Commands that have no key, and so are sent to each primary: `SCAN`, `INFO` and `CONFIG`.

use std::collections::HashMap;

use anyhow::anyhow;
use futures::future::try_join_all;
use redis::{
    Cmd, FromRedisValue, RedisError, Value,
    cluster_routing::{MultipleNodeRoutingInfo, RoutingInfo, SingleNodeRoutingInfo},
};
use tokio::time::timeout;

use super::{CALL_TIMEOUT, Connection, Redis, timed_out};
use crate::model::{Error, Result};

/// The `COUNT` of one `SCAN` call.
const KEYS_PER_SCAN: usize = 1_000;

pub struct Primary {
    connection: Connection,
    /// Applies only in a Cluster.
    route: SingleNodeRoutingInfo,
}

impl Primary {
    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        self.connection.query(command, RoutingInfo::SingleNode(self.route.clone())).await
    }
}

impl Connection {
    async fn query<T: FromRedisValue>(&self, command: &Cmd, routing: RoutingInfo) -> Result<T> {
        let call = async {
            match self.clone() {
                Self::Primary(mut connection) => connection.send_packed_command(command).await,
                Self::Cluster(mut connection) => connection.route_command(command.clone(), routing).await,
            }
        };
        let reply = timeout(CALL_TIMEOUT, call).await.map_err(|_| timed_out())??.extract_error()?;
        Ok(T::from_redis_value(reply).map_err(RedisError::from)?)
    }
}

impl Redis {
    /// Returns each primary of a Cluster, or else the one server that the node is connected to.
    pub async fn list_primaries(&self) -> Result<Vec<Primary>> {
        let connection = self.link().await?.connection.clone();
        if matches!(connection, Connection::Primary(_)) {
            return Ok(vec![Primary { connection, route: SingleNodeRoutingInfo::RandomPrimary }]);
        }
        // Without a response policy, the client returns the replies by `host:port`.
        let routing = RoutingInfo::MultiNode((MultipleNodeRoutingInfo::AllMasters, None));
        let replies: HashMap<String, Value> = connection.query(&redis::cmd("PING"), routing).await?;
        let parse_route = |address: &str| {
            let (host, port) = address.rsplit_once(':')?;
            Some(SingleNodeRoutingInfo::ByAddress { host: host.to_owned(), port: port.parse().ok()? })
        };
        let create_primary = |address: String| match parse_route(&address) {
            Some(route) => Ok(Primary { connection: connection.clone(), route }),
            None => Err(Error::internal(anyhow!("the Cluster address `{address}` has no port"))),
        };
        replies.into_keys().map(create_primary).collect()
    }

    /// Deletes the keys that match the glob `pattern`, and returns their count. It blocks no server.
    pub async fn delete_matching(&self, pattern: &str) -> Result<usize> {
        let mut deleted_count = 0;
        for primary in self.list_primaries().await? {
            let mut cursor = 0;
            loop {
                let mut scan = redis::cmd("SCAN");
                scan.arg((cursor, "MATCH", pattern, "COUNT", KEYS_PER_SCAN));
                let (next_cursor, keys): (u64, Vec<Vec<u8>>) = primary.query(&scan).await?;
                // One command per key, because a sharded server rejects a command whose keys are in two slots.
                let commands = Vec::from_iter(keys.iter().map(Cmd::unlink));
                let counts: Vec<usize> = try_join_all(commands.iter().map(|command| primary.query(command))).await?;
                deleted_count += counts.iter().sum::<usize>();
                cursor = next_cursor;
                if cursor == 0 {
                    break;
                }
            }
        }
        Ok(deleted_count)
    }
}
