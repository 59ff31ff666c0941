//! Runs a job while counting allocations.

#[global_allocator]
static COUNTED: &bench_driver::StatsAlloc<std::alloc::System> = &bench_driver::INSTRUMENTED_SYSTEM;

fn main() -> anyhow::Result<()> {
    bench_lync::main()
}
