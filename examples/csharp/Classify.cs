// Classifies a handwritten digit, with the files of examples/digits.
using Omnifer;

static class Classify
{
    public static void Run(string model, string image)
    {
        float[] pixels = File.ReadAllText(image).Split().Where(word => word != "").Select(float.Parse).ToArray();

        using var session = new Session(model);
        using var input = Tensor.From(pixels, [1, 64]);
        using var outputs = session.Run([("pixels", input)]);
        float[] probabilities = outputs.GetTensor("probabilities").ToArray<float>();
        float best = probabilities.Max();
        Console.WriteLine($"digit {Array.IndexOf(probabilities, best)}, probability {best:F3}, on {session.Device}");
    }
}
