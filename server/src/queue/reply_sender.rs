//! Sends store results to the nodes that published the reservations.
//!
//! A resource alarm blocks every connection that publishes, acknowledgements included. So a node's consumers share
//! this separate connection for their replies.

use std::{sync::Arc, time::Duration};

use anyhow::anyhow;
use futures::future::try_join_all;
use lapin::BasicProperties;
use tokio::{sync::watch, time::timeout};

use super::{Queues, Received, encode};
use crate::{
    infra::{
        amqp::{self, Link},
        tasks::Tasks,
    },
    model::{Error, Result, claim::Verdict},
};

/// How long one batch of replies may delay its consumer.
const SEND_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct ReplySender(watch::Sender<Option<Arc<Link>>>);

impl ReplySender {
    pub fn start(queues: &Queues, tasks: &Tasks) -> Self {
        let sender = Self(watch::Sender::new(None));
        let task_sender = sender.clone();
        let queues = queues.clone();
        tasks.keep_running("connection for replies", move || task_sender.clone().hold_connection(queues.clone()));
        sender
    }

    async fn hold_connection(self, queues: Queues) -> Result<()> {
        let link = Arc::new(amqp::connect_with_fast_failover(&queues.uri, "replies").await?);
        self.0.send_replace(Some(link.clone()));
        link.wait_while(is_connected).await;
        Err(Error::unavailable(anyhow!("the connection to RabbitMQ was lost")))
    }

    /// Drops the replies that it cannot send. Their buyers get `202 queued`, and poll for the order.
    pub async fn send_replies(&self, replies: &[(&Received, Vec<Verdict>)]) {
        let mut links = self.0.subscribe();
        let sending = async {
            let link = links.wait_for(|link| link.as_deref().is_some_and(is_connected)).await.ok()?.clone()?;
            if link.is_blocked() {
                return None;
            }
            try_join_all(replies.iter().map(|(request, results)| publish_reply(&link, request, results))).await.ok()
        };
        if !matches!(timeout(SEND_TIMEOUT, sending).await, Ok(Some(_))) {
            tracing::debug!("dropped {} replies, because their connection is blocked or closed", replies.len());
        }
    }
}

fn is_connected(link: &Link) -> bool {
    link.is_open() || link.is_blocked()
}

async fn publish_reply(link: &Link, request: &Received, results: &[Verdict]) -> Result<()> {
    if let (Some(reply_to), Some(id)) = (request.properties.reply_to(), request.properties.correlation_id()) {
        let properties = BasicProperties::default().with_correlation_id(id.clone());
        link.channel
            .basic_publish("".into(), reply_to.clone(), Default::default(), &encode(&results), properties)
            .await?;
    }
    Ok(())
}
