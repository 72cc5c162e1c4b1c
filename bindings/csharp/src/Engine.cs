// What concerns the whole process.
using System.Runtime.InteropServices;
using System.Text.Json;
using static Omnifer.Native;

namespace Omnifer;

/// <summary>What the doctor found.</summary>
/// <param name="Json">The GPUs, the driver, the libraries, the problems and their cures.</param>
public sealed record DoctorReport(JsonElement Json)
{
    /// <summary>False only if a GPU is present but cannot run every model.</summary>
    public bool IsOk => Json.GetProperty("ok").GetBoolean();

    /// <summary>The report for people to read.</summary>
    public override string ToString() => Json.GetProperty("text").ToString();
}

/// <summary>The one libomnifer of the process.</summary>
public static unsafe class Engine
{
    private static volatile Action<LogLevel, string>? s_logger;

    /// <summary>The library's release, such as "0.1.0".</summary>
    public static string Version => Read(omf_version());

    /// <summary>The library in use: one that the process had loaded, else OMNIFER_LIBRARY's, else the package's.</summary>
    public static string LibraryPath => Read(omf_library_path());

    /// <summary>A model's inputs, outputs, metadata and operators, and those that are unsupported. Reads no weights.</summary>
    public static JsonElement Inspect(string path) => Json(omf_inspect(Whole(path), out nint text), text);

    /// <summary>
    /// Writes the GPU kernels of a model, or of a generator's folder, so that sessions with these options need no NVIDIA
    /// library but the driver. It takes NVRTC but no GPU, and returns a report.
    /// </summary>
    /// <param name="path">An ONNX file, or a generator's folder.</param>
    /// <param name="gpus">Such as "sm_80,sm_90"; by default this machine's.</param>
    /// <param name="file">By default beside the model, where sessions look.</param>
    /// <param name="options">Those of the sessions that are to use it.</param>
    /// <param name="examples">Inputs of runs, which are warmed up if this machine has one of the GPUs.</param>
    public static JsonElement Compile(string path, string gpus = "", string file = "", SessionOptions? options = null,
                                      IReadOnlyList<(string Name, Value? Value)[]>? examples = null)
    {
        Check(omf_options_create(out OptionsHandle settings));
        using (settings)
        {
            options?.ApplyTo(settings);
            for (int i = 0; i < (examples?.Count ?? 0); i++)
            {
                foreach ((string name, Value? value) in examples![i])
                {
                    Check(omf_options_set_example(settings, (nuint)i, Whole(name), Value.HandleOf(value)));
                }
            }
            return Json(omf_compile(Whole(path), Whole(gpus), Whole(file), settings, out nint text), text);
        }
    }

    /// <summary>The devices that work, the driver, and the CUDA libraries in use.</summary>
    public static JsonElement Devices() => Json(omf_devices(out nint text), text);

    /// <summary>Says what was found, what is wrong and the cure, and tries each GPU.</summary>
    public static DoctorReport Doctor() => new(Json(omf_doctor("csharp", out nint text), text));

    /// <summary>Adds a folder in which to look for the CUDA libraries. It counts if given before a GPU is first used.</summary>
    public static void AddCudaPath(string folder) => Check(omf_add_cuda_path(Whole(folder)));

    /// <summary>The CUDA stream on which every run on a GPU waits: the one to name to a DLPack producer.</summary>
    public static ulong IntakeStream(string device)
    {
        Check(omf_intake_stream(Whole(device), out ulong stream));
        return stream;
    }

    /// <summary>Makes later runs on a GPU wait for the work that is now in one of its CUDA streams.</summary>
    public static void IntakeWait(string device, ulong stream) => Check(omf_intake_wait(Whole(device), stream));

    /// <summary>Drops the messages under a level.</summary>
    public static void SetLogLevel(LogLevel level) => omf_set_log_level(level);

    /// <summary>Sends messages to a logger, on any thread, or to standard error if it is null.</summary>
    public static void SetLogger(Action<LogLevel, string>? logger)
    {
        s_logger = logger;
        omf_set_log_callback(logger != null ? &OnLog : null, 0);
    }

    [UnmanagedCallersOnly]
    private static void OnLog(nint data, LogLevel level, byte* message)
    {
        try
        {
            s_logger?.Invoke(level, Read(message));
        }
        catch (Exception error)
        {
            Console.Error.WriteLine($"omnifer: the logger threw {error}");
        }
    }
}
