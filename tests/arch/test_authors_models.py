"""Whole language models against those of `transformers`, on its random weights."""

import numpy as np
import pytest
from helpers import assert_close, build

from seqlab.datasets import Batch
from seqlab.settings.resolve import complete

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

WIDTH, LAYERS, STEPS = 24, 2, 37


def ours(arch, **given):
    settings = complete({"arch": arch, "task": "pydoc", "hidden": WIDTH, "layers": LAYERS, "length": STEPS, **given})
    model = build(settings, "cpu")
    return model, {"vocab_size": model.head.outputs, "hidden_size": WIDTH, "num_hidden_layers": LAYERS}


def shaken(theirs):
    """Its weights, moved so that no gain is 1 and no bias 0."""
    generator = torch.manual_seed(0)
    with torch.no_grad():
        for tensor in theirs.parameters():
            tensor += 0.2 * torch.randn(tensor.shape, generator=generator)
    return {name: tensor.numpy() for name, tensor in theirs.state_dict().items()}


def assert_same_logits(model, weights, theirs):
    weights |= {"head.W": theirs.lm_head.weight.detach().numpy().T, "head.b": np.zeros(model.head.outputs)}
    model.set_weights({name: np.atleast_2d(array) for name, array in weights.items()})
    ids = np.random.default_rng(0).integers(0, model.head.outputs, (STEPS, 3))
    model.predict(Batch(ids, None))
    expected = theirs.eval()(torch.tensor(ids.T), use_cache=False).logits.detach().transpose(0, 1).flatten(0, 1)
    assert_close(model.head.dense.y, expected, 1e-4)


def test_the_transformer_is_llama():
    model, sizes = ours("transformer", heads=3)
    wide = model.body.blocks[0].ffnn.wide
    config = transformers.LlamaConfig(num_attention_heads=3, intermediate_size=wide, rms_norm_eps=1e-5, **sizes)
    w = shaken(theirs := transformers.LlamaForCausalLM(config))
    weights = {"encoder.E": w["model.embed_tokens.weight"], "body.norm.gain": w["model.norm.weight"]}
    for depth in range(LAYERS):
        at = f"model.layers.{depth}"
        by_head = [w[f"{at}.self_attn.{letter}_proj.weight"].reshape(3, -1, WIDTH) for letter in "qkv"]
        block = {
            "norm0.gain": w[f"{at}.input_layernorm.weight"],
            "qkv.W": np.concatenate(by_head, axis=1).reshape(-1, WIDTH).T,
            "out.W": w[f"{at}.self_attn.o_proj.weight"].T,
            "norm1.gain": w[f"{at}.post_attention_layernorm.weight"],
            "widen.W": np.vstack([w[f"{at}.mlp.gate_proj.weight"], w[f"{at}.mlp.up_proj.weight"]]).T,
            "narrow.W": w[f"{at}.mlp.down_proj.weight"].T,
        }
        weights |= {f"body.l{depth}.{name}": array for name, array in block.items()}
    assert_same_logits(model, weights, theirs)


def mamba_weights(w, of_mixer):
    weights = {"encoder.E": w["backbone.embeddings.weight"], "body.norm.gain": w["backbone.norm_f.weight"]}
    for depth in range(LAYERS):
        at = f"backbone.layers.{depth}"
        mixer = {name.removeprefix(f"{at}.mixer."): array for name, array in w.items()}
        block = of_mixer(mixer) | {
            "norm0.gain": w[f"{at}.norm.weight"],
            "taps.weights": np.append(mixer["conv1d.weight"][:, 0].T, mixer["conv1d.bias"]),
            "out.W": mixer["out_proj.weight"].T,
        }
        weights |= {f"body.l{depth}.{name}": array for name, array in block.items()}
    return weights


def test_mamba_is_its_authors():
    def of_mixer(w):
        x, gate = np.split(w["in_proj.weight"].T, 2, axis=1)
        narrow, B_and_C = np.split(w["x_proj.weight"].T, [w["dt_proj.weight"].shape[1]], axis=1)
        return {
            "projection.W": x,
            "gate.W": gate,
            "from_convolved.W": B_and_C,
            "from_convolved_low_rank.narrow.W": narrow,
            "from_convolved_low_rank.W": w["dt_proj.weight"].T,
            "cell": np.concatenate([w["A_log"].T.ravel(), w["D"], w["dt_proj.bias"]]),
        }

    model, sizes = ours("mamba")
    theirs = transformers.MambaForCausalLM(transformers.MambaConfig(**sizes))
    assert_same_logits(model, mamba_weights(shaken(theirs), of_mixer), theirs)


def test_mamba2_with_several_heads_is_its_authors():
    def of_mixer(w):
        gate, convolved, dt = np.split(w["in_proj.weight"].T, [2 * WIDTH, -4], axis=1)
        cell = np.concatenate([w["A_log"], w["D"], w["dt_bias"]])
        named = {"projection.W": convolved, "gate.W": gate, "from_input.W": dt, "cell": cell}
        return named | {"output_norm.gain": w["norm.weight"]}

    model, sizes = ours("mamba2", heads=4, key_size=7)
    config = transformers.Mamba2Config(num_heads=4, head_dim=12, state_size=7, n_groups=1, chunk_size=16, **sizes)
    theirs = transformers.Mamba2ForCausalLM(config)
    assert_same_logits(model, mamba_weights(shaken(theirs), of_mixer), theirs)
