#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn execute(self, _: anyhow::Result<crate::config::Config>) -> anyhow::Result<std::process::ExitCode> {
        match self {}
    }
}
