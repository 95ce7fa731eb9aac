//! Comparing the files and directories that a token or a stamp has not shown to be the launch host's own.

use super::Survey;
use crate::agent::digest::Depth;
use crate::agent::paths::Query;
use crate::facts::{LAUNCH, Likeness, NodeId, PathProbe, Role};

impl Survey {
    /// Large files are read only where a glance leaves a doubt.
    pub(super) fn compare_copies(&mut self) {
        self.digest(Depth::Glance, |copy, _| {
            matches!(copy.role, Role::WorkingDirectory | Role::Extra)
                && copy.directory().is_some_and(|it| it.has_token != Some(true))
        });
        self.digest(Depth::Contents, |copy, original| {
            let both = copy.directory().zip(original.directory());
            both.is_some_and(|(copy, original)| copy.likeness(original) == Likeness::OtherTimes)
        });
    }

    /// Digests the copies that are in doubt, and the originals that are needed to compare them with.
    fn digest(&mut self, depth: Depth, is_in_doubt: impl Fn(&PathProbe, &PathProbe) -> bool) {
        let launch = &self.snapshot.nodes[LAUNCH];
        let query = |probe: &PathProbe| {
            Some(Query { digest: Some(depth), ..Query::new(probe.role, &probe.entry()?.real_path) })
        };
        let has_original =
            |copy: &&PathProbe| launch.probe_at(copy.role, &copy.path).is_some_and(|it| is_in_doubt(copy, it));
        let mut questions: Vec<(NodeId, Vec<Query>)> = (self.snapshot.remotes())
            .map(|host| (host.id, host.node.paths.iter().filter(has_original).filter_map(query).collect()))
            .collect();
        let is_needed = |own: &&PathProbe| {
            let has_digest = |probe: &PathProbe| probe.file().is_some_and(|file| file.digest.is_some());
            let lacks_digest = depth == Depth::Glance && own.file().is_some() && !has_digest(own);
            let mut copies = self.snapshot.remotes().filter_map(|host| host.node.probe_at(own.role, &own.path));
            copies.any(|copy| is_in_doubt(copy, own) || (lacks_digest && has_digest(copy)))
        };
        questions.push((LAUNCH, launch.paths.iter().filter(is_needed).filter_map(query).collect()));
        questions.retain(|(_, queries)| !queries.is_empty());
        for (node, digested) in self.inspect(questions) {
            for (role, new) in digested.iter().filter_map(|probe| Some((probe.role, probe.entry()?))) {
                let probes = self.snapshot.nodes[node].paths.iter_mut().filter(|it| it.role == role);
                for old in probes.filter_map(PathProbe::entry_mut).filter(|old| old.real_path == new.real_path) {
                    if let Some((old, new)) = old.directory.as_mut().zip(new.directory.clone()) {
                        (old.digest, old.tree) = (new.digest.or(old.digest.take()), new.tree.or(old.tree.take()));
                    }
                    old.file.iter_mut().zip(&new.file).for_each(|(old, new)| old.digest = new.digest.clone());
                }
            }
        }
    }
}
