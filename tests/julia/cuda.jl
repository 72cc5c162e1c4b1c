# Finding CUDA.jl's artifacts, in a depot with stand-ins for NVIDIA's libraries.

"Writes libraries with tests/cuda_setup/standins.py. Each is a method's name, a folder and a CUDA major."
function write_standins(libraries...)
    code = """
    import pathlib, sys, standins
    writer = standins.StandIns(pathlib.Path(sys.argv[1]))
    for name, folder, major in zip(*[iter(sys.argv[2:])] * 3):
        getattr(writer, name)(pathlib.Path(folder), int(major))
    """
    command = `$(ENV["OMNIFER_TEST_PYTHON"]) -B -c $code $(mktempdir()) $(collect(Iterators.flatten(libraries)))`
    return run(Cmd(command; dir = joinpath(@__DIR__, "..", "cuda_setup")))
end

"Adds a package to the project, with lazy artifacts of which only some are installed."
function write_jll(project, name, hashes)
    uuid = Base.UUID(hash(name) % UInt128)
    folder = mkpath(joinpath(project, name, "src"))
    write(joinpath(folder, "$name.jl"), "error(\"it must not be loaded\")")
    write(joinpath(folder, "..", "Artifacts.toml"), join("[[$name]]\ngit-tree-sha1 = \"$hash\"\n" for hash in hashes))
    open(joinpath(project, "Manifest.toml"), "a") do manifest
        println(manifest, "[[deps.$name]]\nuuid = \"$uuid\"\npath = \"$name\"")
    end
    return nothing
end

let root = realpath(mktempdir())
    depot, project = joinpath(root, FOREIGN), mkpath(joinpath(root, "project"))
    artifact(digit) = joinpath(depot, "artifacts", digit^40, "lib")
    write_standins(
        ("driver", joinpath(root, "driver"), 13000),
        # What another project installed, and the newer CUDA, which wins where nothing else decides.
        ("nvrtc", artifact('1'), 13), ("cublas_lt", artifact('2'), 13), ("cudnn", artifact('3'), 13),
        ("nvrtc", artifact('7'), 12), ("cublas_lt", artifact('8'), 12), ("cudnn", artifact('9'), 12),
    )
    write(joinpath(project, "Project.toml"), "")
    write(joinpath(project, "Manifest.toml"), "manifest_format = \"2.0\"\n")
    write_jll(project, "CUDA_Compiler_jll", ['7'^40])
    write_jll(project, "CUDA_Runtime_jll", ['f'^40, '8'^40])
    write_jll(project, "CUDNN_jll", ['9'^40])

    code = """
        using Omnifer
        pushfirst!(LOAD_PATH, "@")
        push!(DEPOT_PATH, ARGS[1])
        isempty(ARGS[2]) || Base.set_active_project(ARGS[2])
        foreach(library -> println(dirname(library["path"])), Omnifer.devices()["libraries"])
    """
    chosen(project) = split(child(code, depot, project; OMNIFER_CUDA_PATH = joinpath(root, "driver")).text)
    @test chosen("") == artifact.(['1', '2', '3'])
    @test chosen(project) == artifact.(['7', '8', '9'])
end
