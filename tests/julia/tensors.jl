# Arrays and tensors.

@testset "axes are reversed" begin
    # The model takes [2, 3, 4, 5], and permutes it by [2, 0, 3, 1].
    x = reshape(collect(Float32, 1:120), 5, 4, 3, 2)
    session = on_cpu("axis_order.onnx")
    y = run(session, "x" => x)["y"]
    @test only(session.inputs).size == (5, 4, 3, 2)
    @test size(y) == (3, 5, 2, 4)
    @test all(y[b, d, a, c] == x[d, c, b, a] for a in 1:2, b in 1:3, c in 1:4, d in 1:5)
    @test_throws "reverse of Julia's" run(session, "x" => zeros(Float32, 2, 3, 4, 5))
end

@testset "each of Julia's types has its element type" begin
    for T in (Float32, Float64, Float16, Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64)
        a, b = typemin(T), typemax(T)
        y = run(on_cpu("$(lowercase(string(T))).onnx"), "x" => reshape([a, a, b, b], 2, 2))["y"]
        @test y isa Matrix{T} && vec(y) == [a, b, a, b]
    end
end

@testset "strided arrays are shared, and others copied" begin
    x = reshape(collect(Float32, 1:12), 3, 4)
    session = on_cpu("float32.onnx")
    for shared in (x, view(x, 3:-1:1, 2:2:4), PermutedDimsArray(x, (2, 1)))
        tensor = Tensor(shared)
        @test (Omnifer.address(tensor), strides(tensor)) == (UInt(pointer(shared)), strides(shared))
        @test Array(tensor) == shared
        @test run(session, "x" => shared)["y"] == permutedims(shared)
    end
    @test run(session, "x" => x')["y"] == x
    @test Array(Tensor(trues(2))) == [true, true]
    @test Array(Tensor(1:3)) == [1, 2, 3]
    @test Array(Tensor(FOREIGN)) == fill(FOREIGN)
end

@testset "a tensor describes itself" begin
    tensor = Tensor(:int4, UInt8[0x21, 0x03], (3, 1))
    @test (Omnifer.dtype(tensor), ndims(tensor), length(tensor), Omnifer.bytes(tensor)) == (:int4, 2, 3, [0x21, 0x03])
    @test repr(tensor) == "Tensor of int4, size (3, 1), on cpu"
    @test Array(Omnifer.zeros(String, (2,))) == ["", ""]
    @test Omnifer.address(Omnifer.to(tensor, "cpu")) != Omnifer.address(tensor)
end

@testset "mistakes are named" begin
    session = on_cpu("relu.onnx")
    @test_throws "takes 2 bytes, not 1" Tensor(:int4, UInt8[0], (3,))
    @test_throws ":int3 is not one of" Tensor(:int3, UInt8[0], (1,))
    @test_throws "use Omnifer.bytes" Array(Omnifer.zeros(:bfloat16, (1,)))
    @test_throws "Int128 is not an element type" Tensor(Int128[1])
    @test_throws "strides" unsafe_wrap(Tensor, Int8, 64, (1, 1); strides = (1,))
    @test_throws "Symbol is not an array" run(session, "x" => :x)
    @test_throws "cannot be written into" run(session, "x" => [1f0]; into = "y" => 1f0:1f0)
    @test_throws "memory_limit" on_cpu("relu.onnx"; memory_limit = -1)
    @test_throws ArgumentError on_cpu("relu.onnx\0.txt")
    @test_throws "cuda" Omnifer.intake_stream("cuda:99")
    @test_throws "cuda" Omnifer.intake_wait("cuda:99", 0)
end

@testset "DLPack shares memory until its last user is gone" for versioned in (true, false)
    GC.gc()
    before = length(Omnifer.KEPT.value)
    tensor = Tensor([1f0, 2f0])
    taken, unused = (Omnifer.to_dlpack(tensor; versioned) for _ in 1:2)
    imported = Omnifer.from_dlpack(taken; versioned)
    @test Omnifer.address(imported) == Omnifer.address(tensor)
    close(tensor)
    Omnifer.release_dlpack(unused; versioned)
    GC.gc()
    @test Array(imported) == [1, 2]
    close(imported)
    @test length(Omnifer.KEPT.value) <= before
end
