//! `up` and `serve`: the commands that run a node until they are told to stop.

use std::{
    net::{SocketAddr, TcpListener},
    path::Path,
};

use anyhow::Result;
use doorbuster_api::accounts::Role;
use tokio::signal::unix::{SignalKind, signal};

use super::{
    deployment::{self, Deployment},
    say,
};
use crate::{
    app::Node,
    infra::settings::{Addresses, Settings, Sources},
    stack::{self, Running, Stack},
    workflows::demo,
};

const USUAL_ADDRESS: &str = "127.0.0.1:8080";

pub async fn serve(config: Option<&Path>, listen: Option<SocketAddr>) -> Result<()> {
    let overrides = Vec::from_iter(listen.map(|listen| ("listen", listen.to_string())));
    let settings = Settings::load(Sources { overrides, ..deployment::sources(config) })?;
    let node = Node::start(settings).await?;
    let stop = stop_signal()?;
    if let Some(url) = node.admin_url() {
        say(format!("The console and the admin API are at {url}"))?;
    }
    say(format!("Doorbuster is serving at {}", node.url()))?;
    run_until_stopped(node, stop).await
}

/// Restarts the node whenever its database is reset after a restore, and stops it when `stop` completes.
async fn run_until_stopped(mut node: Node, stop: impl Future<Output = ()>) -> Result<()> {
    let mut stop = std::pin::pin!(stop);
    loop {
        tokio::select! {
            () = &mut stop => break,
            () = node.services.pulse.wait_for_rename() => {}
        }
        tracing::warn!("the node restarts, because the database was reset after a restore");
        node = tokio::select! {
            () = &mut stop => return Ok(()),
            restarted = node.restart() => restarted?,
        };
    }
    node.stop().await;
    Ok(())
}

pub async fn up(deployment: &Deployment, demo: bool, listen: Option<SocketAddr>) -> Result<()> {
    let settings_for = |addresses: &Addresses, secret: &str| {
        let usual = if TcpListener::bind(USUAL_ADDRESS).is_ok() {
            USUAL_ADDRESS.to_owned()
        } else {
            format!("127.0.0.1:{}", stack::free_port()?)
        };
        let mut overrides = addresses.settings(secret);
        overrides.extend(listen.map(|listen| ("listen", listen.to_string())));
        let defaults = vec![("listen", usual), ("registration", "true".to_owned())];
        Settings::load(Sources { defaults, overrides, ..deployment.sources() })
    };
    let mut stop = std::pin::pin!(stop_signal()?);
    eprintln!("Starting PostgreSQL, Redis and RabbitMQ in {}", deployment.data_dir().display());
    let stack = tokio::select! {
        stack = Stack::start(deployment.data_dir()) => stack?,
        () = &mut stop => return Ok(()),
    };
    let node = Node::start(Settings { demo, ..settings_for(&stack.addresses, &stack.secrets.secret)? }).await?;
    let welcome = welcome(&node, &stack, demo).await?;
    stack.folder.announce(&Running {
        url: node.url(),
        admin_url: node.admin_url(),
        addresses: stack.addresses.clone(),
    })?;
    say(welcome)?;

    let announce_stop = async {
        stop.await;
        eprintln!("Stopping. The data stays in {}", deployment.data_dir().display());
    };
    run_until_stopped(node, announce_stop).await
}

/// Makes the first accounts and the demo's sale, and says how to use them.
async fn welcome(node: &Node, stack: &Stack, demo: bool) -> Result<String> {
    let (url, services, secrets) = (node.url(), &node.services, &stack.secrets);
    let sign_in = async |name: &str, password: &str, role| {
        let works = demo::ensure_account(services, name, password, role).await?;
        anyhow::Ok(format!("{name} / {}", if works { password } else { "(the password was changed)" }))
    };
    let admin = sign_in("admin", &secrets.admin_password, Role::Admin).await?;
    let staff_url = node.admin_url().unwrap_or_else(|| url.clone());
    let mut text = format!(
        "\nDoorbuster is up at {url}\n\n  Storefront {url}/\n  Console    {staff_url}/admin\n  API docs   {staff_url}/docs\n  Admin      {admin}\n"
    );
    if demo {
        let password = &secrets.buyer_password;
        text += &format!("  Buyer      {}\n", sign_in("buyer", password, Role::Buyer).await?);
        if let Some(sku) = demo::ensure_sale(services).await? {
            text += &format!(
                "\nA sale is open. To buy from it:\n\n  \
                 TOKEN=$(curl -s {url}/v1/auth/login -d '{{\"username\":\"buyer\",\"password\":\"{password}\"}}' | cut -d'\"' -f4)\n  \
                 curl {url}/v1/skus/{sku}/orders -H \"Authorization: Bearer $TOKEN\" -d '{{\"quantity\":1}}'\n"
            );
        }
    }
    Ok(text + "\nCtrl-C stops everything.")
}

/// Listens from now on, and ends at the first Ctrl-C or `kill`. A hang-up is left alone, for `nohup`.
fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
