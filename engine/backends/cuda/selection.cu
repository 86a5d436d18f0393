// Decoding on the device: top-k selection, and the lookup of the selected rows.

constexpr int NO_INDEX = -1;

// A block for each row. A thread owns the columns equal to its index modulo blockDim.x and keeps
// their maximum, so after each selection only the winning thread rescans. Columns are reduced as
// `real`, which is exact below 2^24.
extern "C" __global__ void select_top_k(real* scores, integer stride, integer width,
                                        real min_score, const int* excluded,
                                        integer excluded_stride, integer excluded_count, int* out,
                                        integer out_stride, integer k) {
    real* row = scores + blockIdx.x * stride;
    for (integer n = threadIdx.x; n < excluded_count; n += blockDim.x) {
        int column = excluded[blockIdx.x * excluded_stride + n];
        if (column != NO_INDEX) row[column] = min_score;
    }
    __syncthreads();
    real best_score = min_score;
    int best_column = width;
    bool stale = true;
    for (integer rank = 0; rank < k; rank++) {
        if (stale) {
            best_score = min_score, best_column = width;
            for (int j = threadIdx.x; j < width; j += blockDim.x)
                if (row[j] > best_score) best_score = row[j], best_column = j;
        }
        real top = block_reduce<false>(best_score, 1);
        int column = -block_reduce<false>(-real(best_score == top ? best_column : width), 1);
        if (threadIdx.x == 0)
            out[blockIdx.x * out_stride + rank] = column < width ? column : NO_INDEX;
        stale = column < width && column == best_column;
        if (stale) row[column] = min_score;
    }
}

extern "C" __global__ void take_rows(integer rows, integer width, real* out, integer out_stride,
                                     const real* table, integer stride, integer table_rows,
                                     const int* indices, integer index_stride) {
    EACH_ROW(i, rows) {
        integer index = indices[i * index_stride];
        const real* source = table + (index == NO_INDEX ? table_rows - 1 : index) * stride;
        EACH_ELEMENT(j, width) out[i * out_stride + j] = source[j];
    }
}
