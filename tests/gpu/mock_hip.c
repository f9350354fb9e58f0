// HIP's runtime with two cards that run nothing. It prints what `test_hip.py` looks for.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS, NOT_SUPPORTED = 801, ARCHITECTURE_AT = 396 };
static const char* const TARGETS[] = {"gfx90a:sramecc+:xnack-", "gfx1100"};
static int current;

#define SAY(format, ...) (printf(format " on %d\n", ##__VA_ARGS__, current), fflush(stdout), SUCCESS)
#define ACCEPT(name) int name() { return SUCCESS; }
#define REFUSE(name) int name() { return NOT_SUPPORTED; }

ACCEPT(hipInit) ACCEPT(hipMemPoolSetAttribute) ACCEPT(hipThreadExchangeStreamCaptureMode)
REFUSE(hipMemcpyDtoDAsync) REFUSE(hipEventCreateWithFlags) REFUSE(hipEventRecord) REFUSE(hipStreamWaitEvent)
REFUSE(hipEventSynchronize) REFUSE(hipEventDestroy) REFUSE(hipHostMalloc)
REFUSE(hipMemcpyHtoDAsync) REFUSE(hipMemcpyDtoHAsync) REFUSE(hipStreamDestroy) REFUSE(hipStreamBeginCapture)
REFUSE(hipStreamEndCapture) REFUSE(hipGraphInstantiateWithFlags) REFUSE(hipGraphDestroy) REFUSE(hipGraphLaunch)
REFUSE(hipGraphExecDestroy) REFUSE(hipUserObjectCreate) REFUSE(hipUserObjectRelease) REFUSE(hipGraphRetainUserObject)

const char* hipGetErrorName(int status) { return "hipErrorNotSupported"; }
const char* hipGetErrorString(int status) { return "operation not supported"; }
int hipRuntimeGetVersion(int* version) { return *version = 60342134, SUCCESS; }
int hipGetDeviceCount(int* count) { return *count = 2, SUCCESS; }
int hipDeviceGet(int* device, int ordinal) { return *device = ordinal, SUCCESS; }
int hipGetDevice(int* device) { return *device = current, SUCCESS; }
int hipSetDevice(int device) { return current = device, SUCCESS; }
int hipDeviceGetName(char* name, int room, int device) { return snprintf(name, room, "Mock %d", device), SUCCESS; }
int hipGetDevicePropertiesR0000(char* all, int device) { return strcpy(all + ARCHITECTURE_AT, TARGETS[device]), SUCCESS; }

int hipDeviceGetAttribute(int* value, int which, int device) {
  *value = which == 87 ? 64 >> device : which == 74 ? 64 << 10 : which == 63 ? 100 : 0;
  if (which == 88) return *value = !getenv("MOCK_NO_POOLS"), SUCCESS;
  return *value ? SUCCESS : NOT_SUPPORTED;
}

// The machine is the low byte of the ELF header's flags.
int hipModuleLoadData(void** module, const unsigned char* image) { return *module = &current, SAY("load %#x", image[48]); }
int hipModuleGetFunction(void** kernel, void* module, const char* name) { return *kernel = strdup(name), SUCCESS; }
int hipMemPoolCreate(void** pool, const int* properties) { return *pool = &current, SAY("pool for %d", properties[3]); }
int hipStreamCreateWithFlags(size_t* stream, unsigned flags) { return *stream = 70 + current, SUCCESS; }
int hipStreamGetCaptureInfo_v2(size_t stream, int* status) { return *status = 0, SUCCESS; }
int hipStreamSynchronize(size_t stream) { return SAY("wait for %zu", stream); }
int hipFreeAsync(void* address, size_t stream) { return free(address), SAY("free in %zu", stream); }
int hipMemsetD8Async(void* address, char byte, size_t bytes, size_t stream) { return SAY("clear in %zu", stream); }

int hipFree(void* address) { return free(address), SAY("plain free"); }
int hipMalloc(void** address, size_t bytes) { return *address = malloc(bytes), SAY("plain allocation"); }

int hipMallocFromPoolAsync(void** address, size_t bytes, void* pool, size_t stream) {
  const char* status_when_full = getenv("MOCK_FULL_STATUS");
  if (status_when_full) return *address = NULL, atoi(status_when_full);
  return *address = malloc(bytes), SAY("allocate in %zu", stream);
}

int hipModuleLaunchKernel(const char* kernel, unsigned blocks, unsigned y, unsigned z, unsigned threads, unsigned high,
                          unsigned deep, unsigned shared, size_t stream, size_t** arguments, void** extra) {
  return y * z * high * deep == 1 && !extra ? SAY("%s of %zu in %zu", kernel, *arguments[0], stream) : NOT_SUPPORTED;
}
