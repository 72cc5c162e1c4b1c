# The library's version, inspection and logging.

"The library's release."
version() = VersionNumber(unsafe_string(omf_version()))

"The library in use: one that the process had loaded, else the one in `OMNIFER_LIBRARY`, else `Omnifer_jll`'s."
library_path() = unsafe_string(omf_library_path())

"A model's inputs, outputs, metadata and operators, and those that are unsupported. Reads no weights."
inspect(path::AbstractString) = logged(() -> json_result(omf_inspect, path))

"Drops the messages under a level: `:debug`, `:info`, `:warning` (the default), `:error` or `:off`."
set_log_level(level::Symbol) = omf_set_log_level(constant_of(omf_log_level, level))

# A logger may switch tasks, which a callback must not do while the engine holds its lock. So messages wait here.
const MESSAGES = Base.Lockable(Tuple{omf_log_level, String}[], Threads.SpinLock())
const LOGGER = Ref{Union{Base.CoreLogging.AbstractLogger, Nothing}}(nothing)

function on_log(::Ptr{Cvoid}, level::omf_log_level, message::Ptr{UInt8})
    entry = (level, unsafe_string(message))
    @lock MESSAGES push!(MESSAGES[], entry)
    return nothing
end

"""
    set_logger(logger)

Sends messages to a logger such as `Logging.global_logger()`, when the open or the run that made them has returned.
With `nothing`, the default, they go to standard error at once.
"""
function set_logger(logger::Union{Base.CoreLogging.AbstractLogger, Nothing})
    callback = @cfunction(on_log, Cvoid, (Ptr{Cvoid}, omf_log_level, Ptr{UInt8}))
    omf_set_log_callback(logger === nothing ? C_NULL : callback, C_NULL)
    deliver_messages()
    LOGGER[] = logger
    return nothing
end

function deliver_messages()
    logger = LOGGER[]
    logger === nothing && return nothing
    levels = (Base.CoreLogging.Debug, Base.CoreLogging.Info, Base.CoreLogging.Warn, Base.CoreLogging.Error)
    for (level, message) in @lock MESSAGES splice!(MESSAGES[], eachindex(MESSAGES[]))
        Base.CoreLogging.with_logger(() -> Base.CoreLogging.@logmsg(levels[Int(level) + 1], message), logger)
    end
    return nothing
end

"Calls `f`, and then delivers what it logged."
function logged(f::F) where {F}
    try
        return f()
    finally
        deliver_messages()
    end
end
