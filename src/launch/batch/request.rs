//! What a job asks its scheduler for, and the variables that it will get for that.

use super::options::Options;
use crate::job::Remainder;
use crate::job::Word;
use crate::job::hosts::expand;
use crate::launch::shell::Exported;

const JOB_ID: u32 = 1_234_567;
const NODE_NAME: &str = "job-node";

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// None if the scheduler chooses how many.
    pub nodes: Option<u32>,
    pub most_nodes: Option<u32>,
    pub tasks: Option<u32>,
    pub tasks_per_node: Option<u32>,
    pub cpus_per_task: Option<u32>,
    /// None if that is not known. A job that asks for no GPU gets none.
    pub gpus_per_node: Option<u32>,
    /// Its options count the tasks in a way that we do not follow, or it has several parts.
    pub is_intricate: bool,
    pub offer: Option<Offer>,
    /// This machine is itself a node that the job may get.
    pub is_on_a_node: bool,
    /// This Slurm has no prolog or plugin that could set a variable for the job.
    pub gets_no_variables: bool,
    /// What is left for the job's start to show.
    pub remainders: Vec<Remainder>,
}

/// What the scheduler would give the job now.
#[derive(Clone, Copy, Debug)]
pub struct Offer {
    pub nodes: u32,
    pub cpus: u32,
}

/// From a list such as `gpu:a100:2,tmp:1G`, or `a100:2`.
pub fn gpus_in(list: &str) -> Option<u32> {
    let count = |item: &str| item.rsplit([':', '=']).next()?.parse().ok().or((!item.contains('$')).then_some(1));
    list.split(',').map(count).sum()
}

impl Request {
    pub fn of_slurm(options: &Options) -> Self {
        let (tasks, tasks_per_node) =
            (options.number(&["n", "ntasks"]), options.number(&["ntasks-per-node", "tasks-per-node"]));
        let listed =
            options.value(&["w", "nodelist"]).and_then(|list| expand(list).ok()).map(|names| names.len() as u32);
        let range = options.value(&["N", "nodes"]).map(|it| it.split_once('-').unwrap_or((it, it)));
        let is_intricate = options.has(&[":", "ntasks-per-gpu", "ntasks-per-socket", "F", "nodefile"]);
        let nodes = match (range, tasks, tasks_per_node) {
            _ if options.has(&[":"]) => None,
            (Some((least, most)), ..) => {
                least.parse().ok().filter(|_| least == most).map(|it: u32| it.min(tasks.unwrap_or(it)))
            }
            (None, Some(tasks), Some(each)) => Some(tasks.div_ceil(each)),
            (None, None | Some(1), _) if !is_intricate && !options.has(&["G", "gpus"]) => Some(listed.unwrap_or(1)),
            _ => None,
        };
        let tasks = tasks.or(nodes.zip(tasks_per_node).map(|(nodes, each)| nodes.saturating_mul(each)));
        let of_gres = options
            .value(&["gres"])
            .map(|list| Vec::from_iter(list.split(',').filter(|it| it.contains("gpu"))).join(","));
        let evenly = |total: u32| nodes.filter(|nodes| total.is_multiple_of(*nodes)).map(|nodes| total / nodes);
        let count = |names: &[&str]| options.value(names).map(|list| gpus_in(list));
        let gpus_per_node = (of_gres.filter(|it| !it.is_empty()).map(|list| gpus_in(&list)))
            .or(count(&["gpus-per-node"]))
            .or(count(&["gpus-per-task"]).map(|each| Some(each? * tasks_per_node.or(evenly(tasks?))?)))
            .or(count(&["G", "gpus"]).map(|total| evenly(total?)))
            .unwrap_or((!options.has(&["exclusive", "gpus-per-socket", "tres-per-task"])).then_some(0));
        Self {
            nodes,
            most_nodes: range.and_then(|(_, most)| most.parse().ok()).filter(|_| !options.has(&[":"])),
            tasks,
            tasks_per_node,
            cpus_per_task: options.number(&["c", "cpus-per-task"]),
            gpus_per_node,
            is_intricate,
            ..Self::default()
        }
    }

    /// From `-l select=2:ncpus=8:mpiprocs=4` or `-l nodes=2:ppn=4`.
    pub fn of_pbs(options: &Options) -> Self {
        let lists = options.0.iter().filter(|(name, _)| name == "l").filter_map(|(_, list)| list.as_ref());
        let chunk =
            lists.flat_map(|list| list.split(',')).rfind(|it| it.starts_with("select=") || it.starts_with("nodes="));
        let number =
            |key: &str| chunk?.split(':').find_map(|it| it.strip_prefix(key)?.strip_prefix('=')?.parse::<u32>().ok());
        let is_intricate = chunk.is_none_or(|it| it.contains('+'));
        let nodes = number("select").or(number("nodes")).filter(|_| !is_intricate);
        // A site may give a chunk more ranks than one by default.
        let tasks_per_node = number("mpiprocs").or(number("ppn"));
        Self {
            nodes,
            tasks: nodes.zip(tasks_per_node).map(|(nodes, each)| nodes.saturating_mul(each)),
            tasks_per_node,
            cpus_per_task: number("ompthreads"),
            gpus_per_node: number("ngpus").or(number("gpus")),
            is_intricate,
            remainders: vec![Remainder::Other("the request itself, since no PBS was run".to_owned())],
            ..Self::default()
        }
    }

    /// As many as it will probably get.
    pub fn likely_nodes(&self) -> u32 {
        self.nodes.or(self.offer.map(|offer| offer.nodes)).unwrap_or(1).max(1)
    }

    /// The most CPUs that it may get. None if the scheduler has not said.
    pub fn cpus(&self) -> Option<u32> {
        let asked = self.tasks.unwrap_or(0).saturating_mul(self.cpus_per_task.unwrap_or(1));
        self.offer
            .filter(|_| !self.is_intricate && (self.nodes.is_some() || self.tasks.is_some()))
            .map(|it| it.cpus.max(asked))
    }

    fn first_node() -> Word {
        Word::example(format!("{NODE_NAME}1"))
    }

    /// A variable that Slurm would not set has no value.
    pub fn slurm_variables(
        &self,
        options: &Options,
        script: &str,
        directory: &Word,
    ) -> Vec<(&'static str, Option<Word>)> {
        let known = |number: Option<u32>| number.map(|it| Word::from(it.to_string()));
        let example = |text: &dyn ToString| Some(Word::example(text.to_string()));
        let given = |names: &[&str]| options.value(names).cloned();
        let count = self.likely_nodes();
        let each = |total: u32| {
            example(&if count == 1 { total.to_string() } else { format!("{}(x{count})", total.div_ceil(count)) })
        };
        let cpus = self.cpus().or(self.tasks).unwrap_or(count);
        let nodes = known(self.nodes).or(example(&count));
        let list = if count == 1 { Some(Self::first_node()) } else { example(&format!("{NODE_NAME}[1-{count}]")) };
        let is_counted = self.is_intricate || self.tasks_per_node.is_some();
        let tasks = known(self.tasks).or(example(&(count * self.tasks_per_node.unwrap_or(1))).filter(|_| is_counted));
        let array = given(&["a", "array"]);
        let indices =
            Vec::from_iter(array.iter().filter_map(|it| it.split('%').next()).flat_map(|it| it.split(['-', ','])));
        let index = |text: Option<&&str>| text.and_then(|it| it.split(':').next()).map(Word::from);
        let gpus = self.gpus_per_node.map_or(example(&1), |gpus| known(Some(gpus).filter(|&it| it > 0)));
        let mut variables = vec![
            ("HOSTNAME", Some(Self::first_node())),
            ("SLURMD_NODENAME", Some(Self::first_node())),
            ("SLURM_SUBMIT_DIR", Some(directory.clone())),
            ("SLURM_JOB_NAME", given(&["J", "job-name"]).or(Some(script.into()))),
            (
                "SLURM_JOB_PARTITION",
                given(&["p", "partition"]).filter(|it| !it.contains(',')).or(example(&"partition")),
            ),
            ("SLURM_JOB_ACCOUNT", given(&["A", "account"]).or(example(&"account"))),
            ("SLURM_NTASKS_PER_NODE", known(self.tasks_per_node)),
            ("SLURM_CPUS_PER_TASK", known(self.cpus_per_task)),
            ("SLURM_CPUS_ON_NODE", example(&cpus.div_ceil(count))),
            ("SLURM_JOB_CPUS_PER_NODE", each(cpus)),
            ("SLURM_TASKS_PER_NODE", each(self.tasks.unwrap_or(cpus / self.cpus_per_task.unwrap_or(1)))),
            ("SLURM_JOB_GPUS", gpus.as_ref().and(example(&0))),
            ("SLURM_GPUS_ON_NODE", gpus),
            ("SLURM_GPUS_PER_NODE", given(&["gpus-per-node"])),
            ("SLURM_GPUS_PER_TASK", given(&["gpus-per-task"])),
            ("SLURM_GPUS", given(&["G", "gpus"])),
            ("SLURM_ARRAY_JOB_ID", array.as_ref().and(example(&JOB_ID))),
            ("SLURM_ARRAY_TASK_COUNT", array.as_ref().and(example(&indices.len()))),
            // The array's first task is the one that is checked.
            ("SLURM_ARRAY_TASK_ID", index(indices.first())),
            ("SLURM_ARRAY_TASK_MIN", index(indices.first())),
            ("SLURM_ARRAY_TASK_MAX", index(indices.last())),
        ];
        let alike: [(&[&str], _); 7] = [
            (&["SLURM_JOB_ID", "SLURM_JOBID"], example(&JOB_ID)),
            (&["SLURM_JOB_NODELIST", "SLURM_NODELIST"], list),
            (&["SLURM_JOB_NUM_NODES", "SLURM_NNODES"], nodes),
            (&["SLURM_NTASKS", "SLURM_NPROCS"], tasks),
            (&["SLURM_PROCID", "SLURM_NODEID", "SLURM_LOCALID", "SLURM_GTIDS"], known(Some(0))),
            (&["SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_TASK_PID", "SLURM_JOB_UID"], example(&1000)),
            (&["SLURM_CLUSTER_NAME", "SLURM_SUBMIT_HOST", "SLURM_JOB_USER", "SLURM_JOB_QOS"], example(&"name")),
        ];
        variables.extend(alike.iter().flat_map(|(names, value)| names.iter().map(|name| (*name, value.clone()))));
        variables
    }

    /// The variables, and the text of the file that `PBS_NODEFILE` names.
    pub fn pbs_variables(&self, options: &Options, script: &str, directory: &Word) -> (Exported, Word) {
        let each = self.tasks_per_node.unwrap_or(1);
        let lines = (1..=self.likely_nodes().min(1000))
            .map(|node| format!("{NODE_NAME}{node}\n").repeat(each.min(1000) as usize));
        let count = |number: Option<u32>| number.map_or(Word::example(1), |it| it.to_string().into());
        let mut variables = vec![
            ("HOSTNAME", Self::first_node()),
            ("PBS_O_WORKDIR", directory.clone()),
            ("PBS_JOBID", Word::example(format!("{JOB_ID}.server"))),
            ("PBS_JOBNAME", options.value(&["N"]).cloned().unwrap_or(script.into())),
            ("PBS_NODEFILE", Word::example(format!("/var/spool/pbs/aux/{JOB_ID}"))),
            ("PBS_QUEUE", options.value(&["q"]).cloned().unwrap_or(Word::example("workq"))),
        ];
        // Torque has no `select`, and OpenPBS sets none of Torque's counts.
        let lists = options.0.iter().filter(|(name, _)| name == "l").filter_map(|(_, list)| list.as_ref());
        let has_select = lists.flat_map(|list| list.split(',')).any(|it| it.starts_with("select="));
        let of_torque = [("PBS_NP", self.tasks), ("PBS_NUM_NODES", self.nodes), ("PBS_NUM_PPN", self.tasks_per_node)];
        variables.extend(of_torque.into_iter().filter(|_| !has_select).map(|(name, number)| (name, count(number))));
        let threads = self.cpus_per_task.map_or(Word::example(1), |it| it.to_string().into());
        variables.extend(
            ["NCPUS", "OMP_NUM_THREADS"].into_iter().filter(|_| has_select).map(|name| (name, threads.clone())),
        );
        let first = options.value(&["J", "t"]).and_then(|it| it.split(['-', ',']).next()).map(Word::from);
        variables.extend(
            first.iter().flat_map(|first| ["PBS_ARRAY_INDEX", "PBS_ARRAYID"].map(|name| (name, first.clone()))),
        );
        (
            variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            Word::example(String::from_iter(lines)),
        )
    }
}
