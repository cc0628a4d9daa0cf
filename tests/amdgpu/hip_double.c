// A stand-in for libamdhip64, compiled against HIP's own header. It runs no code.
//
// It has two devices of the chip CHIP, whose number in ELF headers is MACHINE. It reads each code
// object's metadata itself, and checks launches against that. It appends each launch, and each
// misuse as a line that starts with "MISUSE", to the file LOG.

#define __HIP_PLATFORM_AMD__
#include <elf.h>
#include <hip/hip_runtime_api.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEVICES = 2, MAX_ARGS = 64, MAX_BLOCKS = 256, LDS_BYTES = 65536, MEMORY_BYTES = 1 << 24 };

struct arg {
    uint64_t offset, size;
    char kind[64];
};

struct ihipModuleSymbol_t {
    int device, arg_count;
    char name[64];
    uint64_t lds_bytes, max_items;
    struct arg args[MAX_ARGS];
};

struct ihipModule_t {
    struct ihipModuleSymbol_t kernel;
};

struct ihipEvent_t {
    int device, launches, recorded;
};

static struct block {
    char *start;
    size_t size;
    int device;
} blocks[MAX_BLOCKS];

static int initialised, launches, running, faulted, live_objects;
static _Thread_local int current;

static void say(const char *format, ...) {
    FILE *log = fopen(LOG, "a");
    va_list args;
    va_start(args, format);
    vfprintf(log, format, args);
    va_end(args);
    fclose(log);
}

#define REQUIRE(condition)                                    \
    do {                                                      \
        if (!initialised || !(condition)) {                   \
            say("MISUSE in %s: %s\n", __func__, #condition);  \
            return hipErrorInvalidValue;                      \
        }                                                     \
    } while (0)

static void count_objects(int change) {
    live_objects += change;
    if (live_objects == 0) say("all freed\n");
}

// The current device's allocation that holds all of the range.
static struct block *find_block(const void *address, size_t size) {
    const char *first = address;
    for (struct block *it = blocks; it < blocks + MAX_BLOCKS; it++)
        if (it->start && it->device == current && first >= it->start &&
            first + size <= it->start + it->size)
            return it;
    return NULL;
}

// ---- MessagePack, as far as LLVM writes it ----

static uint64_t big_endian(const uint8_t **at, int bytes) {
    uint64_t value = 0;
    while (bytes--) value = value << 8 | *(*at)++;
    return value;
}

// Reads one value, whose key in its map is `key`, and keeps what a launch is checked against.
static void read_value(const uint8_t **at, const char *key, struct ihipModuleSymbol_t *kernel,
                       struct arg *arg, char text[static 64]) {
    uint8_t tag = *(*at)++;
    if (tag >> 4 == 8 || tag == 0xde) {
        if (!strcmp(key, ".args") && kernel->arg_count < MAX_ARGS)
            arg = &kernel->args[kernel->arg_count++];
        for (uint64_t left = tag == 0xde ? big_endian(at, 2) : tag & 15; left; left--) {
            char name[64];
            read_value(at, "", kernel, arg, name);
            read_value(at, name, kernel, arg, text);
        }
    } else if (tag >> 4 == 9 || tag == 0xdc) {
        for (uint64_t left = tag == 0xdc ? big_endian(at, 2) : tag & 15; left; left--)
            read_value(at, key, kernel, arg, text);
    } else if (tag >> 5 == 5 || tag == 0xd9) {
        int length = tag == 0xd9 ? big_endian(at, 1) : tag & 31;
        snprintf(text, 64, "%.*s", length, (const char *)*at);
        *at += length;
        if (arg && !strcmp(key, ".value_kind")) strcpy(arg->kind, text);
        if (!arg && !strcmp(key, ".name")) strcpy(kernel->name, text);
    } else {
        uint64_t number = tag >> 2 == 0xcc >> 2 ? big_endian(at, 1 << (tag & 3)) : tag;
        if (arg && !strcmp(key, ".offset")) arg->offset = number;
        if (arg && !strcmp(key, ".size")) arg->size = number;
        if (!strcmp(key, ".group_segment_fixed_size")) kernel->lds_bytes = number;
        if (!strcmp(key, ".max_flat_workgroup_size")) kernel->max_items = number;
    }
}

// ---- Devices ----

hipError_t hipInit(unsigned int flags) {
    initialised = 1;
    REQUIRE(flags == 0);
    return hipSuccess;
}

const char *hipGetErrorName(hipError_t error) {
    return error == hipErrorIllegalAddress ? "hipErrorIllegalAddress" : "hipErrorUnknown";
}

hipError_t hipGetDeviceCount(int *count) {
    REQUIRE(count);
    *count = DEVICES;
    return hipSuccess;
}

hipError_t hipGetDevice(int *device) {
    *device = current;
    return hipSuccess;
}

hipError_t hipSetDevice(int device) {
    REQUIRE(device >= 0 && device < DEVICES);
    // Every test's thread starts on device 0, so this only happens if that was not restored.
    REQUIRE(device == 0 || current == 0 || device == current);
    current = device;
    return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
    REQUIRE(device >= 0 && device < DEVICES);
    *properties = (hipDeviceProp_t){.name = "A gfx double", .gcnArchName = CHIP ":sramecc+:xnack-"};
    return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
    *value = attribute == hipDeviceAttributeMaxThreadsPerBlock        ? 1024
             : attribute == hipDeviceAttributeMaxSharedMemoryPerBlock ? LDS_BYTES
             : attribute == hipDeviceAttributeMultiprocessorCount     ? 104 + device
                                                                      : 0;
    REQUIRE(*value != 0);
    return hipSuccess;
}

hipError_t hipDeviceTotalMem(size_t *bytes, hipDevice_t device) {
    REQUIRE(device >= 0 && device < DEVICES);
    *bytes = MEMORY_BYTES;
    return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
    REQUIRE(stream == NULL);
    running = 0;
    return faulted ? hipErrorIllegalAddress : hipSuccess;
}

// ---- Memory ----

hipError_t hipMalloc(void **address, size_t size) {
    struct block *it = blocks;
    while (it < blocks + MAX_BLOCKS && it->start) it++;
    REQUIRE(size > 0);
    if (it == blocks + MAX_BLOCKS || size >= MEMORY_BYTES) return hipErrorOutOfMemory;
    *it = (struct block){aligned_alloc(256, (size + 255) / 256 * 256), size, current};
    *address = memset(it->start, 0xdd, size);
    count_objects(1);
    return hipSuccess;
}

hipError_t hipFree(void *address) {
    struct block *it = find_block(address, 1);
    REQUIRE(it && it->start == address && !running);
    free(it->start);
    it->start = NULL;
    count_objects(-1);
    return hipSuccess;
}

hipError_t hipMemset(void *address, int value, size_t size) {
    REQUIRE(find_block(address, size));
    memset(address, value, size);
    return hipSuccess;
}

hipError_t hipMemcpyHtoD(hipDeviceptr_t target, void *source, size_t size) {
    REQUIRE(find_block(target, size) && !find_block(source, 1));
    memcpy(target, source, size);
    return hipSuccess;
}

hipError_t hipMemcpyDtoH(void *target, hipDeviceptr_t source, size_t size) {
    REQUIRE(find_block(source, size) && !find_block(target, 1));
    memcpy(target, source, size);
    return hipStreamSynchronize(NULL);
}

// ---- Code ----

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    const Elf64_Ehdr *header = image;
    REQUIRE((uintptr_t)image % 8 == 0 && !memcmp(image, ELFMAG, SELFMAG));
    REQUIRE(header->e_type == ET_DYN && header->e_machine == EM_AMDGPU);
    // These are HSA's ABI, and its number for version 5.
    REQUIRE(header->e_ident[EI_OSABI] == 64 && header->e_ident[EI_ABIVERSION] == 3);
    REQUIRE((header->e_flags & 0xff) == MACHINE);

    const Elf64_Phdr *segment = (const void *)((const char *)image + header->e_phoff);
    const Elf64_Phdr *end = segment + header->e_phnum;
    while (segment < end && segment->p_type != PT_NOTE) segment++;
    REQUIRE(segment < end);
    const Elf64_Nhdr *note = (const void *)((const char *)image + segment->p_offset);
    REQUIRE(note->n_type == 32 && !strcmp((const char *)(note + 1), "AMDGPU"));

    const uint8_t *metadata = (const uint8_t *)(note + 1) + 8, *at = metadata;
    *module = calloc(1, sizeof **module);
    (*module)->kernel.device = current;
    read_value(&at, "", &(*module)->kernel, NULL, (char[64]){0});
    REQUIRE(at == metadata + note->n_descsz);
    count_objects(1);
    return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
    *function = &module->kernel;
    return strcmp(name, module->kernel.name) ? hipErrorNotFound : hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) {
    REQUIRE(module->kernel.device == current && !running);
    free(module);
    count_objects(-1);
    return hipSuccess;
}

// Logs the grid, then each value as hexadecimal bytes and each buffer as its size and first byte.
hipError_t hipModuleLaunchKernel(hipFunction_t kernel, unsigned columns, unsigned rows,
                                 unsigned layers, unsigned x, unsigned y, unsigned z,
                                 unsigned lds_bytes, hipStream_t stream, void **params,
                                 void **extra) {
    REQUIRE(kernel->device == current && stream == NULL && params == NULL && extra);
    REQUIRE(extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER && extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE);
    REQUIRE(extra[4] == HIP_LAUNCH_PARAM_END);
    REQUIRE(columns && rows && layers && x && y && z && x * y * z <= kernel->max_items);
    REQUIRE((uint64_t)columns * x <= UINT32_MAX && rows <= 65535 && layers <= 65535);
    REQUIRE(kernel->lds_bytes + lds_bytes <= LDS_BYTES);

    const uint8_t *block = extra[1];
    size_t size = *(size_t *)extra[3], end = 0;
    say("%s on %d: %ux%ux%u of %ux%ux%u, %u of LDS:", kernel->name, current, columns, rows, layers,
        x, y, z, lds_bytes);
    for (struct arg *arg = kernel->args; arg < kernel->args + kernel->arg_count; arg++) {
        if (!strncmp(arg->kind, "hidden_", 7)) continue;
        end = arg->offset + arg->size;
        REQUIRE(end <= size);
        if (!strcmp(arg->kind, "global_buffer")) {
            char *address;
            memcpy(&address, block + arg->offset, sizeof address);
            struct block *it = find_block(address, 1);
            REQUIRE(it || !address);
            if (it) say(" [%zu from %02x]", it->start + it->size - address, (uint8_t)*address);
            else say(" null");
        } else {
            REQUIRE(!strcmp(arg->kind, "by_value"));
            say(" ");
            for (size_t at = arg->offset; at < end; at++) say("%02x", block[at]);
        }
    }
    say("\n");
    REQUIRE(end == size);
    faulted |= !strcmp(kernel->name, "faults");
    launches++;
    running = 1;
    return hipSuccess;
}

// ---- Events, by whose clock each launch takes a millisecond ----

hipError_t hipEventCreate(hipEvent_t *event) {
    *event = calloc(1, sizeof **event);
    (*event)->device = current;
    count_objects(1);
    return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    REQUIRE(event->device == current && stream == NULL);
    event->launches = launches;
    event->recorded = 1;
    return hipSuccess;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
    REQUIRE(event->recorded);
    return hipStreamSynchronize(NULL);
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop) {
    REQUIRE(start->recorded && stop->recorded && !running);
    *milliseconds = stop->launches - start->launches;
    return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
    free(event);
    count_objects(-1);
    return hipSuccess;
}
