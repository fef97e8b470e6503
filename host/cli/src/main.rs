/// Replaces musl's allocator, which has one lock for all threads and releases memory too eagerly.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cas::main()
}
