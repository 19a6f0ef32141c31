"""The classifier over the training people, which only training uses."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgesight.tools.train.ear.network import EMBEDDING_WIDTH
from edgesight.tools.train.ear.recipe import EarRecipe

ARCFACE_MARGIN, ARCFACE_SCALE = 0.2, 8
COSFACE_MARGIN, COSFACE_SCALE = 0.2, 16


class Classifier(nn.Module):
    def __init__(self, people: int, recipe: EarRecipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.norm = (
            nn.BatchNorm1d(EMBEDDING_WIDTH, affine=False) if recipe.whitens else nn.Identity()
        )
        self.people = nn.Linear(EMBEDDING_WIDTH, people, bias=recipe.loss == "softmax")
        nn.init.xavier_uniform_(self.people.weight)

    @torch.no_grad()
    def imprint(self, embeddings: Tensor, people: Tensor) -> None:
        """Start at each person's mean, or the first steps would undo what the network knows."""
        sums = functional.one_hot(people).float().T @ functional.normalize(embeddings)
        self.people.weight.copy_(functional.normalize(sums))

    def logits(self, embeddings: Tensor, people: Tensor) -> Tensor:
        if self.recipe.loss == "softmax":
            logits: Tensor = self.people(embeddings)
            return logits
        cosines = functional.normalize(embeddings) @ functional.normalize(self.people.weight).T
        own = functional.one_hot(people, cosines.shape[1])
        if self.recipe.loss == "cosface":
            return COSFACE_SCALE * (cosines - COSFACE_MARGIN * own)
        angles = cosines.clamp(-1 + 1e-6, 1 - 1e-6).acos() + ARCFACE_MARGIN * own
        return ARCFACE_SCALE * angles.clamp(max=torch.pi).cos()

    def forward(self, embeddings: Tensor, people: Tensor) -> Tensor:
        logits = self.logits(self.norm(embeddings), people)
        return functional.cross_entropy(logits, people, label_smoothing=self.recipe.label_smoothing)
