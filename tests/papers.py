"""Published cells as a user would write them from the manual, each with an independent version in PyTorch."""

from seqlab.arch import Cell, Named, cos, exp, layer_norm, sigmoid, silu, sin, sqrt, tanh


class ChoGRU(Cell):
    input_gates, state_gates, matrices = ("r", "u", "n"), ("r", "u"), ("V",)

    def step(self, z, before):
        u = sigmoid(z.u)
        return Named(h=u * before.h + (1 - u) * tanh(z.n + (sigmoid(z.r) * before.h) @ z.V))

    @staticmethod
    def in_torch(torch, x, s, w):
        r, u = (x[gate] + s[gate] for gate in "ru")
        return [torch.lerp(torch.tanh(x["n"] + (r.sigmoid() * s["h"]) @ w["V"].T), s["h"], u.sigmoid())]


class LEM(Cell):
    input_gates, state_gates = ("a", "b", "c", "y"), ("a", "b", "c")
    states, matrices = ("h", "fast"), ("V",)

    def step(self, z, before):
        fast = before.fast + sigmoid(z.a) * (tanh(z.c) - before.fast)
        return Named(h=before.h + sigmoid(z.b) * (tanh(z.y + fast @ z.V) - before.h), fast=fast)

    @staticmethod
    def in_torch(torch, x, s, w):
        a, b, c = (x[gate] + s[gate] for gate in "abc")
        fast = torch.lerp(s["fast"], c.tanh(), a.sigmoid())
        return [torch.lerp(s["h"], torch.tanh(x["y"] + fast @ w["V"].T), b.sigmoid()), fast]


class NormLSTM(Cell):
    input_gates = state_gates = ("i", "f", "g", "o")
    states, unit_weights = ("h", "c"), ("gain",)

    def step(self, z, before):
        i, f, g, o = map(layer_norm, (z.i, z.f, z.g, z.o))
        c = sigmoid(f) * before.c + sigmoid(i) * tanh(g)
        return Named(h=sigmoid(o) * silu(z.gain * layer_norm(c)), c=c)

    @staticmethod
    def in_torch(torch, x, s, w):
        norm = torch.nn.LayerNorm(s["h"].shape[1], elementwise_affine=False)
        i, f, g, o = (norm(x[gate] + s[gate]) for gate in "ifgo")
        c = f.sigmoid() * s["c"] + i.sigmoid() * g.tanh()
        return [o.sigmoid() * torch.nn.functional.silu(w["gain"] * norm(c)), c]


class UnitLRU(Cell):
    input_gates, state_gates, states, unit_weights = ("re", "im"), (), ("h", "g"), ("nu", "theta")
    initial = {"theta": lambda draw: 60 * draw.uniform - 30}

    def step(self, z, before):
        size = exp(-exp(z.nu))
        a, b, gamma = size * cos(z.theta), size * sin(z.theta), sqrt(1 - size**2)
        return Named(h=a * before.h - b * before.g + gamma * z.re, g=b * before.h + a * before.g + gamma * z.im)

    @staticmethod
    def in_torch(torch, x, s, w):
        turn = torch.exp(-w["nu"].exp() + 1j * w["theta"])
        now = turn * torch.complex(s["h"], s["g"]) + (1 - turn.abs() ** 2).sqrt() * torch.complex(x["re"], x["im"])
        return [now.real, now.imag]


PAPERS = [ChoGRU, LEM, NormLSTM, UnitLRU]
