fn main() -> std::process::ExitCode {
    cas::main()
}
