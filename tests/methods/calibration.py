import numpy as np


def compute_calibrated_logits(margins, tensors):
    """The manual's formula, with the curve in a model's tensors."""
    breakpoint_margin, lower_slope, upper_slope, competitor_weight = tensors["calibration.curve"][0]
    excess = margins - breakpoint_margin
    competitors = [np.delete(excess, label, axis=1).max(axis=1) for label in range(excess.shape[1])]
    logits = tensors["calibration.intercepts"] - competitor_weight * np.stack(
        competitors, axis=1
    ).clip(0)
    return logits + lower_slope * excess.clip(None, 0) + upper_slope * excess.clip(0)
