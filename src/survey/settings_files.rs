//! Reading MPI's files of settings on the hosts where they are not the launch host's.

use std::collections::BTreeMap;

use super::Survey;
use super::files::PATH_TIMEOUT;
use crate::agent::command::RunAll;
use crate::facts::{LAUNCH, Node, NodeId, PathProbe, ReachedHost, Role};
use crate::job::{Family, Job, Settings};
use crate::launch::installation::{
    SettingsFile, {self},
};

pub fn on(job: &Job, host: ReachedHost) -> Vec<SettingsFile> {
    let files = installation::settings_files(job.mpi.as_ref(), host.machine.variable("HOME").unwrap_or_default());
    files.into_iter().filter(|file| job.flavor().is_some_and(|flavor| file.is_read_by_nodes(flavor))).collect()
}

fn digests(node: &Node) -> Vec<Option<&String>> {
    let probes = node.paths.iter().filter(|probe| probe.role == Role::Settings);
    probes.map(|probe| probe.file()?.digest.as_ref()).collect()
}

impl Survey {
    pub(super) fn read_settings_files(&mut self) {
        let (snapshot, limit) = (&self.snapshot, PATH_TIMEOUT.mul_f64(self.pace()));
        let originals = digests(&snapshot.nodes[LAUNCH]);
        let hosts = snapshot.remotes().filter(|host| !host.node.paths.is_empty() && digests(host.node) != originals);
        let present = |host: ReachedHost| {
            let exists =
                |it: &SettingsFile| host.node.probe_at(Role::Settings, &it.path).and_then(PathProbe::file).is_some();
            (host.id, on(&snapshot.job, host).into_iter().filter(exists).collect())
        };
        let files: BTreeMap<NodeId, Vec<SettingsFile>> = hosts.map(present).collect();
        let questions = files.iter().map(|(&node, files)| {
            (node, RunAll { commands: files.iter().map(|it| vec!["cat".to_owned(), it.path.clone()]).collect(), limit })
        });
        for (node, outputs) in self.ask("reading MPI's settings", questions) {
            let mut settings = Settings::default();
            for (file, output) in files[&node].iter().zip(outputs) {
                settings.read_assignments(&output.stdout, file.prefix, &file.path);
            }
            let version = self.snapshot.job.launcher().and_then(|launcher| launcher.version.as_ref());
            if let Some(version) = version.filter(|it| it.family == Family::OpenMpi) {
                settings.retain(|name, origin| crate::launch::reads(version, name, origin));
            }
            self.snapshot.nodes[node].file_settings = Some(settings);
        }
        self.snapshot.nodes.iter_mut().for_each(|node| node.paths.retain(|probe| probe.role != Role::Settings));
    }
}
