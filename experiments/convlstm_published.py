"""The tables of the ConvLSTM study, for CODE's maps of 2014 to 2018."""

MODELS = ("ConvLSTM", "+F10.7", "+Dst", "+F10.7+Dst", "+Dst+AU", "+All")
_TABLE_1 = {
    "rmse": (3.0626, 3.1459, 3.0622, 3.0294, 3.0650, 3.0206),
    "mae": (1.8309, 1.8528, 1.8326, 1.8128, 1.8303, 1.8139),
    "r2": (0.9568, 0.9544, 0.9568, 0.9577, 0.9567, 0.9579),
}
_TABLE_2 = {
    "SARIMA": {"rmse": 5.6386, "mae": 2.8559, "r2": 0.8534},
    "Holt-Winters": {"rmse": 5.0546, "mae": 2.9582, "r2": 0.8822},
}
_TABLE_3 = {
    ("quiet", "rmse"): (2.72, 2.80, 2.71, 2.69, 2.73, 2.68),
    ("quiet", "mae"): (1.65, 1.67, 1.65, 1.63, 1.65, 1.63),
    ("minor", "rmse"): (3.62, 3.71, 3.71, 3.65, 3.70, 3.65),
    ("minor", "mae"): (2.32, 2.35, 2.37, 2.33, 2.35, 2.34),
    ("moderate", "rmse"): (5.05, 5.19, 5.12, 5.01, 4.99, 4.91),
    ("moderate", "mae"): (3.23, 3.30, 3.26, 3.20, 3.19, 3.16),
    ("severe", "rmse"): (7.23, 7.22, 6.87, 6.85, 6.85, 6.94),
    ("severe", "mae"): (4.79, 4.80, 4.57, 4.58, 4.52, 4.61),
}
_TABLE_4 = {
    ("magnetic-low", "rmse"): (4.3583, 4.5391, 4.4099, 4.3453, 4.4071, 4.3347),
    ("magnetic-low", "mae"): (2.7291, 2.8046, 2.7615, 2.7199, 2.7607, 2.7249),
    ("magnetic-low", "r2"): (0.9524, 0.9484, 0.9513, 0.9527, 0.9513, 0.9529),
    ("magnetic-mid", "rmse"): (2.6281, 2.6514, 2.5748, 2.5619, 2.5654, 2.5578),
    ("magnetic-mid", "mae"): (1.5523, 1.5592, 1.5383, 1.5280, 1.5296, 1.5295),
    ("magnetic-mid", "r2"): (0.9371, 0.9360, 0.9396, 0.9402, 0.9401, 0.9404),
    ("magnetic-high", "rmse"): (2.2762, 2.2817, 2.2586, 2.2457, 2.2849, 2.2330),
    ("magnetic-high", "mae"): (1.3619, 1.3617, 1.3596, 1.3461, 1.3638, 1.3442),
    ("magnetic-high", "r2"): (0.8992, 0.8987, 0.9007, 0.9019, 0.8984, 0.9030),
}


def published(model: str, metric: str, group: str = "all") -> float | None:
    """A value for a Dst level, a magnetic zone or all samples; None where the study has none."""
    if model not in MODELS:
        return _TABLE_2.get(model, {}).get(metric) if group == "all" else None
    row = _TABLE_1.get(metric) if group == "all" else (_TABLE_3 | _TABLE_4).get((group, metric))
    return row and row[MODELS.index(model)]
