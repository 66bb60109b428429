"""DeepAdapter's training loop."""

import copy
import math
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from tqdm import tqdm

from unshift.core.backend import Array, device_of, to_numpy
from unshift.core.rows import rank_within_class, reciprocal
from unshift.core.sampling import evenly_spaced, shuffled_batches
from unshift.deep import losses
from unshift.deep.fitted import Network, OwnNetwork, as_batch, batch_rows
from unshift.deep.networks import ClassifyingNetwork, default_network, distorted, layout_of
from unshift.estimator.base import Fit
from unshift.estimator.rounds import Rounds
from unshift.estimator.rows import Rows, is_dask
from unshift.estimator.scaling import column_moments
from unshift.estimator.training import Training
from unshift.methods.cdda import CDDA
from unshift.model.steps import Rescale, Steps

# A pretrained network learns at a share of the rate, or it would lose what it knows.
_RATE, _OWN_NETWORK_SHARE = 3e-3, 0.1
# More steps fit better and take longer. A small source needs several passes in a round.
_FEWEST_STEPS, _MOST_STEPS = 200, 2000
# Wrong pseudo-labels do less harm when no label is taken as certain.
_SMOOTHING = 0.1
# The surest share of each class is trained on after the first round, and the second before the last.
_FIRST_SHARE, _LAST_SHARE = 0.5, 0.95
# CORAL's loss is divided by 4 d^2, which leaves it far smaller than the others.
_CORAL_FACTOR = 100.0
# At full strength the reversed gradient upsets a small network more than it helps.
_DANN_FACTOR = 0.1
# Samples up to this size are copied to the device once. Larger sets are read batch by batch.
_VALUES_HELD = 2**27


class Samples:
    """Some rows of a domain as batches of tensors. Small domains are held on the device, large ones read."""

    def __init__(self, rows: Rows, positions: Array, steps: Steps, device: torch.device) -> None:
        self._rows, self._positions, self._steps, self._device = rows, positions, steps, device
        is_held = len(positions) * rows.width <= _VALUES_HELD or is_dask(rows.matrix)
        self._held = self._read(np.arange(len(positions))) if is_held else None

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, indices: Array) -> Array:
        return self._read(indices) if self._held is None else self._held[indices]

    def _read(self, indices: Array) -> Array:
        rows = to_numpy(self._rows.at(self._positions[indices]))
        return as_batch(rows, self._steps, self._rows.sample_shape, self._device)

    def outputs(self, classifier: ClassifyingNetwork, indices: Array) -> tuple[Array, Array]:
        """Return the features and the predicted classes."""
        parts = np.array_split(indices, -(-len(indices) // batch_rows(self._rows.width)))
        with torch.no_grad():
            features, scores = zip(*(classifier(self[part]) for part in parts), strict=True)
        return torch.cat(features), to_numpy(torch.cat(scores).argmax(dim=1))


def train(settings: Any, training: Training, budget: int | None, seed: int, rounds: Rounds) -> Fit:
    device = torch.device(settings.device or device_of(training.source.matrix))
    # The caller's random numbers and gradient mode are put back afterwards.
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus), torch.inference_mode(False), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu.index or 0].manual_seed(seed)
        return _Trainer(settings, training, budget, np.random.default_rng(seed), device).fit(rounds)


class _Trainer:
    def __init__(
        self,
        settings: Any,
        training: Training,
        budget: int | None,
        rng: np.random.Generator,
        device: torch.device,
    ) -> None:
        self.settings, self.rng, self.device, self.budget = settings, rng, device, budget
        self.loss = settings.loss if training.has_target else None
        self.shape, self.n_classes = training.source.sample_shape, len(training.classes)
        training = training.with_keys(rng)
        # Dask's rows are fetched once, so of those the landmarks must do.
        positions = training.source_positions(budget if is_dask(training.source.matrix) else None)
        self.target_positions = training.target_positions(budget)
        is_scaled = settings.network is None and settings.scale is not None
        self.steps = _standardiser(training.source, positions) if is_scaled else ()
        self.source = Samples(training.source, positions, self.steps, device)
        self.target = Samples(training.target, self.target_positions, self.steps, device)
        self.y = training.y[positions]
        self.labelling_rows = np.flatnonzero(np.isin(positions, training.source_positions(budget)))
        self.guesses = np.full(len(self.target), -1)

        body = default_network(self.shape) if settings.network is None else copy.deepcopy(settings.network)
        self.classifier = ClassifyingNetwork(body.to(device), self.source[np.arange(2)], self.n_classes)
        self.adversary = losses.DomainAdversary(self.classifier.head.in_features).to(device)
        self.distorts = settings.distort and layout_of(self.shape) in ("image", "grey image")

    def fit(self, rounds: Rounds) -> Fit:
        settings, size = self.settings, self.settings.batch_size
        one_pass = int(np.clip(len(self.source) // size, _FEWEST_STEPS, _MOST_STEPS))
        n_steps = one_pass if settings.n_steps == "auto" else settings.n_steps
        total = settings.n_iter * n_steps
        optimizer = self._optimizer()
        # A warm-up over the first tenth, then half a cosine.
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(10 * (step + 1) / total, (1 + math.cos(math.pi * step / total)) / 2)
        )
        source_batches = shuffled_batches(len(self.source), size, self.rng)
        target_batches = shuffled_batches(len(self.target), size, self.rng)
        with tqdm(total=total, desc="DeepAdapter", unit="step", disable=not settings.verbose) as bar:
            for number in range(settings.n_iter):
                self.classifier.train()
                for step in range(number * n_steps, (number + 1) * n_steps):
                    loss = self._loss(next(source_batches), next(target_batches), step / total)
                    optimizer.zero_grad()
                    loss.backward()
                    optimizer.step()
                    schedule.step()
                    bar.update()
                if not loss.isfinite():
                    raise ValueError("Training diverged. Lower learning_rate, or scale the samples.")
                features, labels = self.target.outputs(self.classifier.eval(), np.arange(len(self.target)))
                rounds.record(labels, objective=loss.detach())
                if self.loss == "cdda" and number < settings.n_iter - 1:
                    self._relabel(features, number / max(settings.n_iter - 2, 1))
        optimizer.zero_grad()
        model = Network.of if settings.network is None else OwnNetwork
        return Fit(model(self.shape, self.steps, self.classifier.cpu()), rounds, self.target_positions)

    def _optimizer(self) -> torch.optim.Optimizer:
        settings = self.settings
        rate = _RATE if settings.learning_rate == "auto" else settings.learning_rate
        is_gentle = settings.learning_rate == "auto" and settings.network is not None
        groups = [
            {"params": [*self.classifier.head.parameters()]},
            # An adversary that lags behind the features chases them in circles.
            {"params": [*self.adversary.parameters()], "lr": 3 * rate, "betas": (0.0, 0.999)},
            {
                "params": [*self.classifier.body.parameters()],
                "lr": rate * (_OWN_NETWORK_SHARE if is_gentle else 1),
            },
        ]
        return torch.optim.AdamW(groups, rate, fused=True)

    def _loss(self, source_rows: Array, target_rows: Array, progress: float) -> torch.Tensor:
        size, weight = len(source_rows), self.settings.discrepancy_weight
        batch = self.source[source_rows]
        batch = batch if self.loss is None else torch.cat([batch, self.target[target_rows]])
        features, scores = self.classifier(distorted(batch) if self.distorts else batch)
        y = torch.as_tensor(self.y[source_rows], device=self.device)
        loss = cross_entropy(scores[:size], y, label_smoothing=_SMOOTHING)
        source, target = features[:size], features[size:]
        # Early features are noise, so the losses that use no label start from 0, as in the DANN paper.
        ramped = weight * math.tanh(5 * progress)
        match self.loss:
            case "cdda":
                guesses = torch.as_tensor(self.guesses[target_rows], device=self.device)
                on_target = cross_entropy(
                    scores[size:], guesses, ignore_index=-1, reduction="sum", label_smoothing=_SMOOTHING
                )
                return loss + on_target / size + weight * losses.cdda(source, y, target, guesses)
            case "dan":
                return loss + ramped * losses.mmd(source, target)
            case "jan":
                return loss + ramped * losses.joint_mmd(source, target, scores[:size], scores[size:])
            case "coral":
                return loss + ramped * _CORAL_FACTOR * losses.coral(source, target)
            case "dann":
                return loss + self.adversary(source, target, ramped * _DANN_FACTOR)
        return loss

    def _relabel(self, target: Array, progress: float) -> None:
        source = self.source.outputs(self.classifier, self.labelling_rows)[0]
        labeller = CDDA(n_iter=3, max_rows=self.budget, random_state=int(self.rng.integers(2**31)))
        # On the CPU, NumPy is the faster of the two.
        source, target = (Z if self.device.type == "cuda" else to_numpy(Z) for Z in (source, target))
        probabilities = labeller.adapt(source, self.y[self.labelling_rows], target).target_proba_
        labels = probabilities.argmax(axis=1)
        ranks, counts = rank_within_class(probabilities.max(axis=1), labels, self.n_classes)
        share = _FIRST_SHARE + (_LAST_SHARE - _FIRST_SHARE) * progress
        self.guesses = np.where(ranks + 1 > (1 - share) * counts, labels, -1)


def _standardiser(source: Rows, positions: Array) -> Steps:
    """Return the step that standardises each channel, or each column of plain rows, by the source."""
    count = max(2**22 // source.width, 16)
    moments = column_moments(to_numpy(source.at(positions[evenly_spaced(len(positions), count)])))
    n_channels = {"row": source.width, "grey image": 1}.get(
        layout_of(source.sample_shape), source.sample_shape[0]
    )
    means, variances = (values.reshape(n_channels, -1) for values in (moments.mean, moments.variance))
    centre, spread = means.mean(axis=1), (variances.mean(axis=1) + means.var(axis=1)) ** 0.5
    return (Rescale(*(np.repeat(values, means.shape[1]) for values in (centre, reciprocal(spread)))),)
