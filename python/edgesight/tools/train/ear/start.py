"""The weights that a run starts from."""

from pathlib import Path

import torch
from onnx import numpy_helper

from edgesight._core import Task
from edgesight.core.errors import ModelError
from edgesight.core.references import check_task
from edgesight.tools.train.ear.grow import grow, narrow_network
from edgesight.tools.train.ear.imagenet import load_imagenet
from edgesight.tools.train.ear.network import EdgeEar
from edgesight.tools.train.ear.recipe import EarRecipe
from edgesight.zoo.catalog import find_manifest
from edgesight.zoo.graphs import read_onnx

# EdgeNeXt's blocks start silent, which suits a long run. A short one needs them at once.
PAPER_LAYER_SCALE, QUICK_LAYER_SCALE = 1e-6, 0.3


def load_model(network: EdgeEar, model: str) -> None:
    """Take the weights from the ONNX file of a model that was trained here."""
    manifest = find_manifest(model)
    check_task(manifest.name, manifest.task, Task.EMBEDDING)
    graph = read_onnx(manifest).graph
    state = {x.name: torch.tensor(numpy_helper.to_array(x)) for x in graph.initializer}
    for node in graph.node:  # the exporter stores equal weights once
        if node.op_type == "Identity" and node.input[0] in state:
            state[node.output[0]] = state[node.input[0]]
    try:
        network.load_state_dict({name: state[name] for name in network.state_dict()})
    except (KeyError, RuntimeError) as error:
        raise ModelError(
            f"{model}: not made by edgesight train ear, or with another --edgeface-gamma"
        ) from error


def first_network(recipe: EarRecipe) -> EdgeEar:
    """It is narrow if the recipe has a prelude, or the weights are ImageNet's."""
    narrow = not recipe.fine_tune and (recipe.init or recipe.prelude)
    network = (narrow_network if narrow else EdgeEar)(recipe.edgeface_gamma)
    if recipe.init is None:
        network.initialise(QUICK_LAYER_SCALE if recipe.quick else PAPER_LAYER_SCALE)
    elif recipe.fine_tune:
        load_model(network, recipe.init)
    else:
        load_imagenet(network, Path(recipe.init))
    return network


def full_network(network: EdgeEar, recipe: EarRecipe) -> EdgeEar:
    torch.manual_seed(recipe.seed)
    full = EdgeEar(recipe.edgeface_gamma)
    if full.norm.weight.shape == network.norm.weight.shape:
        return network
    full.initialise(QUICK_LAYER_SCALE)
    grow(network.cpu(), full)
    return full
