"""What the displays share."""

from typing import Any

from skeda._extras import require


class Display:
    def _axes(self, ax: Any) -> Any:
        pyplot = require("matplotlib.pyplot", type(self).__name__)
        self.ax_ = pyplot.subplots(layout="constrained")[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        return self.ax_


def plain(text: str) -> str:
    """Keep Matplotlib from reading a user's text as mathematics."""
    return text.replace("$", r"\$")
