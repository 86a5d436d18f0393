// A recurrent layer's whole time loop, in either direction, as one persistent kernel.
//
// A block owns 16 units of some of the sequences, and keeps those units' weights in registers. At
// each step it receives every unit's message (h forwards, the gates' gradients backwards) for its
// sequences, multiplies it by the weights on tensor cores, applies the cell's formula, and sends its
// own units' message. The warps split the matmul's depth.
//
// There is no grid barrier. `messages` has a row for each packed row, and starts filled with NOT_SENT,
// so a receiver polls the data itself: one round trip to L2, where a barrier takes three.
//
// recurrence.py sets the constants, and writes the cell's Python formula in the gaps.

constexpr unsigned NOT_SENT = 0xffffffff, QUIET_NAN = 0x7fffffff, TF32_BITS = 0xffffe000;
constexpr int MAX_POLLS = 1 << 26;  // about a minute, after which the kernel fails and does not hang
constexpr int UNITS = 16, PITCH = UNITS + 4, SEQUENCES = 8 * SEQUENCE_TILES;
constexpr int PADDED_WIDTH = (WIDTH + UNITS - 1) / UNITS * UNITS;
constexpr int MESSAGE_WORDS = MESSAGE_PARTS * PADDED_WIDTH / VALUES_PER_WORD;
// Independent accumulators, since an mma has a latency of several mmas.
constexpr int CHAINS = PRODUCT_PARTS * SEQUENCE_TILES >= 4 ? 1 : 2;

// The spans of one step, then the rows of `messages` that its iteration receives and sends.
struct alignas(16) Iteration {
    int now, before, after, count, receive_row, receive_count, send_row, send_count;
};

__device__ inline unsigned round_to_tf32(float value) {
    return value != value ? QUIET_NAN : (__float_as_uint(value) + 0x1000) & TF32_BITS;
}

__device__ inline unsigned encode_word(float first, float second) {
    if (VALUES_PER_WORD == 2) return pack_bfloat16(first, second);
    if (!COMPENSATED) return round_to_tf32(first);
    return first != first ? QUIET_NAN : __float_as_uint(first);
}

__device__ inline unsigned subtract_words(unsigned a, unsigned b) {
    return __float_as_uint(__uint_as_float(a) - __uint_as_float(b));
}

extern "C" __global__ void __launch_bounds__(32 * WARPS, MIN_BLOCKS) run_recurrence(
        const int* iterations, integer iteration_count, unsigned* messages, const float* weights,
        integer depth_stride, integer column_stride, $parameters) {
    auto partial = (float(*)[PRODUCT_PARTS][SEQUENCES][PITCH])get_shared_memory();  // for each warp
    int warp = threadIdx.x / 32, group = threadIdx.x % 32 / 4, member = threadIdx.x % 4;
    // The order of a matmul's depth is free, so a lane takes four adjacent words of each chunk of 16.
    auto get_first_word = [&](int chunk) { return (warp * CHUNKS + chunk) * 16 + member * 4; };

    unsigned a[PRODUCT_PARTS][CHUNKS][2][4];
    UNROLLED_FOR(part, PRODUCT_PARTS) UNROLLED_FOR(chunk, CHUNKS) UNROLLED_FOR(half, 2) UNROLLED_FOR(n, 4) {
        int unit = blockIdx.x * UNITS + group + n % 2 * 8;
        auto load_weight = [&](int k) {
            bool inside = unit < WIDTH && k < MESSAGE_PARTS * PADDED_WIDTH && k % PADDED_WIDTH < WIDTH;
            int depth = k / PADDED_WIDTH * WIDTH + k % PADDED_WIDTH;
            return inside ? weights[depth * int(depth_stride) + (part * WIDTH + unit) * int(column_stride)] : 0;
        };
        int k = (get_first_word(chunk) + 2 * half + n / 2) * VALUES_PER_WORD;
        a[part][chunk][half][n] = encode_word(load_weight(k), load_weight(k + VALUES_PER_WORD - 1));
    }

    int j = blockIdx.x * UNITS + threadIdx.x % UNITS, local_sequence = threadIdx.x / UNITS;
    Iteration next = *(const Iteration*)iterations;
    for (int index = 0; index < iteration_count; index++) {
        Iteration step = next;
        next = ((const Iteration*)iterations)[min(index + 1, int(iteration_count) - 1)];
        int active_count = max(step.count, max(step.receive_count, step.send_count));
        for (int first = blockIdx.y * SEQUENCES; first < active_count; first += gridDim.y * SEQUENCES) {
            int i = first + local_sequence;
            bool owns_element = local_sequence < SEQUENCES && j < WIDTH;
            bool applies_formula = owns_element && i < step.count;
            $load_inputs

            float product[PRODUCT_PARTS] = {}, message[MESSAGE_PARTS] = {};
            if (first < step.receive_count) {
                unsigned b[SEQUENCE_TILES][CHUNKS][4] = {};
                for (int poll_count = 0, is_waiting = true; is_waiting; poll_count++) {
                    if (poll_count == MAX_POLLS) __trap();
                    UNROLLED_FOR(tile, SEQUENCE_TILES) UNROLLED_FOR(chunk, CHUNKS) {
                        int sequence = first + 8 * tile + group;
                        const unsigned* row = messages + integer(step.receive_row + sequence) * MESSAGE_WORDS;
                        if (sequence < step.receive_count && get_first_word(chunk) < MESSAGE_WORDS)
                            load_relaxed(b[tile][chunk], row + get_first_word(chunk));
                    }
                    unsigned largest = 0;
                    UNROLLED_FOR(tile, SEQUENCE_TILES) UNROLLED_FOR(chunk, CHUNKS) UNROLLED_FOR(n, 4)
                        largest = max(largest, b[tile][chunk][n]);
                    is_waiting = __any_sync(ALL_LANES, largest == NOT_SENT);
                }

                // In float32 each operand is high + low in TF32, and the low x low product is dropped.
                float sum[CHAINS][PRODUCT_PARTS][SEQUENCE_TILES][4] = {};
                float correction[CHAINS][PRODUCT_PARTS][SEQUENCE_TILES][4] = {};
                UNROLLED_FOR(chunk, CHUNKS) UNROLLED_FOR(half, 2) UNROLLED_FOR(part, PRODUCT_PARTS) {
                    unsigned (&a_high)[4] = a[part][chunk][half], a_low[4];
                    UNROLLED_FOR(n, 4) {
                        if (COMPENSATED) prevent_hoisting(a_high[n]);  // a_low would double the registers
                        a_low[n] = subtract_words(a_high[n], a_high[n] & TF32_BITS);
                    }
                    UNROLLED_FOR(tile, SEQUENCE_TILES) {
                        unsigned b0 = b[tile][chunk][2 * half], b1 = b[tile][chunk][2 * half + 1];
                        if (COMPENSATED) {
                            unsigned high0 = (b0 + 0x1000) & TF32_BITS, high1 = (b1 + 0x1000) & TF32_BITS;
                            float (&c)[4] = correction[half % CHAINS][part][tile];
                            mma_tf32(c, a_high, subtract_words(b0, high0), subtract_words(b1, high1));
                            mma_tf32(c, a_low, b0 = high0, b1 = high1);
                        }
                        if (VALUES_PER_WORD == 2) mma_bfloat16(sum[half % CHAINS][part][tile], a_high, b0, b1);
                        else mma_tf32(sum[half % CHAINS][part][tile], a_high, b0, b1);
                    }
                }

                __syncthreads();  // the previous partial sums have been read
                UNROLLED_FOR(part, PRODUCT_PARTS) UNROLLED_FOR(tile, SEQUENCE_TILES) UNROLLED_FOR(n, 4) {
                    float value = -0.f;
                    UNROLLED_FOR(chain, CHAINS)
                        value += sum[chain][part][tile][n] + (COMPENSATED ? correction[chain][part][tile][n] : -0.f);
                    partial[warp][part][8 * tile + 2 * member + n % 2][group + n / 2 * 8] = value;
                }
                __syncthreads();
                if (local_sequence < SEQUENCES)
                    UNROLLED_FOR(part, PRODUCT_PARTS) UNROLLED_FOR(n, WARPS)
                        product[part] += partial[n][part][local_sequence][threadIdx.x % UNITS];
            }
            if (local_sequence >= SEQUENCES) continue;

            $apply_formula
            if (!applies_formula) UNROLLED_FOR(part, MESSAGE_PARTS) message[part] = 0;
            // One more iteration than steps sends the initial state, or adds the last product.
            if (owns_element && step.count == 0 && i < active_count) { $finish_boundary }

            unsigned* row = messages + integer(step.send_row + i) * MESSAGE_WORDS;
            UNROLLED_FOR(part, MESSAGE_PARTS) {
                float neighbor = VALUES_PER_WORD == 2 ? __shfl_xor_sync(ALL_LANES, message[part], 1) : 0;
                if (i < step.send_count && j % VALUES_PER_WORD == 0)
                    store_relaxed(row + (part * PADDED_WIDTH + j) / VALUES_PER_WORD, encode_word(message[part], neighbor));
            }
            if (applies_formula) { $store_outputs }
        }
    }
}
