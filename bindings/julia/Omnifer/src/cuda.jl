# Devices, the doctor, and where Julia keeps CUDA.

# NVRTC lies in the first or the second, depending on the release.
const CUDA_PACKAGES = ("CUDA_Runtime_jll", "CUDA_Compiler_jll", "CUDNN_jll")

"The installed artifacts of the CUDA packages that the active project uses. None of the packages is loaded."
function project_artifacts()
    folders = String[]
    project = Base.active_project()
    manifest = project !== nothing && isfile(project) ? Base.project_file_manifest_path(project) : nothing
    manifest === nothing && return folders
    packages = get(TOML.parsefile(manifest), "deps", Dict())
    for name in CUDA_PACKAGES, package in get(packages, name, ())
        source = Base.locate_package(Base.PkgId(Base.UUID(package["uuid"]), name))
        toml = source === nothing ? nothing : Artifacts.find_artifacts_toml(source)
        toml === nothing && continue
        for builds in values(TOML.parsefile(toml)), build in (builds isa Vector ? builds : [builds])
            push!(folders, Artifacts.artifact_path(Base.SHA1(build["git-tree-sha1"])))
        end
    end
    return filter(isdir, folders)
end

# A project's own exclude the rest, so that a CUDA.jl that is loaded later meets the libraries that it expects.
const offer_artifacts = OncePerProcess{Nothing}() do
    own = project_artifacts()
    foreach(add_cuda_path, isempty(own) ? filter(isdir, joinpath.(DEPOT_PATH, "artifacts")) : own)
end

"The device's name for the engine, which by then knows of the artifacts if it may need them."
function prepared(device::Union{AbstractString, Symbol})
    name = String(device)
    name == "cpu" || offer_artifacts()
    return name
end

"Adds a folder in which to look for the CUDA libraries. It counts if given before a GPU is first used."
add_cuda_path(folder::AbstractString) = check(omf_add_cuda_path(abspath(folder)))

"The devices that work, the driver, and the CUDA libraries in use."
function devices()
    offer_artifacts()
    return logged(() -> json_result(omf_devices))
end

"The CUDA stream on which every run on a GPU waits: the one to name to a DLPack producer."
intake_stream(device) = result(UInt64, omf_intake_stream, prepared(device))

"Makes later runs on `device` wait for the work that is now in one of its CUDA streams."
intake_wait(device, stream) = check(omf_intake_wait(prepared(device), stream))

"What [`doctor`](@ref) found. It prints for people to read, and `report[key]` gives its data, such as `\"ok\"`."
struct Report
    data::Dict{String, Any}
end

Base.getindex(report::Report, key::AbstractString) = report.data[key]
Base.show(io::IO, report::Report) = print(io, report["text"])

"Says what was found, what is wrong and the cure, and tries each GPU."
function doctor()
    offer_artifacts()
    return Report(logged(() -> json_result(omf_doctor, "julia")))
end
