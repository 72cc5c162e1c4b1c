// Tensors and the other values.
using System.Runtime.CompilerServices;

static unsafe class TensorTests
{
    public static void EachDotNetTypeHasItsElementType()
    {
        static void Check<T>(string name, T a, T b) where T : unmanaged
        {
            using var session = Open($"{name}.onnx");
            using var outputs = session.Run([("x", Tensor.From([a, a, b, b], [2, 2]))]);
            Tensor y = outputs.GetTensor("y");
            Same([a, b, a, b], y.ToArray<T>());
            Equal((name, sizeof(T) * 8), (y.DType.Name(), y.DType.Bits()));
        }
        Check("float32", 1f, float.MaxValue);
        Check("float64", 1.0, double.MaxValue);
        Check("float16", Half.One, Half.MaxValue);
        Check("bool", true, false);
        Check("int8", sbyte.MinValue, sbyte.MaxValue);
        Check("uint8", byte.MinValue, byte.MaxValue);
        Check("int16", short.MinValue, short.MaxValue);
        Check("uint16", ushort.MinValue, ushort.MaxValue);
        Check("int32", int.MinValue, int.MaxValue);
        Check("uint32", uint.MinValue, uint.MaxValue);
        Check("int64", long.MinValue, long.MaxValue);
        Check("uint64", ulong.MinValue, ulong.MaxValue);
    }

    public static void MemoryCrossesWithoutACopyAndASpanWithOne()
    {
        float[] elements = [1, 2, 3, 4];
        using var view = Tensor.From(elements.AsMemory(1, 2), [2]);
        using var copy = Tensor.CopyOf<float>(elements, [2, 2]);
        Collect();
        view.AsSpan<float>()[0] = 7;
        view.AsMemory<float>().Span[1] = 8;
        Same([1, 7, 8, 4], elements);
        Same([1, 2, 3, 4], copy.ToArray<float>());
        Equal("float32[2, 2] on cpu", copy.ToString());
    }

    public static void AStridedTensorIsReadInRowMajorOrder()
    {
        float* elements = stackalloc float[] { 1, 2, 3, 4, 5, 6 };
        using var columns = Tensor.FromAddress(DType.Float32, (nint)elements, [3, 2], [1, 3]);
        Same([1, 3], columns.Strides);
        Same([1, 4, 2, 5, 3, 6], columns.ToArray<float>());
        Fails("row-major", () => columns.AsSpan<float>());
    }

    public static void MistakesAreNamed()
    {
        Fails("12 bytes do not make float32[2, 2]", () => Tensor.From(new float[3], [2, 2]));
        Fails("12 bytes", () => Tensor.CopyOf<float>(new float[3], [1 << 30]));
        Fails("1 bytes do not make int4[3]", () => Tensor.FromBytes(DType.Int4, new byte[1], [3]));
        Fails("1 strings", () => Tensor.FromStrings(["a"], [2]));
        Fails("-1", () => Tensor.From(new float[1], [-1]));
        Fails("Decimal", () => Tensor.From(new decimal[1], [1]));
        Fails("strides", () => Tensor.FromAddress(DType.Int8, 64, [1, 1], [1]));
        Fails("expected int32, got float32[1]", () => Floats(1).AsSpan<int>());
        Fails("expected string", () => Floats(1).ToStrings());
        Fails("no bytes", () => Tensor.FromStrings(["a"], []).AsBytes());
        Fails("zero character", () => Open("relu.onnx\0.txt"));
        Fails("MemoryLimit", () => Open("relu.onnx", new() { MemoryLimit = -1 }));
        Throws<ArgumentNullException>(() => new Session((string)null!));
    }

    public static void StringsKeepEveryByte()
    {
        Same([Foreign, "a\0b", ""], Tensor.FromStrings([Foreign, "a\0b", ""], [3]).ToStrings());
        using var binary = Tensor.FromByteStrings([[0xff, 0]], []);
        Same<byte>([0xff, 0], binary.ToByteStrings()[0]);
        Throws<System.Text.DecoderFallbackException>(() => binary.ToStrings());
    }

    public static void AContainerOwnsItsPartsAndSharesThem()
    {
        using var item = Floats(1, 2);
        var sequence = new Sequence([item, new Map(Tensor.From([3L, 4L], [2]), item)]);
        using var shared = sequence.Share();
        sequence.Dispose();
        Throws<ObjectDisposedException>(() => ((Tensor)sequence[0]!).ToArray<float>());
        Equal(item.Address, ((Tensor)shared[0]!).Address);
        Same([3, 4], ((Map)shared[1]!).Share().Keys.ToArray<long>());
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static (WeakReference, nint) Export(bool versioned)
    {
        float[] elements = [1, 2];
        using var tensor = Floats(elements);
        return (new WeakReference(elements), tensor.ToDLPack(versioned));
    }

    public static void DLPackKeepsAnArrayUntilItsLastUserIsGone()
    {
        foreach (bool versioned in new[] { true, false })
        {
            (WeakReference taken, nint first) = Export(versioned);
            (WeakReference unused, nint second) = Export(versioned);
            Tensor.ReleaseDLPack(second, versioned);
            using (var imported = Tensor.FromDLPack(first, versioned))
            {
                Collect();
                Equal((true, false), (taken.IsAlive, unused.IsAlive));
                Same([1, 2], imported.ToArray<float>());
            }
            Collect();
            True(!taken.IsAlive);
        }
    }
}
