//! Sends on what publishers left in their outbox.

#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct Config {}

pub fn start(_: Config, _: crate::intake::Intake, _: &service::Context) -> anyhow::Result<service::Task> {
    Ok(Box::pin(async { Ok(()) }))
}
