//! Finds the primary of a Sentinel group.
//!
//! The library's client verifies a primary with `ROLE` or `INFO`, and the ACL rule `-@dangerous` denies both. No ACL
//! rule denies `HELLO`, which also reports the role.

use std::collections::HashMap;

use redis::{Client, ConnectionAddr, ConnectionInfo, ErrorKind, RedisResult, Value};

#[derive(Clone)]
pub struct SentinelGroup {
    pub sentinels: Vec<ConnectionInfo>,
    pub name: String,
    /// The credentials and the TLS mode of the primary. Its host and port are placeholders.
    pub primary_template: ConnectionInfo,
}

impl SentinelGroup {
    /// Queries all Sentinels concurrently, so that an unresponsive one does not use up the caller's timeout.
    pub async fn find_primary(&self) -> RedisResult<Client> {
        let queries = self.sentinels.iter().map(|sentinel| Box::pin(self.query_sentinel(sentinel)));
        Ok(futures::future::select_ok(queries).await?.0)
    }

    async fn query_sentinel(&self, sentinel: &ConnectionInfo) -> RedisResult<Client> {
        let mut connection = Client::open(sentinel.clone())?.get_multiplexed_async_connection().await?;
        let mut query = redis::cmd("SENTINEL");
        query.arg(("GET-MASTER-ADDR-BY-NAME", &self.name));
        let Some(endpoint) = query.query_async::<Option<(String, u16)>>(&mut connection).await? else {
            return Err((ErrorKind::MasterNameNotFoundBySentinel, "unknown Sentinel group", self.name.clone()).into());
        };
        let mut address = self.primary_template.addr().clone();
        if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } = &mut address {
            (*host, *port) = endpoint;
        }

        let primary = Client::open(self.primary_template.clone().set_addr(address))?;
        let mut connection = primary.get_multiplexed_async_connection().await?;
        let properties: HashMap<String, Value> = redis::cmd("HELLO").query_async(&mut connection).await?;
        if properties.get("role") != Some(&Value::BulkString(b"master".to_vec())) {
            let cause = "Sentinel names a replica as the primary of the group";
            return Err((ErrorKind::MasterNameNotFoundBySentinel, cause, self.name.clone()).into());
        }
        Ok(primary)
    }
}
