"""The parts of onnxruntime's interface that Omnifer lacks. Each can be imported, and says what to use if it is used."""

from __future__ import annotations

from typing import Any, Callable, NoReturn

from .capi.onnxruntime_pybind11_state import NotImplemented as NotImplementedInOmnifer

_PROVIDERS = 'Name "CUDAExecutionProvider" or "CPUExecutionProvider" in InferenceSession\'s `providers`'
_COMPILING = "Open the .onnx file. Omnifer compiles it, and keeps the kernels in its cache"
_SPARSE = "Give a dense array"
_ADAPTERS = "Pass the adapter's weights as inputs, or through SessionOptions.add_initializer"
_PLACEMENT = "Use omnifer.Session.placement()"
_TUNING = "Use omnifer.Session.warm_up(), whose choices stay in the kernel cache"

_BY_ADVICE = {
    _PROVIDERS: "OrtEpDevice OrtExecutionProviderDevicePolicy OrtHardwareDevice OrtHardwareDeviceType get_ep_devices "
    "register_execution_provider_library unregister_execution_provider_library "
    "InferenceSession.get_input_epdevices InferenceSession.set_ep_dynamic_options "
    "SessionOptions.add_provider_for_devices SessionOptions.set_provider_selection_policy "
    "SessionOptions.set_provider_selection_policy_delegate",
    _COMPILING: "ModelCompiler ModelPackage ModelPackageComponentContext ModelPackageContext ModelPackageOptions "
    "ModelPackageWriteMode OrtCompileApiFlags OrtEpContextData OrtEpContextDataBuffer OrtExternalInitializerInfo "
    "SessionOptions.set_ep_context_data_read_func SessionOptions.clear_ep_context_data_read_func",
    _SPARSE: "SparseTensor OrtSparseFormat OrtValue.as_sparse_tensor OrtValue.ort_value_from_sparse_tensor",
    _ADAPTERS: "AdapterFormat LoraAdapter RunOptions.add_active_adapter",
    _PLACEMENT: "OrtEpAssignedNode OrtEpAssignedSubgraph InferenceSession.get_provider_graph_assignment_info",
    _TUNING: "InferenceSession.get_tuning_results InferenceSession.set_tuning_results",
    "Give the CUDA provider a `user_compute_stream`": "OrtSyncStream",
    "Use run_with_ort_values": "OrtValueVector InferenceSession.run_with_ortvaluevector",
    "Use get_outputs": "IOBinding.get_outputs_as_ortvaluevector",
    "Open the model in a process that you can end": "SessionOptions.set_load_cancellation_flag",
}
ADVICE = {name: advice for advice, names in _BY_ADVICE.items() for name in names.split()}


def _refusal(name: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedInOmnifer(f"Omnifer has no {name}. {ADVICE[name]}")

    return refuse


class _AbsentClass(type):
    """Such a class serves in annotations and in isinstance. Making one, or reading a member, is refused."""

    def __call__(cls, *arguments: Any, **options: Any) -> NoReturn:
        _refusal(cls.__name__)()

    def __getattr__(cls, member: str) -> NoReturn:
        if member.startswith("_"):
            raise AttributeError(member)
        _refusal(cls.__name__)()


def absent(name: str) -> Any:
    """What stands for a class or a function of the module."""
    if name not in ADVICE:
        raise AttributeError(f"module 'omnifer.ort' has no attribute {name!r}")
    return _AbsentClass(name, (), {}) if name[0].isupper() else _refusal(name)


def add_absent_methods(*classes: type) -> None:
    for owner in classes:
        for name in ADVICE:
            if name.startswith(f"{owner.__name__}."):
                method = _refusal(name)
                method.__doc__ = f"Not in Omnifer. {ADVICE[name]}."
                setattr(owner, name.partition(".")[2], method)
