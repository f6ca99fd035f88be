//! A DAG run on Airflow 3 or 2. Its run id comes from `refresh_id`, so a repeated try makes no second run.

use std::sync::Mutex;

use events::Refresh;
use reqwest::{Client, Method, StatusCode};
use secret::Secret;
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::{Address, Answer, Fault, Poller, Timeout, header_value, quote, reveal, send};
use super::template::Fields;

const WHO: &str = "Airflow";

#[derive(Debug, Deserialize)]
#[serde(try_from = "Table")]
pub struct Airflow {
    table: Table,
    /// Logging in is slow on purpose, and can be rate-limited.
    session: Mutex<Option<Secret>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    url: Address,
    #[serde(alias = "dag_id")]
    dag: String,
    #[serde(default = "newest_version")]
    version: u8,
    username: Option<Secret>,
    password: Option<Secret>,
    token: Option<Secret>,
    #[serde(default = "default_conf")]
    conf: Value,
    #[serde(default)]
    wait: bool,
    #[serde(default = "Timeout::long")]
    timeout: Timeout,
}

fn newest_version() -> u8 {
    3
}

fn default_conf() -> Value {
    json!({"refresh": "{{refresh}}", "refresh_id": "{{refresh_id}}", "business_date": "{{business_date}}"})
}

impl TryFrom<Table> for Airflow {
    type Error = String;

    fn try_from(table: Table) -> Result<Airflow, String> {
        let is_id_letter = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
        match (&table.username, &table.password, &table.token) {
            _ if !matches!(table.version, 2 | 3) => Err("`version` must be 3 or 2".into()),
            _ if !table.dag.chars().all(is_id_letter) || table.dag.trim_matches('.').is_empty() => {
                Err("`dag` must be a DAG's id: letters, digits, dashes, dots and underscores".into())
            }
            _ if !Fields::sample().fill_json(&table.conf)?.is_object() => Err("`conf` must be a table".into()),
            (Some(_), Some(_), None) | (None, None, _) => Ok(Airflow { table, session: Mutex::default() }),
            _ => Err("give either `username` and `password`, or `token`".into()),
        }
    }
}

impl Airflow {
    pub fn waits(&self) -> bool {
        self.table.wait
    }

    pub fn check_secrets(&self) -> Result<(), Fault> {
        let Table { url, username, password, token, .. } = &self.table;
        url.url()?;
        [username, password, token].into_iter().flatten().try_for_each(|secret| reveal(secret).map(drop))
    }

    pub async fn deliver(&self, client: &Client, refresh: &Refresh) -> Result<String, Fault> {
        let Table { dag, version, conf, wait, timeout, .. } = &self.table;
        // A paused DAG would accept the run and start it whenever it was unpaused, on whatever data was there then.
        // An account that may not read the DAG can still run it.
        self.refuse_if_paused(&self.call(client, Method::GET, &[], None).await?)?;

        let run_id = format!("aspire__{}", refresh.refresh_id.as_deref().unwrap_or_default());
        let conf = Fields::of(refresh).fill_json(conf).map_err(Fault::lasting)?;
        let mut body = json!({"dag_run_id": run_id, "conf": conf});
        if *version == 3 {
            body["logical_date"] = Value::Null;
        }
        let mut answer = self.call(client, Method::POST, &["dagRuns"], Some(&body)).await?;
        let existed = answer.status == StatusCode::CONFLICT;
        if existed {
            // A clash of logical dates is answered in the same way, and then there is no such run.
            let run = self.call(client, Method::GET, &["dagRuns", &run_id], None).await?;
            if run.status != StatusCode::NOT_FOUND {
                answer = run;
            }
        }
        self.expect_success(&answer)?;
        if answer.json()["dag_run_id"] != *run_id {
            return Err(Fault::lasting(format!("the answer is not a DAG run: is `url` that of Airflow {version}?")));
        }
        if !*wait {
            return Ok(format!("{WHO} {} run {run_id} of {dag}", if existed { "already had" } else { "made" }));
        }
        let too_long = || Fault::lasting(format!("run {run_id} of {dag} had not ended after {timeout}"));
        tokio::time::timeout(timeout.0, self.watch(client, &run_id, answer)).await.map_err(|_| too_long())?
    }

    async fn watch(&self, client: &Client, run_id: &str, mut answer: Answer) -> Result<String, Fault> {
        let (dag, mut poller) = (&self.table.dag, Poller::default());
        loop {
            match answer.json()["state"].as_str() {
                Some("success") => return Ok(format!("run {run_id} of {dag} ended in success")),
                Some("failed") => return Err(Fault::lasting(format!("run {run_id} of {dag} failed in {WHO}"))),
                _ => poller.pause().await,
            }
            answer = self.call(client, Method::GET, &["dagRuns", run_id], None).await?;
            self.expect_success(&answer)?;
        }
    }

    pub async fn probe(&self, client: &Client) -> Result<String, Fault> {
        let answer = self.call(client, Method::GET, &[], None).await?;
        self.expect_success(&answer)?;
        self.refuse_if_paused(&answer)?;
        Ok(format!("{WHO} has the DAG {}, and it is not paused", self.table.dag))
    }

    fn refuse_if_paused(&self, dag: &Answer) -> Result<(), Fault> {
        match dag.json()["is_paused"].as_bool() {
            Some(true) => Err(Fault::lasting(format!("the DAG {} is paused in {WHO}", self.table.dag))),
            _ => Ok(()),
        }
    }

    fn expect_success(&self, answer: &Answer) -> Result<(), Fault> {
        if answer.status.is_success() {
            return Ok(());
        }
        let session = self.session.lock().expect("no holder panics").clone();
        let secrets = [&self.table.password, &self.table.token, &session].into_iter().flatten();
        let secrets: Vec<String> = secrets.filter_map(|secret| secret.reveal().ok()).collect();
        Err(answer.fault(WHO, quote(&answer.json()["detail"], secrets.iter().map(String::as_str))))
    }

    /// Calls a path under the DAG's own. Airflow 3 answers 401 to an expired token and 403 to one that it did not
    /// issue, as after a change of its key, so either is worth one fresh login.
    async fn call(
        &self,
        client: &Client,
        method: Method,
        path: &[&str],
        body: Option<&Value>,
    ) -> Result<Answer, Fault> {
        let Table { url, dag, version, username, password, token, .. } = &self.table;
        let url = url.join(&[&["api", if *version == 3 { "v2" } else { "v1" }, "dags", dag], path].concat())?;
        let request = || {
            let request = client.request(method.clone(), url.clone());
            if let Some(body) = body { request.json(body) } else { request }
        };
        let with_token = async |token: &Secret| {
            let bearer = header_value("`token`", &format!("Bearer {}", reveal(token)?))?;
            send(WHO, request().header("authorization", bearer)).await
        };
        match (username.as_ref().zip(password.as_ref()), token) {
            (None, None) => send(WHO, request()).await,
            (None, Some(token)) => with_token(token).await,
            (Some((username, password)), _) if *version == 2 => {
                send(WHO, request().basic_auth(reveal(username)?, Some(reveal(password)?))).await
            }
            (Some((username, password)), _) => {
                let session = self.session.lock().expect("no holder panics").clone();
                if let Some(session) = session {
                    let answer = with_token(&session).await?;
                    if !matches!(answer.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
                        return Ok(answer);
                    }
                }
                with_token(&self.log_in(client, username, password).await?).await
            }
        }
    }

    async fn log_in(&self, client: &Client, username: &Secret, password: &Secret) -> Result<Secret, Fault> {
        let body = json!({"username": reveal(username)?, "password": reveal(password)?});
        let answer = send(WHO, client.post(self.table.url.join(&["auth", "token"])?).json(&body)).await?;
        let Some(token) = answer.json()["access_token"].as_str().map(|token| Secret::Text(token.into())) else {
            let hint = match answer.status {
                StatusCode::UNAUTHORIZED => Some("check `username` and `password`"),
                StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => Some("for Airflow 2, set `version = 2`"),
                status => status.is_success().then_some("it gave no token"),
            };
            return Err(answer.fault("Airflow's login", hint.map(String::from)));
        };
        *self.session.lock().expect("no holder panics") = Some(token.clone());
        Ok(token)
    }
}
