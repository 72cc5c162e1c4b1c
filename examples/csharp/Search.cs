// Semantic search with MiniLM. The files are onnx/model.onnx and vocab.txt of huggingface.co/Xenova/all-MiniLM-L6-v2.
using System.Text.RegularExpressions;
using Omnifer;

static class Search
{
    static readonly string[] Sentences =
    [
        "The cat sleeps on the warm windowsill.",
        "Interest rates rose for the third month in a row.",
        "Simmer the tomatoes with garlic and basil for twenty minutes.",
        "A graphics card multiplies large matrices very quickly.",
    ];

    public static async Task RunAsync(string model, string vocabularyFile, string query)
    {
        var vocabulary = File.ReadLines(vocabularyFile).Select((piece, id) => (piece, (long)id)).ToDictionary();
        using var session = new Session(model);

        float[][] vectors = await Task.WhenAll(Sentences.Prepend(query).Select(text => EmbedAsync(session, [.. Tokenize(vocabulary, text)])));
        var ranking = vectors[1..].Select(vector => Dot(vectors[0], vector)).Zip(Sentences).OrderDescending();
        int place = 0;
        foreach ((float score, string sentence) in ranking) Console.WriteLine($"{++place}. {score,5:F2}  {sentence}");
    }

    // WordPiece, enough for English: each word becomes the longest pieces that the vocabulary has.
    static IEnumerable<long> Tokenize(Dictionary<string, long> vocabulary, string text)
    {
        yield return vocabulary["[CLS]"];
        foreach (string word in Regex.Matches(text.ToLowerInvariant(), @"\w+|\S").Select(match => match.Value))
        {
            for (int start = 0, end; start < word.Length; start = end)
            {
                long id = 0;
                end = word.Length;
                while (end > start && !vocabulary.TryGetValue((start > 0 ? "##" : "") + word[start..end], out id)) end--;
                if (end == start) (id, end) = (vocabulary["[UNK]"], word.Length);
                yield return id;
            }
        }
        yield return vocabulary["[SEP]"];
    }

    // A unit vector: the mean over the tokens.
    static async Task<float[]> EmbedAsync(Session session, long[] ids)
    {
        long[] shape = [1, ids.Length];
        using var tokens = Tensor.From(ids, shape);
        using var mask = Tensor.From(Array.ConvertAll(ids, _ => 1L), shape);
        using var types = Tensor.Zeros(DType.Int64, shape);
        using var outputs = await session.RunAsync([("input_ids", tokens), ("attention_mask", mask), ("token_type_ids", types)]);

        Memory<float> states = outputs.GetTensor("last_hidden_state").AsMemory<float>();
        var sums = new float[states.Length / ids.Length];
        for (int i = 0; i < states.Length; i++) sums[i % sums.Length] += states.Span[i];
        float length = MathF.Sqrt(Dot(sums, sums));
        return Array.ConvertAll(sums, sum => sum / length);
    }

    static float Dot(float[] a, float[] b) => a.Zip(b, (x, y) => x * y).Sum();
}
