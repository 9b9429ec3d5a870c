//! RabbitMQ, as its operator sees it.

use std::{path::PathBuf, process::Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use doorbuster::{
    infra::amqp::{self, Link},
    stack::rabbitmq::{self, Member},
};
use tokio::{io::AsyncWriteExt, process::Command};

use super::Site;
use crate::patience::until;

pub struct Broker {
    cluster: rabbitmq::Broker,
    erl_call: PathBuf,
}

impl Broker {
    pub async fn start(Site { programs, folder, password }: Site<'_>, size: usize) -> Result<Self> {
        let cluster = rabbitmq::start(programs, folder, password, size).await?;
        Ok(Self { cluster, erl_call: programs.erlang.join("epmd").canonicalize()?.with_file_name("erl_call") })
    }

    pub fn members(&self) -> &[Member] {
        &self.cluster.members
    }

    pub async fn wait_for(&self, member: &Member) -> Result<()> {
        until("RabbitMQ answers", || connect(member)).await.map(drop)
    }

    /// The member that leads a queue. It fails unless the queue is on every member.
    pub async fn leader_of(&self, queue: &str) -> Result<&Member> {
        let question = format!(
            "{{ok, Queue}} = rabbit_amqqueue:lookup(rabbit_misc:r(<<\"/\">>, queue, <<\"{queue}\">>)),
             {{ok, Members, {{_, Leader}}}} = ra:members(amqqueue:get_pid(Queue)), {{length(Members), Leader}}."
        );
        let answer = self.evaluate(&self.members()[0], &question).await?;
        ensure!(answer.starts_with(&format!("{{ok, {{{},", self.members().len())), "{queue} is on {answer}");
        let leader = self.members().iter().find(|member| answer.contains(&member.name));
        leader.with_context(|| format!("{queue} is led by {answer}"))
    }

    /// With a limit of 0, the memory alarm goes off and publishers are blocked.
    pub async fn limit_memory(&self, member: &Member, share: f64) -> Result<()> {
        self.evaluate(member, &format!("vm_memory_monitor:set_vm_memory_high_watermark({share:.1}).")).await.map(drop)
    }

    pub async fn delete_queue(&self, name: &str) -> Result<()> {
        until("the queue is deleted", || async {
            let link = connect(&self.members()[0]).await?;
            Ok(link.channel.queue_delete(name.into(), Default::default()).await.map(drop)?)
        })
        .await
    }

    pub async fn publish(&self, queue: &str, bodies: &[Vec<u8>]) -> Result<()> {
        until("the messages are published", || async {
            let link = connect(&self.members()[0]).await?;
            link.channel.confirm_select(Default::default()).await?;
            for body in bodies {
                let (options, properties) = Default::default();
                link.channel.basic_publish("".into(), queue.into(), options, body, properties).await?.await?;
            }
            Ok(())
        })
        .await
    }

    /// What `rabbitmqctl eval` does, without the seconds that it takes to start.
    async fn evaluate(&self, member: &Member, expression: &str) -> Result<String> {
        until("RabbitMQ's Erlang answers", || async {
            let mut command = Command::new(&self.erl_call);
            command.env_clear().env("HOME", &member.home).kill_on_drop(true);
            command.args(["-R", "-e", "-address", &format!("127.0.0.1:{}", member.peer_port)]);
            let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
            process.stdin.take().context("it has an input")?.write_all(format!("{expression}\n").as_bytes()).await?;
            let output = process.wait_with_output().await?;
            let answer = String::from_utf8_lossy_owned(output.stdout);
            ensure!(answer.starts_with("{ok,"), "{answer}{}", String::from_utf8_lossy(&output.stderr));
            Ok(answer)
        })
        .await
    }
}

async fn connect(member: &Member) -> Result<Link> {
    Ok(amqp::connect(&member.url.parse().map_err(|error: String| anyhow!(error))?, "drill").await?)
}
