"""The scope and `prepare` beside the rest of PyTorch."""

import copy
import inspect
import pickle
import subprocess
import sys
import tempfile
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import mezzo
import torch
from support import FP16_ROUNDING, gradient_of, relative_error
from torch import nn

HEAT = 2.0**24


def hot_network():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(16, 32, bias=False), nn.Linear(32, 8))
    model[0].weight.data *= HEAT
    model[1].weight.data /= HEAT
    return model


def precision_here():
    """Tells it by what a product does to 1 + 2^-9 + 2^-20."""
    x = torch.tensor([[1 + 2**-9 + 2**-20, 0]])
    return {1: "bf16", 1 + 2**-9: "fp16"}.get((x @ torch.ones(2, 1)).item(), "fp32")


class Scope(unittest.TestCase):
    def test_nests_ends_on_an_error_and_keeps_to_its_thread(self):
        with self.assertRaises(ZeroDivisionError), mezzo.autocast():
            self.assertEqual(precision_here(), "fp16")
            for precision in ("bf16", "fp32", "fp16"):
                self.assertEqual(mezzo.autocast(precision)(precision_here)(), precision)
            with ThreadPoolExecutor(1) as pool:
                self.assertEqual(pool.submit(precision_here).result(), "fp32")
            self.assertEqual(precision_here(), "fp16")
            raise ZeroDivisionError
        self.assertEqual(precision_here(), "fp32")

    def test_names_a_wrong_precision(self):
        with self.assertRaisesRegex(ValueError, "'bf16'.*not torch.float16"):
            mezzo.autocast(torch.float16)

    def test_needs_no_loss_scaler(self):
        model, x = hot_network(), torch.randn(4, 16)
        expected = gradient_of(model, model(x).square().sum() * 1e-15)
        with mezzo.autocast():
            loss = model(x).square().sum() * 1e-15
        self.assertLess(relative_error(gradient_of(model, loss), expected), 6 * FP16_ROUNDING)

    def test_sees_an_optimizer_that_steps_inside_it(self):
        model, x = nn.Linear(2, 1, bias=False), torch.ones(1, 2)
        nn.init.zeros_(model.weight)
        optimizer = torch.optim.SGD(model.parameters(), lr=1, fused=True)
        with mezzo.autocast():
            for step in range(3):
                optimizer.zero_grad()
                self.assertEqual((output := model(x)).item(), -2 * step)
                output.backward()
                optimizer.step()

    def test_overrides_pytorchs_autocast_and_yields_to_one_inside_it(self):
        with torch.autocast("cpu", torch.bfloat16), mezzo.autocast():
            self.assertEqual(precision_here(), "fp16")
            with torch.autocast("cpu", enabled=False):
                self.assertEqual(precision_here(), "fp32")
            with self.assertLogs("mezzo") as logs, torch.autocast("cpu", torch.bfloat16):
                self.assertEqual(precision_here(), "bf16")
        self.assertIn("PyTorch's own autocast", logs.output[0])

    def test_leaves_a_function_that_may_run_again_in_fp32(self):
        seen = []

        class Recomputed(torch.autograd.Function):
            @staticmethod
            def forward(_context, x):
                seen.append(precision_here())
                return x.clone()

            @staticmethod
            def backward(_context, gradient):
                seen.append(precision_here())
                return gradient

        with mezzo.autocast():
            Recomputed.apply(torch.ones(1, requires_grad=True)).backward()
        self.assertEqual(seen, ["fp32", "fp32"])

    def test_gives_right_results_under_transforms(self):
        model, x = hot_network(), torch.randn(4, 16)
        runs = {
            "compile": lambda: torch.compile(model, backend="aot_eager")(x),
            "cond": lambda: torch.cond(x.sum() < 1e9, model, model, (x,)),
            "vmap": lambda: torch.vmap(model)(x),
            "jvp": lambda: torch.func.jvp(model, (x,), (x,))[0],
            "export": lambda: torch.export.export(model, (2 * x,)).module()(x),
        }
        for name, run in runs.items():
            with self.subTest(name), mezzo.autocast():
                actual = run()
                with mezzo.autocast("fp32"):
                    self.assertLess(relative_error(actual, model(x)), 6 * FP16_ROUNDING)

    def test_shares_pytorchs_threads(self):
        script = "import mezzo; print(open('/proc/self/maps').read())"
        maps = subprocess.check_output([sys.executable, "-c", script], text=True).split()
        runtimes = {word for word in maps if Path(word).name.startswith(("libomp", "libgomp"))}
        self.assertEqual(len(runtimes), 1, runtimes)


class FusedInference(unittest.TestCase):
    """Without gradients, these layers take a path of their own."""

    def setUp(self):
        self.enterContext(torch.no_grad())
        self.enterContext(warnings.catch_warnings(action="ignore"))  # Of nested tensors.
        torch.manual_seed(0)
        self.x = torch.randn(3, 7, 32)
        self.padding = torch.arange(7) >= torch.tensor([[7], [4], [1]])

    def assert_rounded_once(self, run):
        expected = run()
        with mezzo.autocast():
            error = relative_error(run(), expected)
        self.assertLess(error, 12 * FP16_ROUNDING)
        self.assertGreater(error, FP16_ROUNDING / 100, "it ran in fp32")

    def test_attention(self):
        layer = nn.MultiheadAttention(32, 4, batch_first=True).eval()
        layer.in_proj_weight[64:] *= HEAT
        causal = torch.ones(7, 7, dtype=torch.bool).triu(1)
        for padding, mask in product((None, self.padding), (None, causal)):
            for need_weights, part in ((False, 0), (True, 0), (True, 1)):
                with self.subTest(padding=padding, mask=mask, part=part):
                    arguments = (self.x, self.x, self.x, padding, need_weights, mask)
                    self.assert_rounded_once(lambda a=arguments, i=part: layer(*a)[i])

    def test_encoder(self):
        for norm_first, activation in ((False, "relu"), (True, "gelu")):
            layer = nn.TransformerEncoderLayer(
                32, 4, 64, activation=activation, norm_first=norm_first, batch_first=True
            )
            layer.self_attn.in_proj_weight[64:] *= HEAT
            layer.self_attn.out_proj.weight /= HEAT
            encoder = nn.TransformerEncoder(layer, 2).eval()
            for padding in (None, self.padding):
                with self.subTest(norm_first=norm_first, padding=padding):
                    self.assert_rounded_once(lambda e=encoder, p=padding: e(self.x, None, p))


class Probe(nn.Linear):
    def forward(self, x, *, twice=False):
        return precision_here(), super().forward(x) * (1 + twice)


class Prepare(unittest.TestCase):
    def test_keeps_the_model_and_makes_its_masters_fp32(self):
        model = Probe(2, 2).half()
        weight = model.weight
        self.assertIs(mezzo.prepare(model), model)
        self.assertIs(model.weight, weight)
        self.assertEqual(weight.dtype, torch.float32)
        self.assertEqual(list(inspect.signature(model.forward).parameters), ["x", "twice"])
        self.assertEqual(model.forward(torch.ones(2))[0], "fp16")
        self.assertEqual(mezzo.prepare(model, "bf16")(torch.ones(2))[0], "bf16")
        self.assertEqual(Probe(2, 2)(torch.ones(2))[0], "fp32")

    def test_a_copy_is_prepared_and_has_its_own_weights(self):
        model = mezzo.prepare(Probe(2, 1, bias=False))
        for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
            nn.init.ones_(twin.weight)
            self.assertEqual(twin(torch.ones(2)), ("fp16", 2))

    def test_a_compiled_model_keeps_its_bits(self):
        model, x = mezzo.prepare(hot_network()), torch.randn(4, 16)
        self.assertTrue(torch.compile(model)(x).equal(model(x)))

    def test_under_ddp_each_process_gets_the_mean_gradient(self):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, Path(__file__).with_name("ddp_process.py"), folder]
            processes = [subprocess.Popen([*command, str(rank)]) for rank in range(2)]
            self.addCleanup(lambda: [process.kill() for process in processes])
            self.assertEqual([process.wait(timeout=120) for process in processes], [0, 0])


class Check(unittest.TestCase):
    def test_gives_its_verdict_on_the_precision_asked_for(self):
        model, x = hot_network(), torch.randn(4, 16)
        result = mezzo.check(model, lambda: model(x).square().mean(), range_scaling=False)
        self.assertFalse(result.is_safe)
        self.assertRegex(result.verdict, r"plain fp16 is unsafe.*layer '0'.*precision=\"bf16\"")

    def test_says_what_is_wrong_with_its_arguments(self):
        model, x = nn.Linear(2, 2), torch.ones(2)
        for loss, words in {
            (lambda: model(x)): "one floating-point element",
            (lambda: model(x).sum().item()): "must return a tensor, not float",
            (lambda: model(x).sum().detach()): "has no gradient",
        }.items():
            with self.subTest(words), self.assertRaisesRegex(mezzo.InputError, words):
                mezzo.check(model, loss)
        with self.assertRaises(KeyError):
            mezzo.check(model, lambda: {}["batch"])
        with self.assertRaisesRegex(mezzo.InputError, "'weight' is torch.float16"):
            mezzo.check(model.half(), lambda: model(x).sum())
        self.assertEqual(precision_here(), "fp32")
