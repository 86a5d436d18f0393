// The fused backend's sums, gathers, scatters and assignments. Beside its fused kernels these are
// much of a step, so they take fewer launches and shorter serial loops than those of kernels.cu.

// A block for each `strip` columns and each of gridDim.y groups of rows, whose sum goes to that row
// of `out`. The block's threads divide the group's rows.
extern "C" __global__ void sum_rows(real* out, const real* a, integer stride, integer rows,
                                    integer width, integer strip, integer accumulates) {
    integer j = blockIdx.x * strip + threadIdx.x % strip, lanes = blockDim.x / strip;
    real sum = 0;
    if (j < width)
#pragma unroll 8
        for (integer i = blockIdx.y * lanes + threadIdx.x / strip; i < rows; i += gridDim.y * lanes)
            sum += a[i * stride + j];
    sum = block_reduce<true>(sum, strip);
    if (threadIdx.x < strip && j < width) out[blockIdx.y * width + j] = sum + (accumulates ? out[j] : 0);
}

extern "C" __global__ void gather_rows(const int* starts, const int* columns, const real* values,
                                       integer rows, integer width, real* out, integer out_stride,
                                       const real* table, integer stride, integer accumulates) {
    EACH_ROW(i, rows) EACH_ELEMENT(j, width) {
        real sum = accumulates ? out[i * out_stride + j] : 0;
#pragma unroll 4
        for (int e = starts[i]; e < starts[i + 1]; e++) sum += values[e] * table[columns[e] * stride + j];
        out[i * out_stride + j] = sum;
    }
}

// A scatter adds up runs of entries with one column, and a block takes CHUNK entries in column order.
// The part of a run that began in an earlier chunk goes to `carries`, for `add_carries`.
constexpr int CHUNK = 32, NO_COLUMN = -1;

extern "C" __global__ void scatter_chunks(const int* starts, const int* columns, const real* values,
                                          const int* sorted_entries, const int* sorted_rows,
                                          integer rows, integer width, real* table, integer stride,
                                          const real* a, integer a_stride, real* carries,
                                          int* carry_columns) {
    __shared__ int chunk_columns[CHUNK + 1], chunk_rows[CHUNK], carry_column;
    __shared__ real chunk_values[CHUNK];
    integer chunk = blockIdx.x, j = blockIdx.y * blockDim.x + threadIdx.x, n = chunk * CHUNK + threadIdx.x;
    if (threadIdx.x < CHUNK) {
        bool exists = n < starts[rows];
        int column = chunk_columns[threadIdx.x] = exists ? columns[sorted_entries[n]] : NO_COLUMN;
        chunk_rows[threadIdx.x] = exists ? sorted_rows[n] : 0;
        chunk_values[threadIdx.x] = exists ? values[sorted_entries[n]] : 0;
        if (threadIdx.x == 0) {
            bool continues = exists && n > 0 && columns[sorted_entries[n - 1]] == column;
            carry_column = continues ? column : NO_COLUMN, chunk_columns[CHUNK] = NO_COLUMN;
            if (blockIdx.y == 0) carry_columns[chunk] = carry_column;
        }
    }
    __syncthreads();
    if (j >= width || chunk_columns[0] == NO_COLUMN) return;
    real terms[CHUNK], previous[CHUNK], sum = 0;  // all loads come first, so that they overlap
#pragma unroll
    for (int k = 0; k < CHUNK; k++) {
        int column = chunk_columns[k];
        terms[k] = a[chunk_rows[k] * a_stride + j];
        bool ends_run = column != chunk_columns[k + 1] && column != carry_column;
        previous[k] = ends_run ? table[column * stride + j] : 0;
    }
#pragma unroll
    for (int k = 0; k < CHUNK; k++) {
        int column = chunk_columns[k];
        sum += chunk_values[k] * terms[k];
        if (column == chunk_columns[k + 1]) continue;
        (column == carry_column ? carries[chunk * width + j] : table[column * stride + j]) = previous[k] + sum;
        sum = 0;
    }
}

// The first chunk that continues a run adds all of that run's carries.
extern "C" __global__ void add_carries(const real* carries, const int* carry_columns, integer width,
                                       real* table, integer stride) {
    integer chunk = blockIdx.x, j = blockIdx.y * blockDim.x + threadIdx.x;
    int column = carry_columns[chunk];
    if (j >= width || column == NO_COLUMN || carry_columns[chunk - 1] == column) return;
    real sum = table[column * stride + j];
    for (; chunk < gridDim.x && carry_columns[chunk] == column; chunk += CHUNK) {
#pragma unroll
        for (int k = 0; k < CHUNK; k++) {
            integer other = chunk + k < gridDim.x ? chunk + k : 0;
            real carry = carries[other * width + j];
            sum += carry_columns[other] == column ? carry : 0;
        }
    }
    table[column * stride + j] = sum;
}

// Assignments to arrays of up to three axes, with any strides.
extern "C" __global__ void fill_words(integer parts, integer rows, integer width, unsigned* out,
                                      integer part_stride, integer row_stride, integer stride,
                                      unsigned word) {
    for (integer p = 0; p < parts; p++)
        EACH_ROW(i, rows) EACH_ELEMENT(j, width) out[p * part_stride + i * row_stride + j * stride] = word;
}

extern "C" __global__ void copy_words(integer parts, integer rows, integer width, unsigned* out,
                                      integer part_stride, integer row_stride, integer stride,
                                      const unsigned* a, integer a_part, integer a_row, integer a_stride) {
    for (integer p = 0; p < parts; p++)
        EACH_ROW(i, rows) EACH_ELEMENT(j, width)
            out[p * part_stride + i * row_stride + j * stride] = a[p * a_part + i * a_row + j * a_stride];
}
