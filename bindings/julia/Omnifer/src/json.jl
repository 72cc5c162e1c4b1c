# Reads the engine's own reports, so that the package needs only Julia's standard library.

const JSON_TOKEN = r"\"(?:[^\"\\]++|\\.)*+\"|[\[\]{}]|[^\s,:\[\]{}\"]+"
const JSON_WORDS = Dict{String, Any}("true" => true, "false" => false, "null" => nothing)

function parse_json(text::String)
    open = Vector{Any}[[]]  # the items so far of each unfinished array or object
    for found in eachmatch(JSON_TOKEN, text)
        token = String(found.match)
        if token == "[" || token == "{"
            push!(open, [])
        else
            value = token == "]" ? pop!(open) : token == "}" ? json_object(pop!(open)) : json_scalar(token)
            push!(last(open), value)
        end
    end
    return only(only(open))
end

json_object(items::Vector{Any}) = Dict{String, Any}(items[i] => items[i + 1] for i in 1:2:length(items))

function json_scalar(token::String)
    # The engine writes a \u escape only for a control character.
    startswith(token, '"') && return unescape_string(chop(token; head = 1))
    return get(() -> something(tryparse(Int64, token), parse(Float64, token)), JSON_WORDS, token)
end

json_result(f, arguments...) = parse_json(text_result(f, arguments...))
