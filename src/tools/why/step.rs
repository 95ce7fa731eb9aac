//! An srun that has started nothing, because Slurm has not yet given it a step.

use super::picture::Picture;
use crate::base::text::{list, shorten};
use crate::facts::LAUNCH;
use crate::rules::finding::{Finding, Fix};
use crate::rules::{Code, rehearsal};
use crate::tools::usage::slurm::{self, Step};

pub fn waits(picture: &Picture) -> Option<Finding> {
    let here = picture.members.iter().filter(|(node, it)| *node == LAUNCH && it.name == "srun");
    let sruns = Vec::from_iter(here.map(|(_, it)| it.pid));
    if sruns.is_empty() || !picture.ranks().is_empty() {
        return None;
    }
    let variables = &picture.snapshot.job.unstored.environment;
    let steps = slurm::steps(Some(variables.get("SLURM_JOB_ID")?));
    let is_own = |step: &Step| sruns.iter().any(|&pid| step.is_of_srun(pid));
    if steps.iter().any(|step| is_own(step) && !step.is_pending) {
        return None;
    }
    let holders = Vec::from_iter(steps.iter().filter(|step| step.may_hold_cpus()));
    if holders.is_empty() {
        let finding = Finding::unknown(Code::SchedulerStepFailed, "Slurm has not yet started this step")
            .effect("srun waits until the job has the CPUs, the memory and the GPUs that the step asks for")
            .fix(Fix::run("see the job's steps", "squeue --steps --me"));
        return steps.iter().any(is_own).then_some(finding);
    }
    let names = Vec::from_iter(holders.iter().map(|step| format!("{} ({})", step.id, shorten(&step.name, 40))));
    let seen = format!("srun has no step yet, and Slurm shows these as running: {}", shorten(&list(&names), 200));
    let is_around =
        |step: &&Step| variables.get("SLURM_STEP_ID").is_some_and(|id| step.id.ends_with(&format!(".{id}")));
    Some(rehearsal::held_by_another_step(seen, holders.iter().any(is_around)))
}
