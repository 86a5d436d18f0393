from types import SimpleNamespace

from cupy.native import cublas_path


def load_nvidia_dynamic_lib(name):
    assert name == "cublas"
    return SimpleNamespace(abs_path=cublas_path())
