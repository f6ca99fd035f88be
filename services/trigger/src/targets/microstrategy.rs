//! Publishes a MicroStrategy cube, and waits to see that it worked.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use reqwest::header::{COOKIE, SET_COOKIE};
use reqwest::{Client, Method};
use secret::Secret;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::http::{Address, Answer, Fault, Poller, Timeout, header_value, quote, reveal, send};

const WHO: &str = "MicroStrategy";
const TOKEN_HEADER: &str = "x-mstr-authtoken";
const PROCESSING_BIT: u64 = 1;
const ALREADY_PUBLISHING: i64 = -2_147_072_194;
/// How long after it is accepted a publish may show no sign of running.
const TIME_TO_SHOW: Duration = Duration::from_secs(15);
const TIME_TO_LOG_OUT: Duration = Duration::from_secs(5);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MicroStrategy {
    url: Address,
    #[serde(alias = "project_id")]
    project: ObjectId,
    #[serde(alias = "cube_id")]
    cube: ObjectId,
    /// With `login_mode = "api_token"`, the token.
    username: Secret,
    password: Option<Secret>,
    #[serde(default)]
    login_mode: LoginMode,
    #[serde(default = "Timeout::long")]
    timeout: Timeout,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum LoginMode {
    #[default]
    Standard = 1,
    Ldap = 16,
    ApiToken = 4096,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct ObjectId(String);

impl TryFrom<String> for ObjectId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<ObjectId, &'static str> {
        let is_id = text.len() == 32 && text.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_id.then(|| ObjectId(text.to_ascii_uppercase())).ok_or("give the object's id, 32 hex digits, not its name")
    }
}

impl MicroStrategy {
    pub fn check_secrets(&self) -> Result<(), Fault> {
        self.url.url()?;
        [&self.username].into_iter().chain(&self.password).try_for_each(|secret| reveal(secret).map(drop))
    }

    /// Sessions are limited per user, so this logs out whatever happens, a stop included.
    pub async fn deliver(&self, client: &Client, stop: &CancellationToken) -> Result<Option<String>, Fault> {
        let Some(mut session) = stop.run_until_cancelled(self.log_in(client)).await.transpose()? else {
            return Ok(None);
        };
        let result = stop.run_until_cancelled(tokio::time::timeout(self.timeout.0, session.publish())).await;
        session.log_out().await;
        let too_long = |_| Err(Fault::lasting(format!("the cube was still being published after {}", self.timeout)));
        result.map(|result| result.unwrap_or_else(too_long)).transpose()
    }

    pub async fn probe(&self, client: &Client) -> Result<String, Fault> {
        let mut session = self.log_in(client).await?;
        let updated = session.update_time().await;
        session.log_out().await;
        Ok(format!("{WHO} has the cube, last updated {}", updated?.as_deref().unwrap_or("never")))
    }

    async fn log_in<'a>(&'a self, client: &'a Client) -> Result<Session<'a>, Fault> {
        let password = self.password.as_ref().map(reveal).transpose()?.unwrap_or_default();
        let mode = self.login_mode as u32;
        let body = json!({"username": reveal(&self.username)?, "password": password, "loginMode": mode});
        let answer = send(WHO, client.post(self.url.join(&["api", "auth", "login"])?).json(&body)).await?;
        let Some(token) = answer.header(TOKEN_HEADER).filter(|_| answer.status.is_success()) else {
            let hint = answer.status.is_success().then(|| "it gave no token: is `url` that of the Library?".into());
            return Err(answer.fault("MicroStrategy's login", hint.or_else(|| quote(&error_of(&answer)["code"], []))));
        };
        let mut session = Session { target: self, client, token: token.into(), cookies: BTreeMap::new() };
        session.keep_cookies(&answer);
        Ok(session)
    }
}

fn error_of(answer: &Answer) -> Value {
    let mut body = answer.json();
    body.pointer_mut("/errors/0").map(Value::take).unwrap_or(body)
}

fn is_busy(answer: &Answer) -> bool {
    error_of(answer)["iServerCode"] == ALREADY_PUBLISHING
}

struct Session<'a> {
    target: &'a MicroStrategy,
    client: &'a Client,
    token: String,
    cookies: BTreeMap<String, String>,
}

impl Session<'_> {
    /// A load balancer finds the session by its cookies, and can change them at any call.
    fn keep_cookies(&mut self, answer: &Answer) {
        let cookies = answer.headers.get_all(SET_COOKIE).iter().filter_map(|cookie| cookie.to_str().ok());
        for (name, value) in cookies.filter_map(|cookie| cookie.split(';').next()?.split_once('=')) {
            self.cookies.insert(name.trim().into(), value.trim().into());
        }
    }

    async fn call(&mut self, method: Method, url: Url) -> Result<Answer, Fault> {
        let cookies: Vec<String> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let mut request = (self.client.request(method.clone(), url))
            .header(TOKEN_HEADER, header_value("the session's token", &self.token)?)
            .header("x-mstr-projectid", &self.target.project.0)
            .header(COOKIE, header_value("a cookie", &cookies.join("; "))?);
        if method == Method::POST {
            request = request.header("content-length", 0);
        }
        let answer = send(WHO, request).await?;
        self.keep_cookies(&answer);
        Ok(answer)
    }

    fn quote(&self, words: &Value) -> Option<String> {
        let MicroStrategy { username, password, login_mode, .. } = self.target;
        let api_token = matches!(login_mode, LoginMode::ApiToken).then_some(username);
        let own: Vec<String> = password.iter().chain(api_token).filter_map(|secret| secret.reveal().ok()).collect();
        quote(words, own.iter().chain([&self.token]).map(String::as_str))
    }

    fn expect_success(&self, answer: &Answer) -> Result<(), Fault> {
        if answer.status.is_success() {
            return Ok(());
        }
        let mut fault = answer.fault(WHO, self.quote(&error_of(answer)["message"]));
        // The login worked, so the session has expired, and the next try opens another.
        fault.is_final &= answer.status != reqwest::StatusCode::UNAUTHORIZED;
        Err(fault)
    }

    async fn is_processing(&mut self) -> Result<bool, Fault> {
        let answer = self.call(Method::HEAD, self.target.url.join(&["api", "cubes", &self.target.cube.0])?).await?;
        self.expect_success(&answer)?;
        let bits = answer.header("x-mstr-cubestatus").and_then(|bits| bits.trim().parse::<u64>().ok());
        Ok(bits.ok_or_else(|| Fault::lasting(format!("{WHO} gave no status for the cube")))? & PROCESSING_BIT != 0)
    }

    /// Absent for a cube that has never been published.
    async fn update_time(&mut self) -> Result<Option<String>, Fault> {
        let mut url = self.target.url.join(&["api", "cubes", ""])?;
        url.query_pairs_mut().append_pair("id", &self.target.cube.0);
        let answer = self.call(Method::GET, url).await?;
        self.expect_success(&answer)?;
        Ok(self.quote(&answer.json()["cubesInfos"][0]["lastUpdateTime"]))
    }

    async fn publish(&mut self) -> Result<String, Fault> {
        if self.is_processing().await? {
            return self.wait_for_other_job().await;
        }
        let before = self.update_time().await?;
        let url = self.target.url.join(&["api", "v2", "cubes", &self.target.cube.0])?;
        let accepted = self.call(Method::POST, url).await?;
        if is_busy(&accepted) {
            return self.wait_for_other_job().await;
        }
        self.expect_success(&accepted)?;
        let job = accepted.json()["id"].as_str().unwrap_or("none").to_owned();
        let job_url = self.target.url.join(&["api", "v2", "monitors", "jobs", &job])?;
        let (mut poller, began, mut has_run) = (Poller::default(), Instant::now(), false);
        loop {
            poller.pause().await;
            // The monitor forgets a job when it ends, and needs a privilege of its own, so its errors mean nothing.
            let job = self.call(Method::GET, job_url.clone()).await?;
            if is_busy(&job) {
                return self.wait_for_other_job().await;
            }
            let job = job.json();
            let status = job["status"].as_str().unwrap_or_default().to_ascii_lowercase();
            if matches!(status.as_str(), "error" | "stopped") {
                let cause = self.quote(&job["errorMessage"]).unwrap_or(status);
                return Err(Fault::lasting(format!("the cube's job did not finish: {cause}")));
            }
            if self.is_processing().await? {
                has_run = true;
                continue;
            }
            let is_queued = status == "executing" || status.starts_with("waiting");
            match self.update_time().await? {
                Some(after) if before.as_ref() != Some(&after) => {
                    return Ok(format!("the cube was updated at {after}"));
                }
                _ if is_queued || (!has_run && began.elapsed() < TIME_TO_SHOW) => {}
                _ => return Err(Fault::lasting("the publish is unconfirmed: the cube's update time did not move")),
            }
        }
    }

    /// The other job may have read older data. Ending the try has the inputs checked again before ours goes.
    async fn wait_for_other_job(&mut self) -> Result<String, Fault> {
        let mut poller = Poller::default();
        while self.is_processing().await? {
            poller.pause().await;
        }
        Err(Fault::passing("the cube was already being published by another job"))
    }

    async fn log_out(mut self) {
        let call = async { self.call(Method::POST, self.target.url.join(&["api", "auth", "logout"])?).await };
        if !matches!(tokio::time::timeout(TIME_TO_LOG_OUT, call).await, Ok(Ok(answer)) if answer.status.is_success()) {
            tracing::warn!("could not log out of MicroStrategy; the session will time out by itself");
        }
    }
}
