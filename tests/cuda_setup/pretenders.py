"""Stand-ins on which a run goes through. They compute nothing, but keep a trace of what they are asked."""

from standins import CUBLAS_LT, CUDNN, DRIVER, NVRTC

# The consumer's stream is CONSUMER, and the driver's own are numbered from 1000. Uploads are put off for as long as
# CUDA allows: until the stream is waited for.
CONSUMER = 77
WORKING_DRIVER = """
#include <stdlib.h>
char trace[1 << 16];
int is_busy, capturing;
static void note(const char* word) {
  if (strlen(trace) < sizeof trace - 64) strcat(strcat(trace, word), " ");
}
static long handles = 1000;
static int make(long* handle) { *handle = ++handles; return 0; }

int cuDevicePrimaryCtxRetain(long* context, int device) { return (HELD >> device & 1) ? 46 : make(context); }
int cuStreamCreate(long* stream) { return make(stream); }
int cuEventCreate(long* event) { return make(event); }
char last_loaded[16];
int cuModuleLoadData(long* module, const char* code) { strcpy(last_loaded, code); return make(module); }
int cuModuleGetFunction(long* function) { return make(function); }
int cuGraphCreate(long* graph) { return make(graph); }
int cuGraphInstantiateWithFlags(long* graph) { return make(graph); }
int cuLaunchKernelEx() { note("kernel"); return 0; }
int cuGraphLaunch() { note("graph"); return 0; }

int cuStreamQuery() { return is_busy ? 600 : 0; }
int cuEventQuery() { return is_busy ? 600 : 0; }
int cuEventRecord(long event, long stream) { note(stream == 77 ? "record-consumer" : "record"); return 0; }
int cuStreamWaitEvent(long stream) { note(stream == 77 ? "consumer-waits" : "wait"); return 0; }
int cuCtxRecordEvent() { note("record-context"); return capturing ? 900 : 0; }
int cuCtxSynchronize() { note("synchronize-context"); return capturing ? 900 : 0; }

int allocated;
int cuMemAlloc_v2(void** address, size_t bytes) {
  __sync_add_and_fetch(&allocated, bytes);
  *address = memset(aligned_alloc(512, bytes), 0, bytes);
  return 0;
}
int cuMemFree_v2(void* address) { note("free"); free(address); return 0; }
int cuMemHostAlloc(void** address, size_t bytes) { *address = calloc(bytes, 1); return 0; }
int cuMemHostGetDevicePointer_v2(void** address, void* host) { *address = host; return 0; }
int cuPointerGetAttribute() { return 1; }

static struct { const void* from; char first_bytes[8]; } uploads[64];
static int pending;
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes) {
  if (COPIES) memcpy(to, from, bytes);
  return 0;
}
int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes) {
  if (COPIES) return memcpy(to, from, bytes), 0;
  uploads[pending].from = from;
  memcpy(uploads[pending++].first_bytes, from, 8);
  return 0;
}
int cuStreamSynchronize() {
  while (pending > 0) {
    --pending;
    note(memcmp(uploads[pending].from, uploads[pending].first_bytes, 8) == 0 ? "upload" : "upload-of-freed-memory");
  }
  return 0;
}
"""

WORKING_NVRTC = """
int nvrtcGetCUBINSize(void* program, size_t* size) { *size = 8; return 0; }
int nvrtcGetPTXSize(void* program, size_t* size) { *size = 8; return 0; }
int nvrtcGetCUBIN(void* program, char* code) { strcpy(code, "machine"); return 0; }
int nvrtcGetPTX(void* program, char* code) { strcpy(code, "ptx"); return 0; }
"""

# Each library's handle comes with CREATE_RESULT, and its products fail from call number FAILS_FROM on.
FAILING_CUBLAS_LT = """
int calls;
const char* cublasLtGetStatusName(int status) { return "CUBLAS_STATUS_OF_A_STAND_IN"; }
int cublasLtCreate(long* handle) { *handle = 1; return CREATE_RESULT; }
int cublasLtMatmulAlgoGetHeuristic(long handle, long a, long b, long c, long d, long e, long preference, int wanted,
                                   void* results, int* found) { *found = wanted; return 0; }
int cublasLtMatmul() { return calls++ < FAILS_FROM ? 0 : 8; }
"""

FAILING_CUDNN = """
int calls;
const char* cudnnGetErrorString(int status) { return "CUDNN_STATUS_OF_A_STAND_IN"; }
int cudnnCreate(long* handle) { *handle = 1; return CREATE_RESULT; }
int cudnnConvolutionForward() { return calls++ < FAILS_FROM ? 0 : 5000; }
"""


def driver(standins, folder, gpus=(75,), held=0, without=None, cuda=13040, multiprocessors=4, copies=True):
    """`held` has a bit for each GPU that another process holds. `without` is a function that it lacks."""
    source = DRIVER[: DRIVER.index("int contexts_asked_for")] + WORKING_DRIVER
    facts = {"VERSION": cuda, "CAPABILITIES": ",".join(map(str, gpus)), "INIT_RESULT": 0, "HELD": held}
    facts |= {"MULTIPROCESSORS": multiprocessors, "COPIES": int(copies)}
    return standins.write(folder / "libcuda.so.1", source, "driver", without, otherwise=0, **facts)


def nvrtc(standins, folder):
    standins.nvrtc(folder, 13)
    facts = {"MAJOR": 13, "MINOR": 4, "ARCHITECTURES": "75,80,86,89,90,120"}
    return standins.write(folder / "libnvrtc.so.13", NVRTC + WORKING_NVRTC, "nvrtc", otherwise=0, **facts)


def install(standins, folder, create_result=0, fails_from=1000, **facts):
    """The driver, with `facts`, and all three libraries."""
    driver(standins, folder, copies=False, **facts)
    standins.toolkit(folder, 13)
    nvrtc(standins, folder)
    library = {"otherwise": 0, "MAJOR": 13, "CREATE_RESULT": create_result, "FAILS_FROM": fails_from}
    standins.write(folder / "libcublasLt.so.13", CUBLAS_LT + FAILING_CUBLAS_LT, "cublas_lt", MINOR=4, **library)
    standins.write(folder / "libcudnn.so.9", CUDNN + FAILING_CUDNN, "cudnn", VERSION=91002, **library)
    return folder
