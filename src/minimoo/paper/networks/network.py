"""The paper's CNN as a `Problem`. It also shows how to tune a custom training loop."""

from typing import Any

import torch
from torch import nn

import minimoo as mm
from minimoo.paper.networks.datasets import Dataset

# Table III. Adam's beta2 is searched as 1 - beta2, so that a log scale applies.
SPACE = {
    "batch_size": mm.Int(16, 256, log=True),
    "window": mm.Choice([1, 3, 5]),
    "filters": mm.Int(8, 64, log=True),
    "dropout": mm.Float(0, 0.5),
    "learning_rate": mm.Float(1e-4, 1e-1, log=True),
    "beta1": mm.Float(0.8, 0.999),
    "one_minus_beta2": mm.Float(1e-4, 1e-2, log=True),
    "epsilon": mm.Float(1e-9, 1e-3, log=True),
}
INFERENCE_BATCH_SIZE = 500


def build_problem(data: Dataset, epochs: int) -> mm.Problem:
    """Return a problem whose objectives are the tasks' error rates on the holdout rows."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def evaluate(params: dict[str, Any], rows: Any, sample: mm.Sample) -> dict[str, float]:
        with torch.random.fork_rng():
            torch.manual_seed(sample.seed)
            model = build_network(params, rows[0].shape[1:], data.class_count, len(data.tasks))
            train_network(model.to(device), params, rows[0], rows[1], epochs)
        return dict(zip(data.tasks, compute_error_rates(model, *sample.validation), strict=True))

    return mm.Problem(
        evaluate,
        space=SPACE,
        data=tuple(torch.as_tensor(array, device=device) for array in data.train),
        validation=tuple(torch.as_tensor(array, device=device) for array in data.holdout),
        stratify=data.train[1],
        objectives=dict.fromkeys(data.tasks, "min"),
    )


def build_network(params: dict[str, Any], shape: Any, class_count: int, task_count: int) -> Any:
    """Return two pooled convolutions and a dense layer, from inputs of `shape` (channels first)
    to logits of shape (classes, tasks)."""
    convolution, pool = (nn.Conv2d, nn.MaxPool2d) if len(shape) == 3 else (nn.Conv1d, nn.MaxPool1d)
    filters = params["filters"]
    layers = []
    for channels in (shape[0], filters):
        layers.append(convolution(channels, filters, params["window"], padding="same"))
        layers += [pool(2), nn.ReLU()]
    width = filters * (shape[1] // 4) ** (len(shape) - 1)
    head = nn.Dropout(params["dropout"]), nn.Linear(width, class_count * task_count)
    model = nn.Sequential(*layers, nn.Flatten(), *head, nn.Unflatten(1, (class_count, task_count)))
    # Pooling images is several times as fast in the channels-last layout.
    return model.to(memory_format=torch.channels_last) if len(shape) == 3 else model


def train_network(
    model: Any, params: dict[str, Any], inputs: Any, labels: Any, epochs: int
) -> None:
    betas = params["beta1"], 1 - params["one_minus_beta2"]
    adam = torch.optim.Adam(
        model.parameters(), params["learning_rate"], betas, params["epsilon"], fused=True
    )
    for _ in range(epochs):
        for batch in torch.randperm(len(labels), device=labels.device).split(params["batch_size"]):
            adam.zero_grad()
            nn.functional.cross_entropy(model(inputs[batch]), labels[batch]).backward()
            adam.step()


def compute_error_rates(model: Any, inputs: Any, labels: Any) -> list[float]:
    """Return the misclassification rate of each task."""
    model.eval()
    with torch.no_grad():
        batches = inputs.split(INFERENCE_BATCH_SIZE)
        predicted = torch.cat([model(batch).argmax(dim=1) for batch in batches])
    return list((predicted != labels).float().mean(dim=0).tolist())
