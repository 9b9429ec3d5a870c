//! A few short seeds of the fault drill. They judge the promises, and leave its time limits to `./dev drill`.

use std::{path::Path, time::Duration};

use doorbuster_drill::{Drill, Engine, Fault::*, Plan};

const PATIENCE: Duration = Duration::from_secs(90);

#[tokio::test(flavor = "multi_thread")]
async fn the_promises_hold_under_pairs_of_faults() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("drill");
    let mut drill = Drill::new(Path::new(env!("CARGO_BIN_EXE_doorbuster")), &folder, PATIENCE).unwrap();
    for (seed, faults) in [
        (1, [FreezeConsumer, WipeRedis]),
        (2, [KillNode, DuplicateMessages]),
        (30, [DropConnections, EvictGate]),
        (3, [PromoteLaggingStandby, KillNode]),
    ] {
        let outcome = drill.run(&Plan::draw(seed, Some(Engine::Single), &faults, 0).unwrap()).await.unwrap();
        assert!(outcome.broken.is_empty() && outcome.pace.resume_ms.is_some() && outcome.orders > 0, "{outcome}");
    }
}
