# Checks the packages once Pkg has installed them: installed.jl ARCHITECTURE,SYSTEM,FILE...
using Base.BinaryPlatforms, Omnifer, Omnifer_jll, Test

@test startswith(Omnifer.library_path(), realpath(joinpath(first(DEPOT_PATH), "artifacts")))
@test pkgversion(Omnifer) == pkgversion(Omnifer_jll) == Omnifer.version()

# Pkg holds each archive to its checksum and to its tree's hash.
for (architecture, system, file) in split.(ARGS, ',')
    path = Omnifer_jll.libomnifer_path(Platform(String(architecture), String(system)))
    @test basename(path) == file && isfile(path)
    @test isfile(joinpath(dirname(path), replace(file, "omnifer" => "omnifer_text")))
end

musl = Platform("x86_64", "linux"; libc = "musl")
@test Omnifer_jll.is_available() && !Omnifer_jll.is_available(musl)
@test_throws "no libomnifer.so for x86_64-linux-musl: build one" Omnifer_jll.libomnifer_path(musl)
println("as it should be")
