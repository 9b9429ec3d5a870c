//! The command behind `./dev drill`.

use std::{io::Write, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Result, ensure};
use clap::{Parser, value_parser};
use doorbuster_drill::{Drill, Engine, Fault, Plan, Summary};
use strum::VariantArray;
use tokio::signal::unix::{SignalKind, signal};

const PATIENCE: Duration = Duration::from_secs(30);

/// Three nodes take a rush while faults strike, and every answer is checked against the ledger.
///
/// The first seeds take each fault alone, and later ones take pairs. Everything runs on loopback.
#[derive(Parser)]
#[command(name = "./dev drill", bin_name = "./dev drill")]
struct Options {
    /// The first seed [default: 1]
    #[arg(long)]
    seed: Option<u32>,
    /// How many seeds [default: one for each fault, or just one with --seed or --fault]
    #[arg(long, value_parser = value_parser!(u32).range(1..=100_000))]
    seeds: Option<u32>,
    /// Strike with this instead of what the seed draws; twice for a pair
    #[arg(long = "fault", value_delimiter = ',')]
    faults: Vec<Fault>,
    /// Run on this instead of what the seed draws
    #[arg(long)]
    engine: Option<Engine>,
    /// Paid orders that one listing has from the start
    #[arg(long, default_value_t = 0, value_parser = value_parser!(u32).range(..=1_000_000))]
    winners: u32,
    /// Print each seed's outcome as a line of JSON
    #[arg(long)]
    json: bool,
    /// Where the servers run, and failures are kept
    #[arg(long, default_value = "target/drill")]
    out: PathBuf,
    /// The doorbuster program [default: the one beside this program]
    #[arg(long)]
    binary: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Dropping the drill ends its processes.
    let ended = tokio::select! {
        ended = drill(options) => ended,
        _ = interrupt.recv() => return Ok(ExitCode::from(130)),
        _ = terminate.recv() => return Ok(ExitCode::from(143)),
    };
    Ok(ended.unwrap_or_else(|error| {
        eprintln!("drill: {error:#}");
        ExitCode::from(2)
    }))
}

async fn drill(options: Options) -> Result<ExitCode> {
    let Options { seed, seeds, faults, engine, winners, json, out, binary } = options;
    ensure!(faults.len() <= 2, "a drill has one or two faults");
    let usual = if seed.is_some() || !faults.is_empty() { 1 } else { Fault::VARIANTS.len() };
    let seeds = (u64::from(seed.unwrap_or(1))..).take(seeds.map_or(usual, |count| count as usize));
    let mut plans = seeds.map(|seed| Plan::draw(seed, engine, &faults, winners)).collect::<Result<Vec<_>>>()?;
    // Each engine is started once.
    plans.sort_by_key(|plan| plan.engine);

    let binary = binary.unwrap_or(std::env::current_exe()?.with_file_name("doorbuster"));
    let (mut drill, mut outcomes, mut unfinished) = (Drill::new(&binary, &out, PATIENCE)?, Vec::new(), 0);
    for plan in &plans {
        match drill.run(plan).await {
            Ok(outcome) => {
                let line = if json { serde_json::to_string(&outcome)? } else { outcome.to_string() };
                writeln!(std::io::stdout(), "{line}")?;
                outcomes.push(outcome);
            }
            Err(error) => {
                eprintln!("`{}` could not be finished: {error:#}", plan.command());
                unfinished += 1;
                ensure!(unfinished < 3, "{unfinished} seeds could not be finished");
            }
        }
    }
    eprintln!("\n{}", Summary(&outcomes));
    ensure!(unfinished == 0, "{unfinished} of the seeds could not be finished");
    Ok(if outcomes.iter().all(|outcome| outcome.passed()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
