//! `aspire doctor`. It creates nothing: no folder, topic, schema or refresh.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use bus::{Bus, KafkaConfig};
use nix::unistd::{AccessFlags, access};
use openssl::asn1::Asn1Time;
use reqwest::Method;
use service::Client;

use crate::config::{Config, Tls};
use crate::http::{Certificate, Policy};
use crate::serve::Service;

const RENEW_WITHIN_DAYS: i32 = 14;

#[derive(Default)]
struct Findings {
    faults: usize,
}

impl Findings {
    fn say(&self, verdict: &str, subject: &str, text: impl Display) {
        // The exit code still counts when nobody is reading.
        let _ = writeln!(std::io::stdout(), "{verdict:4}  {subject:10}  {text:#}");
    }

    fn good(&self, subject: &str, text: impl Display) {
        self.say("ok", subject, text);
    }

    fn caution(&self, subject: &str, text: impl Display) {
        self.say("note", subject, text);
    }

    fn fault(&mut self, subject: &str, cause: impl Display, remedy: &str) {
        self.faults += 1;
        self.say("FAIL", subject, cause);
        self.say("", "", format_args!("To fix: {remedy}"));
    }
}

pub fn run(config: Result<Config>) -> Result<ExitCode> {
    let mut findings = Findings::default();
    match config {
        Err(error) => findings.fault("config", error, "correct that setting; nothing else can be checked until then"),
        Ok(config) => {
            let (jobs, rules) = (config.job.len(), config.refresh.len());
            findings.good("config", format_args!("{jobs} [[job]] and {rules} [[refresh]] blocks"));
            findings.data_dir(&config);
            match &config.kafka {
                Some(kafka) => {
                    findings.kafka(&config, kafka);
                    findings.registry(kafka);
                }
                None => findings.local_log(&config),
            }
            config.security.tls.iter().for_each(|tls| findings.certificate(tls));
            config.services().into_iter().try_for_each(|service| findings.service(&config, service))?;
            findings.targets(&config)?;
        }
    }
    Ok(ExitCode::from(u8::from(findings.faults > 0)))
}

impl Findings {
    fn data_dir(&mut self, config: &Config) {
        let path = std::path::absolute(&config.data_dir).unwrap_or_else(|_| config.data_dir.clone());
        let nearest = path.ancestors().find(|folder| folder.exists()).unwrap_or(&path);
        if !nearest.is_dir() || access(nearest, AccessFlags::W_OK | AccessFlags::X_OK).is_err() {
            let cause = format_args!("{} is not a folder that this user can write in", nearest.display());
            return self.fault("data_dir", cause, "change its owner, or set data_dir");
        }
        let state = if nearest == path { "is writable" } else { "will be created" };
        self.good("data_dir", format_args!("{} {state}", path.display()));
    }

    fn local_log(&mut self, config: &Config) {
        if !config.data_dir.join(bus::LOCAL_LOG_FILE).exists() {
            return self.good("bus", "the local log, which the first service will create");
        }
        match config.bus() {
            Ok(_) => self.good("bus", "the local log"),
            Err(error) => self.fault("bus", error, "if it is damaged, restore a backup into a new data_dir"),
        }
    }

    fn kafka(&mut self, config: &Config, kafka: &KafkaConfig) {
        let topics = match config.bus().and_then(|bus: Bus| bus.examine_topics(&["stats", "trigger"])) {
            Ok(topics) => topics,
            Err(error) => {
                let remedy =
                    "check kafka.brokers, TLS and SASL in [kafka.properties], and the ACLs in docs/security.md";
                return self.fault("broker", error, remedy);
            }
        };
        self.good("broker", format_args!("{} answers", kafka.brokers));
        for fault in &topics.faults {
            self.fault("topics", fault, "use kafka-configs.sh --alter, or kafka-acls.sh if it names a permission");
        }
        let (prefix, present) = (&kafka.topic_prefix, topics.present);
        if topics.faults.is_empty() && present > 0 {
            self.good("topics", format_args!("{present} under {prefix}. have the right settings"));
        }
        if !topics.missing.is_empty() {
            let which = if present == 0 { "any topic".into() } else { topics.missing.join(", ") };
            self.caution("topics", format_args!("{prefix}. does not have {which} yet; the services create them"));
        }
    }

    fn registry(&mut self, kafka: &KafkaConfig) {
        match bus::incompatible_schemas(kafka) {
            Ok(None) => {
                self.caution("registry", "none is configured, so Confluent's deserializers cannot read the topics")
            }
            Ok(Some(refused)) if refused.is_empty() => self.good("registry", "answers, and would take our schemas"),
            Ok(Some(refused)) => {
                let topics = refused.iter().map(|topic| topic.as_str()).collect::<Vec<_>>().join(", ");
                let cause = format_args!("it holds schemas that ours are not compatible with, for {topics}");
                self.fault(
                    "registry",
                    cause,
                    "remove the other producer's schema versions, or use another topic_prefix",
                );
            }
            Err(error) => {
                let remedy = "check kafka.schema_registry, path included, and registry_username or registry_token";
                self.fault("registry", error, remedy);
            }
        }
    }

    fn certificate(&mut self, tls: &Tls) {
        let days_left = || -> Result<i32> {
            let acceptor = Certificate::load(tls)?.served.get_inner();
            let end = acceptor.context().certificate().expect("it was just set").not_after();
            let left = Asn1Time::days_from_now(0)?.diff(end)?;
            anyhow::ensure!(left.days > 0 || left.secs > 0, "the certificate expired on {end}");
            Ok(left.days)
        };
        match days_left() {
            Ok(days) if days < RENEW_WITHIN_DAYS => {
                self.caution("tls", format_args!("the certificate ends in {days} days"))
            }
            Ok(days) => self.good("tls", format_args!("the certificate is good for {days} days")),
            Err(error) => self.fault("tls", error, "give [security.tls] a current certificate and its key, in PEM"),
        }
    }

    fn service(&mut self, config: &Config, service: Service) -> Result<()> {
        let (name, url) = (service.name(), config.url(service));
        match Policy::new(&config.security, service, config.listen(service).ip().is_loopback()) {
            Ok(policy) => {
                policy.caution(config.security.tls.is_some()).into_iter().for_each(|text| self.caution(name, text))
            }
            Err(error) => self.fault(name, error, "correct that [[security.token]] wherever this service runs"),
        }
        let client = Client::new(&url)?;
        match client.send(client.request(Method::GET, "/readyz").timeout(std::time::Duration::from_secs(5))) {
            Ok(reply) if reply.status().is_success() => self.good(name, format_args!("is ready at {url}")),
            Ok(reply) => self.caution(name, format_args!("answers {} at {url}/readyz: see its log", reply.status())),
            Err(error) => self.caution(name, format_args!("is not reached at {url}: {}", error.root_cause())),
        }
        Ok(())
    }

    fn targets(&mut self, config: &Config) -> Result<()> {
        match config.export.as_ref().map(export::probe) {
            Some(Ok(found)) => self.good("export", found),
            Some(Err(error)) => self.fault("export", error, "check the url and the credentials in [export]"),
            None => {}
        }
        let client = match trigger::targets::client(&config.trigger) {
            Ok(client) => client,
            Err(error) => {
                self.fault("target", error, "correct [trigger]");
                return Ok(());
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        for (rule, target) in config.refresh.iter().filter_map(|it| Some((&it.rule.name, it.target.as_ref()?))) {
            match runtime.block_on(target.probe(&client)) {
                Ok(found) => self.good("target", format_args!("{rule}: {found}")),
                Err(cause) => {
                    let remedy = format!("check the url and secrets of its `{}`, and the way there", target.kind());
                    self.fault("target", format_args!("{rule}: {cause}"), &remedy);
                }
            }
        }
        Ok(())
    }
}
