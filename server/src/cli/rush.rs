//! `doorbuster rush`: rehearsals.

use std::{
    fs::{self, File},
    io::{BufWriter, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use clap::{
    Args, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
    value_parser,
};
use doorbuster_api::{calls, entry::EntryMode};
use indicatif::{ProgressBar, ProgressStyle};

use super::{deployment::Found, say, show};
use crate::workflows::{
    Services,
    rehearsal::{self, Rehearsal},
    rush::{self, Crowd},
};

#[derive(Subcommand)]
pub enum Command {
    /// Make a hidden sale, rush it over HTTP, audit it and report; exit 1 on any fault
    Run {
        #[command(flatten)]
        sale: Sale,
        /// Purchases that each buyer attempts
        #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=1_000))]
        tries: u16,
        /// Further buyers, who join first and ask 100 times as often
        #[arg(long, default_value_t = 0, conflicts_with = "tries", value_parser = value_parser!(u32).range(..=100_000))]
        bots: u32,
        /// Requests in flight at once
        #[arg(long, default_value_t = 256, value_parser = value_parser!(u16).range(1..=20_000))]
        connections: u16,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Make a hidden sale, and write tokens.txt and sale.json for wrk or JMeter
    Prepare {
        #[command(flatten)]
        sale: Sale,
        /// The folder for the two files
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Remove every rehearsal with its buyers and orders
    Clean,
}

#[derive(Args)]
pub struct Sale {
    /// Units on sale; each buyer may have one
    #[arg(long, value_name = "N", default_value_t = 100)]
    stock: u32,
    /// Made-up buyers, up to 5,000,000
    #[arg(long, value_name = "N", default_value_t = 1_000)]
    buyers: u32,
    /// With `queue`, buyers join a waiting room before the sale opens
    #[arg(long, default_value = "open", ignore_case = true, value_parser = PossibleValuesParser::new(["open", "queue"]).map(entry_mode))]
    entry: EntryMode,
    /// A node or load balancer to rush; repeat it for several [default: the deployment's own address]
    #[arg(long)]
    url: Vec<url::Url>,
    /// Do not ask, even while a real sale is open
    #[arg(long, short)]
    yes: bool,
}

fn entry_mode(name: String) -> EntryMode {
    if name.eq_ignore_ascii_case("queue") { EntryMode::Queue } else { EntryMode::Open }
}

impl Command {
    pub async fn run(self, found: Found) -> Result<bool> {
        let (own_url, services) = (found.status.running.url, Services::connect(found.settings).await?);
        match self {
            Self::Run { sale, tries, bots, connections, json } => {
                ensure!(
                    tries == 1 || sale.entry == EntryMode::Open,
                    "--tries is for --entry open; a turn in a line is one try"
                );
                let (rehearsal, urls) =
                    Sale { buyers: sale.buyers.saturating_add(bots), ..sale }.create(&services, own_url).await?;
                let crowd = Crowd { urls, tries: tries.into(), connections: connections.into(), bots: bots as usize };
                let progress = ProgressBar::new(0)
                    .with_style(ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} tries")?);
                let report = rush::run(&services, &rehearsal, &crowd, progress).await?;
                return show(&report, json).map(|()| report.ok);
            }
            Self::Prepare { sale, out } => {
                fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;
                let (rehearsal, urls) = sale.create(&services, own_url).await?;
                write_files(&services, &rehearsal, &urls[0], &out)
                    .with_context(|| format!("cannot write to {}", out.display()))?;
                let when =
                    if rehearsal.entry == EntryMode::Queue { "opens in half an hour" } else { "is open for an hour" };
                say(format!("Wrote tokens.txt and sale.json in {}. The sale {when}.", out.display()))?;
            }
            Self::Clean => say(format!("Rehearsals removed: {}.", rehearsal::remove_all(&services).await?))?,
        }
        Ok(true)
    }
}

impl Sale {
    /// Gives the rehearsal once every node that is to be rushed knows it, and those nodes' URLs.
    async fn create(self, services: &Services, own_url: String) -> Result<(Rehearsal, Vec<String>)> {
        if !self.yes
            && let Some(title) = rehearsal::open_real_sale(services).await?
        {
            confirm(&format!("The real sale \"{title}\" is open, and a rehearsal would slow it down."))?;
        }
        let given = self.url.iter().map(|url| url.as_str().trim_end_matches('/').to_owned());
        let urls = if self.url.is_empty() { vec![own_url] } else { given.collect() };
        for url in &urls {
            rush::check_is_a_node(url).await?;
        }
        let rehearsal = Rehearsal::create(services, self.stock.into(), self.buyers, self.entry).await?;
        for url in &urls {
            rush::wait_until_known(services, &rehearsal, url).await?;
        }
        Ok((rehearsal, urls))
    }
}

fn confirm(warning: &str) -> Result<()> {
    if !std::io::stdin().is_terminal() {
        bail!("{warning} Add --yes to go ahead.");
    }
    eprint!("{warning} Go ahead? [y/N] ");
    let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was done");
    Ok(())
}

fn write_files(services: &Services, rehearsal: &Rehearsal, url: &str, out: &Path) -> Result<()> {
    let mut tokens = BufWriter::new(File::create(out.join("tokens.txt"))?);
    for &buyer in &rehearsal.buyers {
        writeln!(tokens, "{}", rehearsal.token(services, buyer))?;
    }
    tokens.flush()?;
    let call = calls::purchase(rehearsal.sku, &rush::PURCHASE);
    let mut sale = serde_json::json!({
        "purchase_url": format!("{url}{}", call.path),
        "purchase_body": call.body,
        "listing_id": rehearsal.listing,
        "sale_session_id": rehearsal.session,
        "sku_id": rehearsal.sku,
    });
    if rehearsal.entry == EntryMode::Queue {
        sale["place_url"] = format!("{url}{}", calls::my_place(rehearsal.listing).path).into();
    }
    Ok(fs::write(out.join("sale.json"), format!("{sale:#}\n"))?)
}
