#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value_t)]
    format: super::Format,
}

pub fn run(_args: Args) -> anyhow::Result<u8> {
    todo!()
}
