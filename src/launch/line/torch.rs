//! The line of `torchrun`, and as much of DeepSpeed's and Accelerate's as means the same.

use super::command::file_name;
use crate::base::text::suggestion;
use crate::job::torch::{self, TorchLauncher};
use crate::job::{Environment, Origin, Settings, Word};
use crate::launch::System;
use crate::launch::contexts::python::is_interpreter;
use crate::launch::shell::locate;

const FLAGS: &str = "standalone m module no-python run-path virtual-local-rank use-env";
const VALUED: &str = "nnodes nproc-per-node rdzv-backend rdzv-endpoint rdzv-id rdzv-conf max-restarts monitor-interval \
    start-method event-log-handler role log-dir r redirects t tee local-ranks-filter duplicate-stdout-filters \
    duplicate-stderr-filters node-rank master-addr master-port local-addr logs-specs numa-binding signals-to-handle \
    shutdown-timeout";
/// Of DeepSpeed's and Accelerate's. Every other option of theirs is taken to have a value.
const OTHER_FLAGS: &str = "m module no-python no-local-rank no-ssh no-ssh-check force-multi save-pid \
    bind-cores-to-rank elastic-training cpu multi-gpu tpu ipex use-deepspeed use-fsdp use-megatron-lm same-network \
    debug q quiet enable-cpu-affinity";

/// They write or filter the workers' output, start the workers again, or say how the script is run.
const NOT_REHEARSED: &str = "log-dir r redirects t tee local-ranks-filter duplicate-stdout-filters \
    duplicate-stderr-filters logs-specs event-log-handler max-restarts m module no-python run-path use-env";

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
    /// Whether the launcher is run with `python -m`.
    pub is_module: bool,
    /// The launcher's interpreter and its options, once they are known.
    pub python: Vec<Word>,
    /// As it was typed, or the name of its command.
    name: String,
    options: Vec<(String, Word)>,
    /// Those that Accelerate takes from its file.
    configured: Vec<(String, Word)>,
    /// The launcher's options as they were typed, each with its name.
    typed: Vec<(String, Vec<String>)>,
    /// The script, module or program, and its arguments.
    target: Vec<Word>,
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
    pub fn of(words: &[Word]) -> Option<Self> {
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
        let mut line = Self {
            launcher,
            is_module: !python.is_empty(),
            python: python.to_vec(),
            name: file_name(name).to_owned(),
            options: Vec::new(),
            configured: Vec::new(),
            typed: Vec::new(),
            target: Vec::new(),
            doubt: None,
        };
        line.read(rest);
        Some(line)
    }

    /// Anywhere in a container's command.
    pub fn among(words: &[Word]) -> Option<Self> {
        (0..words.len()).find_map(|at| Self::of(&words[at..]))
    }

    fn read(&mut self, arguments: &[Word]) {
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
            // Python's parser never takes the next option for a value.
            let next = words.next_if(|next| !is_flag && joined.is_none() && !next.starts_with("--"));
            let value = if is_flag { Some("1".into()) } else { joined.map(|it| word.part(it)).or(next.cloned()) };
            self.typed.push((name.clone(), [word].into_iter().chain(next).map(Word::to_string).collect()));
            self.options.push((name, value.unwrap_or_default()));
        }
        self.target = words.cloned().collect();
        if self.target.first().is_none_or(|it| !it.has_shape()) {
            self.doubt = Some(format!("it is not known which options and script {} is given", self.launcher.name()));
        }
    }

    /// Accelerate takes what its line does not say from a file.
    pub fn read_configuration(&mut self, environment: &Environment, directory: &str, system: &dyn System) {
        if self.launcher != TorchLauncher::Accelerate {
            return;
        }
        let folder = |name: &str, rest: &str| environment.get(name).map(|folder| format!("{folder}{rest}"));
        let home = folder("HF_HOME", "")
            .or(folder("XDG_CACHE_HOME", "/huggingface"))
            .or(folder("HOME", "/.cache/huggingface"));
        let named = self.value("config-file").map(|path| locate(directory, path));
        let path = named.clone().unwrap_or(format!("{}/accelerate/default_config.yaml", home.unwrap_or_default()));
        let text = system.read(std::path::Path::new(&path)).ok();
        match text.and_then(|text| yaml_serde::from_str::<AccelerateFile>(&text).ok()) {
            Some(file) => self.configured = file.options(),
            None => self.doubt = self.doubt.take().or(named.map(|path| format!("{path} could not be read"))),
        }
        let uses_deepspeed =
            self.value("use-deepspeed").is_some() && self.value("num-machines").is_some_and(|it| it != "1");
        let logs_in = uses_deepspeed && self.value("deepspeed-multinode-launcher").is_none_or(|it| it != "standard");
        if logs_in || self.value("mpirun-hostfile tpu").is_some() {
            self.launcher = TorchLauncher::Deepspeed;
        }
    }

    fn all_options(&self) -> impl DoubleEndedIterator<Item = &(String, Word)> {
        self.configured.iter().chain(&self.options)
    }

    fn value(&self, names: &str) -> Option<&Word> {
        self.all_options().rfind(|(name, _)| has(names, name)).map(|(_, value)| value)
    }

    /// DeepSpeed's own, or the one that Accelerate gives it.
    pub fn hostfile(&self) -> Option<&str> {
        self.value("H hostfile deepspeed-hostfile").filter(|_| self.launcher != TorchLauncher::Torchrun)?.known()
    }

    /// The command of a worker.
    pub fn worker(&self, interpreter: Vec<Word>) -> Vec<Word> {
        match (self.value("no-python"), self.value("m module")) {
            (Some(_), _) => self.target.clone(),
            (None, module) => {
                interpreter.into_iter().chain(module.map(|_| "-m".into())).chain(self.target.clone()).collect()
            }
        }
    }

    /// The launcher's module, and the options with which it starts any command and leaves the user's files alone.
    pub fn for_rehearsal(&self, copies: Option<u32>) -> (&'static str, Vec<String>) {
        let kept = self.typed.iter().filter(|(name, _)| !has(NOT_REHEARSED, name)).flat_map(|(_, words)| words.clone());
        // Given a range of hosts, torchrun waits half a minute for more to come.
        let range = self.value("nnodes").and_then(|it| it.split_once(':'));
        let range = range.and_then(|(least, most)| Some(least.parse().ok()?..=most.parse().ok()?));
        let exact = copies.filter(|copies| range.is_some_and(|range| range.contains(copies)));
        let kept = kept.chain(exact.map(|copies| format!("--nnodes={copies}")));
        // The old launcher would put the worker's number among its arguments.
        let (module, own) = match self.launcher {
            TorchLauncher::Accelerate => ("accelerate.commands.launch", &["--no_python"][..]),
            _ if self.name == "torch.distributed.launch" => {
                ("torch.distributed.launch", &["--no_python", "--use_env"][..])
            }
            _ => ("torch.distributed.run", &["--no_python"][..]),
        };
        (module, kept.chain(own.iter().map(|it| (*it).to_owned())).collect())
    }

    /// The options that stand for a variable of torchrun's: each as it was typed, with that variable and its value.
    pub fn settings(&self) -> impl Iterator<Item = (String, &'static str, &Word)> {
        self.all_options().filter_map(|(option, value)| {
            let (_, variable) = VARIABLES.iter().find(|(name, _)| name == option)?;
            let typed = self.typed.iter().find(|(name, _)| name == option).and_then(|(_, it)| it[0].split('=').next());
            Some((typed.map_or(format!("--{option}"), str::to_owned), *variable, value))
        })
    }

    pub fn apply_to(&self, settings: &mut Settings) {
        self.settings().for_each(|(_, variable, value)| settings.set_word(variable, value, Origin::LaunchLine));
        // Accelerate makes the endpoint of its address and its port.
        if let Some(address) = self.value("main-process-ip").filter(|_| settings.get(torch::BACKEND) == Some("c10d")) {
            let port = self.value("main-process-port").cloned().unwrap_or("29500".into());
            settings.set_word(torch::ENDPOINT, &Word::join([address, &port], ":"), Origin::LaunchLine);
        }
    }
}

/// What we read of the file that `accelerate config` writes.
#[derive(serde::Deserialize)]
struct AccelerateFile {
    distributed_type: Option<String>,
    num_machines: Option<u32>,
    machine_rank: Option<u32>,
    main_process_ip: Option<String>,
    main_process_port: Option<u16>,
    rdzv_backend: Option<String>,
    deepspeed_config: Option<DeepspeedPart>,
    mpirun_config: Option<MpirunPart>,
}

#[derive(serde::Deserialize)]
struct DeepspeedPart {
    deepspeed_multinode_launcher: Option<String>,
}

#[derive(serde::Deserialize)]
struct MpirunPart {
    mpirun_hostfile: Option<String>,
}

impl AccelerateFile {
    fn options(self) -> Vec<(String, Word)> {
        let kind = |name: &str| self.distributed_type.clone().filter(|it| it.contains(name));
        let options = [
            ("use-deepspeed", kind("DEEPSPEED")),
            ("tpu", kind("XLA").or(kind("TPU"))),
            ("num-machines", self.num_machines.map(|it| it.to_string())),
            ("machine-rank", self.machine_rank.map(|it| it.to_string())),
            ("main-process-ip", self.main_process_ip),
            ("main-process-port", self.main_process_port.map(|it| it.to_string())),
            ("rdzv-backend", self.rdzv_backend),
            ("deepspeed-multinode-launcher", self.deepspeed_config.and_then(|it| it.deepspeed_multinode_launcher)),
            ("mpirun-hostfile", self.mpirun_config.and_then(|it| it.mpirun_hostfile)),
        ];
        options.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.into()))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_spelling_of_the_launcher_and_of_its_options() {
        let read = |line: &str| {
            let (line, mut settings) = (Line::of(&Word::all(&shlex::split(line).unwrap()))?, Settings::default());
            line.apply_to(&mut settings);
            let [nodes, workers] = [torch::NODES, torch::WORKERS].map(|name| settings.get(name).unwrap_or("-"));
            Some(format!(
                "{nodes} {workers} {} {}",
                Word::join(&line.worker(vec!["py".into()]), " "),
                line.doubt.is_some()
            ))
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
