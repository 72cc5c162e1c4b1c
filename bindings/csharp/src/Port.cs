// What a model declares of its inputs and outputs.
using static Omnifer.Native;

namespace Omnifer;

/// <summary>One axis of a declared shape.</summary>
/// <param name="Size">Null if the size is free.</param>
/// <param name="Name">The name of a free size, if it has one.</param>
public readonly record struct Dimension(long? Size, string? Name)
{
    /// <summary>The size, the name or "?".</summary>
    public override string ToString() => Size is { } size ? $"{size}" : Name ?? "?";
}

/// <summary>What a model declares of an input or an output.</summary>
public sealed class Port
{
    internal unsafe Port(nint port)
    {
        Name = Read(omf_port_name(port));
        Type = Read(omf_port_type(port));
        Kind = omf_port_kind(port);
        DType = omf_port_dtype(port);
        IsRequired = omf_port_required(port) != 0;
        int rank = omf_port_rank(port);
        Shape = rank < 0 ? null : List((nuint)rank, axis => new Dimension(
            omf_port_dim(port, axis) is var size and >= 0 ? size : null,
            Read(omf_port_dim_name(port, axis)) is { Length: > 0 } name ? name : null));
    }

    /// <summary>The name by which a run knows it.</summary>
    public string Name { get; }

    /// <summary>The type as ONNX writes it, such as "tensor(float)".</summary>
    public string Type { get; }

    /// <summary>Of an optional, the kind of its content.</summary>
    public ValueKind Kind { get; }

    /// <summary>The element type of the tensor, of a sequence's tensors or of a map's values.</summary>
    public DType DType { get; }

    /// <summary>Null if the model does not say.</summary>
    public IReadOnlyList<Dimension>? Shape { get; }

    /// <summary>False for an input that may be left out.</summary>
    public bool IsRequired { get; }

    /// <summary>Such as "pixels: float32[batch, 64]".</summary>
    public override string ToString() =>
        Kind == ValueKind.Tensor && Shape != null ? $"{Name}: {DType.Name()}[{string.Join(", ", Shape)}]" : $"{Name}: {Type}";
}
