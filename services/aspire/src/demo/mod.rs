//! `aspire demo`: every service, fed through the sidecar by a simulated warehouse.

mod progress;
mod simulation;
mod story;
mod timetable;
mod warehouse;

use std::io::{BufWriter, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use axum::extract::Path;
use events::{Phase, Status, Time};
use jiff::SignedDuration;
use reqwest::Method;
use service::Client;

use self::progress::Progress;
use self::timetable::{Run, Timetable};
use crate::config::Config;
use crate::serve::{self, Service};

const HISTORY: SignedDuration = SignedDuration::from_hours(90 * 24);
const EVENTS_PER_REQUEST: usize = 500;
const TICK: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// Start nothing, and print the 90 days of events up to TIME (default: now), for `aspire check` or `import`
    #[arg(long, value_name = "TIME")]
    print: Option<Option<Time>>,
}

pub fn run(args: Args, mut config: Config) -> Result<()> {
    let now = args.print.flatten().unwrap_or_else(Time::now);
    let path = config.data_dir.join("demo.json");
    let today = config.time_zone.to_datetime(now.timestamp()).date().into();
    let saved = if args.print.is_some() { None } else { Progress::load(&path)? };
    let mut progress = saved.unwrap_or_else(|| Progress::new(today, now - HISTORY));
    let timetable = Timetable { zone: config.time_zone.clone(), origin: progress.origin };
    if args.print.is_some() {
        let mut out = BufWriter::new(std::io::stdout().lock());
        for event in catch_up(&timetable, &mut progress, now) {
            writeln!(out, "{}", serde_json::to_string(&Status { historical: false, ..event })?)?;
        }
        return Ok(out.flush()?);
    }

    let bi_server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let own: Config =
        toml::from_str(&warehouse::CONFIG.replace("{bi}", &format!("http://{}", bi_server.local_addr()?)))?;
    // The user's blocks come later, so they win.
    config.job.splice(0..0, own.job);
    config.refresh.extend(own.refresh);
    serve::run_beside(&config, &config.services(), move |urls| {
        serve_as_bi(bi_server)?;
        let (sidecar, dashboard) = (&urls[Service::Sidecar as usize], &urls[Service::Dashboard as usize]);
        Feeder { sidecar: Client::new(sidecar)?, timetable, progress, path }.play(dashboard)
    })
}

/// The events since the demo last ran, or of its whole history.
fn catch_up(timetable: &Timetable, progress: &mut Progress, now: Time) -> Vec<Status> {
    let from = progress.until.max(now - HISTORY);
    let mut runs = [timetable.nightly(from, now), timetable.quiet_days(from, now)].concat();
    // The latest night counts as live, so that it refreshes its cube.
    let last_night =
        runs.iter().flatten().filter_map(|event| event.cycle_id.clone()).filter(|id| id.starts_with("night")).max();
    for run in runs.iter_mut().filter(|run| run[0].cycle_id != last_night) {
        // Each end says when it started, which halves what there is to send.
        run.retain(|event| event.status != Phase::Started);
        run.iter_mut().for_each(|event| event.historical = true);
    }
    progress.advance(runs, now)
}

/// Stands in for the BI server that refreshes are sent to.
fn serve_as_bi(listener: TcpListener) -> Result<()> {
    let refresh = async |Path(name): Path<String>| say(&format!("The BI server was asked to refresh {name}."));
    let routes = axum::Router::new().route("/{name}", axum::routing::post(refresh));
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    std::thread::spawn(move || {
        runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await })
    });
    Ok(())
}

/// A closed terminal is no reason to stop the services.
fn say(words: &str) {
    _ = writeln!(std::io::stdout(), "\n{words}");
}

struct Feeder {
    sidecar: Client,
    timetable: Timetable,
    progress: Progress,
    path: PathBuf,
}

impl Feeder {
    fn play(mut self, dashboard: &str) -> Result<()> {
        let past = catch_up(&self.timetable, &mut self.progress, Time::now());
        if !past.is_empty() {
            let count = events::words::number(past.len() as f64);
            say(&format!("A simulated warehouse of five squads is sending {count} events from its past."));
        }
        self.send(&past)?;
        say(&format!("Open {dashboard} and watch the next minute."));

        let opening = Time::now().plus_seconds(3.0);
        let (mut cues, mut round, mut planned) = (story::CUES.iter().peekable(), 0, Vec::<Run>::new());
        loop {
            std::thread::sleep(TICK);
            let now = Time::now();
            // After the machine has slept, the rounds that it missed are left out.
            let current = (now.seconds_since(opening) / story::ROUND_SECONDS).floor() as i64;
            if current >= round {
                planned.extend(self.timetable.intraday(now, opening.0 / 1000 + round, |job| story::plan(round, job)));
                round = current + 1;
            }
            let mut begun = self.timetable.nightly(self.progress.until, now);
            begun.extend(planned.extract_if(.., |run| run[0].time <= now));
            let due = self.progress.advance(begun, now);
            if !due.is_empty() {
                self.send(&due)?;
            }
            while let Some(cue) = cues.next_if(|cue| opening.plus_seconds(cue.seconds) <= now) {
                say(&format!("{}\n    {dashboard}{}", cue.words, cue.page));
            }
        }
    }

    fn send(&self, events: &[Status]) -> Result<()> {
        for events in events.chunks(EVENTS_PER_REQUEST) {
            self.sidecar
                .json::<serde::de::IgnoredAny>(self.sidecar.request(Method::POST, "/v1/events").json(events))?;
        }
        self.progress.save(&self.path)
    }
}
