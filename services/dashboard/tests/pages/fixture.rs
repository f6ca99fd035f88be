use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use axum::body::Body;
use axum::http::Request;
use dashboard::{Projection, Site};
use events::*;
use jiff::tz::TimeZone;
use serde_json::Value;
use tower::ServiceExt;

pub struct Dashboard {
    pub projection: Projection,
    pub site: Arc<Site>,
    pub file: PathBuf,
    _folder: tempfile::TempDir,
}

impl Dashboard {
    pub fn new() -> Dashboard {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("dashboard.db");
        let jobs = [serde_json::from_str(r#"{"match": "feeds", "group_by": ["customer"]}"#).unwrap()];
        let projection = Projection::open(&file, &jobs, TimeZone::UTC).unwrap();
        Dashboard { projection, site: Site::new(file.clone(), TimeZone::UTC), file, _folder: folder }
    }

    pub fn with<R: Into<Record>>(records: impl IntoIterator<Item = R>) -> Dashboard {
        let mut dashboard = Dashboard::new();
        dashboard.add(records);
        dashboard
    }

    pub fn add<R: Into<Record>>(&mut self, records: impl IntoIterator<Item = R>) {
        let records: Vec<Record> = records.into_iter().map(Into::into).collect();
        self.projection.apply(&records, b"", Time::now()).unwrap();
    }

    pub fn get(&self, address: &str) -> (u16, String) {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let reply = self.site.routes().oneshot(Request::get(address).body(Body::empty()).unwrap()).await.unwrap();
            let status = reply.status().as_u16();
            let body = axum::body::to_bytes(reply.into_body(), usize::MAX).await.unwrap();
            (status, String::from_utf8(body.into()).unwrap())
        })
    }

    pub fn text(&self, address: &str) -> String {
        let (status, body) = self.get(address);
        assert_eq!(status, 200, "{address}: {body}");
        body
    }

    /// A page's JSON. The page must render too.
    pub fn json(&self, page: &str) -> Value {
        self.text(&page.replace("/now", "/"));
        serde_json::from_str(&self.text(&format!("/api/v1{page}"))).unwrap()
    }

    /// Each entry on Now, in order, as `name: standing`.
    pub fn troubles(&self) -> Vec<String> {
        let now = self.json("/now");
        let entries = list(&now["squads"]).iter().flat_map(|squad| list(&squad["entries"]));
        entries.map(|entry| format!("{}: {}", entry[0]["name"], entry[0]["standing"]).replace('"', "")).collect()
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// One field of each member of a list.
pub fn column(value: &Value, field: &str) -> Value {
    list(value).iter().map(|member| member[field].clone()).collect()
}

/// Hours after a midnight about ten days ago.
pub fn at(hours: f64) -> Time {
    static MIDNIGHT: LazyLock<Time> = LazyLock::new(|| Time((Time::now().0 / 86_400_000 - 10) * 86_400_000));
    MIDNIGHT.plus_seconds(hours * 3600.0)
}

pub fn day(days: i32) -> Day {
    Day((at(0.0).0 / 86_400_000) as i32 + days)
}

pub fn value(value: f64) -> Measure {
    Measure { value, ..Measure::default() }
}

pub fn started(job: &str, id: &str, start: f64) -> Run {
    Run {
        name: job.into(),
        run_id: Some(id.into()),
        run_key: format_text!("{job}/{id}"),
        revision: 1,
        status: Phase::Started,
        time: at(start),
        started_at: Some(at(start)),
        ..Run::default()
    }
}

pub fn completed(job: &str, id: &str, start: f64, end: f64) -> Run {
    let metrics = [("duration_s", value((end - start) * 3600.0))].into_iter().collect();
    Run {
        revision: 2,
        status: Phase::Completed,
        time: at(end),
        ended_at: Some(at(end)),
        metrics,
        ..started(job, id, start)
    }
}

pub fn failed(job: &str, id: &str, start: f64, end: f64) -> Run {
    Run { status: Phase::Failed, ..completed(job, id, start, end) }
}

pub fn measured(mut run: Run, metric: &str, measure: Measure) -> Run {
    run.metrics.insert(metric, measure);
    run
}

pub fn step(run: Run, stage: &str, task: Option<&str>) -> Run {
    let run_key = format_text!("{}/{stage}/{}", run.run_key, task.unwrap_or(""));
    Run { stage: Some(stage.into()), task: task.map(Text::new), run_key, ..run }
}

pub fn outlier(run: &Run) -> Record {
    let Run { name, run_id, run_key, stage, task, step_id, labels, time, historical, .. } = run.clone();
    let (event_id, metric, message) = (format_text!("outlier {run_key}"), "rows".into(), "too few rows".into());
    Outlier {
        event_id,
        time,
        message,
        name,
        run_id,
        run_key,
        stage,
        task,
        step_id,
        labels,
        historical,
        metric,
        ..Outlier::default()
    }
    .into()
}

pub fn sla(run: &Run, metric: &str, status: Level, hours: f64) -> Sla {
    let Run { name, run_id, run_key, historical, .. } = run.clone();
    let (event_id, running) = (format_text!("sla {run_key} {metric} {hours}"), !run.status.is_end());
    Sla {
        event_id,
        time: at(hours),
        name,
        run_id,
        run_key,
        historical,
        metric: metric.into(),
        status,
        running,
        pages: true,
        ..Sla::default()
    }
}

pub fn command(action: Action, subject: &str, hours: f64) -> Command {
    Command {
        event_id: format_text!("{action} {hours}"),
        time: at(hours),
        action,
        subject: subject.into(),
        ..Command::default()
    }
}

pub fn refresh(rule: &str, status: RefreshStatus, date: i32, hours: f64) -> Refresh {
    let event_id = format_text!("{rule} {hours}");
    Refresh {
        event_id,
        time: at(hours),
        refresh: rule.into(),
        status,
        business_date: Some(day(date)),
        ..Refresh::default()
    }
}

pub fn note(subject: &str, text: &str, hours: f64) -> Note {
    let (event_id, subject) = (format_text!("{hours}"), subject.into());
    Note { event_id, time: at(hours), about: NoteSubject::Job, subject, text: text.into(), ..Note::default() }
}
