//! Times a job, on the system's allocator.

fn main() -> anyhow::Result<()> {
    bench_lync::main()
}
