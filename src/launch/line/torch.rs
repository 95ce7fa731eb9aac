//! The line of `torchrun`, and as much of DeepSpeed's and Accelerate's as means the same.

use super::command::file_name;
use crate::base::text::suggestion;
use crate::job::torch::{self, TorchLauncher};
use crate::job::{Origin, Settings};
use crate::launch::contexts::python::is_interpreter;
use crate::launch::shell::{UNKNOWN, is_known};

const FLAGS: &str = "standalone m module no-python run-path virtual-local-rank use-env";
const VALUED: &str = "nnodes nproc-per-node rdzv-backend rdzv-endpoint rdzv-id rdzv-conf max-restarts monitor-interval \
    start-method event-log-handler role log-dir r redirects t tee local-ranks-filter duplicate-stdout-filters \
    duplicate-stderr-filters node-rank master-addr master-port local-addr logs-specs numa-binding signals-to-handle \
    shutdown-timeout";
/// Of DeepSpeed's and Accelerate's. Every other option of theirs is taken to have a value.
const OTHER_FLAGS: &str = "m module no-python no-local-rank no-ssh no-ssh-check force-multi save-pid bind-cores-to-rank \
    elastic-training cpu multi-gpu tpu ipex use-deepspeed use-fsdp use-megatron-lm same-network debug q quiet \
    enable-cpu-affinity";

/// Each option, with `-` for `_`, and its variable.
const VARIABLES: [(&str, &str); 17] = [
    ("nnodes", torch::NODES),
    ("nproc-per-node", torch::WORKERS),
    ("node-rank", torch::NODE_RANK),
    ("rdzv-backend", torch::BACKEND),
    ("rdzv-endpoint", torch::ENDPOINT),
    ("rdzv-conf", torch::CONFIGURATION),
    ("master-addr", torch::MASTER_ADDRESS),
    ("master-port", torch::MASTER_PORT),
    ("local-addr", torch::LOCAL_ADDRESS),
    ("standalone", torch::STANDALONE),
    ("num-nodes", torch::NODES),
    ("num-gpus", torch::WORKERS),
    ("num-accelerators", torch::WORKERS),
    ("num-machines", torch::NODES),
    ("machine-rank", torch::NODE_RANK),
    ("main-process-ip", torch::MASTER_ADDRESS),
    ("main-process-port", torch::MASTER_PORT),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub launcher: TorchLauncher,
    /// The interpreter and its options, if the launcher is run as a module.
    pub python: Vec<String>,
    options: Vec<(String, String)>,
    /// The script, module or program, and its arguments.
    target: Vec<String>,
    /// What could not be read.
    pub doubt: Option<String>,
}

pub fn option_of(variable: &str) -> Option<String> {
    VARIABLES.iter().find(|(_, name)| *name == variable).map(|(option, _)| format!("--{option}"))
}

fn has(list: &str, name: &str) -> bool {
    list.split(' ').any(|it| it == name)
}

/// Python's parser takes the start of an option for the whole, if only one starts so.
fn spelt_out(name: &str) -> Option<&'static str> {
    let all = || FLAGS.split(' ').chain(VALUED.split(' '));
    let mut longer = all().filter(|it| it.starts_with(name));
    all().find(|it| *it == name).or(longer.next().filter(|_| longer.next().is_none()))
}

/// The command, or one of the modules behind it.
pub fn is_torchrun(word: &str) -> bool {
    matches!(file_name(word), "torchrun" | "torch.distributed.run" | "torch.distributed.launch")
}

impl Line {
    pub fn of(words: &[String]) -> Option<Self> {
        let first = words.first()?;
        let module = words.iter().skip(1).take_while(|it| it.starts_with('-')).position(|it| it == "-m");
        let (python, rest) = words.split_at(module.filter(|_| is_interpreter(first)).map_or(0, |at| at + 1));
        let (name, rest) = rest.get(usize::from(!python.is_empty())..)?.split_first()?;
        let (launcher, rest) = match file_name(name) {
            _ if is_torchrun(name) => (TorchLauncher::Torchrun, rest),
            "deepspeed" | "deepspeed.launcher.runner" => (TorchLauncher::Deepspeed, rest),
            "accelerate" if rest.first()? == "launch" => (TorchLauncher::Accelerate, &rest[1..]),
            "accelerate-launch" | "accelerate.commands.launch" => (TorchLauncher::Accelerate, rest),
            _ => return None,
        };
        let mut line = Self { launcher, python: python.to_vec(), options: Vec::new(), target: Vec::new(), doubt: None };
        line.read(rest);
        Some(line)
    }

    /// Anywhere in a container's command.
    pub fn among(words: &[String]) -> Option<Self> {
        (0..words.len()).find_map(|at| Self::of(&words[at..]))
    }

    fn read(&mut self, arguments: &[String]) {
        let mut words = arguments.iter().peekable();
        while let Some(word) = words.next_if(|word| word.starts_with('-')) {
            let (typed, joined) = word.split_once('=').map_or((&**word, None), |(name, value)| (name, Some(value)));
            let name = typed.trim_start_matches('-').replace('_', "-");
            let (name, is_flag) = match (self.launcher, spelt_out(&name)) {
                (TorchLauncher::Torchrun, Some(known)) => (known.to_owned(), has(FLAGS, known)),
                (TorchLauncher::Torchrun, None) => {
                    let hint = suggestion(&name, FLAGS.split(' ').chain(VALUED.split(' ')));
                    self.doubt = Some(format!("clustercheck knows no option `{typed}` of torchrun{hint}"));
                    (name, words.peek().is_none_or(|next| next.starts_with('-') || next.ends_with(".py")))
                }
                _ => (name.clone(), has(OTHER_FLAGS, &name)),
            };
            let value = if is_flag { Some("1") } else { joined.or_else(|| words.next().map(String::as_str)) };
            self.options.push((name, value.unwrap_or_default().to_owned()));
        }
        self.target = words.cloned().collect();
        if self.target.first().is_none_or(|it| !is_known(it)) {
            self.doubt = Some(format!("it is not known which options and script {} is given", self.launcher.name()));
        }
    }

    fn value(&self, names: &str) -> Option<&str> {
        self.options.iter().rfind(|(name, _)| has(names, name)).map(|(_, value)| value.as_str())
    }

    /// DeepSpeed's own, or the one that Accelerate gives it.
    pub fn hostfile(&self) -> Option<&str> {
        self.value("H hostfile deepspeed-hostfile")
            .filter(|it| self.launcher != TorchLauncher::Torchrun && is_known(it))
    }

    /// The command of a worker.
    pub fn worker(&self, interpreter: Vec<String>) -> Vec<String> {
        match (self.value("no-python"), self.value("m module")) {
            (Some(_), _) => self.target.clone(),
            (None, module) => {
                interpreter.into_iter().chain(module.map(|_| "-m".to_owned())).chain(self.target.clone()).collect()
            }
        }
    }

    pub fn apply_to(&self, settings: &mut Settings) {
        for (option, value) in &self.options {
            let Some((_, variable)) = VARIABLES.iter().find(|(name, _)| name == option) else { continue };
            settings.set(variable, &value.replace(UNKNOWN, &torch::OPEN.to_string()), Origin::LaunchLine);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_spelling_of_the_launcher_and_of_its_options() {
        let read = |line: &str| {
            let (line, mut settings) = (Line::of(&shlex::split(line).unwrap())?, Settings::default());
            line.apply_to(&mut settings);
            let [nodes, workers] = [torch::NODES, torch::WORKERS].map(|name| settings.get(name).unwrap_or("-"));
            Some(format!("{nodes} {workers} {} {}", line.worker(vec!["py".into()]).join(" "), line.doubt.is_some()))
        };
        for (line, expected) in [
            ("/env/bin/torchrun --nnodes=2 --nproc_per_node 4 a.py --nnodes 9", Some("2 4 py a.py --nnodes 9 false")),
            ("python3 -u -m torch.distributed.run --nnode 1:2 --standalone -m pkg.a", Some("1:2 - py -m pkg.a false")),
            ("torchrun --no_python ./a", Some("- - ./a false")),
            ("torchrun --nodes 2 a.py", Some("- - py a.py true")),
            ("deepspeed --num_nodes 2 --force_multi --num_gpus=8 a.py", Some("2 8 py a.py false")),
            ("accelerate launch --multi_gpu --num_machines 3 a.py", Some("3 - py a.py false")),
            ("accelerate config", None),
            ("python a.py -m torch.distributed.run", None),
        ] {
            assert_eq!(read(line).as_deref(), expected, "{line}");
        }
    }
}
