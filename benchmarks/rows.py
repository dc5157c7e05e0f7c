"""What bench.py compares."""

from dataclasses import dataclass, replace
from typing import Literal

BERT = "google-bert/bert-base-uncased"
MOBILEBERT = "google/mobilebert-uncased"
FUNNEL = "funnel-transformer/small"
FLAN_T5 = "google/flan-t5-small"
ROBERTA = "FacebookAI/roberta-base"
XLM_R = "FacebookAI/xlm-roberta-base"
MPNET = "sentence-transformers/all-mpnet-base-v2"
MODERNBERT = "answerdotai/ModernBERT-base"

Library = Literal["Mezzo", "Transformers", "LibTorch"]


@dataclass(frozen=True)
class Work:
    """The batches of one run, a step each. `full` is random ids with no padding."""

    model: str
    data: Literal["full", "sst2", "sst2-sorted", "asset"]
    sequences: int
    length: int = 512
    task: Literal["classification", "seq2seq", "mlm"] = "classification"
    steps: int = 1
    # Then both sides start from the same random weights, and must reach the same loss.
    same_loss: bool = False


@dataclass(frozen=True)
class Side:
    """One process."""

    library: Library
    work: Work
    precision: Literal["fp32", "fp16", "bf16", "int16", "fastest"]
    compiled: bool = False
    range_scaling: bool = True
    checkpointing: bool = False
    lora: bool = False  # With each library's defaults, which are the same. The peer is then peft.
    stock: bool = False  # The model is LibTorch's TransformerEncoder, of BERT-base's sizes.
    prepared: bool = False  # Transformers runs under mezzo.prepare, in place of its autocast.
    avx2: bool = False
    threads: int | None = None
    device: Literal["cpu", "cuda"] = "cpu"

    def __str__(self) -> str:
        traits = {
            "compiled": self.compiled,
            "plain": not self.range_scaling,
            "checkpointed": self.checkpointing,
            "LoRA": self.lora,
            "prepared": self.prepared,
            "AVX2": self.avx2,
            "1 thread": self.threads == 1,
        }
        return ", ".join([f"{self.library} {self.precision}", *filter(traits.get, traits)])


@dataclass(frozen=True)
class Row:
    """`subject` over the best of `baselines`."""

    title: str
    subject: Side
    baselines: tuple[Side, ...]
    charted: bool = False
    # Then one untimed run measures the memory beyond weights, gradients and optimizer state.
    activations_only: bool = False


def against_transformers(title: str, work: Work) -> Row:
    peer = Side("Transformers", work, "fastest")
    return Row(title, Side("Mezzo", work, "fastest"), (peer,), charted=True)


def at_greater_length(name: str, model: str, length: int) -> Row:
    """The same tokens in long sequences and in short ones: a quadratic term would show."""
    short = Side("Mezzo", Work(model, "full", 16, 128), "fp16")
    long = replace(short, work=Work(model, "full", 2048 // length, length))
    title = f"{name}, {long.work.sequences} x {length} over 16 x 128"
    return Row(title, long, (short,), activations_only=True)


def sst2(model: str, steps: int) -> Work:
    return Work(model, "sst2", 32, steps=steps)


FULL_128 = Work(BERT, "full", 16, 128)
FULL_512 = Work(BERT, "full", 16, 512)
SST2 = Side("Mezzo", sst2(BERT, 1), "fastest")
SST2_FP16 = replace(SST2, precision="fp16")
SST2_PEER = Side("Transformers", SST2_FP16.work, "fp32")
SORTED = replace(SST2_FP16.work, data="sst2-sorted")
OWN_FP32 = Side("Mezzo", FULL_128, "fp32")
LONG = Work(MODERNBERT, "full", 1, 4096)
SMALL = Work(BERT, "full", 2, 16, steps=4)

AGAINST_TRANSFORMERS = {
    "full-128": Row(
        "BERT-base, 16 x 128; eager and compiled",
        Side("Mezzo", FULL_128, "fastest"),
        tuple(Side("Transformers", FULL_128, "fastest", compiled) for compiled in (False, True)),
        charted=True,
    ),
    "full-512": against_transformers("BERT-base, 16 x 512", FULL_512),
    "sst2": against_transformers("BERT-base, SST-2", SST2.work),
    "sst2-sorted": Row(
        "BERT-base, SST-2; peer sorted by length",
        SST2,
        (Side("Transformers", SORTED, "fastest"),),
        charted=True,
    ),
    "sst2-fp16": Row("BERT-base, SST-2, fp16; peer in fp32", SST2_FP16, (SST2_PEER,), charted=True),
    "small": against_transformers("BERT-base, 2 x 16", SMALL),
    "roberta": against_transformers("RoBERTa-base, SST-2", sst2(ROBERTA, 1)),
    "xlm-r": against_transformers("XLM-R-base, SST-2", sst2(XLM_R, 1)),
    "mpnet": against_transformers("MPNet-base, SST-2", sst2(MPNET, 1)),
    "modernbert": against_transformers("ModernBERT-base, SST-2", sst2(MODERNBERT, 1)),
    "modernbert-4096": against_transformers("ModernBERT-base, 1 x 4,096", LONG),
    "modernbert-4096-checkpointed": Row(
        "ModernBERT-base, 1 x 4,096; only Mezzo checkpointed",
        Side("Mezzo", LONG, "fastest", checkpointing=True),
        (Side("Transformers", LONG, "fastest"),),
    ),
    "lora": Row(
        "RoBERTa-base with LoRA, SST-2; peer with peft",
        Side("Mezzo", sst2(ROBERTA, 1), "fastest", lora=True),
        (Side("Transformers", sst2(ROBERTA, 1), "fastest", lora=True),),
        charted=True,
    ),
    "mobilebert": against_transformers("MobileBERT, SST-2", sst2(MOBILEBERT, 2)),
    "funnel": against_transformers("Funnel-small, SST-2", sst2(FUNNEL, 1)),
    "t5-encoder": against_transformers("Flan-T5-small's encoder, SST-2", sst2(FLAN_T5, 2)),
    "seq2seq": against_transformers(
        "Flan-T5-small, ASSET", Work(FLAN_T5, "asset", 16, task="seq2seq")
    ),
    "mlm": against_transformers("BERT-base masked LM, 16 x 128", replace(FULL_128, task="mlm")),
}


def without_bf16(
    title: str, work: Work, peer_work: Work | None = None, library: Library = "Transformers"
) -> Row:
    """As on a processor with AVX2 alone, where the peer's fastest precision is fp32."""
    peer = Side(library, peer_work or work, "fp32", avx2=True)
    return Row(f"BERT-base, {title}", Side("Mezzo", work, "int16", avx2=True), (peer,))


ON_AVX2 = {
    "int16-128": without_bf16("16 x 128", FULL_128),
    "int16-512": without_bf16("16 x 512", FULL_512),
    "int16-sst2": without_bf16("SST-2", SST2_FP16.work),
    "int16-sorted": without_bf16("SST-2; peer sorted by length", SST2_FP16.work, SORTED),
    "int16-own": without_bf16("16 x 128, over Mezzo's own fp32", FULL_128, library="Mezzo"),
}

STOCK_FP16 = Side("Mezzo", FULL_128, "fp16", stock=True)
STOCK_PEER = Side("LibTorch", FULL_128, "fp32", stock=True)
PREPARED = replace(SST2_PEER, precision="fp16", prepared=True)

ANY_MODULE = {
    "stock-fp16": Row(
        "TransformerEncoder, 16 x 128, fp16; LibTorch in fp32", STOCK_FP16, (STOCK_PEER,)
    ),
    "stock-bf16": Row(
        "TransformerEncoder, 16 x 128, bf16; LibTorch's autocast",
        replace(STOCK_FP16, precision="bf16"),
        (replace(STOCK_PEER, precision="bf16"),),
    ),
    "stock-memory": Row(
        "TransformerEncoder, 16 x 128, over LibTorch's fp32",
        STOCK_FP16,
        (STOCK_PEER,),
        activations_only=True,
    ),
    "python-fp16": Row(
        "Transformers' BERT-base, SST-2, fp16; PyTorch in fp32", PREPARED, (SST2_PEER,)
    ),
    "python-bf16": Row(
        "Transformers' BERT-base, SST-2, bf16; PyTorch's autocast",
        replace(PREPARED, precision="bf16"),
        (replace(SST2_PEER, precision="bf16"),),
    ),
}

AGAINST_ITSELF = {
    **{
        f"own-{precision}": Row(
            f"{precision} over fp32, 16 x 128", replace(OWN_FP32, precision=precision), (OWN_FP32,)
        )
        for precision in ("bf16", "int16")
    },
    "range-scaling": Row(
        "Range scaling over plain fp16, SST-2",
        SST2_FP16,
        (replace(SST2_FP16, range_scaling=False),),
    ),
    "threads": Row(
        "Two threads over one, SST-2",
        replace(SST2_FP16, threads=2),
        (replace(SST2_FP16, threads=1),),
    ),
    "checkpointing": Row(
        "Checkpointing on over off, 16 x 512",
        Side("Mezzo", FULL_512, "fp16", checkpointing=True),
        (Side("Mezzo", FULL_512, "fp16"),),
        activations_only=True,
    ),
    "length-bert": at_greater_length("BERT-base", BERT, 512),
    "length-mobilebert": at_greater_length("MobileBERT", MOBILEBERT, 512),
    "length-modernbert": at_greater_length("ModernBERT-base", MODERNBERT, 2048),
    "length-funnel": at_greater_length("Funnel-small", FUNNEL, 2048),
    "length-t5": at_greater_length("Flan-T5-small's encoder", FLAN_T5, 2048),
}


def on_gpu(
    title: str, work: Work, precision: Literal["fp16", "bf16"], *, compiled: bool = False
) -> Row:
    own = Side("Mezzo", replace(work, steps=20, same_loss=True), precision, device="cuda")
    peer = replace(own, library="Transformers", compiled=compiled)
    return Row(f"{title}, {precision}, on a GPU{'; compiled' if compiled else ''}", own, (peer,))


def rehearsal(row: Row) -> Row:
    """A GPU's row, small enough for a CPU, where PyTorch is quick only in fp32."""
    work = replace(row.subject.work, sequences=2, steps=1)
    peers = (replace(side, work=work, device="cpu", precision="fp32") for side in row.baselines)
    return Row(row.title, replace(row.subject, work=work, device="cpu"), tuple(peers))


GPU_128 = Work(BERT, "full", 32, 128)
GPU_512 = Work(BERT, "full", 32, 512)
GPU_T5 = Work(FLAN_T5, "full", 32, 128, "seq2seq")
GPU_FP16 = Side("Mezzo", replace(GPU_128, steps=20), "fp16", device="cuda")
GPU_T5_FP16 = replace(GPU_FP16, work=replace(GPU_T5, steps=20, same_loss=True))

# Compiling takes longer than all the rest, so it has rows of its own. Transformers' T5 is not
# finite in fp16, and would skip its updates.
ON_GPU = {
    "gpu-128": on_gpu("BERT-base, 32 x 128", GPU_128, "fp16"),
    "gpu-128-compiled": on_gpu("BERT-base, 32 x 128", GPU_128, "fp16", compiled=True),
    "gpu-512": on_gpu("BERT-base, 32 x 512", GPU_512, "fp16"),
    "gpu-512-bf16": on_gpu("BERT-base, 32 x 512", GPU_512, "bf16"),
    "gpu-sst2": on_gpu("BERT-base, SST-2", SST2_FP16.work, "fp16"),
    "gpu-funnel": on_gpu("Funnel-small, 32 x 128", replace(GPU_128, model=FUNNEL), "fp16"),
    "gpu-t5": on_gpu("Flan-T5-small, 32 x 128", GPU_T5, "bf16"),
    "gpu-t5-fp16": Row(
        "Flan-T5-small, 32 x 128, fp16, on a GPU; peer in fp32",
        GPU_T5_FP16,
        (replace(GPU_T5_FP16, library="Transformers", precision="fp32"),),
    ),
    "gpu-own-bf16": Row(
        "BERT-base, 32 x 128, fp16 over Mezzo's own bf16, on a GPU",
        GPU_FP16,
        (replace(GPU_FP16, precision="bf16"),),
    ),
    "gpu-512-compiled": on_gpu("BERT-base, 32 x 512", GPU_512, "fp16", compiled=True),
}

GPU_PEER = Side("Transformers", replace(GPU_128, steps=20, same_loss=True), "fp32", device="cuda")
PYTHON_ON_GPU = {
    f"gpu-python-{peer.precision}": Row(
        f"Transformers' BERT-base, 32 x 128, fp16, on a GPU; PyTorch in {peer.precision}",
        replace(peer, precision="fp16", prepared=True),
        (peer,),
    )
    for peer in (GPU_PEER, replace(GPU_PEER, precision="fp16"))
}

ROWS = AGAINST_TRANSFORMERS | ON_AVX2 | ANY_MODULE | AGAINST_ITSELF | ON_GPU | PYTHON_ON_GPU
