// Stand-ins for libcuda, libcudart and libcudnn. The GPU is whichever one
// CUDA_VISIBLE_DEVICES names, and the last byte of its UUID is its architecture.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(CUDART)

int cudaRuntimeGetVersion(int *version) { *version = CUDART; return 0; }

#elif defined(CUDNN)

size_t cudnnGetVersion(void) { return CUDNN; }

#else

enum { NO_DEVICE = 100, CAPABILITY_MAJOR = 75 };

static unsigned char uuid[16];
static int active;

int cuInit(unsigned flags) {
    const char *text = getenv("CUDA_VISIBLE_DEVICES");
    if (!text || strlen(text) != 40) return NO_DEVICE;
    text += strlen("GPU-");
    for (int i = 0; i < 16; i++, text += 2) {
        if (*text == '-') text++;
        sscanf(text, "%2hhx", &uuid[i]);
    }
    return 0;
}

int cuGetErrorName(int status, const char **name) { *name = "CUDA_ERROR_NO_DEVICE"; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = 0; return 0; }
int cuDeviceGetUuid(char *out, int device) { memcpy(out, uuid, 16); return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { active = 1; return 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *out) { *out = active; return 0; }
int cuCtxSetCurrent(void *context) { return 0; }
int cuMemAlloc_v2(void *pointer, size_t size) { return 0; }
int cuMemsetD8_v2(size_t pointer, unsigned char value, size_t size) { return 0; }
int cuCtxSynchronize(void) { return 0; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == CAPABILITY_MAJOR ? uuid[15] / 10 : uuid[15] % 10;
    return 0;
}

#endif
