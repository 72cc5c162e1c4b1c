// Prints the microseconds of a C# call on a one-node model. It is built into the tests' program.
using System.Diagnostics;

static class Overhead
{
    const int Rounds = 50, Calls = 10_000;

    public static void Measure(string model)
    {
        using var session = new Session(model, new() { Device = "cpu", Threads = 1 });
        float[] x = [-1, 2, -3, 4], expected = [0, 2, 0, 4];
        double best = double.PositiveInfinity;
        for (int round = 0; round < Rounds; round++)
        {
            long start = Stopwatch.GetTimestamp();
            for (int call = 0; call < Calls; call++)
            {
                using var input = Tensor.From(x, [4]);
                using var outputs = session.Run([("x", input)]);
                if (!outputs.GetTensor("y").AsSpan<float>().SequenceEqual(expected)) throw new InvalidDataException("a wrong answer");
            }
            best = Math.Min(best, Stopwatch.GetElapsedTime(start).TotalMicroseconds / Calls);
        }
        Console.WriteLine($"C#: {best:F2} us a call");
    }
}
