"""usage: map_rows.py FILE MODEL THREADS

Prints the seconds that datasets.map takes to tokenize a table's sentences, with the tokenizer's
threads or with as many processes, whichever is faster. Loading is not counted.
"""

import csv
import os
import sys
import time
from tempfile import TemporaryDirectory

import datasets
import transformers


def main() -> None:
    file, model, threads = sys.argv[1:]
    os.environ["RAYON_NUM_THREADS"] = threads
    datasets.disable_progress_bars()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    seconds = []
    with TemporaryDirectory() as cache:
        rows = datasets.Dataset.from_csv(
            file, cache_dir=cache, sep="\t", quoting=csv.QUOTE_NONE, na_filter=False
        )
        for processes in (int(threads), None):
            os.environ["TOKENIZERS_PARALLELISM"] = str(processes is None)
            start = time.perf_counter()
            rows.map(
                lambda batch: tokenizer(batch["sentence"], truncation=True),
                batched=True,
                num_proc=processes,
                load_from_cache_file=False,
            )
            seconds.append(time.perf_counter() - start)
    print(min(seconds))


if __name__ == "__main__":
    main()
