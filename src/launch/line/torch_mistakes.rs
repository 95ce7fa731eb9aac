//! The mistakes in a PyTorch job that its line, its variables and its script's text show.

use super::command::option_value;
use super::{Found, JobCommand};
use crate::job::torch::{self, Count, RankSource, TorchScript};
use crate::job::{Mistake, MistakeKind, Sequel, Word};

/// Whether the launcher would refuse this value, or no host could be found under it.
fn is_bad(variable: &str, value: &Word) -> bool {
    let is_address = [torch::ENDPOINT, torch::MASTER_ADDRESS, "MASTER_ADDR"].contains(&variable);
    // Only an IPv6 address starts with a bracket.
    let is_list = value.contains([',', ' ', '\n']) || value.find('[').is_some_and(|at| at > 0);
    let is_lost = value.is_empty() || value.starts_with("--") || (variable == torch::ENDPOINT && value.ends_with(':'));
    value.has_shape() && (is_lost || value.contains('$') || (is_address && (is_list || value.starts_with(':'))))
}

impl JobCommand {
    /// `tasks` is the number of copies that are started, and `nodes` that of their hosts.
    pub fn torch_mistakes(&self, found: &Found, tasks: Option<u32>, nodes: Option<u32>) -> Vec<Mistake> {
        if !self.is_pytorch() {
            return Vec::new();
        }
        let address = self.variable(found, "MASTER_ADDR").filter(|_| self.context.torch.is_none());
        let of_line = self.context.torch.iter().flat_map(|line| line.settings());
        let mut given = of_line.chain(address.iter().map(|value| ("MASTER_ADDR".to_owned(), "MASTER_ADDR", value)));
        let mistake = |kind, sequel| vec![Mistake::new(kind, found.span(), sequel)];
        if let Some((option, _, value)) = given.find(|(_, variable, value)| is_bad(variable, value)) {
            let value = crate::base::text::shorten(value, 60);
            let may_be_replaced = self.torch_script().is_some_and(|script| script.sets_address);
            return mistake(
                MistakeKind::BadTorchValue { option, value },
                if may_be_replaced { Sequel::MayFail } else { Sequel::Fails },
            );
        }
        let kind = self.torch_script().and_then(|script| self.lack_of_script(script, found, tasks, nodes));
        match kind {
            // The batch script has set it, so the job does count on it.
            Some(MistakeKind::TorchVariableUnset(name)) if let Some(line) = found.assignment_of(&name) => {
                vec![Mistake {
                    spelt_at: Some(line),
                    ..Mistake::new(MistakeKind::NotExported(name), found.span(), Sequel::Fails)
                }]
            }
            Some(kind) => mistake(kind, Sequel::MayFail),
            None => Vec::new(),
        }
    }

    fn count(&self, count: &Option<Count>) -> Option<u32> {
        match count.as_ref()? {
            Count::Number(number) => Some(*number),
            Count::OfOption(option) => option_value(self.context.words.get(1..)?, [option.as_str(); 2])?.parse().ok(),
        }
    }

    /// As a task has it.
    fn variable(&self, found: &Found, name: &str) -> Option<Word> {
        let of_wrappers = self.context.command.variables.get(name).cloned();
        of_wrappers.unwrap_or_else(|| {
            found.environment.get(name).map(|it| it.as_str().into()).or(found.exported.get(name).cloned())
        })
    }

    fn lack_of_script(
        &self,
        script: &TorchScript,
        found: &Found,
        tasks: Option<u32>,
        nodes: Option<u32>,
    ) -> Option<MistakeKind> {
        let unset = |names: &[&str]| {
            let name = names.iter().find(|name| self.variable(found, name).is_none())?;
            Some(MistakeKind::TorchVariableUnset((*name).to_owned()))
        };
        let meeting = || if script.sets_address { None } else { unset(&["MASTER_ADDR", "MASTER_PORT"]) };
        let is_shared = self.variable(found, "RANK").is_some_and(|rank| rank.is_known()) && tasks != Some(1);
        match script.ranks_from {
            RankSource::Environment | RankSource::Library if is_shared => Some(MistakeKind::TorchRankShared),
            RankSource::Library if tasks == Some(1) => None,
            RankSource::Environment | RankSource::Library => {
                let demanded = ["RANK", "WORLD_SIZE"].into_iter().chain(script.demands.iter().map(String::as_str));
                unset(&Vec::from_iter(demanded)).or_else(meeting)
            }
            RankSource::Slurm => meeting(),
            RankSource::Own => None,
            RankSource::Lightning => {
                let of_job = found.environment.get("SLURM_NTASKS_PER_NODE").map(String::as_str);
                let each = self.line.value(&["ntasks-per-node"]).or(of_job).and_then(|it| it.parse().ok());
                let differs = |setting: &str, value: u32, option: &str, given| {
                    (given != Some(value)).then(|| MistakeKind::LightningDisagrees {
                        setting: setting.to_owned(),
                        value,
                        option: option.to_owned(),
                        given,
                    })
                };
                let devices = self.count(&script.devices).or(each).unwrap_or(1);
                let of_devices = differs("devices", devices, "--ntasks-per-node", each)
                    .filter(|_| each.is_some() || tasks.is_some_and(|it| it > 1));
                of_devices.or_else(|| differs("num_nodes", self.count(&script.nodes)?, "--nodes", Some(nodes?)))
            }
        }
    }
}
