"""Rewrites of a traced graph. Each leaves its function the same, but for rounding."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.fx import Graph, Node

from hookecho.core.model.fast import patterns
from hookecho.core.model.fast.chain import Chain, Residual
from hookecho.core.model.fast.convolution import Convolution, PooledConvolution
from hookecho.core.model.fast.layer import Layer
from hookecho.core.model.fast.trace import drop_unused, name_of


def _only_user(node: Node) -> Node | None:
    return next(iter(node.users)) if len(node.users) == 1 else None


def _absorb(node: Node, user: Node) -> None:
    """Remove a node's only user, whose work the node now does."""
    user.replace_all_uses_with(node)
    node.meta["shape"] = user.meta["shape"]
    node.graph.erase_node(user)


def _is_idle(node: Node) -> bool:
    sources = node.all_input_nodes
    if not sources or "shape" not in node.meta or sources[0].meta != node.meta:
        return False
    if order := patterns.permutation(node):
        return order == sorted(order)
    name = name_of(node.target)
    if name in ("add", "mul") and len(node.args) == 2 and isinstance(node.args[1], int | float):
        return node.args[1] == (0 if name == "add" else 1)
    return name == "reshape"


def drop_idle_steps(graph: Graph) -> None:
    """Remove the steps that change nothing, of which wrapping a network adds several."""
    for node in graph.nodes:
        if _is_idle(node):
            node.replace_all_uses_with(node.all_input_nodes[0])
    drop_unused(graph)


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
            _absorb(node, user)
        node.target = Chain(PooledConvolution(layer) if layer.window else Convolution(layer))
        node.args = node.args[:1]
        node.kwargs = {}
        if order != sorted(order):
            with graph.inserting_after(node):
                permuted = graph.call_function(torch.permute, (node, order))
            permuted.meta = dict(node.meta)
            node.replace_all_uses_with(permuted, lambda user, own=permuted: user is not own)


def chain_layers(graph: Graph) -> None:
    """Make one step of fused layers that follow one another."""
    for node in reversed(graph.nodes):
        user = _only_user(node)
        if user and isinstance(node.target, Chain) and isinstance(user.target, Chain):
            node.target.links += user.target.links
            _absorb(node, user)


def _arm(node: Node) -> tuple[Node, Chain]:
    """Return where one term of a sum starts, and the chain that leads from there to the sum."""
    if isinstance(node.target, Chain) and _only_user(node):
        return node.all_input_nodes[0], node.target
    return node, Chain()


def fuse_residuals(graph: Graph) -> None:
    """Make one step of each residual block, with the ReLU after its sum."""
    for node in list(graph.nodes):
        terms = node.all_input_nodes
        if name_of(node.target) != "add" or len(terms) != 2 or node.kwargs:
            continue
        if any(term.meta != node.meta for term in terms):
            continue
        (start, shortcut), (other, path) = sorted(
            map(_arm, terms), key=lambda arm: len(arm[1].links)
        )
        if start is not other:
            continue
        user = _only_user(node)
        leak = patterns.leak(user) if user else None
        node.target = Chain(Residual(path, shortcut, 1.0 if leak is None else leak))
        node.args = (start,)
        if user and leak is not None:
            _absorb(node, user)
    drop_unused(graph)


def fold_into_dense(graph: Graph) -> None:
    """Fold into a dense layer's weights a batch norm before it, and any scaling after it."""
    for node in list(graph.nodes):
        dense = patterns.dense(node)
        if dense is None:
            continue
        weight, bias = dense
        source = node.all_input_nodes[0]
        if name_of(source.target) == "batch_norm" and (affine := patterns.affine(source, 1)):
            bias = bias + weight @ affine[1]
            weight = weight * affine[0]
            source = source.all_input_nodes[0]
        while (user := _only_user(node)) and (affine := patterns.affine(user, 1)):
            bias = bias * affine[0] + affine[1]
            weight = weight * affine[0][:, None]
            _absorb(node, user)
        node.args = (source, weight, bias)
        node.kwargs = {}
    drop_unused(graph)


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


PASSES = (
    drop_idle_steps,
    pool_before_activations,
    fuse_layers,
    chain_layers,
    fuse_residuals,
    chain_layers,
    fold_into_dense,
    join_channels_last,
)
