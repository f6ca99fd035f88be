//! Reads the file and the `ASPIRE_*` variables. An error names the key and its line, but never quotes the line, which
//! may hold a secret.

use std::net::{SocketAddr, ToSocketAddrs};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::Config;
use crate::serve::Service;

const TOP_LEVEL_KEYS: [&str; 3] = ["data_dir", "time_zone", "topic_retention_days"];
const SECTIONS: [&str; 7] = ["kafka", "sidecar", "stats", "trigger", "dashboard", "security", "export"];

/// A variable such as `ASPIRE_KAFKA_BROKERS`.
struct Override {
    variable: String,
    section: Option<&'static str>,
    key: String,
    value: String,
}

impl Override {
    fn of((variable, value): (String, String)) -> Option<Override> {
        let name = variable.strip_prefix("ASPIRE_")?.to_lowercase();
        let in_section = |section: &'static str| Some((Some(section), name.strip_prefix(section)?.strip_prefix('_')?));
        let top_level = TOP_LEVEL_KEYS.contains(&name.as_str()).then_some((None, name.as_str()));
        let (section, key) = top_level.or_else(|| SECTIONS.into_iter().find_map(in_section))?;
        // Kubernetes sets these for a Service named, say, aspire-sidecar.
        let names_a_service = key == "port" || key.starts_with("port_") || key.starts_with("service_");
        (!names_a_service).then(|| Override { section, key: key.trim_start_matches('_').to_owned(), variable, value })
    }

    fn value(&self) -> DeValue<'_> {
        let is_plain_number = self.value.parse::<i64>().is_ok_and(|number| number.to_string() == self.value);
        match DeValue::parse(&self.value).map(Spanned::into_inner) {
            // A password such as 0x1f or 1_000 must keep its spelling.
            Ok(DeValue::Integer(_)) if !is_plain_number => DeValue::String(self.value.as_str().into()),
            Ok(DeValue::Float(_) | DeValue::Datetime(_)) | Err(_) => DeValue::String(self.value.as_str().into()),
            Ok(typed) => typed,
        }
    }
}

struct Sources<'a> {
    file: String,
    text: &'a str,
    overrides: Vec<Override>,
}

impl Config {
    pub fn load(path: Option<&Path>) -> Result<Config> {
        let read =
            |path: &Path| std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
        let text = path.map(read).transpose()?.unwrap_or_default();
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        // A variable that the file names holds a secret, whatever it is called.
        let variables = variables.filter(|(name, _)| !text.contains(&format!("\"{name}\"")));
        let file = path.map_or_else(String::new, |path| path.display().to_string());
        let sources = Sources { file, text: &text, overrides: variables.filter_map(Override::of).collect() };
        let config = sources.read()?;
        trigger::rules(&config.refresh, &config.job, config.time_zone.clone()).with_context(|| sources.file.clone())?;
        Ok(config)
    }
}

impl Sources<'_> {
    fn read(&self) -> Result<Config> {
        let mut document =
            DeTable::parse(self.text).map_err(|error| self.problem(error.span(), "", error.message()))?;
        for (number, setting) in self.overrides.iter().enumerate() {
            // An override's span lies past the text's end, where `problem` finds it again.
            let at = self.text.len() + 1 + number;
            let mut table = document.get_mut();
            if let Some(section) = setting.section {
                let empty = Spanned::new(at..at, DeValue::Table(DeTable::new()));
                let DeValue::Table(inner) =
                    table.entry(Spanned::new(at..at, section.into())).or_insert(empty).get_mut()
                else {
                    continue;
                };
                table = inner;
            }
            table.insert(Spanned::new(at..at, setting.key.as_str().into()), Spanned::new(at..at, setting.value()));
        }
        let mut listen = [None; Service::COUNT];
        for &service in Service::ALL.iter().chain(&[Service::Export]) {
            listen[service as usize] = self.take_listen(document.get_mut(), service)?;
        }
        let config: Config = serde_path_to_error::deserialize(Deserializer::from(document))
            .map_err(|error| self.problem(error.inner().span(), &error.path().to_string(), error.inner().message()))?;
        Ok(Config { listen, ..config })
    }

    fn take_listen(&self, document: &mut DeTable, service: Service) -> Result<Option<SocketAddr>> {
        let Some(DeValue::Table(section)) = document.get_mut(service.name()).map(Spanned::get_mut) else {
            return Ok(None);
        };
        let Some(value) = section.remove("listen") else { return Ok(None) };
        // A port alone does not turn export on.
        if section.is_empty() {
            document.remove(service.name());
        }
        let address = value.get_ref().as_str().and_then(|text| text.to_socket_addrs().ok()?.min());
        let key = format!("{}.listen", service.name());
        address
            .map(Some)
            .ok_or_else(|| self.problem(Some(value.span()), &key, "expected a host and port, such as 127.0.0.1:7410"))
    }

    fn problem(&self, span: Option<Range<usize>>, key: &str, cause: &str) -> anyhow::Error {
        let place = match span.map(|span| span.start) {
            Some(at) if at > self.text.len() => self.overrides[at - self.text.len() - 1].variable.clone(),
            Some(at) => {
                format!("{}, line {}", self.file, self.text.bytes().take(at).filter(|&byte| byte == b'\n').count() + 1)
            }
            None => self.file.clone(),
        };
        // Serde quotes a string that stands where a list or a table belongs, as a misplaced secret does.
        let quoted = cause.strip_prefix("invalid type: string ").and_then(|rest| rest.rsplit_once(", expected "));
        let cause = quoted.map_or(cause.into(), |(_, wanted)| format!("invalid type: string, expected {wanted}"));
        let parts = [place.as_str(), key, cause.trim_end()];
        anyhow!(parts.into_iter().filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join(": "))
    }
}
