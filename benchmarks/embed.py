"""`mezzo predict` beside sentence-transformers and ONNX Runtime, from texts to embeddings."""

import json
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
EXPORT = "Xenova/all-MiniLM-L6-v2"
BATCH = 32
LEAST_COSINE = 0.999

Embed = Callable[[list[str]], Any]


def make_peers(threads: int) -> dict[str, Embed]:
    """In fp32, and sorted by length, as sentence-transformers does."""
    import torch  # noqa: PLC0415 - slow, and the other rows need none of these
    from huggingface_hub import hf_hub_download  # noqa: PLC0415
    from sentence_transformers import SentenceTransformer  # noqa: PLC0415

    torch.set_num_threads(threads)
    model = SentenceTransformer(MODEL, device="cpu")
    import onnxruntime  # noqa: PLC0415 - after PyTorch, which needs its own libstdc++

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(hf_hub_download(EXPORT, "onnx/model.onnx"), options)

    def run_export(texts: list[str]) -> object:
        order = torch.tensor([len(text) for text in texts]).argsort()
        sums = []
        for rows in order.split(BATCH):
            batch = [texts[row] for row in rows.tolist()]
            inputs = model.tokenizer(batch, padding=True, truncation=True, return_tensors="np")
            states = session.run(None, dict(inputs))[0]
            mask = inputs["attention_mask"][:, None].astype(states.dtype)
            sums.append(torch.from_numpy((mask @ states)[:, 0]))
        return torch.nn.functional.normalize(torch.cat(sums))[order.argsort()].numpy()

    return {
        "sentence-transformers": lambda texts: model.encode(texts, batch_size=BATCH),
        "ONNX Runtime": run_export,
    }


def seconds_of(work: Callable[[], Any]) -> tuple[float, Any]:
    time.sleep(0.3)  # For the last side's threads to stop spinning.
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def measure_embedding(program: Path, sst2: Path, threads: int, runs: int) -> str:
    """Loading counts for neither side: Mezzo's time is less that of a run on one text."""
    rows = sst2.read_text(encoding="utf-8").splitlines()
    texts = [row[:-2] for row in rows if row.endswith(("\t0", "\t1"))]
    peers = make_peers(threads)
    seconds: dict[str, list[float]] = {name: [] for name in ["Mezzo", *peers]}
    with TemporaryDirectory() as folder:
        file, output = Path(folder) / "texts.jsonl", Path(folder) / "out"
        file.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        words = f"predict --model_name_or_path {MODEL} --threads {threads}".split()
        words += ["--per_device_eval_batch_size", str(BATCH), "--test_file", str(file)]

        def predict(*flags: str) -> None:
            with output.open("w") as out:
                subprocess.run(
                    [program, *words, *flags], stdout=out, stderr=subprocess.DEVNULL, check=True
                )

        predict("--max_predict_samples", "1")
        for _ in range(runs):
            loading, _ = seconds_of(lambda: predict("--max_predict_samples", "1"))
            seconds["Mezzo"].append(seconds_of(predict)[0] - loading)
            own = [json.loads(line)["embedding"] for line in output.read_text().splitlines()]
            for name, embed in peers.items():
                taken, embeddings = seconds_of(partial(embed, texts))
                seconds[name].append(taken)
                if (embeddings * own).sum(1).min() < LEAST_COSINE:
                    raise SystemExit(f"Mezzo and {name} give different embeddings")
    speeds = {name: len(texts) / median(times) for name, times in seconds.items()}
    lines = [
        f"| {name} | {speed:.0f} | {speeds['Mezzo'] / speed:.2f} |"
        for name, speed in speeds.items()
    ]
    return "\n".join(["", "| Embedding SST-2 | Texts/s | Mezzo over it |", "|---|---|---|", *lines])
