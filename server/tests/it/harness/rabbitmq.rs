//! Operator actions on a RabbitMQ server, and purchases that stay in its queues.

use doorbuster::stack::{
    Folder,
    programs::Programs,
    rabbitmq::{self, Broker, Member},
};
use doorbuster_api::{
    ids::{OrderId, SkuId},
    orders::OrderStatus,
};
use tokio::process::Command;

use super::{Shop, eventually, program, scratch_dir, stack, status_of};

pub fn get_shared_broker() -> &'static Member {
    &stack().rabbitmq.members[0]
}

/// For a fault that would affect other tests.
pub async fn start_private_broker() -> Broker {
    let programs = Programs::find_or_install().await.unwrap();
    rabbitmq::start(&programs, &Folder::at(&scratch_dir()).unwrap(), "sesame", 1).await.unwrap()
}

/// Evaluates an Erlang expression in `broker`, and returns its value as text.
pub async fn evaluate_erlang(broker: &Member, expression: &str) -> String {
    let programs = Programs::find_or_install().await.unwrap();
    let mut command = Command::new(programs.erlang.join("epmd").canonicalize().unwrap().with_file_name("erl_call"));
    command.env("HOME", &broker.home).stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::piped());
    command.args(["-R", "-e", "-address", &format!("127.0.0.1:{}", broker.peer_port)]);
    let (_, output, errors) = program::finish(command, &format!("{expression}.\n")).await;
    let value = output.trim().strip_prefix("{ok, ").and_then(|rest| rest.strip_suffix('}'));
    value.unwrap_or_else(|| panic!("{expression}: {output}{errors}")).to_owned()
}

/// Calls `stop_server` or `restart_server` on the only Raft member of a quorum queue.
pub async fn control_queue_leader(queue: &str, function: &str) {
    let expression = format!(
        r#"{{ok, Queue}} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<"{queue}">>)),
           ra:{function}(quorum_queues, amqqueue:get_pid(Queue))"#
    );
    assert_eq!(evaluate_erlang(get_shared_broker(), &expression).await, "ok");
}

impl Shop {
    /// Makes one purchase for each of `count` new buyers, and returns once the broker has confirmed all of them.
    pub async fn queue_reservations(&self, sku: SkuId, count: usize) -> Vec<OrderId> {
        let mut order_ids = Vec::new();
        for buyer in self.buyers(count).await {
            let purchase = buyer.asks(sku, 1, "key").header("Prefer", "respond-async");
            let order = self.node(0).send(purchase).await.unwrap();
            assert_eq!(order.status, OrderStatus::Queued);
            order_ids.push(order.id);
        }
        order_ids
    }

    pub async fn wait_for_count(&self, query: &'static str, expected: i64) {
        eventually(&format!("`{query}` returns {expected}"), async || {
            (self.count(query).await == expected).then_some(())
        })
        .await;
    }

    pub async fn wait_for_readiness_status(&self, expected: u16) {
        let url = self.nodes[0].url();
        eventually(&format!("/readyz returns {expected}"), async || {
            (status_of(&url, "/readyz").await == expected).then_some(())
        })
        .await;
    }
}
