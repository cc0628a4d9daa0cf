// What the twins share. Each is a line-by-line port of the benchmark kernel of the same name, and
// takes the same arguments: in the place of a `local` pointer, that is an offset, which is zero.

#define KERNEL extern "C" __global__
#define GLOBAL_ID(axis) (blockIdx.axis * blockDim.axis + threadIdx.axis)
#define GLOBAL_SIZE(axis) (gridDim.axis * blockDim.axis)

typedef unsigned int uint;
typedef unsigned long long u64;
