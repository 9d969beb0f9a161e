"""The functions of ggml, the library under llama.cpp, that the binding leaves out."""

import os
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from types import SimpleNamespace
from typing import Any

from llama_cpp._ctypes_extensions import load_shared_library
from llama_cpp._ggml import libggml_base_path
from llama_cpp.llama_cpp import _lib

SIGNATURES: dict[str, dict[str, tuple[Any, ...]]] = {
    "ggml": {
        "ggml_backend_dev_count": (c_size_t,),
        "ggml_backend_dev_get": (c_void_p, c_size_t),
    },
    "ggml-base": {
        "ggml_backend_dev_description": (c_char_p, c_void_p),
        "ggml_backend_dev_memory": (None, c_void_p, c_void_p, c_void_p),
        "ggml_backend_dev_name": (c_char_p, c_void_p),
        "ggml_backend_dev_type": (c_int, c_void_p),
        "ggml_backend_tensor_get": (None, c_void_p, c_void_p, c_size_t, c_size_t),
        "ggml_get_name": (c_char_p, c_void_p),
        "ggml_nbytes": (c_size_t, c_void_p),
        "ggml_op_desc": (c_char_p, c_void_p),
        "ggml_set_abort_callback": (c_void_p, c_void_p),
    },
}
"""For each library and function, the result's type and then the arguments'."""


def _bound() -> SimpleNamespace:
    functions = {}
    for library_name, signatures in SIGNATURES.items():
        # Windows finds a function only in the very library that holds it. Elsewhere, the file of
        # that name is a second copy, and the copy in use is found through llama.cpp.
        library = load_shared_library(library_name, libggml_base_path) if os.name == "nt" else _lib
        for name, (result, *arguments) in signatures.items():
            functions[name] = function = library[name]
            function.restype, function.argtypes = result, arguments
    return SimpleNamespace(**functions)


ggml = _bound()
