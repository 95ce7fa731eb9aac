fn main() -> std::process::ExitCode {
    clustercheck::commands::main()
}
