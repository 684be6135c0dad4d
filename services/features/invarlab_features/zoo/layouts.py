"""Which axes of a layer are positions, told from the shapes that a square image goes through."""

from dataclasses import dataclass, field

from invarlab_features.zoo.interface import Layout


@dataclass
class Layouts:
    """Give it a network's tensors in order. What it cannot place is `flat`, and is never pooled."""

    size: int
    # How many tokens the network puts before those of the patches.
    prefix_tokens: int = 0
    # The sides of the feature maps so far.
    sides: set[int] = field(default_factory=set)
    _latest_map: Layout = "channels_first"

    def place(self, shape: tuple[int, ...], spatial: bool) -> tuple[Layout, int]:
        """The layout and prefix tokens. `spatial`: made by a convolution, pool or the like."""
        if len(shape) == 3:
            layout = self._of_map(shape, spatial)
            if layout != "flat":
                self._latest_map = layout
                self.sides.add(shape[1])
            return layout, 0
        if len(shape) == 2:
            return ("channels_first", 0) if spatial else self._of_sequence(shape)
        return "flat", 0

    def _patch_counts(self) -> set[int]:
        # Transformers halve their grids without ever holding them as maps.
        sides = {-(-side // 2**halvings) for side in self.sides for halvings in range(4)}
        return {side**2 for side in sides if side > 1}

    def _of_map(self, shape: tuple[int, ...], spatial: bool) -> Layout:
        first, second, third = shape
        if spatial:
            return "channels_first"
        if not self._is_side(second):
            # Attention maps are square too.
            return "flat"
        if first == second == third:
            return self._latest_map
        if first == second:
            return "channels_last"
        return "channels_first" if second == third else "flat"

    def _is_side(self, length: int) -> bool:
        if not self.sides:
            return self.size % length == 0
        return length == 1 or any(
            length in (side, side // 2, (side + 1) // 2, 2 * side) for side in self.sides
        )

    def _of_sequence(self, shape: tuple[int, ...]) -> tuple[Layout, int]:
        # Patches may be cut by a reshape, with no map before them.
        cut = {side**2 for side in range(2, self.size) if self.size % side == 0}
        seen = {side**2 for side in self.sides if side > 1}
        for counts in (seen, self._patch_counts() or cut):
            for prefix in (self.prefix_tokens, 0):
                if shape[0] - prefix in counts:
                    return "tokens", prefix
            if shape[1] in counts & seen and self.prefix_tokens == 0:
                return "channels_first", 0
        return "flat", 0
