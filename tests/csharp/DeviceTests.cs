// What must hold on the device that OMNIFER_TEST_DEVICE names, or else on the CPU.
static class DeviceTests
{
    static Session OnDevice(string model)
    {
        string device = Environment.GetEnvironmentVariable("OMNIFER_TEST_DEVICE") ?? "cpu";
        var session = new Session(Case(model), new() { Device = device });
        True(session.Device.StartsWith(device));
        return session;
    }

    public static async Task TheDigitModelSeesASeven()
    {
        float[] seven = File.ReadAllText(Case("seven.txt")).Split().Where(word => word != "").Select(float.Parse).ToArray();
        (string, Value?)[] inputs = [("pixels", Tensor.From(seven, [1, 64]))];
        using Session session = OnDevice("digits.onnx"), reference = Open("digits.onnx");
        session.WarmUp(inputs);
        float[] actual = (await session.RunAsync(inputs)).GetTensor("probabilities").ToArray<float>();
        float[] expected = reference.Run(inputs).GetTensor("probabilities").ToArray<float>();
        // TF32 keeps three decimal digits.
        True(actual[7] > 0.9 && actual.Zip(expected).All(pair => Math.Abs(pair.First - pair.Second) < 2e-3));
        True(session.Device == "cpu" || session.Placement().GetArrayLength() == 0);
        Console.WriteLine($"C# on {session.Device}: digit 7, probability {actual[7]}");
    }

    public static void TensorsStayOnTheDeviceUntilTheyAreCopied()
    {
        using var session = OnDevice("relu.onnx");
        string device = session.Device;
        using var x = Floats(-1, 2).To(device);
        using var y = session.Run([("x", x)]).GetTensor("y");
        Equal((device, device), (x.Device, y.Device));
        Same([0, 2], y.ToArray<float>());
        if (device != "cpu") Fails("host", () => y.AsSpan<float>());
        Equal(2, session.Run([("x", y)], new() { OutputDevice = "cpu" }).GetTensor("y").AsSpan<float>()[1]);

        using var target = Tensor.Zeros(DType.Float32, [2], device);
        session.Run([("x", x)], new() { Into = [("y", target)], Stream = device == "cpu" ? 0 : Engine.IntakeStream(device) });
        using var imported = Tensor.FromDLPack(target.ToDLPack());
        Equal((target.Address, device), (imported.Address, imported.Device));
        Same([0, 2], imported.ToArray<float>());
    }
}

static partial class Children
{
    /// <summary>For a trimmed copy of .NET, which must also be able to print a failure.</summary>
    public static void ListDeviceTestsFiles()
    {
        Harness.Main([nameof(DeviceTests)]);
        Console.WriteLine(Throws<OmniferException>(() => Open("absent.onnx")));
        Open("relu.onnx").Placement().GetArrayLength();
        Console.Write(File.ReadAllText("/proc/self/maps"));
    }
}
