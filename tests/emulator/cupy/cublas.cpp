// The four cuBLAS functions that the back end calls, with the prototypes of cublas_api.h and the
// argument checks of its manual. Matrices lie column by column.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

enum { SUCCESS = 0, NOT_INITIALIZED = 1, INVALID_VALUE = 7, NOT_SUPPORTED = 15 };
enum { R_32F = 0, R_64F = 1, R_16BF = 14, COMPUTE_32F = 68, COMPUTE_64F = 70, COMPUTE_TF32 = 77 };

struct Handle { void *stream, *workspace; };
struct Matrix { const void* data; int type, ld, transposed; bool tf32; };
struct Product { Matrix a, b, c; int m, n, k; double alpha, beta; };

template <class Real>
static Real at(const Matrix& x, long i, long j) {
    long place = x.transposed ? j + i * x.ld : i + j * x.ld;
    if (x.type != R_16BF && !x.tf32) return ((const Real*)x.data)[place];
    uint32_t bits = x.tf32 ? (((const uint32_t*)x.data)[place] + 0x1000) & 0xffffe000
                           : uint32_t(((const uint16_t*)x.data)[place]) << 16;
    float value;
    memcpy(&value, &bits, 4);
    return value;
}

template <class Real>
static void multiply(const Product& p) {
    std::vector<Real> a(long(p.m) * p.k), sums(p.m);
    for (long l = 0; l < p.k; l++)
        for (long i = 0; i < p.m; i++) a[l * p.m + i] = at<Real>(p.a, i, l);
    for (long j = 0; j < p.n; j++) {
        std::fill(sums.begin(), sums.end(), 0);
        for (long l = 0; l < p.k; l++) {
            Real factor = at<Real>(p.b, l, j);
            for (long i = 0; i < p.m; i++) sums[i] += a[l * p.m + i] * factor;
        }
        Real* c = (Real*)p.c.data + j * p.c.ld;
        for (long i = 0; i < p.m; i++) c[i] = p.alpha * sums[i] + (p.beta ? p.beta * c[i] : 0);
    }
}

extern "C" {
// Set by the stand-in for CuPy, which copies the product and runs it in its stream's order.
void (*enqueue)(void* stream, const Product*, size_t size);
void run(const Product* p) { p->c.type == R_64F ? multiply<double>(*p) : multiply<float>(*p); }

int cublasCreate_v2(Handle** handle) { *handle = new Handle(); return SUCCESS; }
int cublasSetStream_v2(Handle* handle, void* stream) { *handle = {stream, nullptr}; return SUCCESS; }
int cublasSetWorkspace_v2(Handle* handle, void* workspace, size_t) {
    handle->workspace = workspace;
    return uintptr_t(workspace) % 256 ? INVALID_VALUE : SUCCESS;
}

int cublasGemmEx(Handle* handle, int transa, int transb, int m, int n, int k, const void* alpha,
                 const void* A, int Atype, int lda, const void* B, int Btype, int ldb,
                 const void* beta, void* C, int Ctype, int ldc, int computeType, int algo) {
    if (!handle->workspace) return NOT_INITIALIZED;
    if (lda < std::max(1, transa ? k : m) || ldb < std::max(1, transb ? n : k) ||
        ldc < std::max(1, m) || algo != -1)
        return INVALID_VALUE;
    bool doubles = computeType == COMPUTE_64F && Atype == R_64F && Ctype == R_64F;
    bool tf32 = computeType == COMPUTE_TF32 && Atype == R_32F;
    bool floats = (computeType == COMPUTE_32F || tf32) && Atype != R_64F && Ctype == R_32F;
    if (Atype != Btype || !(doubles || floats)) return NOT_SUPPORTED;
    auto number = [&](const void* x) { return doubles ? *(const double*)x : *(const float*)x; };
    Product product{{A, Atype, lda, transa, tf32}, {B, Btype, ldb, transb, tf32}, {C, Ctype, ldc, 0},
                    m, n, k, number(alpha), number(beta)};
    enqueue(handle->stream, &product, sizeof product);
    return SUCCESS;
}
}
