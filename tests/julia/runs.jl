# Sessions, their runs and custom operators.

code_of_failure(task) = (wait(task; throw = false); task.exception.code)

@testset "a session shows what the model declares" begin
    shown = repr("text/plain", on_cpu("digits.onnx"))
    @test startswith(shown, "Session on cpu\n  input  pixels: Float32 of size (64, batch)\n  output probabilities")
    @test occursin("Roll", string(Omnifer.inspect(case("roll.onnx"))))
    @test !isopen(Session(identity, case("relu.onnx"); device = :cpu))
end

@testset "options amend a model" begin
    bias = copy!(Omnifer.zeros(Float32, (2,)), Float32[10, 20])
    for source in ((; external_folder = case("weights")), (; external_data = "w.bin" => read(case("weights/w.bin"))))
        options = (; device = :cpu, seed = 1, sizes = "n" => 2, weights = "b" => bias, source...)
        session = Session(case("amended.onnx"); options...)
        @test run(session, "x" => Float32[1, 1])["y"] == [12, 23]
        @test_throws "float32[2]" run(session, "x" => Float32[1])
    end
end

@testset "compiling names its GPUs, and the CPU needs no file" begin
    examples = ["x" => Float32[1]]
    @test_throws "unknown GPU \"sm_1\"" Omnifer.compile(case("relu.onnx"); gpus = "sm_90,sm_1", examples)
    for compiled in (case("absent"), UInt8[1])
        @test Session(case("relu.onnx"); device = :cpu, compiled).device == "cpu"
    end
end

@testset "inputs come by name in any form, and outputs in order" begin
    session, a, b = on_cpu("arithmetic.onnx"), fill(2f0, 3, 1), fill(3f0, 3, 1)
    expected = ["sum" => a + b, "product" => a .* b]
    @test collect(run(session, "a" => a, :b => Tensor(b))) == expected
    @test collect(run(session, (; a, b))) == expected
    @test collect(run(session, Dict("a" => a, "b" => b); outputs = "product")) == expected[2:2]
    @test_throws KeyError run(session, (; a, b))["quotient"]

    target = similar(a)
    @test run(session, (; a, b); into = "sum" => target, output_device = "cpu", stream = 0)["sum"] === target
    @test target == a + b
end

@testset "a run does not hold up the collector, and can be cancelled" begin
    session, cancellation = on_cpu("counter.onnx"), Cancellation()
    run(session, "count" => 1)
    # The timeout would end a collection that waits for the run.
    task = run_async(session, endless(); cancellation, timeout = 120)
    while (@lock cancellation.lock isempty(cancellation.runs)) && !istaskdone(task)
        sleep(0.01)
    end
    sleep(0.1)
    GC.gc()
    cancel(cancellation)
    @test code_of_failure(task) === :cancelled
    @test code_of_failure(run_async(session, endless(); cancellation)) === :cancelled
end

@testset "a chain carries a state until it is restarted" begin
    closed = Omnifer.Chain(on_cpu("running_sum.onnx"); carry = "present" => "past", outputs = "y") do chain
        Omnifer.start(chain, "x" => Float32[1, 2], "past" => zeros(Float32, 2))
        GC.gc()
        Omnifer.start(chain)
        @test collect(wait(chain)) == ["y" => [-2, -4]]
        @test_throws "\"z\"" Omnifer.start(chain, "z" => 1)
        @test run(chain, "x" => Float32[10, 10])["y"] == [-12, -14]
        @test run(chain, (; past = Float32[5, 6]))["y"] == [-15, -16]
        Omnifer.start(chain)
        chain
    end
    @test_throws "the chain is closed" wait(closed)
end

@testset "threads share a session" begin
    session = on_cpu("relu.onnx"; max_concurrent_runs = 1)
    tasks = [run_async(session, "x" => Float32[i]) for i in 1:200]
    @test [only(fetch(task)["y"]) for task in tasks] == 1:200
end

@testset "a session reports on its runs" begin
    session = on_cpu("relu.onnx"; profile = true)
    Omnifer.warm_up(session, "x" => [1f0])
    run(session, "x" => [1f0])
    Omnifer.trim(session)
    @test Omnifer.statistics(session)["runs"] === 2
    @test haskey(first(Omnifer.parse_json(Omnifer.profile(session))["traceEvents"]), "dur")
    @test Omnifer.placement(session) == []
    @test Omnifer.parse_json("""{"a": ["\\"\\\\\\n\\u0001é", -1.5e3, null, true], "": {}}""") ==
        Dict("a" => ["\"\\\n\x01é", -1500, nothing, true], "" => Dict())
end

@testset "custom operators" begin
    function rolled(operator)
        session = on_cpu("roll.onnx"; operators = [operator])
        GC.gc()
        return run(session, "x" => Float32[0, 1, 2, 3, 4])["y"]
    end
    roll(compute) = Omnifer.Operator("example", "Roll"; shape_rule = (node, x) -> (x,), compute)
    function shift(node, x)
        @test (Omnifer.output_count(node), Omnifer.attribute(node, "absent", 7)) == (1, 7)
        return (circshift(x, Omnifer.attribute(node, "shift")),)
    end

    @test rolled(roll(shift)) == [3, 4, 0, 1, 2]
    @test rolled(Omnifer.Operator("example", "Roll"; shape_rule = (node, x) -> (), compute = shift)) == [3, 4, 0, 1, 2]
    @test rolled(ENV["OMNIFER_TEST_ROLL"]) == [3, 4, 0, 1, 2]
    @test_throws FOREIGN rolled(roll((node, x) -> error(FOREIGN)))
    @test_throws "(unsupported)" rolled(roll((node, x) -> throw(OmniferError(:unsupported, "not today"))))
    @test_throws "a tuple" rolled(roll((node, x) -> x))
end
