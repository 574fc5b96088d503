"""JAX's probe. The version is jaxlib's, which holds the GPU code."""

import glob
import os
import pkgutil
import re
from typing import Any, Dict

import jax
import jax.numpy as jnp
import jaxlib.version

from .reference import IMAGE, LEFT, RIGHT, WEIGHTS, Computed

_PLUGINS = [module.name for module in pkgutil.iter_modules() if module.name.startswith("jax_cuda")]
PACKAGES = ["jax", "jaxlib", "jax_plugins", *_PLUGINS]


def describe() -> Dict[str, Any]:
    # CUDA came inside jaxlib before it came as a plugin.
    folder = glob.escape(os.path.dirname(jaxlib.version.__file__))
    inside = glob.glob(folder + "/cuda/*.so") + glob.glob(folder + "/*cublas*.so")
    majors = {re.sub(r"\D", "", name) for name in _PLUGINS}
    return {
        "version": jaxlib.version.__version__,
        "cuda_build": bool(_PLUGINS or inside),
        "built": {"cuda": majors.pop()} if len(majors) == 1 else {},
    }


def _read(array: Any) -> Computed:
    (device,) = array.devices() if hasattr(array, "devices") else [array.device_buffer.device()]
    return Computed(array.tolist(), "gpu" if device.platform in ("gpu", "cuda") else "cpu")


def compute(gpu: bool) -> Dict[str, Computed]:
    device = jax.devices("gpu" if gpu else "cpu")[0]
    left, right, image, weights = (
        jax.device_put(jnp.asarray(values), device) for values in (LEFT, RIGHT, IMAGE, WEIGHTS)
    )

    def convolve(kernel: Any) -> Any:
        return jax.lax.conv(image, kernel, (1, 1), "VALID")

    def loss(kernel: Any) -> Any:
        return jnp.sum(jnp.square(convolve(kernel))) / 2

    return {
        "matmul": _read(jnp.matmul(left, right)),
        "convolution": _read(convolve(weights)),
        "gradient": _read(jax.grad(loss)(weights)),
    }
