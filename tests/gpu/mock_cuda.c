// NVIDIA's driver with one H100 that runs nothing. It prints each kernel that it loads and launches.
// Variables named MOCK_* choose its version, its card, whether it captures, and the context that is current.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS, INVALID_IMAGE = 200, NOT_SUPPORTED = 801 };
static int anything, other_context, is_pushed;

#define SAY(format, ...) (printf(format "\n", __VA_ARGS__), fflush(stdout), SUCCESS)
#define IS(variable, value) (strcmp(getenv(variable) ?: "", value) == 0)
#define ACCEPT(name) int name() { return SUCCESS; }
#define REFUSE(name) int name() { return NOT_SUPPORTED; }

ACCEPT(cuInit) ACCEPT(cuMemPoolSetAttribute) ACCEPT(cuThreadExchangeStreamCaptureMode) ACCEPT(cuFuncSetAttribute)
ACCEPT(cuMemsetD8Async) ACCEPT(cuStreamSynchronize) ACCEPT(cuUserObjectCreate) ACCEPT(cuUserObjectRelease)
ACCEPT(cuGraphRetainUserObject)
REFUSE(cuMemcpyDtoDAsync_v2) REFUSE(cuEventCreate) REFUSE(cuEventRecord) REFUSE(cuStreamWaitEvent)
REFUSE(cuEventSynchronize) REFUSE(cuEventDestroy_v2)
REFUSE(cuMemcpyHtoDAsync_v2) REFUSE(cuMemcpyDtoHAsync_v2) REFUSE(cuStreamDestroy_v2) REFUSE(cuStreamBeginCapture_v2)
REFUSE(cuStreamEndCapture) REFUSE(cuGraphInstantiateWithFlags) REFUSE(cuGraphDestroy) REFUSE(cuGraphLaunch)
REFUSE(cuGraphExecDestroy) REFUSE(cuMemHostAlloc)
// NVRTC looks for a cache of its own through the driver.
REFUSE(cuGetExportTable)

int cuGetErrorName(int status, const char** name) { return *name = "CUDA_ERROR_MOCK", SUCCESS; }
int cuGetErrorString(int status, const char** text) { return *text = "the mock refuses it", SUCCESS; }
int cuDriverGetVersion(int* version) { return *version = atoi(getenv("MOCK_VERSION") ?: "13000"), SUCCESS; }
int cuDeviceGetCount(int* count) { return *count = 1, SUCCESS; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, SUCCESS; }
int cuDeviceGetName(char* name, int room, int device) { return snprintf(name, room, "Mock"), SUCCESS; }
int cuDevicePrimaryCtxRetain(void** context, int device) { return *context = &anything, SUCCESS; }
int cuCtxGetCurrent(void** context) { return *context = getenv("MOCK_CONTEXT") && !is_pushed ? &other_context : &anything, SUCCESS; }
int cuCtxGetDevice(int* device) { return *device = IS("MOCK_CONTEXT", "elsewhere"), SUCCESS; }
int cuCtxPushCurrent_v2(void* context) { return is_pushed = 1, SUCCESS; }
int cuCtxPopCurrent_v2(void** context) { return is_pushed = 0, SUCCESS; }
int cuStreamGetGreenCtx(size_t stream, size_t* green) { return *green = IS("MOCK_CONTEXT", "green"), SUCCESS; }
int cuMemPoolCreate(void** pool, const void* properties) { return *pool = &anything, getenv("MOCK_NO_POOLS") ? NOT_SUPPORTED : SUCCESS; }
int cuMemAllocFromPoolAsync(void** address, size_t bytes, void* pool, size_t stream) { return !(*address = malloc(bytes)); }
int cuMemFreeAsync(void* address, size_t stream) { return free(address), SUCCESS; }
int cuMemAlloc_v2(void** address, size_t bytes) { return *address = malloc(bytes), SAY("%s", "plain allocation"); }
int cuMemFree_v2(void* address) { return free(address), SUCCESS; }
int cuStreamCreate(size_t* stream, unsigned flags) { return *stream = 70, SUCCESS; }
int cuStreamGetId(size_t stream, size_t* id) { return *id = stream, SUCCESS; }
int cuStreamGetCaptureInfo_v2(size_t stream, int* status) { return *status = stream == 0 && getenv("MOCK_CAPTURES"), SUCCESS; }
int cuModuleGetFunction(void** kernel, void* module, const char* name) { return *kernel = strdup(name), SUCCESS; }

int cuDeviceGetAttribute(int* value, int which, int device) {
  *value = which == 75 ? 9 : which == 16 ? 132 : which == 97 ? 227 << 10 : which == 115;
  return *value || which == 76 ? SUCCESS : NOT_SUPPORTED;
}

// Prints a sum of the image, up to the end of its table of sections.
int cuModuleLoadData(void** module, const unsigned char* image) {
  if (memcmp(image, "\177ELF", 4)) return INVALID_IMAGE;
  size_t end = *(const size_t*)(image + 40) + 64 * *(const unsigned short*)(image + 60), sum = 0;
  for (size_t at = 0; at < end; at++) sum = 31 * sum + image[at];
  return *module = &anything, SAY("load %zx", sum);
}

int cuLaunchKernelEx(const unsigned* shape, const char* kernel, void** arguments, void** extra) {
  const char* context = getenv("MOCK_CONTEXT") && !is_pushed ? "the caller's" : "the primary";
  return SAY("%s in %u blocks of %u, %s, in %s context", kernel, shape[0], shape[3], shape[12] ? "early" : "in turn", context);
}
