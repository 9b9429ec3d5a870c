//! One server process: started again if it dies, and never left behind.

use std::{
    fs,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};

use parking_lot::Mutex;

use super::{Folder, disk, family, log::Log};

const WATCH_EVERY: Duration = Duration::from_millis(50);
/// The restart delay doubles from the minimum to the maximum while each process exits within [`STABLE_UPTIME`].
const MIN_RESTART_DELAY: Duration = Duration::from_millis(500);
const MAX_RESTART_DELAY: Duration = Duration::from_secs(4);
const STABLE_UPTIME: Duration = Duration::from_secs(30);
const START_LIMIT: Duration = Duration::from_secs(120);
const STOP_LIMIT: Duration = Duration::from_secs(30);
/// A server that dies this often before it first answers will not start by trying again.
const MAX_FAILED_STARTS: usize = 5;

/// Dropping it stops the process and waits for that.
pub struct Child {
    name: String,
    folder: Folder,
    stop_signal: Signal,
    life: Arc<Mutex<Life>>,
    deaths: Mutex<mpsc::Receiver<()>>,
    /// The keeper stops the process when this sender goes.
    keeper: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

#[derive(Default)]
struct Life {
    /// `None` between a death and the next start.
    pid: Option<Pid>,
    stays_down: bool,
}

impl Child {
    /// `stop_signal` must make the server shut down cleanly.
    pub fn start(name: &str, folder: &Folder, mut command: Command, stop_signal: Signal) -> Result<Self> {
        let log = Log::begin(folder.log(name))?;
        // A group of its own, so that Ctrl-C reaches only us, and the node can drain first.
        command.stdin(Stdio::null()).stdout(log.writer()?).stderr(log.writer()?).process_group(0);
        end_with_this_thread(&mut command, stop_signal);

        let ((stop, stopping), (died, deaths), (started, first_start)) =
            (mpsc::channel(), mpsc::channel(), mpsc::channel());
        let life = Arc::<Mutex<Life>>::default();
        let keeper =
            Keeper { name: name.to_owned(), folder: folder.clone(), command, stop_signal, log, life: life.clone() };
        let keeper =
            thread::Builder::new().name(name.to_owned()).spawn(move || keeper.run(&stopping, &started, &died))?;
        let child = Self {
            name: name.to_owned(),
            folder: folder.clone(),
            stop_signal,
            life,
            deaths: deaths.into(),
            keeper: Some((stop, keeper)),
        };
        first_start.recv()?.map(|()| child)
    }

    pub fn pid(&self) -> Result<u32> {
        self.folder.pid(&self.name)
    }

    /// Stops the server and all its processes in their tracks, until [`Self::revive`].
    pub fn freeze(&self) {
        self.life.lock().pid.into_iter().for_each(family::freeze);
    }

    /// `kill -9` for the server and all its processes. It stays down until [`Self::revive`].
    pub async fn kill(&self) {
        self.keep_down(family::kill).await;
    }

    /// Lets the server shut down cleanly. It stays down until [`Self::revive`].
    pub async fn shut_down(&self) {
        self.keep_down(|pid| _ = kill(pid, self.stop_signal)).await;
    }

    pub fn revive(&self) {
        let mut life = self.life.lock();
        life.stays_down = false;
        life.pid.into_iter().for_each(family::thaw);
    }

    async fn keep_down(&self, end: impl Fn(Pid)) {
        self.life.lock().stays_down = true;
        let pid = || self.life.lock().pid;
        pid().into_iter().for_each(end);
        while pid().is_some() {
            tokio::time::sleep(WATCH_EVERY).await;
        }
    }

    /// Tries `probe` until it succeeds. A failure quotes the end of the server's log.
    pub async fn wait_until_ready<T, Try: Future<Output = Result<T>>>(&self, probe: impl Fn() -> Try) -> Result<T> {
        let (deadline, mut deaths) = (Instant::now() + START_LIMIT, 0);
        loop {
            let error = match probe().await {
                Ok(ready) => return Ok(ready),
                Err(error) => error,
            };
            deaths += self.deaths.lock().try_iter().count();
            if deaths >= MAX_FAILED_STARTS || Instant::now() > deadline {
                let path = self.folder.log(&self.name);
                let log = String::from_utf8_lossy_owned(fs::read(&path)?);
                let lines: Vec<&str> = log.lines().collect();
                let end = lines[lines.len().saturating_sub(12)..].join("\n");
                bail!("{} did not start ({error}). {} ends with:\n{end}", self.name, path.display());
            }
            tokio::time::sleep(WATCH_EVERY).await;
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Some((stop, keeper)) = self.keeper.take() {
            drop(stop);
            let _ = keeper.join();
        }
    }
}

/// Has the kernel signal the process when its parent thread ends, which covers `kill -9` of Doorbuster.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn end_with_this_thread(command: &mut Command, signal: Signal) {
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(move || Ok(nix::sys::prctl::set_pdeathsig(signal)?)) };
}

#[cfg(not(target_os = "linux"))]
fn end_with_this_thread(_: &mut Command, _: Signal) {}

struct Keeper {
    name: String,
    folder: Folder,
    command: Command,
    stop_signal: Signal,
    life: Arc<Mutex<Life>>,
    log: Log,
}

impl Keeper {
    fn run(mut self, stopping: &mpsc::Receiver<()>, started: &mpsc::Sender<Result<()>>, died: &mpsc::Sender<()>) {
        let goes_on = |wait| stopping.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
        let mut restart_delay = MIN_RESTART_DELAY;
        loop {
            match self.spawn() {
                Err(error) => {
                    tracing::warn!("{} did not start: {error:#}", self.name);
                    let _ = started.send(Err(error));
                }
                Ok(None) => restart_delay = MIN_RESTART_DELAY,
                Ok(Some(mut process)) => {
                    let started_at = Instant::now();
                    // The process is supervised even if its pid file cannot be written yet.
                    let write_pid_file = |pid| self.folder.note_pid(&self.name, pid).is_ok();
                    let mut has_pid_file = write_pid_file(process.id());
                    let _ = started.send(Ok(()));
                    while let Ok(None) = process.try_wait() {
                        has_pid_file = has_pid_file || write_pid_file(process.id());
                        self.log.rotate_if_full();
                        if !goes_on(WATCH_EVERY) {
                            return self.stop(process);
                        }
                    }
                    let mut life = self.life.lock();
                    life.pid = None;
                    if life.stays_down || started_at.elapsed() >= STABLE_UPTIME {
                        restart_delay = MIN_RESTART_DELAY;
                    }
                    drop(life);
                    tracing::warn!(
                        "{} died and is started again in {restart_delay:?}; see {}",
                        self.name,
                        self.folder.log(&self.name).display()
                    );
                    let _ = died.send(());
                }
            }
            if !goes_on(restart_delay) {
                return;
            }
            restart_delay = MAX_RESTART_DELAY.min(2 * restart_delay);
            // A server that starts on a full disk truncates its state files and cannot write them again.
            if let Err(error) = disk::ensure_free_space(self.folder.path()) {
                tracing::warn!("{} is not started until there is space: {error}", self.name);
                while disk::ensure_free_space(self.folder.path()).is_err() {
                    if !goes_on(MIN_RESTART_DELAY) {
                        return;
                    }
                }
            }
        }
    }

    /// `None` while it is to stay down.
    fn spawn(&mut self) -> Result<Option<std::process::Child>> {
        let mut life = self.life.lock();
        if life.stays_down {
            return Ok(None);
        }
        let program = self.command.get_program().display().to_string();
        let process = self.command.spawn().with_context(|| format!("cannot run {program}"))?;
        life.pid = Some(Pid::from_raw(process.id() as i32));
        Ok(Some(process))
    }

    fn stop(&self, mut process: std::process::Child) {
        let (pid, deadline) = (Pid::from_raw(process.id() as i32), Instant::now() + STOP_LIMIT);
        // A frozen server would not hear that it is to stop.
        family::thaw(pid);
        while let Ok(None) = process.try_wait() {
            // Repeated, because a server that is still starting may miss it.
            let _ = if Instant::now() < deadline { kill(pid, self.stop_signal) } else { killpg(pid, Signal::SIGKILL) };
            for _ in 0..40 {
                if let Ok(None) = process.try_wait() {
                    thread::sleep(WATCH_EVERY);
                }
            }
        }
    }
}
