//! Follows log files.

#[derive(Clone, Debug, serde::Deserialize)]
pub struct Config {}

pub fn start(_: Vec<Config>, _: crate::intake::Intake, _: &service::Context) -> anyhow::Result<service::Task> {
    Ok(Box::pin(async { Ok(()) }))
}
