//! Telling MPIs apart by what their programs print.

use crate::job::hosts::Dialect;
use crate::job::{Family, Flavor, Installation, Job, Release, Version};
use crate::launch::releases::Quirk;

/// The major, minor and patch numbers.
pub fn release(number: &str) -> Release {
    let mut numbers = number.split(|c: char| !c.is_ascii_digit()).map(|it| it.parse().unwrap_or(0));
    std::array::from_fn(|_| numbers.next().unwrap_or(0))
}

impl Version {
    /// From the output of `mpirun --version`.
    pub fn parse(output: &str) -> Option<Self> {
        let words_after = |marker: &str| output.split_once(marker).map(|(_, rest)| rest.split_whitespace());
        if let Some(mut words) = words_after("(Open MPI)").or_else(|| words_after("(OpenRTE)")) {
            Some(Self { family: Family::OpenMpi, number: words.next()?.to_owned() })
        } else if output.contains("Intel(R) MPI") {
            let words: Vec<&str> = words_after("Version")?.take(3).collect();
            let number = match words[..] {
                [year, "Update", update] => format!("{year}.{update}"),
                _ => (*words.first()?).to_owned(),
            };
            Some(Self { family: Family::Intel, number })
        } else if output.contains("HYDRA build details") {
            Some(Self { family: Family::Mpich, number: words_after("Version:")?.next()?.to_owned() })
        } else {
            None
        }
    }

    pub fn release(&self) -> Release {
        release(&self.number)
    }

    pub fn series(&self) -> (u32, u32) {
        let [major, minor, _] = self.release();
        (major, minor)
    }

    /// `device` is MPICH's or MVAPICH's own account of its build, such as `ch4:ucx ofi`.
    pub fn flavor(&self, device: Option<&str>) -> Option<Flavor> {
        match (self.family, self.series(), device) {
            (Family::OpenMpi, (4, _), _) => Some(Flavor::OpenMpi4),
            // A later release is explained as the nearest one that we know.
            (Family::OpenMpi, (5.., _), _) => Some(Flavor::OpenMpi5),
            (Family::OpenMpi, ..) => None,
            (Family::Intel, (..2019, _), _) => Some(Flavor::Intel2018),
            (Family::Intel, ..) => Some(Flavor::Intel),
            (Family::Mpich, _, Some(device)) if device.starts_with("ch3") => Some(Flavor::MpichCh3),
            (Family::Mpich, _, Some(device)) if device.starts_with("ch4:ucx") => Some(Flavor::MpichUcx),
            (Family::Mpich, series, None) if series < (3, 4) => Some(Flavor::MpichCh3),
            (Family::Mpich, ..) => Some(Flavor::MpichOfi),
        }
    }

    /// Whether a daemon of one version works under a launcher of the other.
    pub fn works_with(&self, other: &Self) -> bool {
        let is_lenient = self.family == Family::OpenMpi && self.series().0 <= 4;
        self == other || (is_lenient && self.family == other.family && self.series() == other.series())
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {}", self.family.title(), self.number)
    }
}

impl Family {
    pub fn title(self) -> &'static str {
        match self {
            Self::OpenMpi => "Open MPI",
            Self::Mpich => "MPICH",
            Self::Intel => "Intel MPI",
        }
    }
}

impl Flavor {
    pub const ALL: [Self; 7] =
        [Self::OpenMpi4, Self::OpenMpi5, Self::MpichCh3, Self::MpichUcx, Self::MpichOfi, Self::Intel2018, Self::Intel];

    pub fn title(self) -> &'static str {
        match self {
            Self::OpenMpi4 => "Open MPI 4",
            Self::OpenMpi5 => "Open MPI 5",
            Self::MpichCh3 => "MPICH with ch3",
            Self::MpichUcx => "MPICH with UCX",
            Self::MpichOfi => "MPICH with libfabric",
            Self::Intel2018 => "Intel MPI before 2019",
            Self::Intel => "Intel MPI since 2019",
        }
    }

    pub fn family(self) -> Family {
        match self {
            Self::OpenMpi4 | Self::OpenMpi5 => Family::OpenMpi,
            Self::MpichCh3 | Self::MpichUcx | Self::MpichOfi => Family::Mpich,
            Self::Intel2018 | Self::Intel => Family::Intel,
        }
    }
}

impl Installation {
    pub fn family(&self) -> Option<Family> {
        self.flavor.map(Flavor::family).or_else(|| Some(self.launcher.as_ref()?.version.as_ref()?.family))
    }

    /// It is taken for the MPICH that it derives from.
    pub(super) fn is_mvapich(&self) -> bool {
        self.title.starts_with("MVAPICH")
    }
}

/// The grammar of hostfiles that this job's MPI reads.
pub fn dialect(job: &Job) -> Option<Dialect> {
    Some(match job.flavor()? {
        Flavor::OpenMpi4 | Flavor::OpenMpi5 => Dialect::OpenMpi,
        Flavor::Intel2018 => Dialect::Intel2018,
        Flavor::Intel => Dialect::Intel,
        _ if job.version().is_some_and(|it| Quirk::CommentNeedsOwnLine.is_in(it)) => Dialect::Hydra43,
        _ => Dialect::Hydra,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recognises_each_launcher() {
        let intel = "Intel(R) MPI Library for Linux* OS, Version";
        let hydra = "HYDRA build details:\n    Version:  ";
        for (output, device, title, flavor) in [
            ("mpirun.openmpi (OpenRTE) 4.1.4".to_owned(), None, "Open MPI 4.1.4", Some(Flavor::OpenMpi4)),
            ("mpirun (Open MPI) 3.1.6".to_owned(), None, "Open MPI 3.1.6", None),
            (format!("{intel} 2018 Update 3 Build 2"), None, "Intel MPI 2018.3", Some(Flavor::Intel2018)),
            (format!("{intel} 2021.17 Build 2"), None, "Intel MPI 2021.17", Some(Flavor::Intel)),
            (format!("{hydra} 3.2.1"), None, "MPICH 3.2.1", Some(Flavor::MpichCh3)),
            (format!("{hydra} 4.3.2"), Some("ch4:ucx ofi"), "MPICH 4.3.2", Some(Flavor::MpichUcx)),
            (format!("{hydra} 4.0.2"), Some("ch3:nemesis"), "MPICH 4.0.2", Some(Flavor::MpichCh3)),
        ] {
            let version = Version::parse(&output).unwrap();
            assert_eq!((version.to_string().as_str(), version.flavor(device)), (title, flavor));
        }
    }
}
