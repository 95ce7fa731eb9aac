//! Open MPI's `if_include` and `if_exclude`. Its daemons have one pair of them, and its ranks another.

use ipnet::IpNet;

use crate::facts::{Interface, Machine};
use crate::job::{Assignment, Settings};
use crate::launch::{Flaw, Layer, NetworkChoice, Pin};

/// The variables that one version reads for a parameter; a cure prefers the first.
pub type Spellings = &'static [&'static str];

pub struct InterfaceLists {
    pub include: Spellings,
    pub exclude: Spellings,
    pub layer: Layer,
}

/// An `if_include` or `if_exclude` list. A subnet stands for a whole interface, with all of its addresses.
pub enum Filter<'a> {
    Include(&'a str),
    Exclude(&'a str),
}

/// Open MPI drops, with a warning, an item that is neither a name nor a subnet, such as a bare address.
fn is_readable(item: &str) -> bool {
    item.starts_with(|c: char| c.is_ascii_alphabetic()) || item.contains('/')
}

impl Filter<'_> {
    pub fn admits(&self, interface: &Interface) -> bool {
        let (Self::Include(list) | Self::Exclude(list)) = self;
        let listed = list.split(',').any(|item| match item.parse::<IpNet>() {
            Ok(subnet) => interface.ipv4().any(|address| subnet.contains(&address.addr())),
            Err(_) if matches!(self, Self::Exclude(_)) => !item.is_empty() && interface.name.starts_with(item),
            Err(_) => interface.name == item,
        });
        listed == matches!(self, Self::Include(_))
    }
}

/// The one in force, so that a cure replaces it.
pub fn spelling(settings: &Settings, names: Spellings) -> &'static str {
    settings.first(names).map_or(names[0], |(name, _)| name)
}

impl InterfaceLists {
    pub fn filter<'s>(&self, settings: &'s Settings) -> Filter<'s> {
        match settings.any(self.include).filter(|list| list.split(',').any(is_readable)) {
            Some(list) => Filter::Include(list),
            None => Filter::Exclude(settings.any(self.exclude).unwrap_or("sppp")),
        }
    }

    pub fn conflict(&self, settings: &Settings) -> Option<Flaw> {
        let (include, exclude) = (settings.first(self.include)?.0, settings.first(self.exclude)?.0);
        Some(Flaw::Conflict { include, exclude, layer: self.layer })
    }

    pub fn absent_interface(&self, settings: &Settings, machine: &Machine) -> Option<Flaw> {
        let ((variable, list), filter) = (settings.first(self.include)?, self.filter(settings));
        // For ranks, one unknown name among good ones is enough to disable TCP.
        let is_unknown = |item: &str| is_readable(item) && !item.contains('/') && machine.interface(item).is_none();
        let is_absent = !machine.interfaces.iter().any(|it| filter.admits(it))
            || (self.layer == Layer::Ranks && list.split(',').any(is_unknown));
        let is_binding = matches!(filter, Filter::Include(_));
        (is_absent || !is_binding).then_some(Flaw::AbsentInterface(Pin { variable, layer: self.layer, is_binding }))
    }

    pub fn pin(&self, settings: &Settings, choice: &NetworkChoice) -> Assignment {
        // The two lists may not both be set, so an exclusion that the user has made is adjusted.
        match settings.first(self.exclude) {
            Some((name, old)) => {
                let is_wanted = |item: &&str| {
                    choice.interfaces.iter().any(|name| name.starts_with(item))
                        || choice.subnets.iter().any(|it| it.to_string() == *item)
                };
                let kept = old.split(',').filter(|item| !is_wanted(item));
                let new = choice
                    .others
                    .iter()
                    .map(String::as_str)
                    .chain(["lo"])
                    .filter(|it| !old.split(',').any(|old| old == *it));
                Assignment::set(name, kept.chain(new).collect::<Vec<_>>().join(","))
            }
            None => {
                let subnets: Vec<String> = choice.subnets.iter().map(ToString::to_string).collect();
                Assignment::set(spelling(settings, self.include), subnets.join(","))
            }
        }
    }
}
