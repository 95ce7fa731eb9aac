# What common programs need before they start. docs/batch.md says how a site adds its own.
#
# title, names    The name for reports, and patterns for the program's file name. Both are needed.
# command         The entry counts only if this word is among the arguments.
# unless          The entry counts only if none of these words is among the arguments.
# files           These files must be in the program's directory. `*` matches any text.
# folder_option   This option names another directory for those files.
# inputs          The files that `options` name must exist. `ending` is added to a name that lacks it. With none of
#                 the options, the name comes from the option `or_else`, or else is `default`.
# script_ending   The first argument that is no option must exist, if it ends like this.
# ranks           Each of these rules must hold for the number of ranks:
#   equal_to            It equals the number on the line of `file` that starts with `key`.
#   multiple_of         It is a multiple of that option's value.
#   multiple_of_count   It is a multiple of that option's number of values.
#   sum_of              It is the sum of that option's values, each written `N` or `MxN`.

- title: LAMMPS
  names: [lmp, lmp_*, lammps]
  inputs:
    - options: [-in, -i]
  ranks:
    - sum_of: [-partition, -p]

- title: GROMACS
  names: [gmx, gmx_*]
  command: mdrun
  unless: [-multidir]
  inputs:
    - options: [-s]
      ending: .tpr
      or_else: -deffnm
      default: topol.tpr

- title: GROMACS
  names: [gmx, gmx_*]
  command: mdrun
  ranks:
    - multiple_of_count: [-multidir]

- title: GROMACS
  names: [gmx, gmx_*]
  command: grompp
  inputs:
    - options: [-f]
      ending: .mdp
      default: grompp.mdp
    - options: [-p]
      ending: .top
      default: topol.top
    - options: [-c]
      ending: ".*"
    - options: [-n]
      ending: .ndx

- title: Quantum ESPRESSO
  names: [pw.x, ph.x, pp.x, cp.x, bands.x, dos.x, projwfc.x]
  inputs:
    - options: [-i, -in, -inp, -input]
  ranks:
    - multiple_of: [-nk, -npool, -npools]

- title: CP2K
  names: [cp2k, cp2k.*]
  inputs:
    - options: [-i, --input]

- title: OpenFOAM
  names: ["*Foam", blockMesh, decomposePar, snappyHexMesh, foamRun, foamMultiRun]
  folder_option: -case
  unless: [-help, -doc, -listSwitches]
  files: [system/controlDict]

- title: OpenFOAM
  names: ["*Foam", snappyHexMesh, foamRun, foamMultiRun]
  command: -parallel
  folder_option: -case
  unless: [-decomposeParDict]
  files: ["processor*"]
  ranks:
    - equal_to: {file: system/decomposeParDict, key: numberOfSubdomains}

- title: Python
  names: [python, python2*, python3*]
  script_ending: .py

- title: The shell
  names: [sh, bash]
  script_ending: .sh

- title: R
  names: [Rscript]
  script_ending: .R
