# Semantic search with MiniLM: julia search.jl model.onnx vocab.txt QUERY
# The files are onnx/model.onnx and vocab.txt of huggingface.co/Xenova/all-MiniLM-L6-v2.
using LinearAlgebra, Omnifer, Printf

const SENTENCES = [
    "The cat sleeps on the warm windowsill.",
    "Interest rates rose for the third month in a row.",
    "Simmer the tomatoes with garlic and basil for twenty minutes.",
    "A graphics card multiplies large matrices very quickly.",
]

"WordPiece, enough for English: each word becomes the longest pieces that the vocabulary has."
function tokenize(vocabulary, text)
    pieces = ["[CLS]"]
    for found in eachmatch(r"\w+|\S", lowercase(text))
        word, prefix = found.match, ""
        while !isempty(word)
            count = findlast(n -> haskey(vocabulary, prefix * first(word, n)), 1:length(word))
            push!(pieces, count === nothing ? "[UNK]" : prefix * first(word, count))
            word, prefix = chop(word; head = something(count, length(word)), tail = 0), "##"
        end
    end
    return [vocabulary[piece] for piece in push!(pieces, "[SEP]")]
end

"A unit vector: the mean over the tokens."
function embed(session, tokens)
    ids = reshape(tokens, :, 1)
    outputs = run(session, (input_ids = ids, attention_mask = one.(ids), token_type_ids = zero(ids)))
    return normalize(vec(sum(outputs["last_hidden_state"]; dims = 2)))  # its size is (width, tokens, batch)
end

function main(model, vocabulary_file, query)
    vocabulary = Dict(piece => line - 1 for (line, piece) in enumerate(eachline(vocabulary_file)))
    session = Session(model)
    target = embed(session, tokenize(vocabulary, query))
    scores = [target ⋅ embed(session, tokenize(vocabulary, sentence)) for sentence in SENTENCES]
    for (place, index) in enumerate(sortperm(scores; rev = true))
        @printf("%d. %5.2f  %s\n", place, scores[index], SENTENCES[index])
    end
end

main(ARGS...)
