// The softmax output layer on tensor cores, with no logits in memory.
//
// `sum_softmax_weighted` is attention with equal keys and values. For each row i of X, over the rows
// j of Y, with base-2 logits s_ij = x_i . y_j + offset_j:
//     exponent_i ~ max_j s_ij    total_i = Σ_j 2^(s_ij - exponent_i)    sum_i = Σ_j 2^(s_ij - exponent_i) y_j
// X = d and Y = W_yd give the loss and dd. X = W_yd and Y = d then give dW_yd and db_y.
//
// Targets are masked in both passes, and handled in float32 by the other kernels. So δ = y - g is
// never the difference of two rounded sums, and stays accurate as y approaches g.
//
// An operand is (PARTS, padded rows, SLICES * DEPTH) float16, scaled by a power of two. With two
// parts a value is high + low, and a product takes three matmuls. output_layer.py sets the constants.

constexpr int PITCH = DEPTH + 8, FULL_DEPTH = SLICES * DEPTH;
constexpr int STAGE_SIZE = PARTS * TILE * PITCH, THREADS = 32 * WARPS;
constexpr float LOG2_E = 1.4426950408889634f, LN_2 = 0.6931471805599453f;
constexpr int HEADROOM = 14;  // values are scaled to at most 2^14, far above float16's subnormals
constexpr float MASKED_LOGIT = -1e30f, MIN_EXPONENT = -1e37f, SKIPPED_LOGIT = -1e38f;
enum TargetKind { FIRST_TARGET, REPEATED_TARGET, MASKED_TARGET };

// Splits two values into PARTS words, which are `stride` apart.
__device__ inline void split_pair(float first, float second, unsigned* words, integer stride) {
    unsigned high = words[0] = pack_float16(first, second);
    if (PARTS == 2)
        words[stride] = pack_float16(first - unpack_float16(high), second - unpack_float16(high >> 16));
}

extern "C" __global__ void find_magnitudes(const float* source, integer stride, integer rows,
                                           integer width, float* magnitudes) {
    float magnitude = 0;
#pragma unroll 4
    for (unsigned n = blockIdx.x * blockDim.x + threadIdx.x; n < rows * width; n += gridDim.x * blockDim.x)
        magnitude = fmaxf(magnitude, fabsf(source[n / unsigned(width) * stride + n % unsigned(width)]));
    magnitude = block_reduce<false>(magnitude, 1);
    if (threadIdx.x == 0) magnitudes[blockIdx.x] = magnitude;
}

extern "C" __global__ void split_operand(const float* source, integer stride, integer rows,
                                         integer width, const float* magnitudes,
                                         integer magnitude_count, unsigned* parts,
                                         integer padded_rows, float* inverse_scale) {
    float magnitude = 0;
    for (int n = threadIdx.x % 32; n < magnitude_count; n += 32) magnitude = fmaxf(magnitude, magnitudes[n]);
    int exponent = (__float_as_uint(reduce_lanes<false>(magnitude)) >> 23) - 126;
    float scale = ldexpf(1, HEADROOM - max(exponent, -40));
    if (blockIdx.x == 0 && threadIdx.x == 0) *inverse_scale = 1 / scale;
    EACH_ELEMENT(n, padded_rows * FULL_DEPTH / 2) {
        integer i = n / (FULL_DEPTH / 2), j = n % (FULL_DEPTH / 2) * 2;
        auto load = [&](integer k) { return i < rows && k < width ? source[i * stride + k] * scale : 0; };
        split_pair(load(j), load(j + 1), parts + n, padded_rows * FULL_DEPTH / 2);
    }
}

extern "C" __global__ void convert_biases(const float* b, integer count, float* offsets,
                                          integer padded_count) {
    EACH_ELEMENT(j, padded_count) offsets[j] = j < count ? maximum(b[j] * LOG2_E, SKIPPED_LOGIT) : SKIPPED_LOGIT;
}

// Sets a bit for each excluded and each target logit, in a zeroed (words of Y, rows of X) bitmap for
// each pass. The atomics are on integers, so their order does not matter.
extern "C" __global__ void build_masks(const int* starts, const int* columns,
                                       const int* excluded_starts, const int* excluded_columns,
                                       const float* excluded_values, integer has_excluded,
                                       integer rows, unsigned* row_mask, integer padded_rows,
                                       unsigned* class_mask, integer padded_classes, int* kinds) {
    EACH_ELEMENT(i, rows) {
        auto get_word = [&](int j) -> unsigned& { return row_mask[j / 32 * padded_rows + i]; };
        auto is_set = [&](int j) { return get_word(j) >> j % 32 & 1; };
        auto set_bits = [&](int j) {
            get_word(j) |= 1u << j % 32;
            atomicOr(class_mask + i / 32 * padded_classes + j, 1u << i % 32);
        };
        if (has_excluded)
            for (int e = excluded_starts[i]; e < excluded_starts[i + 1]; e++)
                if (excluded_values[e] != 0) set_bits(excluded_columns[e]);
        for (int e = starts[i]; e < starts[i + 1]; e++)
            kinds[e] = is_set(columns[e]) ? MASKED_TARGET : FIRST_TARGET;
        for (int e = starts[i]; e < starts[i + 1]; e++) {
            if (kinds[e] == FIRST_TARGET && is_set(columns[e])) kinds[e] = REPEATED_TARGET;
            set_bits(columns[e]);
        }
    }
}

// A warp for each entry of the targets.
extern "C" __global__ void compute_target_logits(const int* starts, const int* columns,
                                                 const int* sorted_entries, const int* sorted_rows,
                                                 integer rows, const float* d, integer d_stride,
                                                 const float* W, integer W_stride, integer width,
                                                 const float* b, const int* prior_rows,
                                                 const float* prior_weights, const float* prior,
                                                 integer prior_stride, float* logits) {
    EACH_ELEMENT(thread, 32ll * starts[rows]) {
        int e = sorted_entries[thread / 32], i = sorted_rows[thread / 32], j = columns[e];
        float z = 0;
        for (int k = thread % 32; k < width; k += 32) z += d[i * d_stride + k] * W[j * W_stride + k];
        z = reduce_lanes<true>(z) + b[j];
        if (HAS_PRIOR) z += prior_weights[i] * prior[prior_rows[i] * prior_stride + j];
        if (thread % 32 == 0) logits[e] = z;
    }
}

#define EACH_SUM UNROLLED_FOR(m, ROW_TILES) UNROLLED_FOR(half, 2) UNROLLED_FOR(e, 4)

// c[m][0] and c[m][1] += a[m] @ the 16 x 16 block at `source`. The low x low product is dropped.
// With two parts the block's product starts from zero, so that an mma's truncation is not of all of c.
template <bool transposed>
__device__ inline void multiply_block(float (&c)[ROW_TILES][2][4],
                                      const unsigned (&a)[ROW_TILES][PARTS][4],
                                      const unsigned short* source) {
    float product[ROW_TILES][2][4] = {};
#pragma unroll
    for (int b_part = PARTS - 1; b_part >= 0; b_part--) {
        unsigned b[4];
        load_matrices<transposed>(b, source + b_part * TILE * PITCH);
#pragma unroll
        for (int a_part = PARTS - 1 - b_part; a_part >= 0; a_part--)
            UNROLLED_FOR(m, ROW_TILES) UNROLLED_FOR(half, 2)
                mma_float16((PARTS == 1 ? c : product)[m][half], a[m][a_part], b[2 * half], b[2 * half + 1]);
    }
    if (PARTS == 2) { EACH_SUM c[m][half][e] += product[m][half][e]; }
}

// Grid: (blocks of X's rows, splits of Y's rows x slices of the sums' columns).
// A thread holds, of each 16 x 16 block [n][m], the elements [half][e] of two c fragments.
extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS) sum_softmax_weighted(
        const unsigned* X, integer x_rows, const float* x_inverse_scale, const unsigned* Y,
        integer y_rows, const float* y_inverse_scale, const float* offsets, const unsigned* mask,
        const int* prior_rows, const float* prior_weights, const float* prior, integer prior_stride,
        integer rows, integer classes, integer x_is_weights, float* sums, float* exponents,
        float* totals) {
    auto stages = (unsigned short*)get_shared_memory();  // (2, PARTS, TILE, PITCH)
    int lane = threadIdx.x % 32, first_column = lane % 4 * 2;
    int first_row = (blockIdx.x * WARPS + threadIdx.x / 32) * 16 * ROW_TILES + lane / 4;
    int split = blockIdx.y / SLICES, split_count = gridDim.y / SLICES, own_slice = blockIdx.y % SLICES;
    int first_tile = y_rows / TILE * split / split_count, end_tile = y_rows / TILE * (split + 1) / split_count;
    float scale = *x_inverse_scale * *y_inverse_scale * LOG2_E;

    // A tile's slices come in an order that leaves this block's own in shared memory.
    auto get_slice = [&](int stage) { return (own_slice + 1 + stage) % SLICES; };
    auto prefetch_stage = [&](int stage) {
        const unsigned* tile = Y + (integer(stage / SLICES) * TILE * FULL_DEPTH + get_slice(stage) * DEPTH) / 2;
        UNROLLED_FOR(part, PARTS) UNROLLED_FOR(n, (TILE * DEPTH / 8 + THREADS - 1) / THREADS) {
            unsigned chunk = n * THREADS + threadIdx.x, j = chunk / (DEPTH / 8), k = chunk % (DEPTH / 8) * 8;
            if (j < TILE)
                copy_async(stages + stage % 2 * STAGE_SIZE + (part * TILE + j) * PITCH + k,
                           tile + part * y_rows * (FULL_DEPTH / 2) + (j * FULL_DEPTH + k) / 2);
        }
    };
    unsigned x[DEPTH / 16][ROW_TILES][PARTS][4];
    auto load_x = [&](int slice) {
        UNROLLED_FOR(k, DEPTH / 16) UNROLLED_FOR(m, ROW_TILES) UNROLLED_FOR(part, PARTS) UNROLLED_FOR(n, 4) {
            integer i = part * x_rows + first_row + 16 * m + n % 2 * 8;
            x[k][m][part][n] = X[i * (FULL_DEPTH / 2) + slice * (DEPTH / 2) + k * 8 + n / 2 * 4 + lane % 4];
        }
    };
    prefetch_stage(first_tile * SLICES);
    if (SLICES == 1) load_x(0);

    // Exponents are whole numbers, so rescaling is exact. Row h of row tile m is [m][h].
    float sum[DEPTH / 16][ROW_TILES][2][4] = {}, total[ROW_TILES][2] = {}, exponent[ROW_TILES][2];
    UNROLLED_FOR(m, ROW_TILES) exponent[m][0] = exponent[m][1] = MIN_EXPONENT;

    for (int tile = first_tile; tile < end_tile; tile++) {
        float s[TILE / 16][ROW_TILES][2][4] = {};
#define EACH_LOGIT UNROLLED_FOR(n, TILE / 16) EACH_SUM
#define ROW (first_row + 16 * m + e / 2 * 8)
#define COLUMN (tile * TILE + 16 * n + 8 * half + first_column + e % 2)
        unsigned mask_words[TILE / 32][ROW_TILES][2], any_masked = 0;
        UNROLLED_FOR(n, TILE / 32) UNROLLED_FOR(m, ROW_TILES) UNROLLED_FOR(h, 2)
            mask_words[n][m][h] = mask[(tile * (TILE / 32) + n) * x_rows + first_row + 16 * m + 8 * h];

        const unsigned short* y;
        for (int stage = tile * SLICES; stage < (tile + 1) * SLICES; stage++) {
            if (SLICES > 1) load_x(get_slice(stage));
            wait_for_copies();
            __syncthreads();
            if (stage + 1 < end_tile * SLICES) prefetch_stage(stage + 1);
            y = stages + stage % 2 * STAGE_SIZE;
            const unsigned short* source = y + (lane % 8 + lane / 16 * 8) * PITCH + lane / 8 % 2 * 8;
            UNROLLED_FOR(k, DEPTH / 16) UNROLLED_FOR(n, TILE / 16)
                multiply_block<false>(s[n], x[k], source + 16 * (n * PITCH + k));
        }

        EACH_LOGIT {
            float2 pair = *(const float2*)(offsets + COLUMN - e % 2);
            s[n][m][half][e] = s[n][m][half][e] * scale + (e % 2 ? pair.y : pair.x);
        }
        auto add_prior = [&](float& logit, int i, int j) {
            i = min(i, int(rows) - 1), j = min(j, int(classes) - 1);
            logit += prior_weights[i] * LOG2_E * prior[unsigned(prior_rows[i] * int(prior_stride) + j)];
        };
        if (HAS_PRIOR && x_is_weights) { EACH_LOGIT add_prior(s[n][m][half][e], COLUMN, ROW); }
        if (HAS_PRIOR && !x_is_weights) { EACH_LOGIT add_prior(s[n][m][half][e], ROW, COLUMN); }
        UNROLLED_FOR(n, TILE / 32) UNROLLED_FOR(m, ROW_TILES) any_masked |= mask_words[n][m][0] | mask_words[n][m][1];
        if (any_masked) {
            EACH_LOGIT if (mask_words[n / 2][m][e / 2] >> first_column & 1u << (n % 2 * 16 + half * 8 + e % 2))
                s[n][m][half][e] = SKIPPED_LOGIT;
        }

        float rescale[ROW_TILES][2];
        bool has_new_exponent = false;
        UNROLLED_FOR(m, ROW_TILES) UNROLLED_FOR(h, 2) {
            float largest = MIN_EXPONENT;
            UNROLLED_FOR(n, TILE / 16) UNROLLED_FOR(half, 2) UNROLLED_FOR(e, 2)
                largest = fmaxf(largest, s[n][m][half][2 * h + e]);
            float next = fmaxf(exponent[m][h], ceilf(reduce_lanes<false, 4>(largest)) - HEADROOM);
            has_new_exponent |= next != exponent[m][h];
            rescale[m][h] = approximate_exp2(exponent[m][h] - next), exponent[m][h] = next;
        }
        unsigned p[TILE / 16][ROW_TILES][PARTS][4];
        float tile_total[ROW_TILES][2] = {};
        EACH_LOGIT if (e % 2 == 0) {
            float first = approximate_exp2(s[n][m][half][e] - exponent[m][e / 2]);
            float second = approximate_exp2(s[n][m][half][e + 1] - exponent[m][e / 2]);
            tile_total[m][e / 2] += first + second;
            split_pair(first, second, &p[n][m][0][2 * half + e / 2], 4);
        }
        UNROLLED_FOR(m, ROW_TILES) UNROLLED_FOR(h, 2) total[m][h] = total[m][h] * rescale[m][h] + tile_total[m][h];

        if (__any_sync(ALL_LANES, has_new_exponent)) {
            UNROLLED_FOR(k, DEPTH / 16) EACH_SUM sum[k][m][half][e] *= rescale[m][e / 2];
        }
        const unsigned short* source = y + lane % 16 * PITCH + lane / 16 * 8;
        UNROLLED_FOR(n, TILE / 16) UNROLLED_FOR(k, DEPTH / 16)
            multiply_block<true>(sum[k], p[n], source + 16 * (n * PITCH + k));
    }

    UNROLLED_FOR(m, ROW_TILES) UNROLLED_FOR(h, 2) {
        integer index = split * x_rows + first_row + 16 * m + 8 * h;
        float row_total = reduce_lanes<true, 4>(total[m][h]);
        if (first_column == 0 && own_slice == 0) exponents[index] = exponent[m][h], totals[index] = row_total;
        UNROLLED_FOR(k, DEPTH / 16) UNROLLED_FOR(half, 2) {
            float* out = sums + index * FULL_DEPTH + own_slice * DEPTH + 16 * k + 8 * half + first_column;
            *(float2*)out = {sum[k][m][half][2 * h], sum[k][m][half][2 * h + 1]};
        }
    }
}

// A warp for each padded row of d, whose lanes hold the first pass's splits. It merges them with the
// targets into the row's loss and dd, each target's δ, and the row's offset in the second pass.
extern "C" __global__ void merge_rows(const float* sums, const float* exponents, const float* totals,
                                      integer split_count, integer padded_rows, integer rows,
                                      const float* inverse_scale, const int* starts,
                                      const int* columns, const float* g, const int* kinds,
                                      const float* logits, const float* weights, const float* W,
                                      integer W_stride, integer width, float* losses, float* dd,
                                      float* deltas, float* offsets) {
    int lane = threadIdx.x % 32, i = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    if (i >= rows) {
        if (lane == 0) offsets[i] = SKIPPED_LOGIT;
        return;
    }
    int first = starts[i], end = starts[i + 1];
    float weight = weights[i], exponent = lane < split_count ? exponents[lane * padded_rows + i] : MIN_EXPONENT;
    float shift = (exponent + HEADROOM) * LN_2;  // within log 2 of the largest logit
    for (int e = first + lane; e < end; e += 32)
        if (kinds[e] == FIRST_TARGET) shift = fmaxf(shift, logits[e]);
    shift = reduce_lanes<false>(shift);
    float factor = exp2f(fminf(fmaf(-shift, LOG2_E, exponent), 0));
    float total = lane < split_count ? factor * totals[lane * padded_rows + i] : 0, target_loss = 0;
    for (int e = first + lane; e < end; e += 32) {
        if (kinds[e] == FIRST_TARGET) total += expf(logits[e] - shift);
        target_loss += g[e] * (shift - (kinds[e] == MASKED_TARGET ? MASKED_LOGIT : logits[e]));
    }
    total = reduce_lanes<true>(total), target_loss = reduce_lanes<true>(target_loss);
    if (total == 0) total = 1;  // every class is excluded
    float normalizer = weight / total;
    if (lane == 0) {
        losses[i] = weight * logf(total) + target_loss;
        offsets[i] = weight == 0 ? SKIPPED_LOGIT : fmaf(-shift, LOG2_E, log2f(normalizer));
    }
    for (int e = first + lane; e < end; e += 32)
        deltas[e] = (kinds[e] == FIRST_TARGET ? normalizer * expf(logits[e] - shift) : 0) - g[e];
    __syncwarp();

    factor *= normalizer * *inverse_scale;
    for (int first_column = lane; first_column < width + lane; first_column += 128) {
        float values[4] = {};
        for (int split = 0; split < split_count; split++) {
            const float* row = sums + (split * padded_rows + i) * FULL_DEPTH + first_column;
            float split_factor = __shfl_sync(ALL_LANES, factor, split);
            UNROLLED_FOR(n, 4) if (first_column + 32 * n < width) values[n] += split_factor * row[32 * n];
        }
        for (int e = first; e < end; e++) {
            const float* row = W + columns[e] * W_stride + first_column;
            UNROLLED_FOR(n, 4) if (first_column + 32 * n < width) values[n] += deltas[e] * row[32 * n];
        }
        UNROLLED_FOR(n, 4) if (first_column + 32 * n < width) dd[i * width + first_column + 32 * n] = values[n];
    }
}

// Adds the second pass's splits to dW_yd and, as column `width`, to db_y.
extern "C" __global__ void merge_classes(const float* sums, const float* exponents,
                                         const float* totals, integer split_count,
                                         integer padded_classes, integer classes, integer width,
                                         const float* inverse_scale, const float* offsets, float* dW,
                                         integer dW_stride, float* db) {
    EACH_ELEMENT(n, classes * (width + 1)) {
        unsigned j = unsigned(n) / unsigned(width + 1), k = unsigned(n) % unsigned(width + 1);
        float whole_offset = floorf(offsets[j]), value = 0;
#pragma unroll 4
        for (int split = 0; split < split_count; split++) {
            integer index = split * padded_classes + j;
            value += exp2f(exponents[index] + whole_offset) * (k < width ? sums[index * FULL_DEPTH + k] : totals[index]);
        }
        value *= exp2f(offsets[j] - whole_offset);
        if (k < width) dW[j * dW_stride + k] += value * *inverse_scale; else db[j] += value;
    }
}
