// The cases that every language runs. tests/shared/README.md has the format.
using System.Text;

static class CaseTests
{
    public static void EverySharedCasePasses()
    {
        var runner = new Runner();
        int count = 0;
        string name = "";
        foreach (string line in File.ReadLines(Case("cases.txt")))
        {
            string[] words = line.Split(' ');
            if (words[0] == "case") (runner, name, count) = (new Runner(), words[1], count + 1);
            try
            {
                runner.Act(words);
            }
            catch (Exception error)
            {
                throw new Exception($"in the case {name}", error);
            }
        }
        True(count > 50);
    }

    static string Hex(ReadOnlySpan<byte> bytes) => "x" + Convert.ToHexString(bytes).ToLowerInvariant();

    static Value? Decode(Queue<string> words)
    {
        int Number() => int.Parse(words.Dequeue());
        T[] Many<T>(long count, Func<T> next) => Enumerable.Range(0, (int)count).Select(_ => next()).ToArray();
        byte[] Bytes() => Convert.FromHexString(words.Dequeue()[1..]);
        switch (words.Dequeue())
        {
            case "none": return null;
            case "sequence": return new Sequence(Many(Number(), () => Decode(words)));
            case "map": return new Map((Tensor)Decode(words)!, (Tensor)Decode(words)!);
            case "tensor":
                var dtype = (DType)Number();
                long[] shape = Many<long>(Number(), () => Number());
                if (dtype != DType.String) return Tensor.FromBytes(dtype, Bytes(), shape);
                return Tensor.FromStrings(Many(shape.Aggregate(1L, (a, b) => a * b), () => Encoding.UTF8.GetString(Bytes())), shape);
            case var word: throw new Exception($"no value starts with {word}");
        }
    }

    static IEnumerable<object> Encode(Value? value) => value switch
    {
        Sequence items => ["sequence", items.Count, .. items.SelectMany(Encode)],
        Map map => ["map", .. Encode(map.Keys), .. Encode(map.Values)],
        Tensor tensor => ["tensor", (int)tensor.DType, tensor.Shape.Length, .. tensor.Shape, .. Elements(tensor)],
        _ => ["none"],
    };

    static IEnumerable<string> Elements(Tensor tensor) =>
        tensor.DType == DType.String ? tensor.ToStrings().Select(text => Hex(Encoding.UTF8.GetBytes(text))) : [Hex(tensor.AsBytes())];

    sealed class Runner
    {
        readonly List<(string, Value?)> inputs = [];
        SessionOptions options = new() { Device = "cpu" };
        RunOptions run = new();
        Session session = null!;
        Outputs outputs = null!;
        OmniferException? failure;

        public void Act(string[] words)
        {
            if (words is ["error", var code, var word])
            {
                Equal(int.Parse(code), (int?)failure?.Code);
                Holds(word, failure!.Message);
                failure = null;
            }
            else if (words is ["end"])
            {
                Equal(null, failure);
            }
            else if (failure == null)
            {
                try
                {
                    Step(words);
                }
                catch (OmniferException error)
                {
                    failure = error;
                }
            }
        }

        void Step(string[] words)
        {
            void Compare(IEnumerable<object> actual) => Equal(string.Join(' ', words[3..]), string.Join(' ', actual));
            switch (words)
            {
                case ["case", _]: break;
                case ["option", "device", var value]: options = options with { Device = value }; break;
                case ["option", "precision", var value]: options = options with { Precision = Enum.Parse<Precision>(value, true) }; break;
                case ["option", "threads", var value]: options = options with { Threads = int.Parse(value) }; break;
                case ["option", "memory_limit", var value]: options = options with { MemoryLimit = long.Parse(value) }; break;
                case ["option", "optimize", var value]: options = options with { Optimize = value == "1" }; break;
                case ["open", var path]: session = new Session(Case(path), options); break;
                case ["open_bytes", var path]: session = new Session(File.ReadAllBytes(Case(path)), options); break;
                case ["metadata", var key, var bytes]: Equal(bytes, Hex(Encoding.UTF8.GetBytes(session.Metadata[key]))); break;
                case ["input", var name, .. var value]: inputs.Add((name, Decode(new(value)))); break;
                case ["want", var name]: run = run with { Outputs = [.. run.Outputs, name] }; break;
                case ["timeout", var seconds]: run = run with { Timeout = TimeSpan.FromSeconds(double.Parse(seconds)) }; break;
                case ["run", var count]: Equal(int.Parse(count), (outputs = session.Run(inputs.ToArray(), run)).Count); break;
                case ["port", var side, var index, ..]:
                    Port port = (side == "input" ? session.Inputs : session.Outputs)[int.Parse(index)];
                    Compare([port.Name, port.Type, port.IsRequired ? 1 : 0, port.Shape?.Count ?? -1, .. port.Shape ?? []]);
                    break;
                case ["output", var index, var name, ..]:
                    Equal(name, outputs.Keys.ElementAt(int.Parse(index)));
                    Compare(Encode(outputs[name]));
                    break;
                default: throw new Exception($"an unknown line: {words[0]}");
            }
        }
    }
}
