# Prints the microseconds of a Julia call on a one-node model: julia overhead.jl relu.onnx
using Omnifer

function microseconds(session, calls)
    x, expected = Float32[-1, 2, -3, 4], Float32[0, 2, 0, 4]
    seconds = @elapsed for _ in 1:calls
        run(session, "x" => x)["y"] == expected || error("a wrong answer")
    end
    return seconds / calls * 1e6
end

session = Session(only(ARGS); device = "cpu", threads = 1)
median_batch() = sort!([microseconds(session, 50) for _ in 1:200])[100]
println("Julia: ", round(minimum(median_batch() for _ in 1:20); digits = 2), " us a call")
