# Errors, and the results of the C API's functions.

"""
    OmniferError(code, message)

A failure that Omnifer reports. `code` is `:invalid_argument`, `:not_found`, `:invalid_model`, `:unsupported`,
`:device_error`, `:out_of_memory`, `:cancelled`, `:timed_out` or `:internal`.
"""
struct OmniferError <: Exception
    code::Symbol
    message::String
end

Base.showerror(io::IO, error::OmniferError) = print(io, "OmniferError (", error.code, "): ", error.message)

invalid(parts...) = throw(OmniferError(:invalid_argument, string(parts...)))

"A C constant's name as Julia spells it: `:timed_out` for `OMF_TIMED_OUT`."
symbol_of(constant::Enum) = Symbol(lowercase(chopprefix(string(constant), r"OMF_(LOG_)?")))

function constant_of(T::Type{<:Enum}, name::Symbol)
    index = findfirst(constant -> symbol_of(constant) === name, instances(T))
    index === nothing && invalid(repr(name), " is not one of ", join(repr.(symbol_of.(instances(T))), ", "))
    return instances(T)[index]
end

function check(error::Ptr{omf_error})
    error == C_NULL && return nothing
    exception = OmniferError(symbol_of(omf_error_code(error)), unsafe_string(omf_error_message(error)))
    omf_error_release(error)
    throw(exception)
end

"Calls a function whose last parameter is `out`, and returns what it put there."
function result(::Type{T}, f::F, arguments::Vararg{Any, N}) where {T, F, N}
    out = Ref{T}()
    check(f(arguments..., out))
    return out[]
end

function text_result(f, arguments...)
    pointer = result(Ptr{omf_text}, f, arguments...)
    text = unsafe_string(omf_text_data(pointer))
    omf_text_release(pointer)
    return text
end
