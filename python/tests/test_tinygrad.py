import pickle

import ferrocast
import numpy as np
import pytest
from ferrocast._tinygrad_renderers import AMDRenderer, StrictAMDRenderer, StrictCPURenderer
from tinygrad import Context, Device, Tensor, dtypes, nn
from tinygrad.codegen import to_program
from tinygrad.helpers import Target
from tinygrad.runtime.support.elf import elf_loader
from tinygrad.uop.ops import Ops

windows = np.lib.stride_tricks.sliding_window_view


@pytest.fixture(autouse=True)
def enabled():
    with ferrocast.tinygrad.enable(strict=True):
        assert type(Device["CPU"].renderer) is StrictCPURenderer
        yield


def normal(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def numpy_step(images, labels, filters, weights, rate):
    """One step of gradient descent on convolution, ReLU, average pooling and a dense layer."""
    patches = windows(images, (3, 3), (2, 3))
    maps = np.einsum("ncyxij,fcij->nfyx", patches, filters)
    pooled = np.maximum(maps, 0).reshape(16, 4, 4, 2, 4, 2).mean((3, 5)).reshape(16, 64)
    chances = softmax(pooled @ weights)
    slope = (chances - np.eye(3)[labels]) / 16
    spread = (slope @ weights.T).reshape(16, 4, 4, 4).repeat(2, 2).repeat(2, 3) / 4 * (maps > 0)
    filters -= rate * np.einsum("ncyxij,nfyx->fcij", patches, spread)
    weights -= rate * pooled.T @ slope
    return -np.log(chances[np.arange(16), labels]).mean()


def test_training_a_convolutional_network():
    images, labels = normal(16, 2, 10, 10), np.arange(16, dtype=np.int32) % 3
    arrays = [normal(4, 2, 3, 3) / 3, normal(64, 3) / 8]
    filters, weights = tensors = [Tensor(array.copy()) for array in arrays]
    optimizer, losses = nn.optim.SGD(tensors, 0.2), []
    with Context(TRAINING=1):
        for _ in range(8):
            optimizer.zero_grad()
            logits = Tensor(images).conv2d(filters).relu().avg_pool2d().flatten(1) @ weights
            loss = logits.sparse_categorical_crossentropy(Tensor(labels)).backward()
            losses.append(loss.item())
            optimizer.step()
            assert losses[-1] == pytest.approx(numpy_step(images, labels, *arrays, 0.2), 1e-4)
    assert losses[-1] < 0.8 * losses[0]
    for tensor, array in zip(tensors, arrays, strict=True):
        np.testing.assert_allclose(tensor.numpy(), array, atol=1e-5)


def test_causal_attention():
    q, k, v = normal(3, 2, 4, 24, 16)
    found = Tensor(q).scaled_dot_product_attention(Tensor(k), Tensor(v), is_causal=True)
    scores = np.where(np.tri(24, dtype=bool), q @ k.swapaxes(-1, -2) / 4, -np.inf)
    np.testing.assert_allclose(found.numpy(), softmax(scores) @ v, atol=1e-5)


def test_other_types_and_operations():
    x = normal(5, 37)
    whole = (x * 1000).astype(np.int64)
    for found, expected in [
        (Tensor(x).sin() + Tensor(x).abs().sqrt(), np.sin(x) + np.sqrt(abs(x))),
        (Tensor(x).cast(dtypes.double).exp().cumsum(1), np.exp(np.float64(x)).cumsum(1)),
        (Tensor(x).half().contiguous().float(), np.float16(x)),
        (Tensor(x).argmax(1), x.argmax(1)),
        (Tensor(x).sort()[0], np.sort(x)),
        (Tensor(whole) // 7 + Tensor(whole) % 13, whole // 7 + whole % 13),
    ]:
        np.testing.assert_allclose(found.numpy(), expected, 1e-5, 1e-5)
    assert 0.45 < Tensor.rand(4096).mean().item() < 0.55


def amd_program(tensor, renderer):
    (call,) = tensor.schedule_linear().src
    return to_program(call.src[0], renderer)


@pytest.mark.parametrize("chip", ["gfx942", "gfx1100"])
def test_amd_product(launch, chip):
    a, b = normal(2, 32, 32).astype(np.float16)
    product = Tensor(a).realize().matmul(Tensor(b).realize(), dtype=dtypes.float)
    renderer = pickle.loads(pickle.dumps(StrictAMDRenderer(Target("AMD", arch=chip))))
    program = amd_program(product, renderer)
    source, binary = (part.arg for part in program.src if part.op in (Ops.SOURCE, Ops.BINARY))
    # What tinygrad's AMD loader needs.
    _, sections, relocations = elf_loader(binary)
    assert ".rodata" in [section.name for section in sections]
    assert {kind for _, _, kind, _ in relocations} == {5}
    # The emulator takes the same code linked.
    linked = ferrocast.compile(source, emit="obj", **renderer.compiler.options)
    out, info = np.zeros((32, 32), np.float32), program.arg
    launch(linked, info.function_name, [out, a, b], info.global_size, info.local_size)
    np.testing.assert_allclose(out, np.float32(a) @ np.float32(b), atol=1e-3)


def test_a_refused_kernel_falls_back_with_one_warning():
    target, x = Target("AMD", arch="gfx1201"), Tensor(normal(8)).realize()
    with pytest.warns(ferrocast.FallbackWarning, match="gfx1201") as seen:
        assert amd_program(x + 1, AMDRenderer(target)).src[-1].arg.startswith(b"\x7fELF")
    assert len(seen) == 1
    with pytest.raises(ferrocast.Error, match="gfx1201"):
        amd_program(x + 1, StrictAMDRenderer(target))


def test_switching_off_and_naming_another_renderer():
    assert ferrocast.__version__ in Device["CPU"].compiler.cachekey
    with Context(DEV="CPU:CLANG"):
        assert type(Device["CPU"].renderer).__name__ == "ClangRenderer"
    ferrocast.tinygrad.disable()
    assert type(Device["CPU"].renderer).__name__ == "ClangRenderer"
