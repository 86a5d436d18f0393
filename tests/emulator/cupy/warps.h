// Warp-wide instructions, and the functions of intrinsics.cuh, written from the PTX manual's layouts.
#define EMULATED_INTRINSICS
#include <algorithm>
#include <array>
#include <vector>

using std::max, std::min;
struct alignas(8) float2 { float x, y; };

namespace emulator {
// Every lane offers its `state`. The last to arrive calls `complete` on all 32, and may change them.
template <class State, class Complete>
static State exchange(State state, Complete complete) {
    static State* lanes[MAX_THREADS];
    lanes[thread - threads] = &state;
    State** warp = lanes + (thread - threads) / 32 * 32;
    wait_at(block->warp_barriers[threadIdx.x / 32], 32, [&] { complete(warp); });
    return state;
}

static float decode_float16(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
static float decode_bfloat16(unsigned short bits) { return __uint_as_float(bits << 16); }
static unsigned encode_float16(float value) { return __builtin_bit_cast(unsigned short, _Float16(value)); }
static unsigned encode_bfloat16(float value) {
    unsigned bits = __float_as_uint(value);
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// `decode(word, n)` is the nth of a word's values. As in a tensor core, the sum is truncated.
template <int values_per_word, class Decode>
static void multiply(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1, Decode decode) {
    struct Fragments { float* c; const unsigned* a; unsigned b[2]; };
    exchange(Fragments{c, a, {b0, b1}}, [&](Fragments** lanes) {
        constexpr int depth = 8 * values_per_word;
        double A[16][depth], B[8][depth];
        for (int k = 0; k < depth; k++) {
            int word = k / values_per_word, n = k % values_per_word;
            for (int i = 0; i < 16; i++) A[i][k] = decode(lanes[i % 8 * 4 + word % 4]->a[i / 8 + word / 4 * 2], n);
            for (int j = 0; j < 8; j++) B[j][k] = decode(lanes[j * 4 + word % 4]->b[word / 4], n);
        }
        for (int i = 0; i < 16; i++)
            for (int j = 0; j < 8; j++) {
                float& element = lanes[i % 8 * 4 + j / 2]->c[i / 8 * 2 + j % 2];
                double sum = element;
                for (int k = 0; k < depth; k++) sum += A[i][k] * B[j][k];
                element = __builtin_bit_cast(double, __builtin_bit_cast(long, sum) >> 29 << 29);
            }
    });
}

static std::vector<std::pair<void*, const void*>> pending_copies[MAX_THREADS];
static void require_aligned(const void* address) { require(size_t(address) % 16 == 0, "a misaligned access"); }
}  // namespace emulator

static float __shfl_sync(unsigned, float value, int source) {
    struct Lane { float value, result; int source; };
    return emulator::exchange(Lane{value, 0, source}, [](Lane** lanes) {
        for (int n = 0; n < 32; n++) lanes[n]->result = lanes[lanes[n]->source]->value;
    }).result;
}
static float __shfl_xor_sync(unsigned mask, float value, int distance) {
    return __shfl_sync(mask, value, threadIdx.x % 32 ^ distance);
}
static bool __any_sync(unsigned, bool predicate) {
    return emulator::exchange(predicate, [](bool** lanes) {
        bool any = std::any_of(lanes, lanes + 32, [](bool* lane) { return *lane; });
        for (int n = 0; n < 32; n++) *lanes[n] = any;
    });
}
static void __syncwarp() { __any_sync(~0u, false); }
static void __trap() { emulator::require(false, "a trap"); }
static void atomicOr(unsigned* word, unsigned bits) { *word |= bits; }

static void mma_float16(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    emulator::multiply<2>(c, a, b0, b1, [](unsigned word, int n) { return emulator::decode_float16(word >> 16 * n); });
}
static void mma_bfloat16(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    emulator::multiply<2>(c, a, b0, b1, [](unsigned word, int n) { return emulator::decode_bfloat16(word >> 16 * n); });
}
static void mma_tf32(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    emulator::multiply<1>(c, a, b0, b1, [](unsigned word, int) { return __uint_as_float(word >> 13 << 13); });
}

static unsigned pack_float16(float first, float second) {
    return emulator::encode_float16(first) | emulator::encode_float16(second) << 16;
}
static unsigned pack_bfloat16(float first, float second) {
    return emulator::encode_bfloat16(first) | emulator::encode_bfloat16(second) << 16;
}
static float unpack_float16(unsigned short bits) { return emulator::decode_float16(bits); }
static float approximate_exp2(float x) { return x < -126 ? 0 : exp2f(x); }
static void prevent_hoisting(unsigned&) {}
static void* get_shared_memory() { return emulator::block->shared; }

template <bool transposed>
static void load_matrices(unsigned (&words)[4], const unsigned short* shared_row) {
    struct Lane { unsigned* words; const unsigned short* row; };
    emulator::require_aligned(shared_row);
    emulator::exchange(Lane{words, shared_row}, [](Lane** lanes) {
        for (int lane = 0; lane < 32; lane++)
            for (int n = 0; n < 4; n++) {
                auto load = [&](int i, int j) -> unsigned {
                    return transposed ? lanes[8 * n + j]->row[i] : lanes[8 * n + i]->row[j];
                };
                lanes[lane]->words[n] = load(lane / 4, lane % 4 * 2) | load(lane / 4, lane % 4 * 2 + 1) << 16;
            }
    });
}

// The destination is NaN from the start of a copy until the wait for it.
static void copy_async(void* destination, const void* source) {
    emulator::require_aligned(destination), emulator::require_aligned(source);
    memset(destination, 255, 16);
    emulator::pending_copies[emulator::thread - emulator::threads].push_back({destination, source});
}
static void wait_for_copies() {
    auto& copies = emulator::pending_copies[emulator::thread - emulator::threads];
    for (auto [destination, source] : copies) memcpy(destination, source, 16);
    copies.clear();
}

static void load_relaxed(unsigned (&words)[4], const unsigned* source) {
    emulator::require_aligned(source);
    memcpy(words, source, 16);
}
static void store_relaxed(unsigned* destination, unsigned word) { *destination = word; }
