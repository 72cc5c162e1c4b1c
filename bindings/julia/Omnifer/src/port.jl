# What a model declares of its inputs and outputs.

"""
What a model declares of an input or an output: its `name`, its `type` as ONNX writes it, its `kind` (`:tensor`,
`:sequence` or `:map`), its `dtype`, whether it is `required`, and its `size`.

The size is in Julia's order, or `nothing` if the model does not say. A free size is its name, or `nothing`.
"""
struct Port
    name::String
    type::String
    kind::Symbol
    dtype::Union{DataType, Symbol}
    size::Union{Tuple, Nothing}
    required::Bool
end

function Port(port::Ptr{omf_port})
    function dimension(axis)
        size, name = omf_port_dim(port, axis), unsafe_string(omf_port_dim_name(port, axis))
        return size >= 0 ? size : isempty(name) ? nothing : name
    end
    rank = omf_port_rank(port)
    return Port(
        unsafe_string(omf_port_name(port)),
        unsafe_string(omf_port_type(port)),
        symbol_of(omf_port_kind(port)),
        dtype_of(omf_port_dtype(port)),
        rank < 0 ? nothing : Tuple(Any[dimension(axis - 1) for axis in rank:-1:1]),
        omf_port_required(port) != 0,
    )
end

function Base.show(io::IO, port::Port)
    port.kind === :tensor && port.size !== nothing || return print(io, port.name, ": ", port.type)
    return print(io, port.name, ": ", port.dtype, " of size (", join(something.(port.size, "?"), ", "), ")")
end
