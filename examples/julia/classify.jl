# Classifies a handwritten digit: julia classify.jl digits.onnx seven.txt
using Omnifer

model, image = ARGS
pixels = reshape(parse.(Float32, split(read(image, String))), 64, 1)  # the model's [batch, 64]

Session(model) do session
    probability, index = findmax(run(session, "pixels" => pixels)["probabilities"][:, 1])
    println("digit $(index - 1), probability $(round(probability; digits = 3)), on $(session.device)")
end
