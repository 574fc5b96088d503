"""What NVIDIA's driver says, whatever the framework claims."""

import ctypes
import uuid
from typing import Any, Dict

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # CUdevice_attribute


class DriverError(Exception):
    pass


def _call(function: str, *arguments: Any) -> None:
    driver = ctypes.CDLL("libcuda.so.1")
    status = getattr(driver, function)(*arguments)
    if status != 0:
        name = ctypes.c_char_p()
        driver.cuGetErrorName(status, ctypes.byref(name))
        raise DriverError(f"{function} gave {status} {(name.value or b'').decode()}")


def _integer(function: str, *arguments: Any) -> int:
    value = ctypes.c_int()
    _call(function, ctypes.byref(value), *arguments)
    return value.value


def _device() -> int:
    _call("cuInit", 0)
    return _integer("cuDeviceGet", 0)


def describe_device() -> Dict[str, Any]:
    """The visible GPU, and whether this process has put it to work."""
    device = _device()
    identity = ctypes.create_string_buffer(16)
    # Under MIG this is the parent card's UUID.
    _call("cuDeviceGetUuid", identity, device)
    flags, active = ctypes.c_uint(), ctypes.c_int()
    _call("cuDevicePrimaryCtxGetState", device, ctypes.byref(flags), ctypes.byref(active))
    major = _integer("cuDeviceGetAttribute", _CAPABILITY_MAJOR, device)
    minor = _integer("cuDeviceGetAttribute", _CAPABILITY_MINOR, device)
    return {
        "uuid": f"GPU-{uuid.UUID(bytes=identity.raw)}",
        "arch": f"sm_{major}{minor}",
        "visible": _integer("cuDeviceGetCount"),
        "used": bool(active.value),
    }


def exercise() -> None:
    """Raises unless the GPU can take work, with no framework and no toolkit involved."""
    context, memory = ctypes.c_void_p(), ctypes.c_uint64()
    size = ctypes.c_size_t(256 << 20)  # A card too full for this is too full for a framework.
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), _device())
    _call("cuCtxSetCurrent", context)
    _call("cuMemAlloc_v2", ctypes.byref(memory), size)
    _call("cuMemsetD8_v2", memory, ctypes.c_ubyte(1), size)
    _call("cuCtxSynchronize")
