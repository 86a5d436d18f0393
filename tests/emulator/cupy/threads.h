// Enough of CUDA C++ to run kernel text on the CPU. Threads are coroutines that yield at barriers, so
// shared memory and reductions run as written. The blocks of a cooperative launch all run at once.
#undef _FORTIFY_SOURCE  // which forbids jumping between stacks
#include <cmath>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <ucontext.h>
#include <utility>

using std::exp, std::log, std::sqrt, std::tanh;
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)

static struct { unsigned x, y; } threadIdx, blockIdx, blockDim, gridDim;

static unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
static float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }

namespace emulator {
constexpr int MAX_BLOCKS = 8, MAX_THREADS = 2048, STACK_BYTES = 1 << 15, SHARED_BYTES = 1 << 17;
constexpr int MAX_IDLE_ROUNDS = 1000;

struct Barrier { unsigned arrival_count, generation; };
struct Block {
    Barrier barrier, warp_barriers[32];
    alignas(16) char shared[SHARED_BYTES];
};
struct Thread {
    jmp_buf context;  // switching is by _longjmp, since swapcontext makes a system call each time
    bool has_stack, is_finished;
    const Barrier* barrier;  // which it waits at, until the generation changes
    unsigned generation;
};

static Block blocks[MAX_BLOCKS], *block;
static Thread threads[MAX_THREADS], *thread;
static jmp_buf scheduler;
static std::function<void()> body;
static bool synchronizes, made_progress;
static unsigned shared_bytes;

static void require(bool condition, const char* message) {
    if (!condition) fprintf(stderr, "emulated kernel: %s\n", message), abort();
}

[[gnu::noinline]] static void yield() {
    require(synchronizes, "native.py does not know that this kernel synchronizes");
    if (!_setjmp(thread->context)) _longjmp(scheduler, 1);
}

// The last of `count` threads to arrive calls `complete`.
template <class Complete>
static void wait_at(Barrier& barrier, unsigned count, Complete complete) {
    thread->barrier = &barrier, thread->generation = barrier.generation;
    if (++barrier.arrival_count == count) complete(), barrier = {0, barrier.generation + 1};
    yield();
}

static void run_thread() {
    for (;; yield()) body(), thread->is_finished = made_progress = true;
}

[[gnu::noinline]] static void resume() {
    static char* stacks = (char*)malloc(long(MAX_THREADS) * STACK_BYTES);
    if (_setjmp(scheduler)) return;
    if (std::exchange(thread->has_stack, true)) _longjmp(thread->context, 1);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks + (thread - threads) * STACK_BYTES, 0, STACK_BYTES};
    makecontext(&context, run_thread, 0);
    setcontext(&context);
}

// Runs one warp until none of its threads can go on, so that warps drift apart as far as they may.
static void run_warp(Thread* block_threads, unsigned warp, bool backwards) {
    for (int round = 0, resumed = true; std::exchange(resumed, false) && round < 64; round++)
        for (unsigned n = 0; n < 32; n++) {
            threadIdx.x = 32 * warp + (backwards ? 31 - n : n), thread = block_threads + threadIdx.x;
            if (threadIdx.x >= blockDim.x || thread->is_finished) continue;
            if (thread->barrier && thread->barrier->generation == thread->generation) continue;
            thread->barrier = nullptr, resumed = true;
            resume();
        }
}

static void run_blocks(unsigned first, unsigned count, bool backwards) {
    unsigned warp_count = (blockDim.x + 31) / 32, thread_count = count * blockDim.x;
    require(count <= MAX_BLOCKS && thread_count <= MAX_THREADS, "too many resident threads");
    for (unsigned n = 0; n < count; n++) memset(blocks[n].shared, 255, shared_bytes + 64);
    for (unsigned n = 0; n < thread_count; n++) threads[n].is_finished = false, threads[n].barrier = nullptr;
    for (unsigned idle_rounds = 0, finished = 0; finished < thread_count; idle_rounds++) {
        if (std::exchange(made_progress, false)) idle_rounds = 0;
        require(idle_rounds < MAX_IDLE_ROUNDS, "deadlock: a thread missed a barrier or a message");
        for (unsigned n = 0; n < count * warp_count; n++) {
            unsigned warp = backwards ? count * warp_count - 1 - n : n, index = warp / warp_count;
            blockIdx = {(first + index) % gridDim.x, (first + index) / gridDim.x}, block = blocks + index;
            run_warp(threads + index * blockDim.x, warp % warp_count, backwards);
        }
        while (finished < thread_count && threads[finished].is_finished) finished++;
    }
    for (unsigned n = 0; n < count * 64; n++)
        require(blocks[n / 64].shared[shared_bytes + n % 64] == char(255), "a write past shared memory");
}

// `sizes` holds the grid's two sizes, the block's, the shared bytes, and whether it is cooperative.
// The order of the threads alternates between launches, so that a race changes the result.
static void launch(const unsigned* sizes, bool has_barriers, std::function<void()> kernel) {
    static bool backwards;
    gridDim = {sizes[0], sizes[1]}, blockDim = {sizes[2], 1}, shared_bytes = sizes[3];
    body = kernel, synchronizes = has_barriers, backwards = !backwards;
    unsigned block_count = gridDim.x * gridDim.y, resident_count = sizes[4] ? block_count : 1;
    for (unsigned first = 0; first < block_count; first += resident_count) {
        blockIdx = {first % gridDim.x, first / gridDim.x};
        if (synchronizes) run_blocks(first, resident_count, backwards);
        else for (unsigned n = 0; n < blockDim.x; n++) threadIdx.x = backwards ? blockDim.x - 1 - n : n, body();
    }
}
}  // namespace emulator

static void __syncthreads() {
    emulator::wait_at(emulator::block->barrier, blockDim.x, [] { emulator::made_progress = true; });
}
