"""Rewrites of a traced graph. Each leaves its function the same, but for rounding."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.fx import Graph, Node

from hookecho.core.model.fast import patterns
from hookecho.core.model.fast.convolution import Convolution, PooledConvolution
from hookecho.core.model.fast.layer import Layer
from hookecho.core.model.fast.trace import name_of


def _only_user(node: Node) -> Node | None:
    return next(iter(node.users)) if len(node.users) == 1 else None


def pool_before_activations(graph: Graph) -> None:
    """Swap an activation with the max-pool after it, so that it sees only the winners."""
    for node in reversed(graph.nodes):
        pool = _only_user(node)
        if pool and patterns.is_max_pool(pool) and patterns.is_rising(node):
            source = node.all_input_nodes[0]
            pool.replace_all_uses_with(node)
            pool.replace_input_with(node, source)
            node.replace_input_with(source, pool)
            pool.append(node)
            node.meta["shape"] = pool.meta["shape"]


def _grown(layer: Layer, node: Node, order: list[int]) -> Layer | None:
    """Return the layer that also does a node's work. The node sees the maps' axes in `order`."""
    if affine := patterns.affine(node, order.index(1)):
        return layer.then_affine(*affine)
    if (leak := patterns.leak(node)) is not None:
        return layer.then_rectified(leak)
    if (window := patterns.window(node)) and order == sorted(order):
        return layer.then_pooled(window)
    return None


def fuse_layers(graph: Graph) -> None:
    """Make one step of each convolution and its batch norm, ReLU and max-pool, in any order.

    Keras permutes the axes before and after each of these, so permutations are followed too.
    """
    for node in list(graph.nodes):
        layer = patterns.convolution(node)
        if layer is None:
            continue
        order = list(range(layer.weight.ndim))
        while user := _only_user(node):
            if permutation := patterns.permutation(user):
                order = [order[axis] for axis in permutation]
            elif grown := _grown(layer, user, order):
                layer = grown
            else:
                break
            user.replace_all_uses_with(node)
            node.meta["shape"] = user.meta["shape"]
            graph.erase_node(user)
        node.target = PooledConvolution(layer) if layer.window else Convolution(layer)
        node.args = node.args[:1]
        node.kwargs = {}
        if order != sorted(order):
            with graph.inserting_after(node):
                permuted = graph.call_function(torch.permute, (node, order))
            permuted.meta = dict(node.meta)
            node.replace_all_uses_with(permuted, lambda user, own=permuted: user is not own)


def _join_channels(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([x.movedim(1, -1) for x in tensors], dim=-1).movedim(-1, 1)


def join_channels_last(graph: Graph) -> None:
    """Keep maps channels-last where other channels, such as coordinates, are appended to them."""
    for node in graph.nodes:
        if name_of(node.target) in ("cat", "concat", "concatenate") and node.args:
            axes = [*node.args[1:], *node.kwargs.values()]
            if axes == [1] and len(node.meta["shape"]) > 2:
                node.target = _join_channels
                node.args = node.args[:1]
                node.kwargs = {}


PASSES = (pool_before_activations, fuse_layers, join_channels_last)
