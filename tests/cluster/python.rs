//! The user's own Python modules are read, and never run.

use crate::lab::{Lab, prints};

/// `app` judges a script with these lines. `trap_in` makes files that tell if they are run.
const TOOLS: &str = r#"export LD_LIBRARY_PATH=/opt/mpi/openmpi-5/lib PYTHONPATH=; python=/opt/apps/venv/bin/python
    line='mpirun --hostfile hosts.txt --map-by node --bind-to none -n 2 -x LD_LIBRARY_PATH -x PYTHONPATH'
    app() { printf '%s\n' "$@" >app.py; judge --only python -- $line $python app.py; }
    trap_in() { for file; do mkdir -p $(dirname $file); echo "import os; os.system('echo $file >>~/ran')" >$file; done; }
    touch ~/ran
    "#;

fn says(script: &str, expected: &[&str]) {
    prints(Lab::new("openmpi-5").beside_others().nodes(2), &format!("{TOOLS}{script}"), expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn no_module_of_the_users_is_run() {
    let script = r#"PYTHONPATH=$PWD
        trap_in {json,ast,token,os,site,linecache,sitecustomize,usercustomize,mpi4py,torch}.py encodings/__init__.py
        app 'import mpi4py, torch, json'; rm -r *.py encodings
        python=/opt/apps/python/bin/python; packages=$($python -m site --user-site); PYTHONPATH=
        trap_in $packages/{usercustomize.py,sitecustomize.py,mine.pth,__editable___tool_finder.py} src/{lib,tool}.py
        echo $PWD/src >$packages/src.pth; echo 'import __editable___tool_finder' >$packages/__editable__.tool.pth
        mkdir $packages/mpi4py; echo 'import lib' >$packages/mpi4py/__init__.py
        app 'import lib, tool' 'if False: import mpi4py'; cat ~/ran"#;
    says(script, &["ready", "unknown python.mpi-not-loaded"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_package_on_pythonpath_is_installed_if_it_has_a_record() {
    let script = r#"python=/opt/apps/python/bin/python; PYTHONPATH=$PWD/target; trap_in target/json.py
        cp -r /opt/apps/venv/lib/python3*/site-packages/mpi4py* target
        app 'from mpi4py import MPI'; rm target/mpi4py/MPI*.so; app 'from mpi4py import MPI'; cat ~/ran"#;
    says(script, &["ready", "blocked python.mpi-not-loaded"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn own_packages_are_followed_and_a_job_that_runs_is_not_blocked() {
    let script = r#"mkdir pkg space lib zipped; echo 'from .model import *' >pkg/__init__.py; touch lib/helper.py
        echo 'import absent' | tee pkg/model.py space/model.py >zipped/__main__.py
        app 'import pkg'; app 'from space import model'; app 'import space.other'; app 'from space import load'
        app 'import sys; print(sys.path)' 'import absent'
        touch random.py; app 'import tempfile'; rm random.py
        $python -m zipapp zipped; $python -m compileall -qb zipped
        for target in zipped.pyz zipped/__main__.pyc '-m cProfile space/model.py'; do judge --only python -- $line $python $target; done
        app 'from sys import path' 'path.append("lib")' 'import helper'; app 'import sys' 'sys.exit(0)' 'import absent'
        app 'open("made.py", "w")' 'import made'"#;
    let missing = ["blocked python.module-missing"; 9];
    says(script, &[missing.as_slice(), &["ready", "ready", "unknown python.module-missing"]].concat());
}
