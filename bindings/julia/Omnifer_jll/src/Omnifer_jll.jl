"""
libomnifer, as a lazy artifact. Nothing is loaded here, since the process may already have a copy.
"""
module Omnifer_jll

using Base.BinaryPlatforms: HostPlatform, os, triplet
using LazyArtifacts: artifact_meta, ensure_artifact_installed

public FILE_NAME, is_available, libomnifer_path

const PLACES = Dict("windows" => ("bin", "omnifer.dll"), "macos" => ("lib", "libomnifer.dylib"))
place(platform) = get(PLACES, os(platform), ("lib", "libomnifer.so"))

"The library's file name on this system."
const FILE_NAME = last(place(HostPlatform()))

# Packaging writes it, so a checkout has none.
artifacts_toml() = joinpath(pkgdir(@__MODULE__), "Artifacts.toml")

"Whether the package has a library for the platform."
function is_available(platform = HostPlatform())
    return isfile(artifacts_toml()) && artifact_meta("Omnifer", artifacts_toml(); platform) !== nothing
end

"The library's path. The first call downloads it."
function libomnifer_path(platform = HostPlatform())
    if !is_available(platform)
        name = last(place(platform))
        error("Omnifer_jll has no $name for $(triplet(platform)): build one, and name it in OMNIFER_LIBRARY")
    end
    folder = ensure_artifact_installed("Omnifer", artifacts_toml(); platform)
    return joinpath(folder, place(platform)...)
end

end
