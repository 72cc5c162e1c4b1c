"""
Runs ONNX models on CPUs and NVIDIA GPUs.

```julia
session = Session("model.onnx"; device = "cuda")
y = run(session, "x" => x)["y"]
```

**Axes are reversed.** Julia is column-major and ONNX row-major, so an array of size `(64, batch)` is the model's tensor
of shape `[batch, 64]`, with no copy.
"""
module Omnifer

import Artifacts, Libdl, Omnifer_jll, TOML

export Cancellation, Generator, OmniferError, Session, Tensor, cancel, chat, complete, run_async
public Node, Operator, Outputs, Port, Report, TensorType, attribute, output_count
public Chain, start  # Flux exports a Chain
public Generation, Piece, decode, encode
public placement, profile, statistics, trim, warm_up
public address, bytes, device, dtype, to, zeros, from_dlpack, to_dlpack, release_dlpack, from_handle, to_handle
public compile
public intake_stream, intake_wait
public add_cuda_path, devices, doctor, inspect, library_path, set_log_level, set_logger, version

include("raw.jl")
using .Raw

include("loader.jl")
include("errors.jl")
include("handles.jl")
include("json.jl")
include("process.jl")
include("cuda.jl")
include("tensor.jl")
include("values.jl")
include("operators.jl")
include("port.jl")
include("session.jl")
include("run.jl")
include("chain.jl")
include("generator.jl")

function __init__()
    load_library()
    atexit(() -> cancel(EXITING))
    return nothing
end

end
