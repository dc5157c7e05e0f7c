"""Checks that a folder which Mezzo trains gives the same outputs in the Python libraries.

Run it through scripts/round-trip. The libraries get no argument that describes the model. Each text
goes through them alone, since MobileBERT and Funnel change with padding there.
"""

import json
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules

ROOT = Path(__file__).resolve().parent.parent
MEZZO = ROOT / "build" / "bin" / "mezzo"
FIXTURES = ROOT / "tests" / "fixtures"

Record = dict[str, Any]

# Every tiny vocabulary spells these. The last is past each length that a test sets.
TEXTS = ["the dog is a dog", "a dog is the", "is a dog a dog", "the dog is a dog " * 8 + "is the"]
PAIRS = list(zip(TEXTS, reversed(TEXTS), strict=True))
# The fixtures with a mask token.
MASKED = (
    "bert_gelu",
    "distilbert",
    "mobilebert",
    "funnel",
    "roberta",
    "xlm_roberta",
    "mpnet",
    "electra",
    "modernbert",
)


class RoundTrip(unittest.TestCase):
    """Trains the folder `model` into `out`."""

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.model = self.folder / "model"
        self.out = self.folder / "out"
        self.enterContext(torch.no_grad())

    def use(self, fixture: str) -> None:
        shutil.rmtree(self.model, ignore_errors=True)
        shutil.copytree(FIXTURES / fixture, self.model)

    def state(self, name: str, **settings: object) -> None:
        """Adds to one of the model's JSON files."""
        path = self.model / name
        known = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(json.dumps(known | settings))

    def write(self, name: str, records: Sequence[Record]) -> str:
        (self.folder / name).write_text("".join(json.dumps(record) + "\n" for record in records))
        return name

    def mezzo(self, *words: str) -> str:
        return self.run_verb(*words, "--fp32", "--device", "cpu")

    def run_verb(self, *words: str) -> str:
        command = [str(MEZZO), *words]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def train(self, task: str, records: Sequence[Record], *flags: str) -> None:
        shutil.rmtree(self.out, ignore_errors=True)
        self.mezzo(
            *("train", "--task", task, "--model_name_or_path", "model", "--output_dir", "out"),
            *("--train_file", self.write("train.jsonl", records)),
            *("--max_steps", "3", "--learning_rate", "1e-3", *flags),
        )

    def predict(self, records: Sequence[Record], *flags: str) -> list[Record]:
        file = self.write("test.jsonl", records)
        lines = self.mezzo("predict", "--model_name_or_path", "out", "--test_file", file, *flags)
        return [json.loads(line) for line in lines.splitlines()]

    def load(
        self, auto_class: str
    ) -> tuple[transformers.PreTrainedTokenizerBase, transformers.PreTrainedModel]:
        model, report = getattr(transformers, auto_class).from_pretrained(
            self.out, output_loading_info=True
        )
        self.assertFalse(report["missing_keys"])
        return transformers.AutoTokenizer.from_pretrained(self.out), model

    def assert_close(self, here: object, there: torch.Tensor) -> None:
        torch.testing.assert_close(torch.tensor(here), there, rtol=1e-4, atol=1e-5)


class Classifiers(RoundTrip):
    def check_logits(self, task: str, labels: Sequence[object], *flags: str) -> None:
        records = [{"sentence1": first, "sentence2": second} for first, second in PAIRS]
        labelled = [record | {"label": y} for record, y in zip(records, labels, strict=True)]
        self.train(task, labelled, *flags)
        tokenizer, model = self.load("AutoModelForSequenceClassification")
        for pair, here in zip(PAIRS, self.predict(records), strict=True):
            logits = model(**tokenizer(*pair, truncation=True, return_tensors="pt")).logits[0]
            names = model.config.id2label
            self.assert_close(here["logits"] if "logits" in here else [here["value"]], logits)
            if task == "classification":
                self.assertEqual(here["label"], names[int(logits.argmax())])
            if task == "multi_label":
                self.assertEqual(model.config.problem_type, "multi_label_classification")
                self.assertEqual(here["labels"], [names[i] for i in names if logits[i] > 0])

    def test_classification(self) -> None:
        for fixture in (*MASKED, "funnel_base"):
            with self.subTest(fixture):
                self.use(fixture)
                self.check_logits("classification", "nyyn", "--max_seq_length", "40")

    def test_a_tokenizer_with_its_own_length_and_no_type_ids(self) -> None:
        self.use("bert_gelu")
        names = ["input_ids", "attention_mask"]
        self.state("tokenizer_config.json", model_input_names=names, model_max_length=20)
        self.check_logits("classification", "nyyn")

    def test_regression(self) -> None:
        self.use("bert_gelu")
        self.check_logits("regression", [0.5, 1.5, -1.25, 2.5])

    def test_multi_label(self) -> None:
        self.use("bert_gelu")
        self.check_logits("multi_label", [["x"], ["x", "y"], ["y"], ["x", "z"]])

    def test_the_encoder_loads_where_transformers_lacks_the_head(self) -> None:
        self.use("bert_gelu")
        documents = [{"text": pair, "label": y} for pair, y in zip(PAIRS, "nyyn", strict=True)]
        self.train("classification", documents, "--hierarchical")
        self.load("AutoModel")
        self.use("t5")
        texts = [{"text": text, "label": y} for text, y in zip(TEXTS, "nyyn", strict=True)]
        self.train("classification", texts)
        self.load("T5EncoderModel")


class Tokens(RoundTrip):
    def test_ner(self) -> None:
        sentences = [text.split() for text in TEXTS[:3]]
        tags = {"dog": "B-PET", "the": "B-ART"}
        records = [{"tokens": s, "ner_tags": [tags.get(w, "O") for w in s]} for s in sentences]
        for fixture in (*MASKED, "t5"):
            with self.subTest(fixture):
                self.use(fixture)
                self.train("ner", records)
                tokenizer, model = self.load("AutoModelForTokenClassification")
                predictions = self.predict([{"tokens": words} for words in sentences])
                for words, here in zip(sentences, predictions, strict=True):
                    inputs = tokenizer(words, is_split_into_words=True, return_tensors="pt")
                    best = model(**inputs).logits[0].argmax(1)
                    firsts = [inputs.word_ids().index(word) for word in range(len(words))]
                    there = [model.config.id2label[int(best[first])] for first in firsts]
                    self.assertEqual(here["tags"], there)

    def test_mlm(self) -> None:
        for fixture in MASKED:
            with self.subTest(fixture):
                self.use(fixture)
                self.train("mlm", [{"text": text} for text in TEXTS], "--max_seq_length", "40")
                tokenizer, model = self.load("AutoModelForMaskedLM")
                texts = [text.replace("dog", tokenizer.mask_token, 1) for text in TEXTS]
                predictions = self.predict([{"text": text} for text in texts])
                for text, here in zip(texts, predictions, strict=True):
                    inputs = tokenizer(text, truncation=True, return_tensors="pt")
                    logits = model(**inputs).logits[inputs.input_ids == tokenizer.mask_token_id]
                    self.assert_close(here["scores"], logits.softmax(1).amax(1))


class Questions(RoundTrip):
    def test_answers(self) -> None:
        asked = [{"question": "is a dog", "context": text} for text in TEXTS[:3]]
        for fixture in MASKED:
            with self.subTest(fixture):
                self.use(fixture)
                self.train("question_answering", [one | {"answer": "the"} for one in asked[:2]])
                tokenizer, model = self.load("AutoModelForQuestionAnswering")
                for one, here in zip(asked, self.predict(asked), strict=True):
                    inputs = tokenizer(
                        *one.values(), return_tensors="pt", return_offsets_mapping=True
                    )
                    offsets = inputs.pop("offset_mapping")[0]
                    rows = [0, *(i for i, text in enumerate(inputs.sequence_ids()) if text == 1)]
                    output = model(**inputs)
                    starts = output.start_logits[0, rows].softmax(0)[1:]
                    ends = output.end_logits[0, rows].softmax(0)[1:]
                    for pair in starts.outer(ends).triu().flatten().argsort(descending=True):
                        first, last = divmod(int(pair), len(starts))
                        there = one["context"][
                            offsets[rows[first + 1], 0] : offsets[rows[last + 1], 1]
                        ]
                        if there.strip():
                            break
                    self.assertEqual(here["answer"], there.strip())
                    self.assert_close(here["score"], starts[first] * ends[last])

    def test_reranking(self) -> None:
        self.use("bert_gelu")
        pairs = [{"query": first, "passage": second} for first, second in PAIRS]
        self.train("reranking", [pair | {"label": row % 2} for row, pair in enumerate(pairs)])
        scores = CrossEncoder(str(self.out), device="cpu").predict(
            PAIRS, batch_size=1, convert_to_tensor=True
        )
        self.assert_close([here["score"] for here in self.predict(pairs)], scores)


class Adapters(RoundTrip):
    RECORDS = tuple({"text": text} for text in TEXTS[:3])

    def check_logits(self, model: torch.nn.Module) -> None:
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.model)
        for record, here in zip(self.RECORDS, self.predict(self.RECORDS), strict=True):
            inputs = tokenizer(record["text"], return_tensors="pt")
            self.assert_close(here["logits"], model.eval()(**inputs).logits[0])

    def test_peft_loads_what_mezzo_trains(self) -> None:
        labelled = [record | {"label": y} for record, y in zip(self.RECORDS, "xyz", strict=True)]
        for fixture in MASKED:
            for flags in (["--lora_alpha", "64"], ["--lora_target_modules", "all-linear"]):
                with self.subTest(fixture, flags=flags):
                    self.use(fixture)
                    self.train("classification", labelled, "--learning_rate", "3e-2", *flags)
                    self.check_logits(
                        peft.AutoPeftModelForSequenceClassification.from_pretrained(
                            self.out, num_labels=3
                        )
                    )
                    merged = self.folder / "merged"
                    self.run_verb(
                        "merge",
                        "--model_name_or_path",
                        "out",
                        "--output_dir",
                        "merged",
                        "--overwrite_output_dir",
                    )
                    self.check_logits(
                        transformers.AutoModelForSequenceClassification.from_pretrained(merged)
                    )

    def test_peft_loads_a_new_head_for_masks(self) -> None:
        for fixture in ("bert_gelu", "distilbert", "roberta", "modernbert"):
            with self.subTest(fixture):
                self.use(fixture)
                self.train(
                    "mlm", [{"text": text} for text in TEXTS], "--lora", "--max_seq_length", "40"
                )
                tokenizer = transformers.AutoTokenizer.from_pretrained(self.out)
                base = transformers.AutoModelForMaskedLM.from_pretrained(self.model)
                text = f"the {tokenizer.mask_token} is a dog"
                inputs = tokenizer(text, return_tensors="pt")
                logits = peft.PeftModel.from_pretrained(base, self.out)(**inputs).logits
                there = logits[inputs.input_ids == tokenizer.mask_token_id].softmax(1).amax(1)
                self.assert_close(self.predict([{"text": text}])[0]["scores"], there)

    def test_mezzo_loads_what_peft_saves(self) -> None:
        cases: list[tuple[str, Record]] = [
            ("bert_gelu", {}),
            ("roberta", {"target_modules": "all-linear", "use_rslora": True}),
            ("modernbert", {"target_modules": r".*\.[02]\.(attn|mlp)\.W[io]"}),
            (
                "distilbert",
                {"target_modules": ["q_lin", "lin2", "absent"], "layers_to_transform": [1]},
            ),
        ]
        for fixture, settings in cases:
            with self.subTest(fixture):
                self.use(fixture)
                base = transformers.AutoModelForSequenceClassification.from_pretrained(
                    self.model, num_labels=4, ignore_mismatched_sizes=True
                )
                model = peft.get_peft_model(
                    base, peft.LoraConfig(task_type="SEQ_CLS", r=3, **settings)
                )
                for parameter in model.parameters():
                    if parameter.requires_grad:
                        parameter.normal_(0, 0.2)
                shutil.rmtree(self.out, ignore_errors=True)
                model.save_pretrained(self.out)
                self.check_logits(model)

    def test_sentence_transformers_loads_a_retrievers_adapter(self) -> None:
        self.use("mpnet")
        records = [{"query": q, "passage": p} for q, p in PAIRS]
        self.train("retrieval", records, "--lora", "--learning_rate", "3e-2", "--pooling", "mean")
        there = SentenceTransformer(str(self.out), device="cpu").encode_query(
            TEXTS, batch_size=1, convert_to_tensor=True
        )
        self.assert_close([here["embedding"] for here in self.predict(records)], there)


class Generators(RoundTrip):
    def check_texts(self, *flags: str) -> None:
        self.train(
            "seq2seq", [{"source": first, "target": second} for first, second in PAIRS], *flags
        )
        tokenizer, model = self.load("AutoModelForSeq2SeqLM")
        predictions = self.predict([{"source": text} for text in TEXTS])
        self.assertTrue(any(here["text"] for here in predictions))
        for text, here in zip(TEXTS, predictions, strict=True):
            written = model.generate(**tokenizer(text, truncation=True, return_tensors="pt"))[0]
            there = tokenizer.decode(written, skip_special_tokens=True)
            self.assertEqual(here["text"], there.strip())

    def test_flags(self) -> None:
        for fixture in ("t5", "t5_gated", "mt5"):
            with self.subTest(fixture):
                self.use(fixture)
                self.state("config.json", suppress_tokens=[0, 2, 3], min_length=5)
                flags = "--num_beams 3 --generation_max_length 27 --max_source_length 12"
                self.check_texts(*flags.split())

    def test_defaults(self) -> None:
        self.use("t5_gated")
        self.check_texts()

    def test_a_generation_config(self) -> None:
        self.use("t5_gated")
        self.state("generation_config.json", decoder_start_token_id=2, eos_token_id=[1, 7])
        self.state("generation_config.json", max_new_tokens=9, num_beams=2, repetition_penalty=1.5)
        self.check_texts()


class Retrievers(RoundTrip):
    def check_search(self, *flags: str) -> None:
        self.train("retrieval", [{"query": q, "passage": p} for q, p in PAIRS], *flags)
        model = SentenceTransformer(str(self.out), device="cpu")
        texts = [text.title() for text in TEXTS]
        queries = model.encode_query(texts, batch_size=1, convert_to_tensor=True)
        passages = model.encode_document(texts, batch_size=1, convert_to_tensor=True)

        corpus = [{"docid": str(row), "text": text} for row, text in enumerate(texts)]
        embedded = self.predict(corpus)
        self.assert_close([here["embedding"] for here in embedded], passages)
        corpus_flag = ("--corpus_file", self.write("corpus.jsonl", corpus))
        found = self.predict([{"query": text} for text in texts], *corpus_flag)
        self.assert_close([here["embedding"] for here in found], queries)
        for here, scores in zip(found, model.similarity(queries, passages), strict=True):
            rows = [int(hit["id"]) for hit in here["hits"]]
            self.assertEqual(rows, scores.argsort(descending=True).tolist())
            self.assert_close([hit["score"] for hit in here["hits"]], scores[rows])

    def test_dot_products_with_tevatrons_lengths(self) -> None:
        # XLM-R's tiny vocabulary has no capitals.
        for fixture in sorted({*MASKED, "funnel_base"} - {"xlm_roberta"}):
            with self.subTest(fixture):
                self.use(fixture)
                self.check_search()

    def test_flags(self) -> None:
        self.use("t5_gated")
        self.state("tokenizer_config.json", model_max_length=9)
        prefixes = ("--query_prefix", "is ", "--passage_prefix", "a ")
        texts = [{"query": q, "passage": p} for q, p in PAIRS]
        self.train("retrieval", texts, "--pooling", "mean", "--normalize", *prefixes)
        model = SentenceTransformer(str(self.out), device="cpu")
        here = [line["embedding"] for line in self.predict(texts)]
        self.assert_close(here, model.encode_query(TEXTS, batch_size=1, convert_to_tensor=True))

    def test_every_module_and_setting(self) -> None:
        self.use("bert_gelu")
        self.state("tokenizer_config.json", do_lower_case=False)
        torch.manual_seed(0)
        published = SentenceTransformer(
            modules=[
                modules.Transformer(str(self.model), max_seq_length=24),
                modules.Pooling(39, "mean", include_prompt=False),
                modules.Dense(39, 16),
                modules.Dense(16, 12, bias=False, activation_function=None),
                modules.Normalize(),
            ],
            prompts={"query": "ask ", "document": "tell me "},
            truncate_dim=10,
            device="cpu",
        )
        published.save(str(self.model), create_model_card=False)
        self.state("sentence_bert_config.json", do_lower_case=True)
        self.check_search()

        trained = SentenceTransformer(str(self.out), device="cpu")
        self.assertEqual((trained.max_seq_length, trained.prompts), (24, published.prompts))
        self.assertFalse(trained[2].linear.weight.equal(published[2].linear.weight))


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    unittest.main(warnings="ignore")
