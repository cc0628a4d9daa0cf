/* A double of NVIDIA's driver, which ends the process at any misuse that the real one may let pass.
 *
 * Launches wait in a queue until something synchronises, so memory or code that is freed too early
 * shows. Whatever the module's text, each function is the one kernel in `run`. */
#ifdef REAL_HEADER
#include <cuda.h>
#else
#include "libcuda.h"
#endif
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(holds) ((holds) ? (void)0 : (fprintf(stderr, "libcuda: %s, in %s\n", #holds, __func__), abort()))
#define COUNT(array) (int)(sizeof array / sizeof *array)

enum { STATIC_SHARED = 1024, PLAIN_SHARED = 48 << 10, MAX_SHARED = 99 << 10, MAX_THREADS = 512 };
/* Device addresses are not the host's, so that the host cannot get away with using one. */
#define DEVICE_BIT (1ULL << 60)

static const struct { int major, minor; } cards[] = {{9, 0}, {8, 6}, {7, 5}, {11, 0}, {13, 0}, {5, 2}};
static struct CUctx_st { int retained; } contexts[COUNT(cards)];
struct CUfunc_st { CUcontext context; int max_dynamic_shared; };
struct CUmod_st { struct CUfunc_st function; char *text; };
struct CUevent_st { CUcontext context; long launches_before; };

static struct { CUcontext context; CUdeviceptr start; size_t size; } allocations[256];
static struct Launch {
    CUfunction function;
    unsigned width, height;
    CUdeviceptr out;
    uint32_t term;
    uint64_t second_local, first_y;
} queue[1024];
static long queued, finished, live_objects;
static int is_initialized;
static CUresult fault;
static __thread CUcontext stack[4];
static __thread int depth;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void unlock(int *unused) { pthread_mutex_unlock(&mutex); }
#define LOCK __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&mutex)
#define IN_CONTEXT LOCK; REQUIRE(depth > 0); CUcontext context = stack[depth - 1]; REQUIRE(context->retained)

static void *host(CUcontext context, CUdeviceptr address, size_t size)
{
    for (int i = 0; i < COUNT(allocations); i++)
        if (allocations[i].context == context && address >= allocations[i].start &&
            address + size <= allocations[i].start + allocations[i].size)
            return (void *)(address & ~DEVICE_BIT);
    return NULL;
}

/* out[global_id(1) * width + global_id(0)] += term + (the offset of the second `local` pointer) */
static void run(const struct Launch *launch)
{
    size_t count = (size_t)launch->width * launch->height;
    CUdeviceptr first = launch->out + 4 * launch->first_y * launch->width;
    uint32_t *out = host(launch->function->context, first, 4 * count);
    if (!out)
        fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    for (size_t i = 0; !fault && i < count; i++)
        out[i] += launch->term + launch->second_local;
}

static CUresult run_until(long end)
{
    while (finished < end)
        run(&queue[finished++ % COUNT(queue)]);
    return fault;
}

__attribute__((destructor)) static void check_for_leaks(void)
{
    REQUIRE(live_objects == 0 && depth == 0);
}

CUresult cuInit(unsigned flags)
{
    REQUIRE(flags == 0);
#ifdef NO_DEVICE
    return CUDA_ERROR_NO_DEVICE;
#endif
    is_initialized = 1;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult status, const char **text)
{
    *text = status == CUDA_ERROR_NO_DEVICE         ? "CUDA_ERROR_NO_DEVICE"
            : status == CUDA_ERROR_INVALID_PTX     ? "CUDA_ERROR_INVALID_PTX"
            : status == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
                                                   : NULL;
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult status, const char **text)
{
    *text = "it went wrong";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    REQUIRE(is_initialized);
    *count = COUNT(cards);
    return CUDA_SUCCESS;
}

/* A device is not its number. */
CUresult cuDeviceGet(CUdevice *device, int number)
{
    REQUIRE(is_initialized && number >= 0 && number < COUNT(cards));
    *device = ~number;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int room, CUdevice device)
{
    snprintf(name, room, "Double %d", ~device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    *bytes = 16ULL << 30;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    REQUIRE(~device >= 0 && ~device < COUNT(cards));
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: *value = 1024; break;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: *value = 64; break;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: *value = INT32_MAX; break;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: *value = 65535; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: *value = PLAIN_SHARED; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = MAX_SHARED; break;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: *value = 32; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 132; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = cards[~device].major; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = cards[~device].minor; break;
    default: return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    LOCK;
    *context = &contexts[~device];
    (*context)->retained++, live_objects++;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    LOCK;
    REQUIRE(contexts[~device].retained > 0);
    contexts[~device].retained--, live_objects--;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    REQUIRE(depth < COUNT(stack));
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    REQUIRE(depth > 0);
    *context = stack[--depth];
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    IN_CONTEXT;
    REQUIRE(size > 0);
    if (fault || size > 1 << 30)
        return fault ? fault : CUDA_ERROR_OUT_OF_MEMORY;
    int i = 0;
    while (allocations[i].context)
        REQUIRE(++i < COUNT(allocations));
    void *bytes = memset(aligned_alloc(256, (size + 255) & ~255), 0xcd, size);
    allocations[i].context = context, allocations[i].size = size, live_objects++;
    *address = allocations[i].start = (uintptr_t)bytes | DEVICE_BIT;
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    IN_CONTEXT;
    int i = 0;
    while (allocations[i].context != context || allocations[i].start != address)
        REQUIRE(++i < COUNT(allocations));
    free(host(context, address, 0));
    allocations[i].context = NULL, live_objects--;
    return fault;
}

CUresult cuMemsetD8_v2(CUdeviceptr address, unsigned char byte, size_t size)
{
    IN_CONTEXT;
    REQUIRE(host(context, address, size));
    memset(host(context, address, size), byte, size);
    return fault;
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size)
{
    IN_CONTEXT;
    REQUIRE(host(context, to, size));
    if (!run_until(queued))
        memcpy(host(context, to, size), from, size);
    return fault;
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size)
{
    IN_CONTEXT;
    REQUIRE(host(context, from, size));
    if (!run_until(queued))
        memcpy(to, host(context, from, size), size);
    return fault;
}

static void write_log(const char *text, CUjit_option buffer, CUjit_option size, unsigned count,
                      CUjit_option *options, void **values)
{
    for (unsigned i = 0; i < count; i++)
        for (unsigned j = 0; j < count; j++)
            if (options[i] == buffer && options[j] == size) {
                REQUIRE((uintptr_t)values[j] <= 1 << 24);
                memset(values[i], 0, (uintptr_t)values[j]);
                values[j] = (void *)(uintptr_t)snprintf(values[i], (uintptr_t)values[j], "%s", text);
            }
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values)
{
    IN_CONTEXT;
    const char *text = image, *end = strrchr(text, '}');
    if (!end || end[1 + strspn(end + 1, "\n")]) {
        write_log("ptxas line 1; fatal : Parsing error", CU_JIT_ERROR_LOG_BUFFER,
                  CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, count, options, values);
        return CUDA_ERROR_INVALID_PTX;
    }
    if (strstr(text, "dubious"))
        write_log("ptxas warning : dubious", CU_JIT_INFO_LOG_BUFFER,
                  CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, count, options, values);
    *module = malloc(sizeof **module), live_objects++;
    **module = (struct CUmod_st){{context, PLAIN_SHARED - STATIC_SHARED}, strdup(text)};
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    IN_CONTEXT;
    REQUIRE(module->function.context == context);
    for (long i = finished; i < queued; i++)
        REQUIRE(queue[i % COUNT(queue)].function != &module->function);
    free(module->text), free(module), live_objects--;
    return fault;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    IN_CONTEXT;
    *function = &module->function;
    return strstr(module->text, name) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    IN_CONTEXT;
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ||
            attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    *value = attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES ? STATIC_SHARED : MAX_THREADS;
    return CUDA_SUCCESS;
}

#ifndef OLD_DRIVER
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    IN_CONTEXT;
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    REQUIRE(value + STATIC_SHARED <= MAX_SHARED);
    function->max_dynamic_shared = value;
    return CUDA_SUCCESS;
}
#endif

CUresult cuLaunchKernel(CUfunction function, unsigned columns, unsigned rows, unsigned layers,
                        unsigned x, unsigned y, unsigned z, unsigned shared, CUstream stream,
                        void **params, void **extra)
{
    IN_CONTEXT;
    REQUIRE(function->context == context && !stream && !extra);
    REQUIRE(columns && rows && layers && columns <= INT32_MAX && rows <= 65535 && layers <= 65535);
    REQUIRE(x && y && z && z <= 64 && x * y * z <= MAX_THREADS);
    REQUIRE(shared <= function->max_dynamic_shared && queued - finished < COUNT(queue));
    struct Launch launch = {function, columns * x, rows * y};
    memcpy(&launch.out, params[0], 8), memcpy(&launch.term, params[1], 4);
    memcpy(&launch.second_local, params[3], 8), memcpy(&launch.first_y, params[4], 8);
    REQUIRE(launch.second_local < shared);
    if (!fault)
        queue[queued++ % COUNT(queue)] = launch;
    return fault;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    IN_CONTEXT;
    REQUIRE(!stream);
    return run_until(queued);
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    IN_CONTEXT;
    REQUIRE(!(flags & CU_EVENT_DISABLE_TIMING));
    *event = malloc(sizeof **event), live_objects++;
    **event = (struct CUevent_st){context, -1};
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    IN_CONTEXT;
    REQUIRE(event->context == context && !stream);
    event->launches_before = queued;
    return fault;
}

CUresult cuEventSynchronize(CUevent event)
{
    IN_CONTEXT;
    return run_until(event->launches_before);
}

/* Each dispatch takes two milliseconds. */
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    IN_CONTEXT;
    REQUIRE(start->launches_before >= 0 && end->launches_before >= start->launches_before);
    REQUIRE(end->launches_before <= finished);
    *milliseconds = 2.0f * (end->launches_before - start->launches_before);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event)
{
    IN_CONTEXT;
    free(event), live_objects--;
    return fault;
}
