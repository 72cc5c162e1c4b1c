// Chooses and loads the one libomnifer of the process.
using System.Reflection;
using System.Runtime.InteropServices;

namespace Omnifer;

internal static partial class Raw
{
    static Raw() => NativeLibrary.SetDllImportResolver(typeof(Raw).Assembly, (_, _, _) => Loader.Library.Value);
}

internal static unsafe class Loader
{
    /// <summary>Never unloaded. A failure is a <see cref="DllNotFoundException"/> at each call.</summary>
    public static readonly Lazy<nint> Library = new(() => Checked(Choose()));

    private static readonly Assembly Package = typeof(Loader).Assembly;

    private static string FileName =>
        OperatingSystem.IsWindows() ? "omnifer.dll" : OperatingSystem.IsMacOS() ? "libomnifer.dylib" : "libomnifer.so";

    private static nint Choose()
    {
        if (AlreadyLoaded() is var loaded and not 0) return loaded;
        if (Environment.GetEnvironmentVariable("OMNIFER_LIBRARY") is { Length: > 0 } path)
        {
            return Load(() => NativeLibrary.Load(Path.GetFullPath(path)), $"cannot load {path}, which OMNIFER_LIBRARY names.");
        }
        string platform = RuntimeInformation.RuntimeIdentifier;
        string problem = $"this program has no {FileName} that works on {platform}: build one, and name it in OMNIFER_LIBRARY.";
        // There .NET would fall back to the build for glibc.
        if (platform.Contains("musl") || platform.Contains("bionic")) throw new DllNotFoundException(problem);
        return Load(() => NativeLibrary.Load(FileName, Package, DllImportSearchPath.AssemblyDirectory | DllImportSearchPath.SafeDirectories), problem);
    }

    private static nint Load(Func<nint> load, string problem)
    {
        try
        {
            return load();
        }
        catch (Exception error) when (error is DllNotFoundException or BadImageFormatException)
        {
            throw new DllNotFoundException(problem, error);
        }
    }

    private static nint AlreadyLoaded()
    {
        if (OperatingSystem.IsWindows())
        {
            var find = (delegate* unmanaged<uint, char*, nint*, int>)NativeLibrary.GetExport(NativeLibrary.Load("kernel32.dll"), "GetModuleHandleExW");
            nint module;
            fixed (char* name = FileName) return find(0, name, &module) != 0 ? module : 0;
        }
        const int Lazy = 1;
        // macOS knows a loaded library by its install name.
        (string known, int noLoad) = OperatingSystem.IsMacOS() ? ("@rpath/" + FileName, 0x10) : (FileName, 0x4);
        var open = (delegate* unmanaged<byte*, int, nint>)NativeLibrary.GetExport(NativeLibrary.GetMainProgramHandle(), "dlopen");
        fixed (byte* name = Native.Utf8.GetBytes(known + '\0')) return open(name, Lazy | noLoad);
    }

    private static nint Checked(nint library)
    {
        if (!NativeLibrary.TryGetExport(library, "omf_abi_version", out nint function))
        {
            throw new DllNotFoundException("the library is not Omnifer's: it has no omf_abi_version. Check OMNIFER_LIBRARY.");
        }
        int found = ((delegate* unmanaged<int>)function)();
        if (found >= Raw.OMF_ABI_VERSION) return library;

        string Text(string name) => Native.Read(((delegate* unmanaged<byte*>)NativeLibrary.GetExport(library, name))());
        throw new DllNotFoundException(
            $"this process has loaded Omnifer {Text("omf_version")} (ABI version {found}) from {Text("omf_library_path")}, " +
            $"but the .NET package {Package.GetName().Version?.ToString(3)} in {AppContext.BaseDirectory} needs ABI " +
            $"version {Raw.OMF_ABI_VERSION}. Upgrade the older one.");
    }
}
