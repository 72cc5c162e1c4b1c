"""Small libraries that answer the loader's questions as NVIDIA's do, and compute nothing."""

import re
import shutil
import subprocess
from pathlib import Path

LISTS = Path(__file__).resolve().parents[2] / "core/cuda/loader/api"
CUDNN_PARTS = ("graph", "ops", "cnn", "adv", "heuristic", "engines_precompiled", "engines_runtime_compiled", "future")

DRIVER = """
#ifndef MULTIPROCESSORS
#define MULTIPROCESSORS 4
#endif
static const int capabilities[] = {0, CAPABILITIES};
int cuInit(unsigned flags) { return INIT_RESULT; }
int cuDriverGetVersion(int* version) { *version = VERSION; return 0; }
int cuGetErrorName(int result, const char** name) { *name = "CUDA_ERROR_OF_A_STAND_IN"; return 0; }
int cuGetErrorString(int result, const char** text) { *text = "not a real driver"; return 0; }
int cuDeviceGetCount(int* count) { *count = sizeof capabilities / sizeof(int) - 1; return 0; }
int cuDeviceGet(int* device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char* name, int size, int device) { strcpy(name, "Stand-in"); return 0; }
int cuDeviceTotalMem_v2(size_t* bytes, int device) { *bytes = 8ull << 30; return 0; }
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  *value = attribute == 75 ? capabilities[device + 1] / 10 : attribute == 76 ? capabilities[device + 1] % 10 : 0;
  if (attribute == 16) *value = MULTIPROCESSORS;
  if (attribute == 97) *value = (capabilities[device + 1] < 80 ? 64 : 227) << 10;  /* shared memory */
  return 0;
}
int contexts_asked_for;
int cuDevicePrimaryCtxRetain(void** context, int device) { ++contexts_asked_for; return 801; }
"""

NVRTC = """
static const int known[] = {ARCHITECTURES};
const char* nvrtcGetErrorString(int result) { return "not a real NVRTC"; }
int nvrtcVersion(int* major, int* minor) { *major = MAJOR; *minor = MINOR; return 0; }
int nvrtcGetNumSupportedArchs(int* count) { *count = sizeof known / sizeof(int); return 0; }
int nvrtcGetSupportedArchs(int* list) { memcpy(list, known, sizeof known); return 0; }
"""

CUBLAS_LT = "size_t cublasLtGetVersion(void) { return MAJOR * 10000 + MINOR * 100 + 5; }"

CUDNN = """
size_t cudnnGetVersion(void) { return VERSION; }
size_t cudnnGetCudartVersion(void) { return MAJOR * 1000; }
#ifdef _WIN32
void* LoadLibraryA(const char*);
int open_by_name(const char* name) { return LoadLibraryA(name) != 0; }
#else
void* dlopen(const char*, int);
int open_by_name(const char* name) { return dlopen(name, 1) != 0; }
#endif
"""


def symbols(list_name, kinds="FUNCTION|OPTIONAL_FUNCTION|EARLIER_FUNCTION"):
    """The exported names in one of the loader's lists."""
    entries = re.findall(rf"^OMF_(?:{kinds})\([^,]+,\s*(\w+),\s*(\w*),", (LISTS / f"{list_name}.inc").read_text(), re.M)
    return [name + suffix for name, suffix in entries]


class StandIns:
    """Writes libraries into folders, compiling each different one once."""

    def __init__(self, store):
        self._store = store
        self._built = {}

    def _command(self, name, flags):
        return ["gcc", "-fPIC", f"-Wl,-soname,{re.sub(r'^libcuda[.]so.*', 'libcuda.so.1', name)}", *flags]

    def write(self, path, source="", list_name=None, without=None, flags=(), otherwise=801, **macros):
        # Every other function answers `otherwise`, which by default is "not supported".
        rest = [name for name in symbols(list_name) if f" {name}(" not in source] if list_name else []
        text = "#include <string.h>\n" + source + "".join(f"int {name}() {{ return {otherwise}; }}\n" for name in rest)
        text = text.replace(f" {without}(", " left_out(")
        options = (*self._command(path.name, flags), *(f"-D{name}={value}" for name, value in macros.items()))
        if (text, options) not in self._built:
            built = self._built[text, options] = self._store / f"{len(self._built)}{path.suffix}"
            built.with_suffix(".c").write_text(text)
            subprocess.run([*options, "-shared", built.with_suffix(".c"), "-o", built], check=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(self._built[text, options], path)
        return path.parent

    def driver(self, folder, cuda=13000, gpus=(90,), init_result=0):
        release = folder / f"libcuda.so.{ {11: 470, 12: 550, 13: 580}[cuda // 1000] }.57.02"
        macros = {"VERSION": cuda, "CAPABILITIES": ",".join(map(str, gpus)), "INIT_RESULT": init_result}
        self.write(release, DRIVER, "driver", "cuGraphAddKernelNode_v2" if cuda < 12000 else None, **macros)
        (folder / "libcuda.so.1").symlink_to(release.name)
        return folder

    def nvrtc(self, folder, major, known=None):
        known = known or ("75,80,90,100,120" if major >= 13 else "50,61,70,75,80,87,90")
        self.write(folder / f"libnvrtc-builtins.so.{major}.4")
        return self.write(folder / f"libnvrtc.so.{major}", NVRTC, "nvrtc", MAJOR=major, MINOR=4, ARCHITECTURES=known)

    def cublas_lt(self, folder, major, without=None, minor=4):
        return self.write(folder / f"libcublasLt.so.{major}", CUBLAS_LT, "cublas_lt", without, MAJOR=major, MINOR=minor)

    def cudnn(self, folder, major, version=91002):
        """As the real one, it has a run path, which yields to LD_LIBRARY_PATH, and its graph library stays loaded."""
        flags = ("-Wl,--enable-new-dtags,-rpath,$ORIGIN",)
        for part in CUDNN_PARTS[1:]:
            self.write(folder / f"libcudnn_{part}.so.9")
        graph = folder / "libcudnn_graph.so.9"
        self.write(graph, CUDNN, flags=(*flags, "-Wl,-z,nodelete"), MAJOR=major, VERSION=version)
        return self.write(folder / "libcudnn.so.9", CUDNN, "cudnn", flags=flags, MAJOR=major, VERSION=version)

    def toolkit(self, folder, major):
        self.nvrtc(folder, major)
        self.cublas_lt(folder, major)
        return self.cudnn(folder, major)


class WindowsStandIns(StandIns):
    """The same as DLLs, under NVIDIA's names for them."""

    NAMES = (
        (r"libnvrtc-builtins\.so\.(\d+)\.(\d+)", r"nvrtc-builtins64_\1\2.dll"),
        (r"libnvrtc\.so\.(\d+)", r"nvrtc64_\g<1>0_0.dll"),
        (r"lib(\w+)\.so\.(\d+)", r"\g<1>64_\2.dll"),
    )

    def __init__(self, store, compiler):
        super().__init__(store)
        self._compiler = compiler

    def _command(self, name, flags):
        return [self._compiler]

    def write(self, path, *arguments, **macros):
        name = path.name
        for pattern, replacement in self.NAMES:
            name = re.sub(pattern, replacement, name)
        return super().write(path.with_name(name), *arguments, **macros)

    def driver(self, folder, cuda=13000):
        return self.write(folder / "nvcuda.dll", DRIVER, "driver", VERSION=cuda, CAPABILITIES=90, INIT_RESULT=0)
