// The options of a session and of one run.
using static Omnifer.Native;

namespace Omnifer;

/// <summary>The types in which a model is computed. Its inputs and outputs keep their own.</summary>
public enum Precision
{
    /// <summary>The model's own types, with TF32 for float32 products on a GPU.</summary>
    Model,
    /// <summary>Nothing narrower than float32, for a 16-bit model too, and no TF32 or Winograd.</summary>
    Strict,
    /// <summary>float16, but for sums, softmax and normalisation.</summary>
    Fp16,
    /// <summary>bfloat16, but for sums, softmax and normalisation.</summary>
    Bf16,
    /// <summary>As Fp16, with large hidden layers in float8 on a GPU that has it.</summary>
    Fp8,
}

/// <summary>What is read when a session opens.</summary>
public sealed record SessionOptions
{
    /// <summary>"auto", "cpu", "cuda" or "cuda:N". A GPU that is asked for and cannot be used fails the open.</summary>
    public string Device { get; init; } = "auto";

    /// <summary>The types in which the model is computed.</summary>
    public Precision Precision { get; init; }

    /// <summary>The session's share of the process's CPU threads; 0 is all of them.</summary>
    public int Threads { get; init; }

    /// <summary>The most bytes that the session may take on its device; 0 is no limit.</summary>
    public long MemoryLimit { get; init; }

    /// <summary>Further runs wait their turn; 0 is no limit.</summary>
    public int MaxConcurrentRuns { get; init; }

    /// <summary>False turns off fusion and, on the CPU, runs only the plain kernels.</summary>
    public bool Optimize { get; init; } = true;

    /// <summary>Times every step for <see cref="Session.Profile"/>, which slows the runs.</summary>
    public bool Profile { get; init; }

    /// <summary>Custom operators.</summary>
    public IReadOnlyList<CustomOperator> Operators { get; init; } = [];

    /// <summary>Paths of shared libraries that register custom operators. They are loaded for good.</summary>
    public IReadOnlyList<string> OperatorLibraries { get; init; } = [];

    /// <summary>Makes the random operators that have no seed of their own repeat their numbers in each such session.</summary>
    public ulong? Seed { get; init; }

    /// <summary>Values for free sizes, by name. A run with another value is refused.</summary>
    public IReadOnlyList<(string Name, long Size)> Sizes { get; init; } = [];

    /// <summary>Tensors that take the place of the initialisers of those names. They are copied.</summary>
    public IReadOnlyList<(string Name, Tensor Tensor)> Weights { get; init; } = [];

    /// <summary>The contents of files of external data, by the model's names for them.</summary>
    public IReadOnlyList<(string Location, ReadOnlyMemory<byte> Contents)> ExternalData { get; init; } = [];

    /// <summary>Where external data is looked for, in place of the model's folder.</summary>
    public string? ExternalFolder { get; init; }

    /// <summary>
    /// A file from <see cref="Engine.Compile"/>, in place of the one beside the model; "" is none. It holds code, so trust
    /// it as you would a library.
    /// </summary>
    public string? CompiledFile { get; init; }

    /// <summary>The contents of such a file.</summary>
    public ReadOnlyMemory<byte> CompiledBytes { get; init; }

    private unsafe void Amend(OptionsHandle options)
    {
        if (Seed is { } seed) Check(omf_options_set_seed(options, seed));
        foreach ((string name, long size) in Sizes) Check(omf_options_fix_size(options, Whole(name), size));
        foreach ((string name, Tensor tensor) in Weights) Check(omf_options_set_weight(options, Whole(name), tensor.Handle, 0));
        foreach ((string location, ReadOnlyMemory<byte> contents) in ExternalData)
        {
            fixed (byte* bytes = contents.Span)
            {
                Check(omf_options_set_external_data(options, Whole(location), (nint)bytes, (nuint)contents.Length));
            }
        }
        if (ExternalFolder != null) Check(omf_options_set_external_folder(options, Whole(ExternalFolder)));
        if (CompiledFile != null) Check(omf_options_set_compiled_file(options, Whole(CompiledFile)));
        if (CompiledBytes.IsEmpty) return;
        fixed (byte* bytes = CompiledBytes.Span)
        {
            Check(omf_options_set_compiled_bytes(options, (nint)bytes, (nuint)CompiledBytes.Length));
        }
    }

    internal void ApplyTo(OptionsHandle options)
    {
        if (MemoryLimit < 0) throw Invalid($"MemoryLimit must be 0 or more, not {MemoryLimit}");
        Check(omf_options_set_device(options, Whole(Device)));
        Check(omf_options_set_precision(options, Precision.ToString().ToLowerInvariant()));
        Check(omf_options_set_threads(options, Threads));
        Check(omf_options_set_memory_limit(options, (ulong)MemoryLimit));
        Check(omf_options_set_max_concurrent_runs(options, MaxConcurrentRuns));
        Check(omf_options_set_optimize(options, Optimize ? 1 : 0));
        Check(omf_options_set_profile(options, Profile ? 1 : 0));
        Amend(options);
        foreach (CustomOperator custom in Operators) custom.AddTo(options);
        foreach (string path in OperatorLibraries) Check(omf_options_load_operators(options, Whole(path)));
    }
}

/// <summary>What holds for one run.</summary>
public sealed record RunOptions
{
    /// <summary>The names of the outputs or inner tensors to compute, in this order. Empty is all outputs.</summary>
    public IReadOnlyList<string> Outputs { get; init; } = [];

    /// <summary>By default outputs stay on the GPU if any input was on one, and otherwise come to the host.</summary>
    public string? OutputDevice { get; init; }

    /// <summary>By name, row-major tensors to write outputs into.</summary>
    public IReadOnlyList<(string Name, Tensor Tensor)> Into { get; init; } = [];

    /// <summary>A CUDA stream whose work the run waits for (0 is the default one).</summary>
    public ulong? Stream { get; init; }

    /// <summary>The time until the run fails with <see cref="ErrorCode.TimedOut"/>. Null is no limit.</summary>
    public TimeSpan? Timeout { get; init; }

    internal void ApplyTo(RunHandle run)
    {
        foreach (string name in Outputs) Check(omf_run_want_output(run, Whole(name)));
        foreach ((string name, Tensor tensor) in Into) Check(omf_run_bind_output(run, Whole(name), tensor.Handle));
        if (OutputDevice != null) Check(omf_run_set_output_device(run, Whole(OutputDevice)));
        if (Stream is { } stream) Check(omf_run_set_stream(run, stream));
        if (Timeout is { } timeout && timeout != System.Threading.Timeout.InfiniteTimeSpan)
        {
            // To C, zero is no limit. In .NET it is no time.
            Check(omf_run_set_timeout(run, timeout == TimeSpan.Zero ? 1e-9 : timeout.TotalSeconds));
        }
    }
}
