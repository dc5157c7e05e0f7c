"""Transformers' own models and Trainer, with one line added."""

import copy
import tempfile
import unittest

import mezzo
import peft
import torch
import transformers
from hot_architectures import ARCHITECTURES, counting_batch, hot_model, tame_model
from support import FP16_ROUNDING, gradient_of, relative_error, train

SENTENCES = [
    ("translate English to German: The house is wonderful.", "Das Haus ist wunderbar."),
    ("translate English to German: I like to read books.", "Ich lese gern Bücher."),
    ("summarize: The storm closed every road, so the town's schools stayed shut.", "No school."),
    ("Is this review positive? The film was a joy from start to end.", "It is."),
]


def loss_in_pytorch_fp16(model, batch):
    with torch.no_grad(), torch.autocast("cpu", torch.float16):
        return model(**batch).loss


class Training(unittest.TestCase):
    def assert_trains_as_in_fp32(self, model, batch, **arguments):
        expected = train(copy.deepcopy(model), batch, **arguments)
        actual = train(mezzo.prepare(model), batch, **arguments)
        self.assertLess(expected[-1], 0.95 * expected[0], "fp32 did not learn")
        self.assertLess((actual / expected - 1).abs().max(), 0.01)
        self.assertFalse(actual.equal(expected), "it ran in fp32")

    def test_hot_architectures(self):
        for name in ARCHITECTURES:
            with self.subTest(name):
                model = hot_model(name)
                self.assertFalse(loss_in_pytorch_fp16(model, counting_batch(2)).isfinite())
                self.assert_trains_as_in_fp32(model, counting_batch(64))

    def test_with_gradient_checkpointing(self):
        for name in ("t5", "llama"):
            with self.subTest(name):
                batch = counting_batch(64)
                self.assert_trains_as_in_fp32(hot_model(name), batch, gradient_checkpointing=True)

    def test_with_peft(self):
        settings = peft.LoraConfig(task_type="SEQ_2_SEQ_LM", target_modules=["q", "v", "wi"])
        model = peft.get_peft_model(hot_model("t5"), settings)
        self.assert_trains_as_in_fp32(model, counting_batch(64), learning_rate=1e-2)

    def test_under_trainers_own_mixed_precision(self):
        batch = counting_batch(64)
        expected = train(mezzo.prepare(hot_model("bert")), batch)
        self.assertTrue(train(mezzo.prepare(hot_model("bert")), batch, bf16=True).equal(expected))

    def test_published_flan_t5(self):
        name = "google/flan-t5-small"
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(name)
            model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
        except OSError as error:
            self.skipTest(f"{name} could not be downloaded: {error}")
        sources, targets = map(list, zip(*SENTENCES, strict=True))
        batch = dict(tokenizer(sources, text_target=targets, padding=True, return_tensors="pt"))
        batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
        self.assertFalse(loss_in_pytorch_fp16(model, batch).isfinite())
        self.assert_trains_as_in_fp32(model, batch, max_steps=6, learning_rate=1e-4)


class Gradients(unittest.TestCase):
    def test_are_as_accurate_hot_as_tame(self):
        batch = counting_batch(4)

        def error(model):
            expected = gradient_of(model, model(**batch).loss)
            return relative_error(gradient_of(model, mezzo.prepare(model)(**batch).loss), expected)

        for name in ARCHITECTURES:
            with self.subTest(name):
                tame = error(tame_model(name))
                self.assertLess(tame, (24 * FP16_ROUNDING) ** 0.5)  # A ReLU may flip.
                self.assertLess(error(hot_model(name)), 1.5 * tame)

    def test_keep_their_bits_under_checkpointing_with_dropout(self):
        batch = counting_batch(4)
        config = tame_model("bert").config
        config.update({"hidden_dropout_prob": 0.1, "attention_probs_dropout_prob": 0.1})
        model = transformers.BertForMaskedLM(config).train()

        def gradient():
            torch.manual_seed(0)
            with mezzo.autocast():
                loss = model(**batch).loss
            return gradient_of(model, loss)

        expected = gradient()
        for reentrant in (False, True):
            with self.subTest(reentrant=reentrant):
                model.gradient_checkpointing_enable({"use_reentrant": reentrant})
                self.assertTrue(gradient().equal(expected))


class PreparedModel(unittest.TestCase):
    def test_saves_and_generates_as_the_original(self):
        model = hot_model("t5").eval()
        inputs = {"input_ids": counting_batch(2)["input_ids"], "max_new_tokens": 5}
        expected = model.generate(**inputs)
        self.assertTrue(mezzo.prepare(model).generate(**inputs).equal(expected))
        with tempfile.TemporaryDirectory() as folder:
            model.save_pretrained(folder)
            loaded = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
        self.assertEqual(loaded.config.architectures, ["T5ForConditionalGeneration"])
        torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)

    def test_is_checked_by_its_own_names_and_left_as_it_was(self):
        model, batch = mezzo.prepare(hot_model("t5")), counting_batch(4)
        model.gradient_checkpointing_enable()
        gradient = gradient_of(model, model(**batch).loss)
        generator = torch.get_rng_state()
        result = mezzo.check(model, lambda: model(**batch).loss)

        self.assertTrue(result.is_safe, result)
        fp32, plain, scaled, bf16 = result.modes
        self.assertIn("encoder.block.0.layer.0.SelfAttention", plain.problem)
        self.assertIn("range_scaling=True", plain.problem)
        self.assertLess(scaled.gradient_error, bf16.gradient_error / 2)
        self.assertAlmostEqual(fp32.loss, hot_model("t5")(**batch).loss.item(), places=4)
        self.assertRegex(str(result), r"decoder.block.1.layer.1.EncDecAttention.v +\d.\de\+0[78]")
        self.assertIn("lm_head", [layer.name for layer in result.layers])
        kept = torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad])
        self.assertTrue(kept.equal(gradient))
        self.assertTrue(torch.get_rng_state().equal(generator))
