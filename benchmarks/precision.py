"""Checks that a checkpoint trains in fp16 as it does in fp32, and that Mezzo computes it rightly.

Flags that are not listed here go to `mezzo train`. Dropout is off throughout. It prints

  1. the largest activation, and each 16-bit type's gradient error against fp32, on five batches;
  2. the mean loss of every 20 steps of one fine-tune in fp32 and one in fp16;
  3. for seq2seq, classification and ner, how far Mezzo is from Transformers in fp32 on the first
     training records: with the fine-tuned model, and with the checkpoint itself if it writes text.

Exits 1 if a mean differs by more than 1%, 2% of the steps are skipped, or Transformers disagrees.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from operator import itemgetter
from pathlib import Path
from statistics import median
from typing import Any

from loss_curves import MAX_GAP, MAX_SKIPPED_SHARE, WINDOW, gaps, loss_means, skipped_share

ROOT = Path(__file__).resolve().parent.parent
DROPOUT_KEYS = (
    "activation_dropout",
    "attention_dropout",
    "attention_probs_dropout_prob",
    "classifier_dropout",
    "dropout",
    "dropout_rate",
    "embedding_dropout",
    "hidden_dropout",
    "hidden_dropout_prob",
    "mlp_dropout",
    "qa_dropout",
    "seq_classif_dropout",
)


def output_of(*command: str | Path) -> str:
    """Runs a program, and stops with its status if it fails."""
    finished = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if finished.returncode != 0:
        sys.exit(finished.returncode)
    return finished.stdout


def report_gradients(batches: list[dict[str, Any]]) -> None:
    largest = max((batch["largest_activation"] for batch in batches), key=itemgetter("size"))
    print(f"Largest activation: {largest['size']:.1e}, at {largest['layer']}\n")
    print(f"| Gradient error, median of {len(batches)} batches | Whole | Worst matrix |")
    print("|---|---|---|")
    for precision in ("plain fp16", "bf16", "range-scaled fp16", "int16"):
        errors = [batch[precision] for batch in batches]
        if None in errors:
            print(f"| {precision} | overflows on {errors.count(None)} | |")
        else:
            whole, worst = (median(error[key] for error in errors) for key in ("whole", "worst"))
            print(f"| {precision} | {whole:.1e} | {worst:.1e} |")


def link_without_dropout(model: str, folder: Path) -> None:
    """Fills `folder` with links to the model's files, which Mezzo has downloaded by now."""
    from transformers.utils import cached_file  # noqa: PLC0415 - slow, and --help needs none of it

    source = Path(cached_file(model, "config.json")).absolute().parent
    folder.mkdir()
    for file in source.iterdir():
        if file.name != "config.json":
            (folder / file.name).symlink_to(file)
    config = json.loads((source / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | dict.fromkeys(DROPOUT_KEYS, 0.0)))


def report_training(fp32: Path, fp16: Path) -> bool:
    """Returns whether the fp16 run kept to the fp32 one."""
    print("\n| Steps | fp32 | fp16 | Difference |\n|---|---|---|---|")
    exact, actual = loss_means(fp32), loss_means(fp16)
    differences = gaps(exact, actual)
    for i, gap in enumerate(differences):
        print(f"| from {i * WINDOW + 1} | {exact[i]:.4f} | {actual[i]:.4f} | {gap:.3%} |")
    skipped = skipped_share(fp16)
    print(f"\nLargest difference: {max(differences):.3%}. fp16 skipped {skipped:.1%} of steps.\n")
    return max(differences) <= MAX_GAP and skipped < MAX_SKIPPED_SHARE


def compare(args: argparse.Namespace, flags: list[str], work: Path) -> bool:
    """Returns whether every check passed."""
    from agreement import report_agreement  # noqa: PLC0415 - it imports Transformers

    train = ["train", "--task", args.task, "--train_file", args.train_file, *flags]
    found = json.loads(
        output_of(
            args.bin / "gradient_error",
            *train,
            *("--model_name_or_path", args.model_name_or_path, "--output_dir", work),
        )
    )
    records = found["records"]
    report_gradients(found["batches"])

    link_without_dropout(args.model_name_or_path, work / "start")
    for precision in ("fp32", "fp16"):
        output_of(
            args.bin / "mezzo",
            *train,
            *("--model_name_or_path", work / "start", "--output_dir", work / precision),
            *("--max_steps", str(args.max_steps), "--logging_steps", "1", f"--{precision}"),
        )
    passed = [report_training(work / "fp32", work / "fp16")]

    if records:
        # Any other job's head does not exist until it is trained.
        names = {"start": "The checkpoint"} if args.task == "seq2seq" else {}
        for folder, name in (names | {"fp16": "The model trained in fp16"}).items():
            passed.append(report_agreement(name, args.bin / "mezzo", work / folder, records, work))
    return all(passed)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/compare",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--task", required=True)
    parser.add_argument("--model_name_or_path", required=True, help="a folder or a Hub id")
    parser.add_argument("--train_file", required=True)
    parser.add_argument("--max_steps", type=int, default=200, help="default: %(default)s")
    parser.add_argument("--output_dir", type=Path, help="a new folder to keep both runs in")
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin", help="Mezzo's programs")
    args, flags = parser.parse_known_args()
    if args.output_dir and args.output_dir.exists():
        parser.error(f"{args.output_dir} exists already; name a new folder")

    with tempfile.TemporaryDirectory() as scratch:
        work = args.output_dir or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        passed = compare(args, flags, work)
    print("Every check passed." if passed else "A check failed.")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
