"""The instruction set extensions of Numba's target CPU."""

from numba.core.registry import cpu_target

_, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()

HAS_AVX512 = "+avx512f" in _FEATURES.split(",")  # 32 registers of 512 bits
HAS_AVX512_BF16 = "+avx512bf16" in _FEATURES.split(",")
