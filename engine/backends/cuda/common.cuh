// What every kernel starts with, after `real` has been defined as the working type.

typedef long long integer;

__device__ inline real negative(real a) { return -a; }
// As on the CPU, a NaN in `a` stays.
__device__ inline real minimum(real a, real b) { return b < a ? b : a; }
__device__ inline real maximum(real a, real b) { return b > a ? b : a; }

// Loops in which the grid's threads share out a range, whatever the size of the grid.
#define EACH_ROW(i, rows) for (integer i = blockIdx.y; i < (rows); i += gridDim.y)
#define EACH_ELEMENT(j, count) \
    for (integer j = (integer)blockIdx.x * blockDim.x + threadIdx.x; j < (count); \
         j += (integer)gridDim.x * blockDim.x)

// Neighbours that move in one instruction. One value a thread cannot keep the memory busy.
constexpr int PACK = 4;
template <class Value>
struct alignas(PACK * sizeof(Value)) Pack { Value values[PACK]; };

// Calls `visit` on each value of a row, which a block's threads share out.
template <bool writing, class Visit>
__device__ void each_value(real* row, int width, Visit visit) {
    int packs = (integer)row % sizeof(Pack<real>) ? 0 : width / PACK;
    for (int p = threadIdx.x; p < packs; p += blockDim.x) {
        Pack<real> pack = ((Pack<real>*)row)[p];
        for (real& value : pack.values) visit(value);
        if (writing) ((Pack<real>*)row)[p] = pack;
    }
    for (int j = packs * PACK + threadIdx.x; j < width; j += blockDim.x) visit(row[j]);
}

// The sum or maximum over those of a block's threads whose numbers are equal modulo `groups`, in
// an order that never varies. Every thread must call it. Both counts must be powers of two.
template <bool summing>
__device__ real block_reduce(real value, unsigned groups) {
    __shared__ real partial[1024];
    unsigned me = threadIdx.x;
    __syncthreads();  // the previous call's result may still be being read
    partial[me] = value;
    for (unsigned gap = blockDim.x / 2; gap >= groups; gap /= 2) {
        __syncthreads();
        if (me < gap) {
            real other = partial[me + gap];
            partial[me] = summing ? partial[me] + other : maximum(partial[me], other);
        }
    }
    __syncthreads();
    return partial[me % groups];
}
