use std::env;
use std::process::Command;

/// It saves a twentieth of what is copied to every node.
const FOLD_IDENTICAL_CODE: &str = "-Wl,--icf=all";
/// The small libraries that the binary carries, each with its folder.
const HELPERS: [(&str, &str); 2] =
    [("verbs_helper", "src/agent/rdma/helper"), ("stand_in_helper", "src/agent/stand_in/helper")];

fn main() {
    // `include_dir!` does not tell Cargo which files it read.
    println!("cargo::rerun-if-changed=checks");
    HELPERS.iter().for_each(|(_, folder)| println!("cargo::rerun-if-changed={folder}"));
    // Rust's own linker takes this, and GNU ld does not. The helpers' link shows which one is in use.
    match build_helpers(&[FOLD_IDENTICAL_CODE]) {
        Ok(()) => println!("cargo::rustc-link-arg-bins={FOLD_IDENTICAL_CODE}"),
        Err(_) => build_helpers(&[]).unwrap_or_else(|said| panic!("a helper does not compile: {said}")),
    }
}

/// They are linked against no C library, so they ask for no symbol version, and load under any glibc.
fn build_helpers(link_arguments: &[&str]) -> Result<(), String> {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"));
    for (name, folder) in HELPERS {
        let mut rustc = Command::new(variable("RUSTC"));
        rustc.args([&format!("{folder}/lib.rs"), "--edition=2024", "--crate-type=cdylib", "--crate-name", name]);
        rustc.args(["-Copt-level=2", "-Clto", "-Cpanic=abort", "-Cstrip=symbols", "-Clink-arg=-nostdlib"]);
        rustc.args(["--target", &variable("TARGET"), "--out-dir", &variable("OUT_DIR")]);
        rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
        rustc.args(link_arguments.iter().map(|it| format!("-Clink-arg={it}")));
        let output = rustc.output().expect("rustc runs");
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
    }
    Ok(())
}
