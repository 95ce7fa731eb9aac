//! Reading an `mpirun`, `mpiexec` or `srun` command without running it.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use crate::job::{Family, Flavor, LinePart, Origin, Refusal, Settings, TypedOption, Word};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LaunchLine {
    pub hostfile: Option<String>,
    pub hosts: Option<String>,
    pub ranks: Option<u32>,
    /// The first program's.
    pub working_directory: Option<String>,
    /// The first program, with its arguments.
    pub program: Vec<Word>,
    /// How many programs it joins with `:`.
    pub programs: usize,
    /// Those after the first.
    pub other_programs: Vec<OtherProgram>,
    /// Every option, without its dashes, and its values.
    pub options: Vec<(String, Vec<String>)>,
    /// The options that were left out, since a script gives them their values only when it runs. An empty name
    /// stands for words that may be anything.
    pub unsettled: Vec<String>,
    /// The same words as they were typed, for the rehearsal.
    pub parts: Vec<LinePart>,
    /// The text of srun's `--multi-prog` file.
    pub programs_by_rank: Option<String>,
    /// The first word that the launcher cannot read.
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OtherProgram {
    pub name: String,
    pub working_directory: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    OpenMpi,
    Hydra,
    Srun,
}

/// What the installed launcher makes of an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionKind {
    Unknown,
    Flag,
    Valued,
}

/// Puts an option, as it was typed, to the launcher; none if it cannot be asked.
pub type Ask<'a> = &'a dyn Fn(&str) -> Option<OptionKind>;

const OPEN_MPI_TWO: &str = "mca gmca omca prtemca pmixmca gpmixmca";
const OPEN_MPI_ONE: &str = "n np c N H host hostfile machinefile default-hostfile add-host add-hostfile rf rankfile x \
    wdir wd prefix path npernode npersocket map-by mapby rank-by bind-to cpu-set cpu-list cpus-per-proc cpus-per-rank \
    slot-list tmpdir am tune app timeout stdin output output-filename display launch-agent report-uri report-pid \
    ompi-server preload-files runtime-options max-restarts personality xterm xml-file ppr with-ft";
const HYDRA_TWO: &str = "genv env";
const HYDRA_ONE: &str = "n np f hostfile machinefile machine hosts host hostlist ppn perhost grr wdir gwdir path gpath \
    iface localhost launcher launcher-exec bootstrap bootstrap-exec bootstrap-exec-args rmk genvlist envlist genvexcl \
    envexcl configfile bind-to map-by membind binding topolib demux outfile-pattern errfile-pattern prepend-pattern s \
    usize nameserver branch-count gtool gtoolfile umask gumask hosts-group gpus-per-proc order-nodes";
const SRUN_ONE: &str = "n ntasks N nodes w nodelist x exclude c cpus-per-task ntasks-per-node m distribution mpi D \
    chdir p partition t time A account J job-name o output e error i input C constraint G gpus gres mem mem-per-cpu \
    export r relative cpu-bind hint q qos jobid gpus-per-node gpus-per-task gpu-bind reservation \
    threads-per-core ntasks-per-socket";

/// Common options that take no value, kept for suggesting.
const OPEN_MPI_NONE: &str =
    "oversubscribe allow-run-as-root use-hwthread-cpus report-bindings tag-output display-map nolocal";
const HYDRA_NONE: &str = "genvall genvnone envall envnone prepend-rank verbose";

/// The commonest options that only the other family's mpirun has.
const ONLY_OPEN_MPI: &str =
    "mca gmca prtemca x H npernode oversubscribe allow-run-as-root use-hwthread-cpus rankfile rf";
const ONLY_HYDRA: &str = "f ppn perhost genv genvall env iface hosts launcher bootstrap";

/// The options of any launcher that say how many ranks there are, and those that name the hosts.
pub const COUNTS: [&str; 10] =
    ["n", "np", "ntasks", "N", "nodes", "ppn", "npernode", "ntasks-per-node", "c", "cpus-per-task"];
pub const HOSTS: [&str; 8] = ["hostfile", "machinefile", "f", "H", "host", "hosts", "w", "nodelist"];

pub fn known_options(syntax: Syntax) -> impl Iterator<Item = &'static str> {
    syntax.options().into_iter().flat_map(str::split_whitespace)
}

impl Syntax {
    pub fn of(launcher: &str, family: Option<Family>) -> Self {
        if launcher.rsplit('/').next() == Some("srun") { Self::Srun } else { Self::of_mpirun(family) }
    }

    pub fn of_mpirun(family: Option<Family>) -> Self {
        match family {
            Some(Family::Mpich | Family::Intel) => Self::Hydra,
            Some(Family::OpenMpi) | None => Self::OpenMpi,
        }
    }

    /// Those with no value, with one, and with two.
    fn options(self) -> [&'static str; 3] {
        match self {
            Self::OpenMpi => [OPEN_MPI_NONE, OPEN_MPI_ONE, OPEN_MPI_TWO],
            Self::Hydra => [HYDRA_NONE, HYDRA_ONE, HYDRA_TWO],
            Self::Srun => ["", SRUN_ONE, ""],
        }
    }

    fn values_of(self, option: &str) -> Option<usize> {
        self.options().iter().position(|list| list.split(' ').any(|known| known == option))
    }

    /// The other family's syntax, if only that has the option.
    fn owner_of_foreign(self, option: &str) -> Option<Self> {
        let (owner, options) = match self {
            Self::OpenMpi => (Self::Hydra, ONLY_HYDRA),
            Self::Hydra => (Self::OpenMpi, ONLY_OPEN_MPI),
            Self::Srun => return None,
        };
        options.split(' ').any(|it| it == option).then_some(owner)
    }
}

impl LaunchLine {
    /// `arguments` are those after the launcher's name.
    pub fn parse(arguments: &[Word], syntax: Syntax, ask: Ask) -> Result<Self> {
        let mut line = Self::default();
        for segment in arguments.split(|word| word == ":") {
            line.programs += 1;
            let (first_option, earlier_ranks) = (line.options.len(), line.ranks.take());
            let (mut words, mut typed) = (segment.iter().peekable(), Vec::new());
            while let Some(word) = words.next_if(|word| word.starts_with('-')) {
                let option = word.trim_start_matches('-');
                if option.is_empty() {
                    break;
                }
                let is_joined = syntax == Syntax::Srun && !word.starts_with("--") && option.len() > 1;
                let split = if is_joined { option.split_at_checked(1) } else { option.split_once('=') };
                let (option, mut values) =
                    split.map_or((option, Vec::new()), |(it, value)| (it, vec![word.part(value)]));
                let (wanted, joined) = (line.admit(word, option, syntax, ask), values.len());
                // Hydra takes both `-genv A B` and `-genv A=B`.
                while values.len() < wanted && !(syntax == Syntax::Hydra && values.iter().any(|it| it.contains('='))) {
                    // An empty variable leaves the next option in the place of a count or a host.
                    let is_strict = ["n", "np", "ntasks"].contains(&option) || HOSTS.contains(&option);
                    let next = words.next_if(|next| !(is_strict && next.starts_with("--")));
                    let Some(value) = next else { bail!("`{word}` on the launch line lacks its value") };
                    values.push(value.clone());
                }
                let words = [word].into_iter().chain(&values[joined..]).map(Word::to_string).collect();
                typed.push(TypedOption { name: option.to_owned(), values: Word::texts(&values), words });
                line.take(syntax, &word.part(option), &values)?;
            }
            line.parts.push(LinePart { options: typed, program: words.clone().map(Word::to_string).collect() });
            line.ranks = line.ranks.into_iter().chain(earlier_ranks).reduce(u32::saturating_add);
            let is_directory =
                |option: &str| ["wdir", "wd", "chdir"].contains(&option) || (option, syntax) == ("D", Syntax::Srun);
            let own = line.options[first_option..].iter().rfind(|(option, _)| is_directory(option));
            let working_directory =
                own.and_then(|(_, values)| values.first().cloned()).or(line.value(&["gwdir"]).map(str::to_owned));
            if words.peek().is_some_and(|word| !word.has_shape()) {
                line.unsettled.push(String::new());
            } else if line.program.is_empty() {
                line.working_directory = working_directory;
                let has_long_dash = words.peek().is_some_and(|word| word.starts_with(['–', '—', '−']));
                line.refusal = line.refusal.or(has_long_dash.then_some(Refusal::LongDash));
                line.program = words.cloned().collect();
            } else {
                line.other_programs
                    .extend(words.next().map(|name| OtherProgram { name: name.to_string(), working_directory }));
            }
        }
        Ok(line)
    }

    /// `file` is that of `--app` or `-configfile`, with one program and its options on each line.
    pub fn parse_with_programs(
        arguments: &[Word],
        file: &str,
        syntax: Syntax,
        flavor: Option<Flavor>,
        ask: Ask,
    ) -> Result<Self> {
        let programs: Vec<Vec<String>> =
            file.lines().filter_map(shlex::split).filter(|words| !words.is_empty()).collect();
        let words = Word::all(&programs.join(&":".to_owned()));
        let mut line = Self::parse(&[arguments, &words].concat(), syntax, ask)?;
        match flavor {
            Some(Flavor::OpenMpi4) if !line.has(&["default-hostfile"]) => {
                let inner = Self::parse(&words, syntax, &|_| None)?;
                ensure!(
                    inner.names_hosts() || !line.names_hosts(),
                    "beside `--app`, Open MPI 4 ignores the hosts of the line, and runs everything here; name them \
                     with `--default-hostfile`"
                );
                (line.hostfile, line.hosts) = (inner.hostfile, inner.hosts);
            }
            Some(Flavor::OpenMpi5) if programs.len() < file.lines().count() => {
                line.refusal.get_or_insert(Refusal::LineWithoutProgram);
            }
            _ => {}
        }
        if 1 + line.other_programs.len() < programs.len() && flavor != Some(Flavor::Intel2018) {
            line.refusal.get_or_insert(Refusal::NoProgram);
        }
        Ok(line)
    }

    /// `file` is that of srun's `--multi-prog`, with ranks and a program on each line.
    pub fn take_programs_by_rank(&mut self, file: &str) {
        self.programs_by_rank = Some(file.to_owned());
        let lines = file.lines().filter_map(shlex::split).filter_map(|words| Some(words.get(1..)?.to_vec()));
        // A name with `%t` in it is another for each rank.
        let mut programs = lines.filter(|words| words.first().is_some_and(|name| !name.contains('%')));
        self.program = Word::all(&programs.next().unwrap_or_default());
        let names: BTreeSet<String> =
            programs.map(|mut words| words.remove(0)).filter(|name| **name != *self.program[0]).collect();
        let other = |name| OtherProgram { name, working_directory: self.working_directory.clone() };
        self.other_programs = names.into_iter().map(other).collect();
    }

    fn names_hosts(&self) -> bool {
        self.hostfile.is_some() || self.hosts.is_some()
    }

    /// Notes whether the launcher would refuse the option in `word`, and returns how many values it takes.
    fn admit(&mut self, whole: &Word, option: &str, syntax: Syntax, ask: Ask) -> usize {
        let word = whole.as_str();
        let (typed, known) = (word.split('=').next().unwrap_or(word), syntax.values_of(option));
        if let Some(owner) = syntax.owner_of_foreign(option) {
            self.refusal.get_or_insert(Refusal::ForeignOption(typed.to_owned()));
            return owner.values_of(option).unwrap_or(0);
        }
        // Every launcher has the first two, and the rankfile check says more of the third.
        let kind = (!["-n", "-np", "-rf"].contains(&word) && whole.has_shape() && self.refusal.is_none())
            .then(|| ask(word))
            .flatten();
        if kind == Some(OptionKind::Unknown) {
            let exists = typed != word && ask(typed) != kind;
            self.refusal = Some(match syntax {
                Syntax::Srun => Refusal::BySrun(format!("unrecognized option '{typed}'")),
                _ if exists => Refusal::JoinedValue(typed.to_owned()),
                _ => Refusal::UnknownOption(typed.to_owned()),
            });
        }
        match (kind, known) {
            (Some(OptionKind::Flag), _) if typed == word => 0,
            (_, Some(known)) => known,
            (Some(OptionKind::Valued), None) => usize::from(!["h", "help", "V", "version", "info"].contains(&option)),
            (_, None) => 0,
        }
    }

    fn take(&mut self, syntax: Syntax, option: &Word, values: &[Word]) -> Result<()> {
        // An example of a count or of a host says nothing of the real one.
        let must_be_exact = COUNTS.contains(&option.as_str()) || HOSTS.contains(&option.as_str());
        if !option.is_known() || !values.iter().all(|it| if must_be_exact { it.is_known() } else { it.has_shape() }) {
            self.unsettled.push(option.known().unwrap_or_default().to_owned());
            return Ok(());
        }
        let (option, values) = (option.as_str(), Word::texts(values));
        let value = values.first().cloned();
        match (option, syntax) {
            ("n" | "np" | "ntasks", _) | ("c", Syntax::OpenMpi) => match value.as_deref().map(str::parse::<u32>) {
                Some(Ok(ranks)) => self.ranks = Some(ranks),
                // Some launchers read `3x` as 3, so only what starts with no digit is known to be refused.
                Some(Err(_)) if !values[0].starts_with(|it: char| it.is_ascii_digit() || "+-".contains(it)) => {
                    self.refusal.get_or_insert(Refusal::BadValue {
                        option: format!("{}{option}", if option == "ntasks" { "--" } else { "-" }),
                        value: values[0].clone(),
                        advice: "give the number of ranks there; if a variable holds it, see that it is set".to_owned(),
                    });
                }
                _ => bail!("`-{option} {}` on the launch line is not a number of ranks", value.unwrap_or_default()),
            },
            ("hostfile" | "machinefile" | "machine" | "default-hostfile", _) | ("f", Syntax::Hydra) => {
                self.hostfile = value
            }
            ("H" | "host" | "hosts" | "hostlist" | "nodelist", _) | ("w", Syntax::Srun) => {
                self.hosts = self.hosts.take().into_iter().chain(value).reduce(|all, more| format!("{all},{more}"));
            }
            _ => {}
        }
        self.options.push((option.to_owned(), values));
        Ok(())
    }

    /// The last value given to any of these options.
    pub fn value(&self, names: &[&str]) -> Option<&str> {
        self.options.iter().rev().find(|(option, _)| names.contains(&option.as_str()))?.1.first().map(String::as_str)
    }

    /// srun's options, each in a form that it reads the same.
    pub fn srun_options(&self) -> Vec<String> {
        let word = |(option, values): &(String, Vec<String>)| match (option.len(), values.first()) {
            (1, value) => format!("-{option}{}", value.map_or("", String::as_str)),
            (_, Some(value)) => format!("--{option}={value}"),
            (_, None) => format!("--{option}"),
        };
        self.options.iter().map(word).collect()
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.options.iter().any(|(option, _)| names.contains(&option.as_str()))
    }

    /// The variables to which the line gives a value for the ranks.
    pub fn variables(&self, syntax: Syntax) -> Vec<(&str, &str)> {
        let mut variables = Vec::new();
        for (option, values) in &self.options {
            match (option.as_str(), &values[..], syntax) {
                ("export", [list], Syntax::Srun) => {
                    variables.extend(list.split(',').filter_map(|it| it.split_once('=')))
                }
                (_, _, Syntax::Srun) => {}
                ("genv" | "env", [name, value], _) => variables.push((name, value)),
                ("x" | "genv" | "env", [both], _) => variables.extend(both.split_once('=')),
                _ => {}
            }
        }
        variables
    }

    /// Records each option under the variables that mean the same.
    pub fn apply_to(&self, settings: &mut Settings, syntax: Syntax, origin: &Origin) {
        for (option, values) in self.options.iter().filter(|_| syntax != Syntax::Srun) {
            let values: Vec<&str> = values.iter().map(String::as_str).collect();
            let mut set =
                |names: &[&str], value: &str| names.iter().for_each(|name| settings.set(name, value, origin.clone()));
            match (option.as_str(), &values[..]) {
                ("prtemca", [name, value]) => set(&[&format!("PRTE_MCA_{name}")], value),
                ("mca" | "gmca" | "omca", [name, value]) => set(&[&format!("OMPI_MCA_{name}")], value),
                ("tmpdir", [path]) => set(&["OMPI_MCA_orte_tmpdir_base"], path),
                ("launch-agent", [path]) => set(&["OMPI_MCA_orte_launch_agent"], path),
                ("iface", [name]) => set(&["HYDRA_IFACE", "I_MPI_HYDRA_IFACE"], name),
                ("localhost", [name]) => set(&["HYDRA_LOCALHOST"], name),
                ("launcher" | "bootstrap", [name]) => set(&["HYDRA_LAUNCHER", "I_MPI_HYDRA_BOOTSTRAP"], name),
                ("launcher-exec" | "bootstrap-exec", [path]) => {
                    set(&["HYDRA_LAUNCHER_EXEC", "I_MPI_HYDRA_BOOTSTRAP_EXEC"], path)
                }
                ("bootstrap-exec-args", [words]) => set(&["I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS"], words),
                ("branch-count", [count]) => set(&["I_MPI_HYDRA_BRANCH_COUNT"], count),
                ("genvnone" | "envnone", []) => set(&["HYDRA_ENV"], "none"),
                ("genvlist" | "envlist", [names]) => {
                    set(&["HYDRA_ENV"], "none");
                    settings.forwarded.extend(names.split(',').map(str::to_owned));
                }
                ("x" | "genv" | "env", [first, rest @ ..]) => {
                    let (name, value) = first
                        .split_once('=')
                        .map_or((*first, rest.first().copied()), |(name, value)| (name, Some(value)));
                    value.into_iter().for_each(|value| set(&[name], value));
                    settings.forwarded.push(name.to_owned());
                }
                ("path" | "gpath", [folders]) => settings.program_path = Some((*folders).to_owned()),
                ("prefix", [path]) => settings.prefix = Some(path.trim_end_matches('/').to_owned()),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str, syntax: Syntax) -> (LaunchLine, Settings) {
        let line = LaunchLine::parse(&Word::all(&shlex::split(line).unwrap()), syntax, &|_| None).unwrap();
        let mut settings = Settings::default();
        line.apply_to(&mut settings, syntax, &Origin::LaunchLine);
        (line, settings)
    }

    #[test]
    fn reads_open_mpi() {
        let (line, settings) = parse(
            "--hostfile=h -np 4 --mca btl_tcp_if_include ib0 --oversubscribe -x K=v ./a -n 9 : -n 2 ./b",
            Syntax::OpenMpi,
        );
        assert_eq!((line.hostfile.as_deref(), line.ranks), (Some("h"), Some(6)));
        assert_eq!(line.program, Word::all(&["./a", "-n", "9"]));
        assert_eq!(
            (settings.get("OMPI_MCA_btl_tcp_if_include"), &settings.forwarded[..]),
            (Some("ib0"), &["K".to_owned()][..])
        );
    }

    #[test]
    fn the_next_option_is_not_taken_for_a_count_or_a_host() {
        for option in ["-n", "--hostfile"] {
            let words = Word::all(&[option, "--map-by", "node", "./a"]);
            let error = LaunchLine::parse(&words, Syntax::OpenMpi, &|_| None).err().unwrap();
            assert_eq!(error.to_string(), format!("`{option}` on the launch line lacks its value"));
        }
    }

    #[test]
    fn the_launcher_settles_what_the_tables_do_not() {
        let ask = |word: &str| match word {
            "--site-option" | "--timeout" => Some(OptionKind::Valued),
            _ => Some(OptionKind::Unknown),
        };
        let parse = |line| LaunchLine::parse(&Word::all(&shlex::split(line).unwrap()), Syntax::OpenMpi, &ask).unwrap();
        let line = parse("--site-option 3 -n 2 ./a");
        assert_eq!((line.refusal, line.ranks, &line.program[..]), (None, Some(2), &["./a".into()][..]));
        assert_eq!(parse("--tag=secret ./a").refusal, Some(Refusal::UnknownOption("--tag".into())));
        assert_eq!(parse("--timeout=5 ./a").refusal, Some(Refusal::JoinedValue("--timeout".into())));
        assert_eq!(parse("-ppn 2 ./a").refusal, Some(Refusal::ForeignOption("-ppn".into())));
    }

    #[test]
    fn reads_hydra_and_srun() {
        let (line, settings) =
            parse("-f m -genv FI_TCP_IFACE=a -genv UCX_TLS tcp -iface eno1 -ppn 2 ./a", Syntax::Hydra);
        assert_eq!((line.value(&["ppn"]), &line.program[..]), (Some("2"), &["./a".into()][..]));
        assert_eq!(
            ["FI_TCP_IFACE", "UCX_TLS", "HYDRA_IFACE"].map(|it| settings.get(it)),
            [Some("a"), Some("tcp"), Some("eno1")]
        );
        let (line, _) = parse("-n7 -c 2 --mpi=pmi2 ./a", Syntax::Srun);
        assert_eq!((line.ranks, line.value(&["mpi"]), line.program.len()), (Some(7), Some("pmi2"), 1));
    }
}
