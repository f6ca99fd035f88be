//! Runs a command as if nothing stood between it and its caller.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};

use nix::errno::Errno;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::Signal::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::time::TimeValLike;
use nix::unistd::{Pid, getpid, getsid};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Cause;

const PASSED_ON: [Signal; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

pub struct Ending {
    /// As a shell would give it.
    pub code: u8,
    pub started: bool,
    /// Someone stopped the command. One that then exits 0 has tidied up, not finished.
    pub stopped: bool,
    pub description: String,
    pub usage: Vec<(&'static str, f64)>,
}

/// Holds this process's signals until it is dropped, so that the end can still be reported after one.
pub struct Supervisor(SignalsInfo<WithOrigin>);

impl Supervisor {
    pub fn new() -> io::Result<Self> {
        // Catching a signal that we were told to ignore, as by `nohup`, would stop the command from ignoring it.
        let ignored = own_status("SigIgn:", 16);
        let caught = PASSED_ON.into_iter().filter(|signal| (ignored >> (*signal as i32 - 1)) & 1 == 0);
        SigSet::from(SIGCHLD).thread_unblock()?;
        SignalsInfo::new(caught.chain([SIGCHLD]).map(|signal| signal as i32)).map(Supervisor)
    }

    pub fn run(&mut self, command: &[OsString], environment: &[(&str, OsString)]) -> Ending {
        let before = usage();
        let mut ending =
            spawn(command, environment).and_then(|child| self.wait(child)).unwrap_or_else(|error| Ending {
                code: if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 },
                started: false,
                stopped: false,
                description: format!("could not be started: {error}"),
                usage: Vec::new(),
            });
        // A shell that became this process by `exec` leaves us the usage of its earlier children.
        if let (Some((cpu_before, peak_before)), Some((cpu, peak))) = (before, usage())
            && ending.started
        {
            ending.usage.push(("cpu_s", (cpu - cpu_before) / 1e6));
            // A child's peak starts at our own, give or take the kernel's loose count.
            let floor = peak_before.max(own_status("VmHWM:", 10) as f64 * 1024.0 * 1.1);
            ending.usage.extend((peak > floor).then_some(("memory_bytes", peak)));
        }
        ending
    }

    fn wait(&mut self, mut child: Child) -> io::Result<Ending> {
        let (leads_session, mut told_to_stop) = (getsid(None) == Ok(getpid()), None);
        let status = loop {
            let status = child.try_wait()?;
            for origin in if status.is_some() { self.0.pending() } else { self.0.wait() } {
                let Ok(signal) = Signal::try_from(origin.signal) else { continue };
                told_to_stop = told_to_stop.or(matches!(signal, SIGINT | SIGTERM).then_some(signal));
                // A terminal signals the whole process group itself, except that it hangs up on the leader alone.
                let has_it = origin.cause == Cause::Kernel && !(signal == SIGHUP && leads_session);
                if signal != SIGCHLD && !has_it && status.is_none() {
                    let _ = kill(Pid::from_raw(child.id() as i32), signal);
                }
            }
            if let Some(status) = status {
                break status;
            }
        };
        let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8;
        let killer = status.signal().and_then(|signal| Signal::try_from(signal).ok());
        let description = match (killer, told_to_stop) {
            (Some(signal), _) => format!("was killed by {signal}"),
            (None, Some(signal)) => format!("returned {code} after {signal}"),
            (None, None) => format!("returned {code}"),
        };
        let stopped = told_to_stop.is_some() || matches!(killer, Some(SIGHUP | SIGINT | SIGTERM));
        Ok(Ending { code, started: true, stopped, description, usage: Vec::new() })
    }
}

fn spawn(command: &[OsString], environment: &[(&str, OsString)]) -> io::Result<Child> {
    let start = |program: &mut Command| program.envs(environment.iter().cloned()).spawn();
    match start(Command::new(&command[0]).args(&command[1..])) {
        // A shell runs a script that has no `#!` line.
        Err(error) if error.raw_os_error() == Some(Errno::ENOEXEC as i32) => {
            start(Command::new("/bin/sh").args(["-c", r#"exec "$0" "$@""#]).args(command))
        }
        started => started,
    }
}

/// A number that Linux gives about this process; zero elsewhere.
fn own_status(key: &str, radix: u32) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let digits = status.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next());
    digits.and_then(|digits| u64::from_str_radix(digits, radix).ok()).unwrap_or(0)
}

/// Of ended children: their CPU time in microseconds, and the peak memory of the largest in bytes.
fn usage() -> Option<(f64, f64)> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).ok()?;
    let unit = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
    Some(((usage.user_time() + usage.system_time()).num_microseconds() as f64, usage.max_rss() as f64 * unit))
}
