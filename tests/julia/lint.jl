# What Julia's standard library can check of the package and of the files that are named: julia lint.jl FILE...
using Omnifer, Omnifer_jll, Test

"The globals that lowered code names, but that its module lacks."
undefined(code::GlobalRef) = isdefined(code.mod, code.name) || startswith(string(code.name), '#') ? [] : [code]
undefined(code::Expr) = undefined(code.args)
undefined(code::Vector) = reduce(vcat, map(undefined, code); init = [])
undefined(_) = []

@testset "Julia's lint" begin
    for file in ARGS
        text = read(file, String)
        @test Base.JuliaSyntax.parseall(Expr, text; filename = file) isa Expr  # throws on warnings too
        @test [(file, line) for line in split(text, '\n') if length(line) > 120 || occursin(r"\t| $", line)] == []
    end
    for package in (Omnifer, Omnifer_jll)
        @test detect_ambiguities(package; recursive = true) == []
        @test detect_unbound_args(package; recursive = true) == []
        @test Docs.undocumented_names(package) == []
    end
    missing_names = []
    Base.visit(Core.methodtable) do method
        if method.module in (Omnifer, Omnifer.Raw, Omnifer_jll)
            append!(missing_names, undefined(Base.uncompressed_ast(method).code))
        end
    end
    @test missing_names == []
end
