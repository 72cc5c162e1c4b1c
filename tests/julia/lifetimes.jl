# Any order of closing, and none, is safe.

resident_bytes() = 1024 * parse(Int, match(r"VmRSS:\s*(\d+)", read("/proc/self/status", String))[1])

"What malloc has handed out. Unlike the resident size, it does not move with Julia's own heap."
function native_bytes()
    GC.gc()
    counts = @ccall mallinfo2()::NTuple{10, Csize_t}
    return Int(counts[5] + counts[8])  # mapped, and in arenas
end

@testset "closing twice is safe, and later use is an error" begin
    session, x = on_cpu("relu.onnx"), Tensor([1f0])
    foreach(close, (x, x))
    @test_throws "the tensor is closed" run(session, "x" => x)
    foreach(close, (session, session))
    @test_throws "the session is closed" run(session, "x" => [1f0])
    @test repr.((session, x)) == ("Session on cpu (closed)", "Tensor (closed)")
end

@testset "a large output is not copied, and outlives its session and its array" begin
    session = on_cpu("relu.onnx")
    foreach(_ -> GC.gc(), 1:2)
    held = Omnifer.NATIVE.held[]
    reshaped(value) = reshape(run(session, "x" => fill(value, 1 << 16))["y"], 256, 256)
    y = invokelatest(reshaped, 1f0)
    @test Omnifer.NATIVE.held[] == held + sizeof(y)
    GC.gc()
    invokelatest(reshaped, 2f0)
    close(session)
    GC.gc()
    @test all(isone, y)
end

@testset "closing during another thread's run lets it go on" begin
    session, count, cancellation = on_cpu("counter.onnx"), Tensor(2^62), Cancellation()
    task = run_async(session, "count" => count; cancellation)
    sleep(0.2)
    foreach(close, (session, count))
    GC.gc()
    @test !istaskdone(task)
    cancel(cancellation)
    @test_throws "(cancelled)" fetch(task)
end

@testset "100,000 runs leave memory flat" begin
    session = on_cpu("relu.onnx")
    repeat_runs(count) = all(i -> run(session, "x" => Float32[-1, i])["y"][2] == i, 1:count)
    repeat_runs(1000)
    native_bytes()
    native, live = native_bytes(), Base.gc_live_bytes()
    right = repeat_runs(100_000)
    grown = (native_bytes() - native, Base.gc_live_bytes() - live)
    @test right
    @test all(grown .< 1 << 20)
end

@testset "large outputs that are dropped get collected" begin
    session, x = on_cpu("relu.onnx"), ones(Float32, 1 << 20)
    before = resident_bytes()
    @test maximum(_ -> (run(session, "x" => x); resident_bytes()), 1:500) - before < 1 << 30
end

@testset "exiting with everything open is safe" begin
    code = """
        using Omnifer
        Omnifer.set_logger(Base.CoreLogging.global_logger())
        counter, relu = Session.(ARGS; device = "cpu")
        x = Tensor(ones(Float32, 4096))
        y = run(relu, "x" => x)["y"]
        run(counter, "count" => 1)
        Threads.@spawn run(counter, "count" => 2^62)
        foreach(_ -> run_async(counter, "count" => 2^62), 1:2)
        Threads.@spawn :interactive while true
            run(relu, "x" => x)
            yield()
        end
        sleep(1)
        print("exiting")
    """
    @test child(code, case("counter.onnx"), case("relu.onnx")) == (ok = true, text = "exiting")
end
