// The PTX instructions that the tensor-core kernels use (sm_80 and later), one function each.
// Fragment layouts are those of the PTX manual, for lane = 4 * group + member:
//     a: 16 rows x 8 words   a[n] is row group + 8 * (n % 2), word member + 4 * (n / 2)
//     b: 8 words x 8 columns b[n] is word member + 4 * n, column group
//     c: 16 rows x 8 columns c[n] is row group + 8 * (n / 2), column 2 * member + n % 2
// A word is one TF32 value, or two 16-bit values with the first in the low half.

#ifndef EMULATED_INTRINSICS

#define MMA(shape_and_types) \
    asm("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

// c += a @ b. The sum is truncated, not rounded, so long chains drift towards zero.
__device__ inline void mma_float16(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    MMA("m16n8k16.row.col.f32.f16.f16.f32");
}
__device__ inline void mma_bfloat16(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
}
// Ignores the low 13 bits of each operand word.
__device__ inline void mma_tf32(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
}

__device__ inline unsigned pack_float16(float first, float second) {
    unsigned word;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
    return word;
}
__device__ inline unsigned pack_bfloat16(float first, float second) {
    unsigned word;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
    return word;
}
__device__ inline float unpack_float16(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

// 2^x to 2 ulp, with subnormal results flushed to zero.
__device__ inline float approximate_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// Keeps the compiler from hoisting what is computed from `word` out of a loop.
__device__ inline void prevent_hoisting(unsigned& word) { asm volatile("" : "+r"(word)); }

__device__ inline void* get_shared_memory() {
    extern __shared__ __align__(16) char dynamic_shared_memory[];
    return dynamic_shared_memory;
}

// ldmatrix: lanes 8n to 8n + 7 give the 16-byte rows of the 8 x 8 matrix that goes to `words[n]`.
template <bool transposed>
__device__ inline void load_matrices(unsigned (&words)[4], const unsigned short* shared_row) {
    unsigned address = __cvta_generic_to_shared(shared_row);
#define LDMATRIX(modifier) \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0,%1,%2,%3}, [%4];" \
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(address))
    if (transposed) LDMATRIX(".trans"); else LDMATRIX("");
}

// Starts copying 16 bytes from global to shared memory.
__device__ inline void copy_async(void* destination, const void* source) {
    unsigned address = __cvta_generic_to_shared(destination);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"(address), "l"(source));
}
__device__ inline void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Accesses that other blocks observe while the kernel runs. Each word is read or written whole.
__device__ inline void load_relaxed(unsigned (&words)[4], const unsigned* source) {
    asm volatile("ld.relaxed.gpu.global.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "l"(source) : "memory");
}
__device__ inline void store_relaxed(unsigned* destination, unsigned word) {
    asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" :: "l"(destination), "r"(word) : "memory");
}

#endif

constexpr unsigned ALL_LANES = 0xffffffff;
#define UNROLLED_FOR(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)

// The sum or maximum over each aligned group of `lane_count` lanes, in a fixed order.
template <bool summing, int lane_count = 32>
__device__ inline float reduce_lanes(float value) {
    _Pragma("unroll") for (int distance = 1; distance < lane_count; distance *= 2) {
        float other = __shfl_xor_sync(ALL_LANES, value, distance);
        value = summing ? value + other : fmaxf(value, other);
    }
    return value;
}
