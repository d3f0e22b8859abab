"""Layers of models that differ in depth."""


def paired_layer(layer: int, depth: int, other_depth: int) -> int:
    """The other model's layer at the same relative depth. Only layer 0 pairs with the embedding."""
    return max(min(layer, 1), (2 * layer * other_depth + depth) // (2 * depth))
