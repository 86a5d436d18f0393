// The kernels that are not formulas. A matrix is a pointer and the stride between its rows.
// Each output has one writer, so there are no atomics, and a seed fixes the result.

// A block for each row.
extern "C" __global__ void softmax(real* z, integer stride, integer width, const real* weights,
                                   real* log_totals) {
    real* row = z + blockIdx.x * stride;
    real top = row[0], total = 0;
    each_value<false>(row, width, [&](real value) { top = maximum(top, value); });
    top = block_reduce<false>(top, 1);
    each_value<false>(row, width, [&](real value) { total += exp(value - top); });
    total = block_reduce<true>(total, 1);
    real scale = weights[blockIdx.x] / total;
    each_value<true>(row, width, [&](real& value) { value = exp(value - top) * scale; });
    if (threadIdx.x == 0) log_totals[blockIdx.x] = top + log(total);
}

// A block for each `strip` columns, whose threads share out the rows.
extern "C" __global__ void add_rows(real* out, const real* a, integer stride, integer rows,
                                    integer width, integer strip) {
    integer j = blockIdx.x * strip + threadIdx.x % strip;
    real sum = 0;
    if (j < width)
        for (integer i = threadIdx.x / strip; i < rows; i += blockDim.x / strip)
            sum += a[i * stride + j];
    sum = block_reduce<true>(sum, strip);
    if (threadIdx.x < strip && j < width) out[j] += sum;
}

extern "C" __global__ void partial_dots(real* out, const real* a, const real* b, integer count) {
    real sum = 0;
    EACH_ELEMENT(j, count) sum += a[j] * b[j];
    sum = block_reduce<true>(sum, 1);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

extern "C" __global__ void span_maxima(const integer* starts, integer spans, integer width,
                                       const real* x, integer stride, real* y) {
    EACH_ROW(p, spans) EACH_ELEMENT(j, width) {
        real top = 0;
        for (integer i = starts[p]; i < starts[p + 1]; i++) top = maximum(top, x[i * stride + j]);
        y[p * width + j] = top;
    }
}

extern "C" __global__ void set_at_maxima(const integer* starts, integer spans, integer width,
                                         const real* x, integer x_stride, const real* y,
                                         integer y_stride, const real* dy, integer dy_stride,
                                         real* dx, integer dx_stride) {
    EACH_ROW(p, spans) EACH_ELEMENT(j, width) {
        real top = y[p * y_stride + j];
        integer i = starts[p];
        while (i < starts[p + 1] && x[i * x_stride + j] != top) i++;
        if (top > 0 && i < starts[p + 1]) dx[i * dx_stride + j] = dy[p * dy_stride + j];
    }
}

extern "C" __global__ void add_gathered(const integer* starts, const integer* columns,
                                        const real* values, integer rows, integer width, real* out,
                                        integer out_stride, const real* table, integer stride) {
    EACH_ROW(i, rows) EACH_ELEMENT(j, width) {
        real sum = out[i * out_stride + j];
        for (integer e = starts[i]; e < starts[i + 1]; e++)
            sum += values[e] * table[columns[e] * stride + j];
        out[i * out_stride + j] = sum;
    }
}

// `by_column` is (column << 32 | entry), sorted. A column's first entry adds up all its entries.
extern "C" __global__ void add_scattered(const integer* starts, const integer* by_column,
                                         const real* values, integer rows, integer width,
                                         real* table, integer stride, const real* a,
                                         integer a_stride) {
    integer entries = starts[rows];
    EACH_ROW(first, entries) {
        integer column = by_column[first] >> 32;
        if (first > 0 && by_column[first - 1] >> 32 == column) continue;
        EACH_ELEMENT(j, width) {
            real sum = table[column * stride + j];
            for (integer n = first; n < entries && by_column[n] >> 32 == column; n++) {
                integer e = by_column[n] & 0xffffffff, i = 0;
                if (e < rows && starts[e] == e && starts[e + 1] > e) i = e;  // as in one-hot rows
                else for (integer end = rows; end - i > 1;) {  // bisect for the entry's row
                    integer middle = (i + end) / 2;
                    if (starts[middle] <= e) i = middle; else end = middle;
                }
                sum += values[e] * a[i * a_stride + j];
            }
            table[column * stride + j] = sum;
        }
    }
}

extern "C" __global__ void add_sparse(const sparse_index* starts, const sparse_index* columns,
                                      const real* values, integer rows, real* out, integer stride,
                                      real factor) {
    EACH_ELEMENT(i, rows) {
        for (integer e = starts[i]; e < starts[i + 1]; e++)
            out[i * stride + columns[e]] += factor * values[e];
    }
}

extern "C" __global__ void sparse_dots(const sparse_index* starts, const sparse_index* columns,
                                       const real* values, integer rows, const real* a,
                                       integer stride, real* out) {
    EACH_ELEMENT(i, rows) {
        real sum = 0;
        for (integer e = starts[i]; e < starts[i + 1]; e++)
            sum += values[e] * a[i * stride + columns[e]];
        out[i] = sum;
    }
}

// The upper half of a float32, rounded to the nearest, and to even on a tie.
// The rows of `out` have room for whole packs.
extern "C" __global__ void to_bfloat16(integer rows, integer width, unsigned short* out,
                                       integer out_stride, const real* a, integer stride) {
    EACH_ROW(i, rows) EACH_ELEMENT(p, (width + PACK - 1) / PACK) {
        Pack<unsigned short> pack;
        for (int n = 0; n < PACK; n++) {
            float value = p * PACK + n < width ? a[i * stride + p * PACK + n] : 0;
            unsigned bits = __float_as_uint(value);
            pack.values[n] = value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
        }
        ((Pack<unsigned short>*)(out + i * out_stride))[p] = pack;
    }
}
