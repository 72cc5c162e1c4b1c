# Chooses and loads the one libomnifer of the process. It is never unloaded.

function open_library()
    # macOS knows a loaded library by its install name.
    known = (Sys.isapple() ? "@rpath/" : "") * Omnifer_jll.FILE_NAME
    loaded = Libdl.dlopen(known, Libdl.RTLD_LAZY | Libdl.RTLD_NOLOAD; throw_error = false)
    loaded === nothing || return loaded
    named = get(ENV, "OMNIFER_LIBRARY", "")
    isempty(named) && return Libdl.dlopen(Omnifer_jll.libomnifer_path(), Libdl.RTLD_LAZY)
    try
        return Libdl.dlopen(abspath(named), Libdl.RTLD_LAZY)
    catch problem
        error("cannot load $named, which OMNIFER_LIBRARY names: ", sprint(showerror, problem))
    end
end

function load_library()
    library = open_library()
    Raw.libomnifer = Libdl.dlpath(library)
    if Libdl.dlsym(library, :omf_abi_version; throw_error = false) === nothing
        error("the library $(Raw.libomnifer) is not Omnifer's: it has no omf_abi_version")
    end
    if omf_abi_version() < OMF_ABI_VERSION
        error(
            "this process has loaded Omnifer $(version()) (ABI version $(omf_abi_version())) from $(library_path()), ",
            "but the Julia package $(pkgversion(Omnifer)) in $(pkgdir(Omnifer)) needs ABI version $OMF_ABI_VERSION. ",
            "Upgrade the older one.",
        )
    end
    return nothing
end
