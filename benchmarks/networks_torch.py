"""KTMnet and SPAN-AED in eager PyTorch, layer by layer as their papers draw them. Uses a GPU if there is one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.networks_inputs import KtmData
from forecog.learners import Forecast
from forecog.learners.hazards import Baseline
from forecog.learners.nets.span_aed import branch_inputs, fit_preprocessors, standardised
from forecog.learners.nets.span_network import risk_sets
from forecog.learners.onset import with_imputed_onsets
from forecog.tasks import Examples

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def tensor(array: np.ndarray) -> Tensor:
    return torch.as_tensor(array, dtype=torch.long if array.dtype.kind == "i" else torch.float32, device=DEVICE)


def glorot(layer: nn.Module) -> None:
    if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
        nn.init.xavier_uniform_(layer.weight)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)


def train(
    model: nn.Module,
    losses: Callable[[], Iterable[Tensor]],
    validate: Callable[[], Tensor],
    epochs: int,
    every: int,
    decay: float = 0,
) -> None:
    """Adam on each of an epoch's `losses`, ending with the weights that validated best."""
    optimiser = torch.optim.AdamW(model.parameters(), 1e-3, weight_decay=decay, fused=True)
    lowest, best = np.inf, model.state_dict()
    for epoch in range(1, epochs + 1):
        for loss in losses():
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        if epoch % every == 0:
            with torch.no_grad():
                model.eval()
                if (loss := validate().item()) < lowest:
                    lowest, best = loss, {name: value.clone() for name, value in model.state_dict().items()}
                model.train()
    model.load_state_dict(best)
    model.eval().requires_grad_(False)


class KtmNet(nn.Module):
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.branches = nn.ModuleList(nn.Sequential(nn.Linear(n, 2 * n), nn.Linear(2 * n, n)) for n in widths)
        self.centres = nn.Parameter(torch.randn(sum(widths), 100))
        self.gamma = 1.0
        self.spread = nn.ModuleList(nn.ConvTranspose2d(1, 10, 3, padding=d, dilation=d) for d in (1, 2))
        self.features = nn.Sequential(nn.Conv2d(20, 64, 3), nn.ReLU(inplace=True), nn.Dropout(0.1), nn.Flatten())
        self.heads = nn.Linear(4096, 8)
        self.apply(glorot)

    def squared_distances(self, blocks: list[Tensor]) -> Tensor:
        x = torch.cat([branch(block) for branch, block in zip(self.branches, blocks, strict=True)], 1)
        return (x**2).sum(1, keepdim=True) - 2 * x @ self.centres + (self.centres**2).sum(0)

    def forward(self, blocks: list[Tensor]) -> tuple[Tensor, Tensor]:
        maps = torch.exp(-self.gamma * self.squared_distances(blocks)).view(-1, 1, 10, 10)
        outputs = self.heads(self.features(torch.cat([layer(maps) for layer in self.spread], 1)))
        return outputs[:, :4].relu(), outputs[:, 4:].log_softmax(1)


def ktmnet(training: Examples, held_out: Examples, seed: int, epochs: int, horizons: np.ndarray) -> Forecast:
    torch.manual_seed(seed)
    data = KtmData.prepare(training, held_out, seed)
    blocks, classes = [tensor(block) for block in data.training], tensor(data.classes)
    scores, measured = tensor(np.nan_to_num(data.scores)), tensor(~np.isnan(data.scores))
    learning, validating = tensor(np.flatnonzero(~data.validating)), tensor(np.flatnonzero(data.validating))
    model = KtmNet([block.shape[1] for block in blocks]).to(DEVICE)
    with torch.no_grad():
        model.gamma = 0.5 / model.squared_distances(blocks).sqrt().mean().item() ** 2
        model.heads.bias.copy_(torch.cat([scores.sum(0) / measured.sum(0), classes.mean(0).log()]))

    def loss(rows: Tensor) -> Tensor:
        forecast, log_chances = model([block[rows] for block in blocks])
        seen, truth = measured[rows], classes[rows]
        squared_error = (seen * (forecast - scores[rows]) ** 2).sum() / seen.sum().clamp(min=1)
        return squared_error - 75 * (truth * log_chances).sum() / truth.sum().clamp(min=1)

    def losses() -> Iterable[Tensor]:
        for rows in learning[torch.randperm(len(learning), device=DEVICE)].tensor_split(-(-len(learning) // 150)):
            yield loss(rows) + 0.01 * model.heads.weight.abs().sum()

    train(model, losses, lambda: loss(validating), epochs, every=1)
    forecast, log_chances = (part.cpu().numpy() for part in model([tensor(block) for block in data.held_out]))
    return Forecast(horizons, classes=np.exp(log_chances), scores={"mmse": forecast.clip(0, 30)})


class PolynomialAttention(nn.Module):
    """With forecog's conditioned start: `gain` makes up for the softmax before, and attention starts uniform."""

    def __init__(self, inputs: int, width: int, gain: int) -> None:
        super().__init__()
        self.dense, self.polynomial, self.gain = nn.Linear(inputs, width), nn.Parameter(torch.zeros(3)), gain

    def forward(self, z: Tensor) -> Tensor:
        x = functional.linear(z, self.gain * self.dense.weight, self.dense.bias)
        first, second, third = 0.3 * self.polynomial
        return x * (x * (first + x * (second + x * third))).softmax(1)


def span_branch(inputs: int) -> nn.Module:
    first = PolynomialAttention(inputs, 32, 1), PolynomialAttention(32, 32, 32), nn.SELU(), nn.Dropout(0.3)
    second = PolynomialAttention(32, 22, 32), PolynomialAttention(22, 22, 22), nn.SELU(), nn.Dropout(0.21)
    return nn.Sequential(*first, *second)


class SpanAed(nn.Module):
    def __init__(self, clinical: int, imaging: int) -> None:
        super().__init__()
        self.clinical, self.imaging = span_branch(clinical), span_branch(imaging)
        self.decay, self.gate, self.heads = nn.Linear(22, 22, bias=False), nn.Linear(22, 22), nn.Linear(22, 2)
        self.apply(glorot)
        nn.init.zeros_(self.heads.weight)

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        clinical, imaging = 22 * self.clinical(batch["clinical"]), 22 * self.imaging(batch["imaging"])
        share = self.gate(torch.exp(-self.decay(clinical).relu())).max(1).values.sigmoid()
        return self.heads(torch.lerp(clinical, imaging, (batch["scanned"] * (1 - share))[:, None])).T

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        log_hazard, log_odds = self(batch)
        among_first = functional.pad(log_hazard.exp().cumsum(0), (1, 0))
        exposed = torch.lerp(among_first[batch["at_risk"]], among_first[batch["survivors"]], batch["tie_share"])
        cox = (batch["event"] * (exposed.log() - log_hazard)).sum() / batch["event"].sum()
        stage = functional.binary_cross_entropy_with_logits(log_odds, batch["late"], batch["staged"], reduction="sum")
        return cox + stage / batch["staged"].sum()

    def penalty(self) -> Tensor:
        return 1e-5 * (
            22**2 * ((self.decay.weight**2).sum() + (self.heads.weight**2).sum()) + (self.gate.weight**2).sum()
        )


def span_aed(training: Examples, held_out: Examples, seed: int, epochs: int, horizons: np.ndarray) -> Forecast:
    torch.manual_seed(seed)
    volumes = [measure for measure in training.question.inputs if measure.modality == "mri"]
    others = [measure for measure in training.question.inputs if measure.modality != "mri"]
    preprocessors = fit_preprocessors(training.landmarks, {"clinical": others, "imaging": volumes})
    inputs = (branch_inputs(people.landmarks, preprocessors) for people in (training, held_out))
    known, unseen = (standardised(each, preprocessors) for each in inputs)
    known |= {"late": training.label == 1, "staged": training.label >= 0}

    dated = with_imputed_onsets(training, known["clinical"], seed)

    def batch(rows: np.ndarray) -> dict[str, Tensor]:
        order, risks = risk_sets(dated.time[rows], dated.event[rows] == 1)
        return {name: tensor(array) for name, array in ({k: v[rows][order] for k, v in known.items()} | risks).items()}

    validating = training.assign_folds(5, seed) == 0
    learning, validation = batch(~validating), batch(validating)
    model = SpanAed(known["clinical"].shape[1], known["imaging"].shape[1]).to(DEVICE)
    train(
        model,
        lambda: [model.loss(learning) + model.penalty()],
        lambda: model.loss(validation),
        epochs,
        every=5,
        decay=4,
    )
    seen, new = (model({name: tensor(array) for name, array in each.items()}).cpu().numpy() for each in (known, unseen))
    late = 1 / (1 + np.exp(-new[1]))
    forecast = Baseline.fit(training, seen[0]).forecast(new[0], horizons)
    return replace(forecast, classes=np.column_stack([1 - late, late]))
