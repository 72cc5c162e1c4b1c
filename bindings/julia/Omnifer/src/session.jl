# Opening a model, and what an open one says of itself.

"""
    Session(model; options...)
    Session(f, model; options...)

Opens an ONNX file, or a model's bytes. The second form calls `f(session)` and closes it.
Threads may share a session. `close` lets the runs under way finish, and outputs stay valid.

Its properties are `inputs` and `outputs`, which are [`Port`](@ref)s, `metadata`, and the `device` where it really runs.

# Options
- `device = "auto"`: or `"cpu"`, `"cuda"`, `"cuda:N"`. A GPU that is asked for and cannot be used is an error.
- `precision = :model`: or `:strict`, `:fp16`, `:bf16`, `:fp8`.
- `threads = 0`: its share of the process's CPU threads; 0 is all.
- `memory_limit = 0`: the most bytes that it may take on its device; 0 is no limit.
- `max_concurrent_runs = 0`: further runs wait their turn; 0 is no limit.
- `optimize = true`: `false` turns off fusion and, on the CPU, runs only the plain kernels.
- `profile = false`: times every step, which slows the runs.
- `operators = ()`: [`Operator`](@ref)s, and paths of shared libraries that register some.
- `seed = nothing`: makes the random operators that have no seed of their own repeat their numbers in each such session.
- `sizes = ()`: values for free sizes, as pairs by name. A run with another value is refused.
- `weights = ()`: arrays or tensors that take the place of the initialisers of those names. They are copied.
- `external_data = ()`: the bytes of files of external data, by the model's names for them.
- `external_folder = nothing`: where external data is looked for, in place of the model's folder.
- `compiled = nothing`: the path or the bytes of a file from [`compile`](@ref), in place of the one beside the
  model; `""`
  is none. It holds code, so trust it as you would a library.
"""
struct Session
    handle::Handle{omf_session}
    device::String
    inputs::Vector{Port}
    outputs::Vector{Port}
    metadata::Dict{String, String}
end

Session(model::Union{AbstractString, AbstractVector{UInt8}}; options...) =
    describe(with_options(settings -> open_model(model, settings); options...))

"Calls `open` with an `omf_options`."
function with_options(
    open::Function;
    device = "auto", precision = :model, threads::Integer = 0, memory_limit::Integer = 0,
    max_concurrent_runs::Integer = 0, optimize::Bool = true, profile::Bool = false, operators = (),
    seed = nothing, sizes = (), weights = (), external_data = (), external_folder = nothing, compiled = nothing,
)
    memory_limit >= 0 || invalid("memory_limit must be 0 or more, not ", memory_limit)
    return with_owned(result(Ptr{omf_options}, omf_options_create)) do options
        check(omf_options_set_device(options, prepared(device)))
        check(omf_options_set_precision(options, String(precision)))
        check(omf_options_set_threads(options, threads))
        check(omf_options_set_memory_limit(options, memory_limit))
        check(omf_options_set_max_concurrent_runs(options, max_concurrent_runs))
        check(omf_options_set_optimize(options, optimize))
        check(omf_options_set_profile(options, profile))
        foreach(operator -> add_operator(options, operator), operators)
        seed === nothing || check(omf_options_set_seed(options, seed))
        amend(options, sizes, weights, external_data)
        external_folder === nothing || check(omf_options_set_external_folder(options, external_folder))
        compiled === nothing || check(set_compiled(options, compiled))
        logged(() -> open(options))
    end
end

function amend(options::Ptr{omf_options}, sizes, weights, external_data)
    for (name, value) in by_name(sizes)
        check(omf_options_fix_size(options, String(name), value))
    end
    for (name, data) in by_name(weights)
        with_value(value -> check(omf_options_set_weight(options, String(name), value, 0)), data)
    end
    for (location, contents) in by_name(external_data)
        dense = convert(Vector{UInt8}, contents)
        check(omf_options_set_external_data(options, String(location), dense, length(dense)))
    end
    return nothing
end

set_compiled(options::Ptr{omf_options}, path::AbstractString) = omf_options_set_compiled_file(options, path)

set_compiled(options::Ptr{omf_options}, contents::AbstractVector{UInt8}) =
    omf_options_set_compiled_bytes(options, convert(Vector{UInt8}, contents), length(contents))

"""
    compile(model; gpus = "", file = "", examples = (), options...)

Writes the GPU kernels of a model, or of a generator's folder, so that a [`Session`](@ref) with these options needs no
NVIDIA library but the driver. It takes NVRTC but no GPU, and returns a report.

`gpus` is such as `"sm_80,sm_90"`, and by default this machine's. `file` is by default beside the model, where sessions
look. Each example is a run's inputs, which are warmed up if this machine has one of the GPUs.
"""
function compile(model::AbstractString; gpus::AbstractString = "", file::AbstractString = "", examples = (), options...)
    return with_options(; options...) do settings
        for (index, example) in enumerate(examples), (name, data) in by_name(example)
            with_value(value -> check(omf_options_set_example(settings, index, String(name), value)), data)
        end
        json_result(omf_compile, model, gpus, file, settings)
    end
end

Session(f::Function, model; options...) = closing(f, Session(model; options...))

function closing(f::Function, model)
    try
        return f(model)
    finally
        close(model)
    end
end

open_model(path::AbstractString, options) =
    collected(result(Ptr{omf_session}, omf_session_open, path, options), filesize(path))

function open_model(model::AbstractVector{UInt8}, options)
    dense = convert(Vector{UInt8}, model)
    return collected(result(Ptr{omf_session}, omf_session_open_bytes, dense, length(dense), options), length(dense))
end

function describe(handle::Handle{omf_session})
    return hold(handle) do session
        list(count, item) = [item(session, i - 1) for i in 1:count(session)]
        keys = unsafe_string.(list(omf_session_metadata_count, omf_session_metadata_key))
        values = unsafe_string.(list(omf_session_metadata_count, omf_session_metadata_value))
        inputs = Port.(list(omf_session_input_count, omf_session_input))
        outputs = Port.(list(omf_session_output_count, omf_session_output))
        Session(handle, unsafe_string(omf_session_device(session)), inputs, outputs, Dict(zip(keys, values)))
    end
end

Base.close(session::Session) = close(session.handle)
Base.isopen(session::Session) = isopen(session.handle)
Base.broadcastable(session::Session) = Ref(session)
Base.show(io::IO, session::Session) = print(io, "Session on ", session.device, isopen(session) ? "" : " (closed)")

function Base.show(io::IO, ::MIME"text/plain", session::Session)
    show(io, session)
    foreach(port -> print(io, "\n  input  ", port), session.inputs)
    foreach(port -> print(io, "\n  output ", port), session.outputs)
    return nothing
end

"The `\"node\"` and the `\"reason\"` of each step that runs on the host."
placement(session::Session) = hold(pointer -> json_result(omf_session_placement, pointer), session.handle)

"""
The counts `"runs"`, `"programs"`, `"plans"` and `"cache_copies"`, and `"memory_bytes"` and `"peak_memory_bytes"`.
"""
statistics(session::Session) = hold(pointer -> json_result(omf_session_statistics, pointer), session.handle)

"The steps timed since the last call, as JSON text that Perfetto opens."
profile(session::Session) = hold(pointer -> text_result(omf_session_profile, pointer), session.handle)

"Gives back the memory that no run is using."
trim(session::Session) = check(hold(omf_session_trim, session.handle))
