// Prints the microseconds of a C# call on a one-node model. It is built into the tests' program.
using System.Diagnostics;

static class Overhead
{
    // Enough rounds for the runtime to optimise the code.
    const int Rounds = 100, Batches = 200, Calls = 50;

    public static void Measure(string model)
    {
        using var session = new Session(model, new() { Device = "cpu", Threads = 1 });
        float[] x = [-1, 2, -3, 4], expected = [0, 2, 0, 4];
        double Batch(int _)
        {
            long start = Stopwatch.GetTimestamp();
            for (int call = 0; call < Calls; call++)
            {
                using var input = Tensor.From(x, [4]);
                using var outputs = session.Run([("x", input)]);
                if (!outputs.GetTensor("y").AsSpan<float>().SequenceEqual(expected)) throw new InvalidDataException("a wrong answer");
            }
            return Stopwatch.GetElapsedTime(start).TotalMicroseconds / Calls;
        }
        double best = Enumerable.Range(0, Rounds).Min(_ => Enumerable.Range(0, Batches).Select(Batch).Order().ElementAt(Batches / 2));
        Console.WriteLine($"C#: {best:F2} us a call");
    }
}
