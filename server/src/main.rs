//! The `doorbuster` binary.

/// In a rush over 10,000 connections, the system's allocator takes a quarter more memory.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    doorbuster::cli::main()
}
