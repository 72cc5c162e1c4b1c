// Sessions, their runs and custom operators.
static class RunTests
{
    public static void APortSaysWhatTheModelDeclares()
    {
        using var session = Open("digits.onnx");
        Port pixels = session.Inputs[0];
        Equal(("pixels: float32[batch, 64]", ValueKind.Tensor, DType.Float32), (pixels.ToString(), pixels.Kind, pixels.DType));
        Same([new(null, "batch"), new(64, null)], pixels.Shape!);
        Holds("Roll", Engine.Inspect(Case("roll.onnx")).ToString());
    }

    public static void OptionsAmendAModel()
    {
        using var bias = Floats(0, 0);
        bias.CopyFrom(Floats(10, 20));
        SessionOptions common = new() { Seed = 1, Sizes = [("n", 2)], Weights = [("b", bias)] };
        SessionOptions fromBytes = common with { ExternalData = [("w.bin", File.ReadAllBytes(Case("weights/w.bin")))] };
        foreach (SessionOptions options in new[] { common with { ExternalFolder = Case("weights") }, fromBytes })
        {
            using var session = Open("amended.onnx", options);
            Equal("x: float32[2]", session.Inputs[0].ToString());
            Same([12, 23], Y(session.Run([("x", Floats(1, 1))])));
        }
    }

    public static void CompilingNamesItsGpusAndTheCpuNeedsNoFile()
    {
        Fails("unknown GPU \"sm_1\"", () => Engine.Compile(Case("relu.onnx"), "sm_90,sm_1", examples: [[("x", Floats(1))]]));
        using var session = Open("relu.onnx", new() { CompiledFile = Case("absent"), CompiledBytes = new byte[] { 1 } });
        Equal("cpu", session.Device);
    }

    public static async Task ADictionaryServesAsInputs()
    {
        using var session = Open("relu.onnx");
        var inputs = new Dictionary<string, Tensor> { ["x"] = Floats(-1, 2) };
        using var outputs = session.Run(inputs);
        Equal("y", outputs.Single().Key);
        Holds("its outputs are y", Throws<KeyNotFoundException>(() => outputs.GetTensor("z")).Message);
        Same([0, 2], Y(await session.RunAsync(inputs)));
    }

    public static void AnOutputIsWrittenIntoTheCallersArray()
    {
        using var session = Open("relu.onnx");
        var target = new float[2];
        session.Run([("x", Floats(-1, 2))], new() { Into = [("y", Floats(target))] }).Dispose();
        Same([0, 2], target);
    }

    public static void AChainCarriesAStateUntilItIsRestarted()
    {
        Chain chain;
        using (var session = Open("running_sum.onnx"))
        using (var x = Floats(1, 2))
        {
            chain = session.CreateChain([("present", "past")], new() { Outputs = ["y"] });
            chain.Start([("x", x), ("past", Floats(0, 0))]);
        }
        Collect();
        chain.Start();
        Outputs outputs = chain.Wait();
        Equal(1, outputs.Count);
        Fails("\"z\"", () => chain.Start([("z", Floats(0))]));
        Same([-12, -14], Y(chain.Run([("x", Floats(10, 10))])));
        Same([-15, -16], Y(chain.Run(new Dictionary<string, Tensor> { ["past"] = Floats(5, 6) })));
        chain.Start();
        chain.Dispose();
        Throws<ObjectDisposedException>(() => chain.Wait());
        Same([-2, -4], Y(outputs));
    }

    public static void ATokenStopsARun()
    {
        using var session = Open("counter.onnx");
        using var source = new CancellationTokenSource(TimeSpan.FromMilliseconds(50));
        Task<Outputs> task = session.RunAsync(Endless(), cancellationToken: source.Token);
        Equal(source.Token, Throws<OperationCanceledException>(() => task.GetAwaiter().GetResult()).CancellationToken);
        True(task.IsCanceled);
        Throws<OperationCanceledException>(() => session.Run(Endless(), cancellationToken: source.Token));
        Fails("time", () => session.Run(Endless(), new() { Timeout = TimeSpan.Zero }), ErrorCode.TimedOut);
    }

    public static async Task ThreadsShareASession()
    {
        using var session = Open("relu.onnx", new() { MaxConcurrentRuns = 2 });
        Outputs[] all = await Task.WhenAll(Enumerable.Range(0, 200).Select(i => session.RunAsync([("x", Floats(i))])));
        Same(Enumerable.Range(0, 200), all.Select(outputs => (int)Y(outputs)[0]).ToArray());
    }

    public static void ASessionReportsOnItsRuns()
    {
        using var session = Open("relu.onnx", new() { Profile = true });
        session.WarmUp([("x", Floats(1))]);
        session.Run([("x", Floats(1))]);
        session.Trim();
        Equal(2, session.Statistics().GetProperty("runs").GetInt32());
        Holds("\"dur\"", session.Profile().ToString());
        Equal(0, session.Placement().GetArrayLength());
    }

    sealed class Roll(Exception? fault = null, bool declares = true) : CustomOperator("example", "Roll")
    {
        public override IReadOnlyList<TensorType> ShapeRule(Node node, IReadOnlyList<TensorType?> inputs)
        {
            Equal((1, null), (node.OutputCount, node.Attribute("absent")));
            return declares ? [inputs[0]!] : [];
        }

        public override IReadOnlyList<Tensor> Compute(Node node, IReadOnlyList<Tensor?> inputs)
        {
            if (fault != null) throw fault;
            int shift = (int)node.Attribute("shift")!.ToArray<long>()[0];
            float[] x = inputs[0]!.ToArray<float>();
            return [Floats([.. x[^shift..], .. x[..^shift]])];
        }
    }

    static float[] Rolled(SessionOptions options)
    {
        using var session = Open("roll.onnx", options);
        Collect();
        return Y(session.Run([("x", Floats(0, 1, 2, 3, 4))]));
    }

    public static void ACustomOperatorRuns()
    {
        Same([3, 4, 0, 1, 2], Rolled(new() { Operators = [new Roll()] }));
        Same([3, 4, 0, 1, 2], Rolled(new() { Operators = [new Roll(declares: false)] }));
        Same([3, 4, 0, 1, 2], Rolled(new() { OperatorLibraries = [Variable("OMNIFER_TEST_ROLL")] }));
    }

    public static void AnOperatorsExceptionFailsTheRun()
    {
        Fails(Foreign, () => Rolled(new() { Operators = [new Roll(new IOException(Foreign))] }));
        var chosen = new OmniferException(ErrorCode.Unsupported, "not today");
        Fails("not today", () => Rolled(new() { Operators = [new Roll(chosen)] }), ErrorCode.Unsupported);
    }
}
