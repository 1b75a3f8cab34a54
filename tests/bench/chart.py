"""The README's chart of tagging speed."""

from matplotlib import pyplot, rc_context

BAR_LABELS = {
    "UPDATE": "pg_annotate, one UPDATE",
    "openvino-int8": "Python, OpenVINO int8",
    "openvino-bf16": "Python, OpenVINO bf16",
    "torch": "Python, PyTorch",
}


def draw_chart(rates, path):
    names = sorted(rates, key=rates.get)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 11}):
        figure, axes = pyplot.subplots(figsize=(7, 2.1), layout="constrained")
        colors = ["#336791" if name == "UPDATE" else "#b5bcc4" for name in names]
        bars = axes.barh([BAR_LABELS[n] for n in names], [rates[n] for n in names], color=colors)
        axes.bar_label(bars, fmt="%.0f", padding=4)
        axes.set_title("Images tagged per second, same network and cores", loc="left")
        axes.set_xticks([])
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
