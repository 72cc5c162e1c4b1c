// Element types and the .NET types that stand for them.
namespace Omnifer;

/// <summary>Facts about a <see cref="DType"/>.</summary>
public static class DTypes
{
    /// <summary>The name that messages use, such as "float32".</summary>
    public static unsafe string Name(this DType dtype) => Native.Read(omf_dtype_name(dtype));

    /// <summary>The bits that one element takes; 0 for strings.</summary>
    public static int Bits(this DType dtype) => omf_dtype_bits(dtype);

    internal static DType Of<T>() where T : unmanaged => default(T) switch
    {
        float => DType.Float32,
        double => DType.Float64,
        Half => DType.Float16,
        bool => DType.Bool,
        sbyte => DType.Int8,
        byte => DType.UInt8,
        short => DType.Int16,
        ushort => DType.UInt16,
        int => DType.Int32,
        uint => DType.UInt32,
        long => DType.Int64,
        ulong => DType.UInt64,
        System.Numerics.Complex => DType.Complex128,
        _ => throw Native.Invalid($"{typeof(T)} is not an element type: use Tensor.FromBytes and AsBytes"),
    };
}
