# The cases that every language runs. tests/shared/README.md has the format.

hex(bytes) = "x" * bytes2hex(bytes)
number!(words) = parse(Int, popfirst!(words))
bytes!(words) = hex2bytes(popfirst!(words)[2:end])

function decode!(words)
    kind = popfirst!(words)
    kind == "none" && return nothing
    kind == "sequence" && return Any[decode!(words) for _ in 1:number!(words)]
    kind == "map" && return Dict(zip(Array(decode!(words)), Array(decode!(words))))
    kind == "tensor" || error("no value starts with $kind")
    dtype = Omnifer.dtype_of(Omnifer.Raw.omf_dtype(number!(words)))
    dims = Tuple(reverse([number!(words) for _ in 1:number!(words)]))
    dtype === String || return Tensor(dtype, bytes!(words), dims)
    return Tensor(reshape(String[String(bytes!(words)) for _ in 1:prod(dims)], dims))
end

start(dtype, @nospecialize(dims)) = join(["tensor", Int(Omnifer.code_of(dtype)), length(dims), reverse(dims)...], " ")
encode(::Nothing) = "none"
encode(items::Vector{Any}) = join(["sequence $(length(items))"; encode.(items)], " ")
encode(map::Dict) = (sorted = sort!(collect(keys(map))); "map $(encode(sorted)) $(encode([map[k] for k in sorted]))")
encode(tensor::Tensor) = "$(start(Omnifer.dtype(tensor), size(tensor))) $(hex(Omnifer.bytes(tensor)))"

function encode(@nospecialize(array::Array))
    head = start(eltype(array), size(array))
    array isa Array{String} && return join([head; [hex(codeunits(text)) for text in vec(array)]], " ")
    return "$head $(hex(GC.@preserve array copy(unsafe_wrap(Array, Ptr{UInt8}(pointer(array)), sizeof(array)))))"
end

function step!(state, verb, words)
    if verb == "option"
        key, value = words
        state[:options][Symbol(key)] = key == "optimize" ? value == "1" : something(tryparse(Int, value), value)
    elseif verb in ("open", "open_bytes")
        path = case(only(words))
        state[:session] = Session(verb == "open" ? path : read(path); state[:options]...)
    elseif verb == "port"
        port = getproperty(state[:session], Symbol(words[1], "s"))[parse(Int, words[2]) + 1]
        sizes = reverse(Any[something(size, "?") for size in port.size])
        @test string.(Any[port.name, port.type, Int(port.required), length(sizes), sizes...]) == words[3:end]
    elseif verb == "metadata"
        @test hex(codeunits(state[:session].metadata[words[1]])) == words[2]
    elseif verb == "input"
        state[:inputs][words[1]] = decode!(words[2:end])
    elseif verb == "want"
        push!(state[:wanted], only(words))
    elseif verb == "timeout"
        state[:timeout] = parse(Float64, only(words))
    elseif verb == "run"
        state[:outputs] = run(state[:session], state[:inputs]; outputs = state[:wanted], timeout = state[:timeout])
        @test length(state[:outputs]) == parse(Int, only(words))
    elseif verb == "output"
        name, value = collect(state[:outputs])[parse(Int, words[1]) + 1]
        @test "$name $(encode(value))" == join(words[2:end], " ")
    else
        error("an unknown line: $verb")
    end
    return nothing
end

function run_case(lines)
    options = Dict{Symbol, Any}(:device => "cpu")
    state = Dict{Symbol, Any}(:options => options, :inputs => Dict{String, Any}(), :wanted => String[], :timeout => 0.0)
    failure = nothing
    for line in lines
        words = String.(split(line, ' '))
        verb = popfirst!(words)
        if verb == "error"
            @test Int(Omnifer.constant_of(Omnifer.Raw.omf_code, failure.code)) == parse(Int, words[1])
            @test occursin(words[2], failure.message)
            failure = nothing
        elseif verb == "end"
            @test failure === nothing
        elseif failure === nothing
            try
                step!(state, verb, words)
            catch problem
                problem isa OmniferError || rethrow()
                failure = problem
            end
        end
    end
end

let cases = split.(split(read(case("cases.txt"), String), r"^case "m; keepempty = false), '\n'; keepempty = false)
    @test length(cases) > 50
    @testset "$(lines[1])" for lines in cases
        run_case(lines[2:end])
    end
end
