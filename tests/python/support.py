"""What the package's tests share."""

import tempfile

import torch
import transformers

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

FP16_ROUNDING = 2.0**-11


def relative_error(actual, expected):
    return ((actual.double() - expected.double()).norm() / expected.double().norm()).item()


def gradient_of(model, loss):
    """Of all trainable parameters, as one vector."""
    model.zero_grad()
    loss.backward()
    return torch.cat([p.grad.flatten() for p in model.parameters() if p.grad is not None])


def train(model, batch, **arguments):
    """Runs Transformers' Trainer on the rows of the batch, and returns each step's loss."""
    rows = [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]
    settings = {"max_steps": 20, "learning_rate": 2e-3, "logging_steps": 1, "use_cpu": True}
    quiet = {"report_to": "none", "save_strategy": "no", "disable_tqdm": True}
    with tempfile.TemporaryDirectory() as folder:
        # By default Trainer logs the mean of earlier losses in place of a NaN.
        options = transformers.TrainingArguments(
            folder, logging_nan_inf_filter=False, **(settings | quiet | arguments)
        )
        trainer = transformers.Trainer(model, options, train_dataset=rows)
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return torch.tensor([line["loss"] for line in trainer.state.log_history if "loss" in line])
