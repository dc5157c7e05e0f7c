"""Writes tests/fixtures/metrics/*.jsonl: seeded inputs, and the scores that others give them.

    python -m venv oracles
    oracles/bin/pip install pytrec-eval-terrier sacrebleu scikit-learn scipy seqeval
    oracles/bin/python scripts/make_metric_fixtures.py

A line is one case. An undefined score is null.
"""

import json
import math
import random
import statistics
import string
import warnings
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pytrec_eval
import sacrebleu
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from scipy import stats
from seqeval.metrics import classification_report
from seqeval.scheme import BILOU
from sklearn import metrics

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "metrics"

Cases = Iterator[dict[str, Any]]


def perturbed(values: list[Any], choices: list[Any]) -> list[Any]:
    return [value if random.random() < 2 / 3 else random.choice(choices) for value in values]


def classification() -> Cases:
    for rows, classes in [(1, 1), (4, 2), (30, 2), (30, 3), (12, 9), (40, 5)]:
        actual = random.choices(range(classes), k=rows)
        for predicted in [perturbed(actual, list(range(-1, classes))), [0] * rows]:
            yield {
                "actual": actual,
                "predicted": predicted,
                "accuracy": metrics.accuracy_score(actual, predicted),
                "macro_f1": metrics.f1_score(actual, predicted, average="macro"),
                "matthews": metrics.matthews_corrcoef(actual, predicted),
            }


def multi_label() -> Cases:
    for rows, labels, most in [(2, 2, 0), (1, 3, 2), (20, 3, 2), (6, 12, 2), (20, 5, 4)]:
        sets = [random.choices(range(labels), k=random.randint(0, most)) for _ in range(2 * rows)]
        sides = {"actual": sets[:rows], "predicted": perturbed(sets[:rows], sets)}
        case: dict[str, Any] = {**sides, "num_labels": labels}
        for prefix, columns in [("", labels), ("lexglue_", labels + 1)]:
            matrices = [
                [[int(label in (row or [labels])) for label in range(columns)] for row in side]
                for side in sides.values()
            ]
            for average in ["micro", "macro"]:
                case[f"{prefix}{average}_f1"] = metrics.f1_score(
                    *matrices, average=average, zero_division=0
                )
        yield case


def regression() -> Cases:
    def defined(value: float) -> float | None:
        return None if math.isnan(value) else value

    pairs = [([0.1] * 3, [1.0, 2.0, 3.0]), ([1.0, 2.0], [5.0, 5.0]), ([1.0, 2.0], [2.0, -1.0])]
    for digits, mean in [(0, 0), (1, 0), (3, 0), (1, 1e6)]:  # few digits make ties
        actual = [round(random.gauss(mean, 2), digits) for _ in range(15)]
        pairs.append((actual, [round(random.gauss(value, 2), digits) for value in actual]))
    for actual, predicted in pairs:
        yield {
            "actual": actual,
            "predicted": predicted,
            "mse": metrics.mean_squared_error(actual, predicted),
            "pearson": defined(stats.pearsonr(actual, predicted).statistic),
            "spearman": defined(stats.spearmanr(actual, predicted).statistic),
        }


def entities() -> Cases:
    # The tags, seqeval's options for them, and its spelling of those that it cannot read.
    schemes: list[tuple[str, dict[str, Any], dict[str, str]]] = [
        ("O", {}, {}),
        ("O I-PER I-LOC", {}, {}),
        ("O B-PER I-PER B-LOC I-LOC", {}, {}),
        ("O I-PER E-PER I-LOC E-LOC", {}, {}),
        ("O B-X I-X E-X S-X B-Y I-Y E-Y S-Y", {}, {}),
        ("O B I E S", {}, {}),
        ("O B-art-work I-art-work B- O-X I-X", {}, {}),
        ("O B-X I-X L-X U-X", {"mode": "strict", "scheme": BILOU}, {}),
        ("B-X L-X U-X B-Y I-Y L-Y", {"mode": "strict", "scheme": BILOU}, {}),
        ("O PER-B PER-I LOC-B LOC-E LOC-S", {"suffix": True}, {}),
        ("O B-X M-X E-X S-X", {}, {"M-X": "I-X"}),
        ("O B_X I_X b-y i-y", {}, {"B_X": "B-X", "I_X": "I-X", "b-y": "B-y", "i-y": "I-y"}),
        ("O PER ORG 人名", {}, {"PER": "I-PER", "ORG": "I-ORG", "人名": "I-人名"}),
    ]
    for scheme, options, spelling in [scheme for scheme in schemes for _ in range(2)]:
        tags = scheme.split()
        actual = [random.choices(tags, k=length) for length in (9, 0, 1, 14, 6)]
        predicted = [perturbed(sentence, tags) for sentence in actual]
        sides = [
            [[spelling.get(tag, tag) for tag in sentence] for sentence in side]
            for side in (actual, predicted)
        ]
        report = classification_report(*sides, output_dict=True, **options)
        # Precision, recall, F1 and support.
        scores = {name: [float(value) for value in row.values()] for name, row in report.items()}
        yield {
            "actual": actual,
            "predicted": predicted,
            "overall": scores["micro avg"],
            "by_type": {name: row for name, row in scores.items() if not name.endswith(" avg")},
        }


def ranking() -> Cases:
    for k, top_gain in [(1, 1), (3, 1), (10, 1), (2, 3), (10, 3), (100, 3)]:
        queries = [
            {
                "ranked": random.sample(range(14), random.randint(1, 14)),
                "relevant": random.sample(range(14), count),
                "gains": [top_gain, *random.choices(range(top_gain + 1), k=count - 1)],
            }
            for count in (1, 3, 6)
        ]
        judgments, run = {}, {}
        for number, query in enumerate(queries):
            names = map(str, query["relevant"])
            judgments[str(number)] = dict(zip(names, query["gains"], strict=True))
            run[str(number)] = {str(doc): -rank for rank, doc in enumerate(query["ranked"][:k])}
        measures = {"ndcg": f"ndcg_cut_{k}", "mrr": "recip_rank", "recall": f"recall_{k}"}
        results = pytrec_eval.RelevanceEvaluator(judgments, set(measures.values())).evaluate(run)
        yield {"queries": queries, "k": k} | {
            name: statistics.mean(result[measure] for result in results.values())
            for name, measure in measures.items()
        }


def words() -> Cases:
    texts = [
        "",
        "x".join(string.punctuation),
        "It's 3.14, or 1,000.5 - a well-known 2-3 e.g. U.S.A... 5. .5 a,5 5,a",
        "&quot;a&quot; &amp;lt; &amp;quot; &gt; <skip<skipped>ped> line-\nbreak\nend-\n",
        "a\u00a0b\u2003c\u3000d\u200be\u2028f\x1cg\x85h\ufeffi\tj\u180ek\u202fl",
        "Éa.é,١.٢ 日本。İ ẞ ǅ ΟΔΟΣ Σ ΑΣ.Α ΑΣ' Ά\u0301Σ, ΣΑ",
    ]
    texts += ["".join(random.choices("..,,--11aé \n(", k=24)) for _ in range(20)]
    for text in texts:
        yield {"text": text, "words": Tokenizer13a()(text).split(), "lower": text.lower()}


def bleu() -> Cases:
    corpora = [
        (["a b c d"], [["a b c d"]]),
        (["a b c"], [["a b c"]]),
        (["a b c d"], [["A B C D"]]),
        (["a x b y c"], [["a b c"]]),
        (["a a a a a"], [["a a b", "a a a b"]]),
        (["a b c d e"], [["a b c d e f", "a b c d"]]),
        (["", "a b c d"], [["a b"], ["", "a b c d e f g h i"]]),
        (["a b c d-\n\u3000"], [["a b c d"]]),
    ]
    vocabulary = ["the", "The", "cat,", "sat.", "on", "3.5", "(a)", "café"]
    for count in (1, 3, 5):
        sentences = [random.choices(vocabulary, k=random.randint(3, 10)) for _ in range(count)]
        variants = [
            [
                " ".join(perturbed(sentence[random.randint(0, 2) :], vocabulary))
                for _ in range(random.randint(2, 4))
            ]
            for sentence in sentences
        ]
        corpora.append(([texts[0] for texts in variants], [texts[1:] for texts in variants]))
    for predictions, references in corpora:
        score = sacrebleu.corpus_bleu(predictions, list(zip_longest(*references))).score
        yield {"predictions": predictions, "references": references, "bleu": score}


def main() -> None:
    warnings.simplefilter("ignore")  # many cases are degenerate on purpose
    FIXTURES.mkdir(exist_ok=True)
    for cases in [classification, multi_label, regression, entities, ranking, words, bleu]:
        random.seed(cases.__name__)
        lines = [json.dumps(case, separators=(",", ":"), allow_nan=False) for case in cases()]
        (FIXTURES / f"{cases.__name__}.jsonl").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
