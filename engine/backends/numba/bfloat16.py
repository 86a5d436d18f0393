"""AVX-512 bfloat16: each 32-bit lane holds two values that are adjacent on the reduction axis.

Pairs are stored in float32 arrays and vectors, so only these three operations differ from float32.
"""

from typing import Any

from llvmlite import ir

from askdx.engine.backends.numba.simd import I32, call_llvm, lanewise


class BFloat(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"


BFLOAT16_VECTOR = ir.VectorType(BFloat(), 32)
CONVERT_INTRINSIC, DOT_INTRINSIC = (
    f"llvm.x86.avx512bf16.{name}.512" for name in ("cvtne2ps2bf16", "dpbf16ps")
)


@lanewise
def pack_consecutive(builder: Any, first: Any, second: Any) -> Any:
    """Round two consecutive registers to bfloat16, ties to even, and pair adjacent values."""
    return builder.bitcast(
        call_llvm(builder, CONVERT_INTRINSIC, BFLOAT16_VECTOR, second, first), first.type
    )


@lanewise
def pack_interleaved(builder: Any, first: Any, second: Any) -> Any:
    """Round to bfloat16, and pair each lane of `first` with the same lane of `second`."""
    converted = call_llvm(builder, CONVERT_INTRINSIC, BFLOAT16_VECTOR, second, first)
    order = ir.VectorType(I32, 32)([lane // 2 + 16 * (lane % 2) for lane in range(32)])
    return builder.bitcast(builder.shuffle_vector(converted, converted, order), first.type)


@lanewise
def dot_accumulate(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    """Return `sums` plus the dot product of each lane's pairs in `a` and `b`, in float32."""
    return call_llvm(
        builder,
        DOT_INTRINSIC,
        sums.type,
        sums,
        *(builder.bitcast(v, BFLOAT16_VECTOR) for v in (a, b)),
    )
