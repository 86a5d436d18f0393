// The two driver functions that the backend calls, with the prototypes of cuda.h. The stand-in for
// CuPy keeps the graph, and sets these callbacks.
#include <cstddef>

enum { INVALID_VALUE = 1, SET_CAPTURE_DEPENDENCIES = 1 };

extern "C" {
int (*get_info)(void*, void*, void*, void*, void*, void*);
int (*set_nodes)(void*, void**, size_t);

int cuStreamGetCaptureInfo_v2(void* stream, int* status, unsigned long long* id, void** graph,
                              void*** nodes, size_t* count) {
    return get_info(stream, status, id, graph, nodes, count);
}

int cuStreamUpdateCaptureDependencies(void* stream, void** nodes, size_t count, unsigned flags) {
    return flags == SET_CAPTURE_DEPENDENCIES ? set_nodes(stream, nodes, count) : INVALID_VALUE;
}
}
