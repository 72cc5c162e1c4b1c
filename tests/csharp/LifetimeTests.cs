// Any order of disposal, and none, is safe.
using System.Runtime.CompilerServices;

static class LifetimeTests
{
    public static void DisposingTwiceIsSafeAndLaterUseThrows()
    {
        var session = Open("relu.onnx");
        var x = Floats(1);
        var outputs = session.Run([("x", x)]);
        Memory<float> memory = outputs.GetTensor("y").AsMemory<float>();
        foreach (var owner in new IDisposable[] { x, outputs, x, outputs }) owner.Dispose();
        Throws<ObjectDisposedException>(() => session.Run([("x", x)]));
        Throws<ObjectDisposedException>(() => memory.ToArray());
        session.Dispose();
        session.Dispose();
        Throws<ObjectDisposedException>(() => session.Run([("x", Floats(1))]));
    }

    public static void ATensorOutlivesItsSessionAndItsOutputs()
    {
        Tensor y;
        using (var session = Open("relu.onnx"))
        using (var outputs = session.Run([("x", Floats(-1, 2))]))
        {
            y = outputs.GetTensor("y").Share();
        }
        Collect();
        Same([0, 2], y.ToArray<float>());
    }

    public static void DisposingDuringAnotherThreadsRunLetsItGoOn()
    {
        var session = Open("counter.onnx");
        var inputs = Endless();
        using var source = new CancellationTokenSource();
        Task task = session.RunAsync(inputs, cancellationToken: source.Token);
        True(!task.Wait(100));
        session.Dispose();
        inputs[0].Item2!.Dispose();
        Collect();
        True(!task.Wait(50));
        source.Cancel();
        Throws<OperationCanceledException>(() => task.GetAwaiter().GetResult());
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static Span<float> Unowned(Session session, float value) =>
        session.Run([("x", Floats(Enumerable.Repeat(value, 1 << 16).ToArray()))]).GetTensor("y").AsSpan<float>();

    public static void ASpanOfAnUnownedOutputSurvivesACollection()
    {
        using var session = Open("relu.onnx");
        Span<float> ones = Unowned(session, 1);
        Collect();
        Unowned(session, 2);
        Equal(-1, ones.IndexOfAnyExcept(1));
    }

    public static void AHundredThousandRunsLeaveMemoryFlat() => Child(nameof(Children.RunOften));

    public static void TheCollectorFreesLargeOutputsThatNobodyDisposes() => Child(nameof(Children.DisposeNothing));

    public static void ExitingWithEverythingOpenIsSafe() => Holds("exiting", Child(nameof(Children.ExitWhileRunning)));
}

static partial class Children
{
    /// <summary>The process's memory, less what the collector keeps in reserve.</summary>
    static long MemoryInUse()
    {
        Collect();
        GC.Collect(GC.MaxGeneration, GCCollectionMode.Aggressive, blocking: true, compacting: true);
        return Environment.WorkingSet;
    }

    public static void RunOften()
    {
        using var session = Open("relu.onnx");
        long Grown(int runs)
        {
            long before = MemoryInUse();
            for (int i = 0; i < runs; i++)
            {
                using var x = Floats(-1, i);
                Equal(i, Y(session.Run([("x", x)]))[1]);
            }
            return MemoryInUse() - before;
        }
        // The compiler takes memory while it optimises, in the first rounds. The least leak, of 32 bytes a run, is in each.
        True(Enumerable.Range(0, 5).Any(_ => Grown(100_000) < 1 << 20));
    }

    public static void DisposeNothing()
    {
        using var session = Open("relu.onnx");
        using var x = Floats(new float[1 << 20]);
        for (int i = 0; i < 500; i++)
        {
            session.Run([("x", x)]);
            True(Environment.WorkingSet < 1 << 30);
        }
    }

    public static void ExitWhileRunning()
    {
        Engine.SetLogger((_, _) => { });
        Session counter = Open("counter.onnx"), relu = Open("relu.onnx");
        Outputs outputs = relu.Run([("x", Floats(1))]);
        Task endless = counter.RunAsync(Endless());
        _ = Task.Run(() =>
        {
            while (true) relu.Run([("x", Floats(1))]);
        });
        True(!endless.Wait(100));
        Console.WriteLine($"exiting with {outputs["y"]}");
    }
}
