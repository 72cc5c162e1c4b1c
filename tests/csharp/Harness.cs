// Runs each public method of the classes named *Tests, or those whose "Class.Method" holds an argument.
using System.Diagnostics;
using System.Reflection;
using System.Runtime.CompilerServices;

static class Harness
{
    public const string Foreign = "größe_模型_🦀";

    public static int Main(string[] args)
    {
        switch (args)
        {
            case ["--child", var name]:
                typeof(Children).GetMethod(name)!.Invoke(null, null);
                return 0;
            case ["--overhead", var model]:
                Overhead.Measure(model);
                return 0;
        }
        var tests = typeof(Harness).Assembly.GetTypes().Where(type => type.Name.EndsWith("Tests"))
            .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
            .Select(method => (Name: $"{method.DeclaringType}.{method.Name}", Method: method))
            .Where(test => args.Length == 0 || args.Any(test.Name.Contains)).ToArray();
        int failed = 0;
        foreach (var test in tests)
        {
            try
            {
                (test.Method.Invoke(null, BindingFlags.DoNotWrapExceptions, null, null, null) as Task)?.Wait();
            }
            catch (Exception error)
            {
                failed++;
                Console.WriteLine($"FAILED {test.Name}: {error}");
            }
        }
        Console.WriteLine($"C#: {tests.Length - failed} passed, {failed} failed");
        return failed == 0 && tests.Length > 0 ? 0 : 1;
    }

    public static string Variable(string name) => Environment.GetEnvironmentVariable(name) ?? throw new Exception($"{name} is not set");

    public static string Case(string file) => Path.Combine(Variable("OMNIFER_TEST_CASES"), file);

    public static Session Open(string model, SessionOptions? options = null) => new(Case(model), (options ?? new()) with { Device = "cpu" });

    public static Tensor Floats(params float[] elements) => Tensor.From(elements, [elements.Length]);

    public static (string, Value?)[] Endless() => [("count", Tensor.From([1L << 62], []))];

    public static float[] Y(Outputs outputs)
    {
        using (outputs) return outputs.GetTensor("y").ToArray<float>();
    }

    public static void Collect()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
        GC.Collect();
    }

    public static void True(bool condition, [CallerArgumentExpression(nameof(condition))] string text = "")
    {
        if (!condition) throw new Exception($"not true: {text}");
    }

    public static void Equal<T>(T expected, T actual) => True(Equals(expected, actual), $"{expected} == {actual}");

    public static void Same<T>(IEnumerable<T> expected, IEnumerable<T> actual) =>
        True(expected.SequenceEqual(actual), $"[{string.Join(", ", expected)}] == [{string.Join(", ", actual)}]");

    public static void Holds(string part, string text) => True(text.Contains(part), $"\"{text}\" holds \"{part}\"");

    public static T Throws<T>(Action action) where T : Exception
    {
        try
        {
            action();
        }
        catch (T error)
        {
            return error;
        }
        throw new Exception($"no {typeof(T)} was thrown");
    }

    public static void Fails(string word, Action action, ErrorCode code = ErrorCode.InvalidArgument)
    {
        var error = Throws<OmniferException>(action);
        Holds(word, error.Message);
        Equal(code, error.Code);
    }

    /// <summary>What a method of <see cref="Children"/> prints in a process of its own, which must end well.</summary>
    public static string Child(string name, string library = "", string? folder = null)
    {
        string program = Path.Combine(folder ?? AppContext.BaseDirectory, "Tests.dll");
        var start = new ProcessStartInfo(Environment.ProcessPath!, [program, "--child", name]) { RedirectStandardOutput = true };
        start.Environment["OMNIFER_LIBRARY"] = library;
        using var child = Process.Start(start)!;
        if (!child.WaitForExit(TimeSpan.FromMinutes(2))) child.Kill();
        string printed = child.StandardOutput.ReadToEnd();
        child.WaitForExit();
        True(child.ExitCode == 0, $"{name} ended with {child.ExitCode}: {printed}");
        return printed;
    }
}
